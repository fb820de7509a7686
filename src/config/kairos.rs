//! `kairos:` and `kairos_file:`: compiling a pipeline's program, and checking that it makes a schedule.

use std::path::{Path, PathBuf};

use chrono::{DateTime, TimeDelta, Timelike};

use super::fields::At;
use super::reader::Reader;
use super::{Input, trust};
use crate::diagnostic::{Fault, Severity, Source};
use crate::files;
use crate::kairos::{self, Mode};
use crate::schedule::{CALENDAR_NOTICE, DefaultZone, KairosRule, SEARCH_HORIZON, Script};
use crate::time::{Zone, local_text};

/// How much of a schedule `validate` evaluates, to find faults that show only on some dates.
const REHEARSED: (TimeDelta, usize) = (TimeDelta::days(2 * 366), 5_000);

/// A program's text, and where its faults are to be shown.
pub(super) struct Written<'k> {
    /// The value of the pipeline's key: the program, or its file's name.
    key: &'k At<String>,
    file: Option<(PathBuf, String)>,
}

/// The zones that the config names.
#[derive(Clone, Copy)]
pub(super) struct Zones<'k> {
    pub pipeline: Option<&'k At<Zone>>,
    pub config: Option<Zone>,
}

impl<'k> Written<'k> {
    pub fn inline(key: &'k At<String>) -> Self {
        Self { key, file: None }
    }

    pub fn in_file(key: &'k At<String>, reader: &mut Reader<'_>) -> Option<Self> {
        let path = reader.path(&key.value);
        reader.schedule_inputs.push(Input::of(path.clone()));
        let trusted = if reader.calendars.for_root { trust::check(&path, 0) } else { Ok(()) };
        let text = trusted.and_then(|()| files::read_text(&path));
        let text = text.map_err(|error| reader.error(&key.span, format!("{error:#}"), "")).ok()?;
        Some(Self { key, file: Some((path, text)) })
    }

    fn report(&self, reader: &mut Reader<'_>, severity: Severity, fault: Fault) {
        match &self.file {
            Some((path, text)) => reader.diagnostics.push(Source::new(path, text).locate(severity, fault)),
            None => reader.report_inside(self.key, severity, fault),
        }
    }

    pub fn build(&self, zones: Zones<'_>, reader: &mut Reader<'_>) -> Option<KairosRule> {
        let key = (self.text().to_owned(), zones.pipeline.map(|zone| zone.value.name()));
        if let Some(rule) = reader.flawless_programs.get(&key).filter(|rule| rule.script.file.as_deref() == self.path())
        {
            return Some(rule.clone());
        }
        let remarks = reader.diagnostics.len();
        let rule = self.checked(zones, reader).map_err(|fault| self.report(reader, Severity::Error, fault)).ok()?;
        if reader.diagnostics.len() == remarks && !reader.is_overwhelmed() {
            reader.flawless_programs.insert(key, rule.clone());
        }
        Some(rule)
    }

    fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|(path, _)| path.as_path())
    }

    fn text(&self) -> &str {
        self.file.as_ref().map_or(&self.key.value, |(_, text)| text)
    }

    fn checked(&self, zones: Zones<'_>, reader: &mut Reader<'_>) -> Result<KairosRule, Fault> {
        let (path, text) = (self.path(), self.text());
        if path.is_none() && text.trim_end().ends_with(".kairos") && !text.trim().contains(char::is_whitespace) {
            return Err(Fault::new(
                0..text.len(),
                "`kairos:` takes a program, not a file's name",
                "write `kairos_file:`",
            ));
        }
        let named = zones.pipeline.map(|zone| zone.value).or(zones.config);
        let default = named.map_or(DefaultZone::Host(reader.host.zone), DefaultZone::Named);
        let mut rules = Script::compile(text, path, reader, default)?.rules();
        if let Some(second) = rules.get(1) {
            let help = "a pipeline has one schedule; join them with `|`, or give this one a name with `name = ...`";
            return Err(Fault::new(second.expression().span(), "this is a second body expression", help));
        }
        let rule = rules.remove(0);
        if let Some(zone) = zones.pipeline.filter(|zone| rule.expression().zone() != Some(zone.value)) {
            let message = format!(
                "`timezone:` says {}, and the program says {}",
                zone.value.name(),
                rule.expression().zone_name().unwrap_or_default()
            );
            reader.error(&zone.span, message, "remove one of the two");
        }
        let warnings = if fires_again(&rule, reader)? { rehearse(&rule, reader)? } else { vec![ended(&rule, reader)?] };
        for warning in warnings.into_iter().chain(rule.script.program.warnings().into_iter().map(Fault::from)) {
            self.report(reader, Severity::Warning, warning);
        }
        self.warn_of_coverage(&rule, reader);
        Ok(rule)
    }

    fn warn_of_coverage(&self, rule: &KairosRule, reader: &mut Reader<'_>) {
        let end = reader.check_host.then(|| rule.coverage_end(reader.now)).flatten();
        let Some((coverage, end)) = end.filter(|(_, end)| *end - reader.now <= CALENDAR_NOTICE) else { return };
        let when = match (end - reader.now).num_days() {
            _ if end <= reader.now => "has run out or not begun".to_owned(),
            days => format!(
                "runs out in {}, at {}",
                crate::log::counted(days as usize, "day"),
                local_text(end, rule.zone())
            ),
        };
        let message = format!("the coverage of `{}` ({}) {when}", coverage.source, coverage.covering);
        let help = "slots outside it are provisional, and follow `uncovered:`; add the coming dates and extend its `covering:`";
        self.report(reader, Severity::Warning, Fault::new(rule.expression().span(), message, help));
    }
}

fn fires_again(rule: &KairosRule, reader: &Reader<'_>) -> Result<bool, kairos::Error> {
    let mut coming = rule.expression().points(reader.now, reader.now + SEARCH_HORIZON, Mode::Provisional);
    coming.next().transpose().map(|point| point.is_some())
}

/// A schedule that has ended may still owe its last slot, and supplied data may yet come. Any other never fires.
fn ended(rule: &KairosRule, reader: &Reader<'_>) -> Result<Fault, Fault> {
    let expression = rule.expression();
    if rule.script.has_externals()
        || expression.points(DateTime::UNIX_EPOCH, reader.now, Mode::Provisional).next().transpose()?.is_some()
    {
        return Ok(Fault::new(
            expression.span(),
            "this schedule has no slot to come",
            "add later dates, or remove the pipeline",
        ));
    }
    Err(Fault::new(
        expression.span(),
        "this schedule never fires: it has no slot from 1970 until 50 years from now",
        "check that each filter can match",
    ))
}

/// The warnings that evaluating the coming slots gives.
fn rehearse(rule: &KairosRule, reader: &Reader<'_>) -> Result<Vec<Fault>, kairos::Error> {
    if !reader.check_host {
        return Ok(Vec::new());
    }
    let (expression, until) = (rule.expression(), reader.now + REHEARSED.0);
    let points =
        expression.points(reader.now, until, Mode::Provisional).take(REHEARSED.1).collect::<Result<Vec<_>, _>>()?;
    expression.uncovered()?;
    let fraction = || {
        Fault::new(
            expression.span(),
            "some points fall between whole seconds",
            "each runs at the next whole second, and those in one second run once",
        )
    };
    Ok(points.iter().any(|point| point.nanosecond() > 0).then(fraction).into_iter().collect())
}
