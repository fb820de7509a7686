//! `crestic missed`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::screen::{DOUBTFUL, Screen, Span};
use super::table::{Row, Table};
use super::{Context, context, print_json};
use crate::ledger::{Cause, Gap, Ledger};
use crate::log;
use crate::time::{Instant, Moment, Zone, local_text, now};

/// A longer stretch gets one line, so that a year of seconds does not fill the screen for hours.
const MOST_LISTED: usize = 10_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// The pipeline [default: all]
    name: Option<String>,
    /// The first day or time [default: as far back as history goes]
    #[arg(long, value_name = "TIME")]
    from: Option<Moment>,
    /// The first day or time to leave out
    #[arg(long, value_name = "TIME")]
    to: Option<Moment>,
    /// Print a JSON array, oldest first
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    pipeline: &'a str,
    slot: Instant,
    /// Set if the entry stands for a whole stretch.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_slot: Option<Instant>,
    #[serde(serialize_with = "outcome_or_owed")]
    outcome: &'a Gap,
    reason: &'a str,
    /// False until a wake has written it to history.
    recorded: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let (config, zone) = (context.load_readable()?, context.host.zone);
    let bound = |moment: Option<Moment>, open| moment.map_or(open, |moment| moment.in_zone(zone));
    let window = bound(arguments.from, Instant::MIN_UTC)..bound(arguments.to, Instant::MAX_UTC);
    ensure!(window.start <= window.end, "--to is before --from");

    let (ledger, now) = (Ledger::of(&config, &context.host), now());
    let mut gaps = Vec::new();
    for pipeline in context::named_or_all(&config, arguments.name.as_deref())? {
        let mut own = ledger.book(pipeline).gaps(now, &window)?;
        if config.faults_of(&pipeline.name).is_some() {
            log::warning!("{}: its config is broken, so slots may be left out", log::printable(&pipeline.name));
            // A schedule that cannot be read would pass for a changed one, whose slots are given up.
            own.retain(|gap| gap.is_recorded || gap.cause != Some(Cause::ScheduleChanged));
        }
        gaps.extend(own.into_iter().map(|gap| (pipeline.name.as_str(), gap)));
    }
    let mut entries = Vec::new();
    for (pipeline, gap) in &gaps {
        let entry = |slot, last_slot| Entry {
            pipeline,
            slot,
            last_slot,
            outcome: gap,
            reason: &gap.reason,
            recorded: gap.is_recorded,
        };
        match gap.slots(MOST_LISTED)? {
            Some(slots) => entries.extend(slots.into_iter().map(|slot| entry(slot, None))),
            None => entries.push(entry(gap.first, Some(gap.last))),
        }
    }
    entries.sort_by_key(|entry| entry.slot);

    if arguments.json {
        print_json(&entries)?;
    } else if entries.is_empty() {
        log::info!("no slot has gone wrong");
    } else {
        let mut screen = Screen::stdout();
        let table = Table { heading: ["PIPELINE", "SLOT", "OUTCOME"], expendable: None, remark_heading: Some("WHY") };
        table.write(&mut screen, entries.iter().map(|entry| row(entry, zone)))?;
        screen.finish()?;
        log::info!("to make one up: crestic exec-pipeline PIPELINE --slot SLOT");
    }
    Ok(ExitCode::SUCCESS)
}

fn row(entry: &Entry<'_>, zone: Zone) -> Row<3> {
    let cells = [Span::plain(entry.pipeline), Span::plain(local_text(entry.slot, zone)), outcome(entry.outcome)];
    let rest = entry.last_slot.map(|last| format!("and every slot up to {}", local_text(last, zone)));
    let remarks = [entry.reason.to_owned()].into_iter().chain(rest).map(Span::plain).collect();
    Row { cells: cells.map(|cell| vec![cell]), remarks }
}

fn outcome(gap: &Gap) -> Span {
    gap.outcome.map_or_else(|| Span::new("owed", DOUBTFUL), Span::outcome)
}

fn outcome_or_owed<S: serde::Serializer>(gap: &Gap, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(outcome(gap).text())
}
