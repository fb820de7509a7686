//! Slots as JSON, in the form that the `kairos` command prints.

use anyhow::Result;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::listing::{Listing, MOST_HELD};
use super::target::Blamed;
use crate::cli::print_json;
use crate::diagnostic::{Diagnostic, Fault, Severity};
use crate::kairos::{Annotation, Coverage, Grain};
use crate::log;
use crate::time::{Instant, Zone, local_text};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'r> {
    command: &'static str,
    version: &'static str,
    tz: &'static str,
    from: String,
    to: String,
    #[serde(flatten)]
    search: Option<Search>,
    results: Vec<Series<'r>>,
    coverage: Vec<Table<'r>>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Search {
    requested: usize,
    found: usize,
    horizon_years: u16,
}

#[derive(Serialize)]
struct Series<'r> {
    source: &'r str,
    line: Option<usize>,
    uid: String,
    dates: Dates,
    points: Vec<i64>,
    annotations: Vec<Uncovered<'r>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<Vec<Value>>,
    grain: Option<Grain>,
}

/// Spelt out only while they are printed.
struct Dates(Vec<Instant>, Zone);

impl Serialize for Dates {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|&slot| local_text(slot, self.1)))
    }
}

#[derive(Serialize)]
struct Claim<'r> {
    source: &'r str,
    covering: &'r str,
    #[serde(skip_serializing_if = "Option::is_none")]
    asof: Option<&'r str>,
}

impl<'r> From<&'r Coverage> for Claim<'r> {
    fn from(coverage: &'r Coverage) -> Self {
        Self { source: &coverage.source, covering: &coverage.covering, asof: coverage.asof.as_deref() }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Uncovered<'r> {
    kind: &'static str,
    from: String,
    to: String,
    from_ms: i64,
    to_ms: i64,
    #[serde(flatten)]
    claim: Claim<'r>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Table<'r> {
    #[serde(flatten)]
    claim: Claim<'r>,
    concluded: bool,
    runway_days: Option<i64>,
    start_ms: Option<i64>,
    end_ms: Option<i64>,
    start: Option<String>,
    end: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label_domain: Option<&'r [String]>,
}

pub fn print(listing: &mut Listing<'_>) -> Result<()> {
    let results = (0..listing.resolved.schedules.len()).map(|index| series(listing, index)).collect::<Result<_>>()?;
    let text = |at: Option<i64>| at.and_then(Instant::from_timestamp_millis).map(|at| listing.text(at));
    let coverage = listing.coverage().into_iter().map(|(coverage, runway_days)| Table {
        claim: coverage.into(),
        concluded: coverage.start().is_none() || coverage.end().is_none(),
        runway_days,
        start_ms: coverage.start(),
        end_ms: coverage.end(),
        start: text(coverage.start()),
        end: text(coverage.end()),
        label_domain: coverage.label_domain.as_deref(),
    });
    let search = listing.wanted.map(|wanted| Search {
        requested: wanted.count,
        found: listing.counts.iter().copied().min().unwrap_or(0),
        horizon_years: wanted.horizon_years,
    });
    Ok(print_json(&Report {
        command: if search.is_some() { "next" } else { "list" },
        version: VERSION,
        tz: listing.resolved.zone.name(),
        from: listing.text(listing.from),
        to: listing.text(listing.end()),
        search,
        results,
        coverage: coverage.collect(),
        warnings: listing.warnings().iter().map(Diagnostic::to_string).collect(),
    })?)
}

fn series<'r>(listing: &mut Listing<'r>, index: usize) -> Result<Series<'r>> {
    let (source, schedule) = &listing.resolved.schedules[index];
    let (rule, mut slots) = (schedule.kairos(), Vec::new());
    let annotations = listing.walk(schedule, MOST_HELD, |slot| {
        slots.push(slot);
        Ok(())
    })?;
    listing.explanation(schedule, &annotations).inspect(|explanation| log::info!("{explanation}"));
    let uncovered = |annotation: &Annotation<'r>| Uncovered {
        kind: "out-of-coverage",
        from: listing.text(annotation.from),
        to: listing.text(annotation.to),
        from_ms: annotation.from.timestamp_millis(),
        to_ms: annotation.to.timestamp_millis(),
        claim: annotation.coverage.into(),
    };
    Ok(Series {
        source,
        line: rule.map(|rule| rule.script.locate(Severity::Warning, Fault::new(rule.expression().span(), "", "")).line),
        uid: format!("kairos-{}-series@kairos-lang.org", listing.identity(index)),
        points: slots.iter().map(Instant::timestamp_millis).collect(),
        annotations: annotations.iter().map(uncovered).collect(),
        labels: rule.and_then(|rule| rule.expression().labels(&slots)),
        grain: rule.and_then(|rule| rule.expression().grain()),
        dates: Dates(slots, listing.resolved.zone),
    })
}

pub fn print_failure(command: &str, error: &anyhow::Error) -> Result<()> {
    let kind = match error.downcast_ref::<Blamed>() {
        Some(blamed) => blamed.kind,
        None if error.is::<Diagnostic>() => "static",
        None => "usage",
    };
    Ok(print_json(
        &json!({ "command": command, "version": VERSION, "error": { "kind": kind, "message": format!("{error:#}") } }),
    )?)
}
