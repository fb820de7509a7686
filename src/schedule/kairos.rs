//! A Kairos expression as a schedule: provisional points, on whole seconds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use chrono::{Datelike, SubsecRound, TimeDelta};

use super::{Definition, Slots, TICK};
use crate::diagnostic::{Diagnostic, Fault, Severity, Source};
use crate::kairos::{self, Coverage, Expression, External, Mode, Program, SourceFailure, Supplier, Supply, TableData};
use crate::time::{Instant, Zone};

const SECOND: TimeDelta = TimeDelta::seconds(1);

/// A compiled program, with what it was made from.
#[derive(Debug)]
pub struct Script {
    pub program: Program,
    pub text: String,
    /// None for a program that stands in a config.
    pub file: Option<PathBuf>,
    default_zone: DefaultZone,
    supplied: Supply,
}

/// What stands in for a missing `tz:`.
#[derive(Clone, Copy, Debug)]
pub enum DefaultZone {
    None,
    /// As with cron, the host's zone is no part of the schedule's definition.
    Host(Zone),
    Named(Zone),
}

/// One body expression of a script.
#[derive(Clone, Debug)]
pub struct KairosRule {
    pub script: Arc<Script>,
    index: usize,
}

/// Notes down what a supplier hands out.
struct Recorder<'a>(&'a mut dyn Supplier, Supply);

impl Supplier for Recorder<'_> {
    fn supply(&mut self, external: &External) -> Result<TableData, (String, String)> {
        let data = self.0.supply(external)?;
        self.1.0.extend(external.keys.iter().map(|key| (key.clone(), data.clone())));
        Ok(data)
    }
}

impl From<kairos::Error> for Fault {
    fn from(error: kairos::Error) -> Self {
        Self::new(error.span(), error.message(), error.help())
    }
}

impl Script {
    pub fn compile(
        text: &str,
        file: Option<&Path>,
        supplier: &mut dyn Supplier,
        default_zone: DefaultZone,
    ) -> Result<Arc<Self>, kairos::Error> {
        let mut recorder = Recorder(supplier, Supply::default());
        let zone = match default_zone {
            DefaultZone::None => None,
            DefaultZone::Host(zone) | DefaultZone::Named(zone) => Some(zone),
        };
        let program = Program::compile(text, &mut recorder, zone)?;
        Ok(Arc::new(Self {
            program,
            text: text.to_owned(),
            file: file.map(Path::to_owned),
            default_zone,
            supplied: recorder.1,
        }))
    }

    pub fn rules(self: &Arc<Self>) -> Vec<KairosRule> {
        (0..self.program.expressions().len()).map(|index| KairosRule { script: self.clone(), index }).collect()
    }

    pub fn has_externals(&self) -> bool {
        !self.supplied.0.is_empty()
    }

    /// Of the sources whose last good copy serves, the one that has failed for longest.
    pub fn failing_source(&self) -> Option<&SourceFailure> {
        self.supplied.0.values().filter_map(|table| table.failure.as_ref()).min_by_key(|failure| failure.since)
    }

    /// Lines count from the start of the program, wherever that stands.
    pub fn locate(&self, severity: Severity, fault: Fault) -> Diagnostic {
        Source::new(self.file.as_deref().unwrap_or(Path::new("kairos")), &self.text).locate(severity, fault)
    }

    pub fn failure(&self, error: kairos::Error) -> anyhow::Error {
        self.locate(Severity::Error, error.into()).into()
    }
}

/// Such as `US.holidays covering 2026-01-01..2026-12-31, asof 2025-11-02`.
pub fn describe_coverage(coverage: &Coverage) -> String {
    let asof = coverage.asof.as_ref().map(|asof| format!(", asof {asof}")).unwrap_or_default();
    format!("{} covering {}{asof}", coverage.source, coverage.covering)
}

impl KairosRule {
    pub fn expression(&self) -> Expression<'_> {
        self.script.program.expression(self.index)
    }

    /// The expression as written, on one line.
    pub fn text(&self) -> String {
        let written = &self.script.text[self.expression().span()];
        let code = written.lines().map(|line| line.split('#').next().unwrap_or(line));
        code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }

    /// The expression's own points in `(after, until]`.
    pub fn points(&self, after: Instant, until: Instant, mode: Mode) -> Slots<'_> {
        let points = self.expression().points(after.trunc_subsecs(3) + TICK, until.trunc_subsecs(3) + TICK, mode);
        Box::new(points.map(|point| point.map_err(|error| self.script.failure(error))))
    }

    /// Timers name whole seconds, so a point between two is put off to the later.
    pub(super) fn slots(&self, after: Instant, until: Instant) -> Slots<'_> {
        let mut latest = None;
        let points = self.points(after.trunc_subsecs(0), until.trunc_subsecs(0), Mode::Provisional);
        let slots = points.map(|point| point.map(|point| (point - TICK).trunc_subsecs(0) + SECOND));
        Box::new(slots.filter(move |slot| slot.as_ref().map_or(true, |&slot| latest.replace(slot) != Some(slot))))
    }

    pub(super) fn caveat(&self, slot: Instant) -> Result<Option<String>> {
        let point = self.points(slot - SECOND, slot, Mode::Provisional).next().transpose()?.unwrap_or(slot);
        let annotations =
            self.expression().annotations(point, point + TICK).map_err(|error| self.script.failure(error))?;
        let tables: Vec<String> = annotations.iter().map(|annotation| describe_coverage(annotation.coverage)).collect();
        Ok((!tables.is_empty())
            .then(|| format!("provisional slot, out of coverage: uncovered by {}", tables.join(" and "))))
    }

    /// The table that runs out first as seen from `now`, and when. That may be in the past.
    pub fn coverage_end(&self, now: Instant) -> Option<(&Coverage, Instant)> {
        let ends = self.expression().uncovered().ok()?.into_iter().filter(|gap| gap.to > now).map(|gap| {
            let table_end = gap.coverage.end().and_then(Instant::from_timestamp_millis).filter(|&end| end < gap.to);
            (gap.coverage, table_end.unwrap_or(if gap.from.year() > 0 { gap.from } else { now }))
        });
        ends.min_by_key(|(_, end)| *end)
    }

    pub fn zone(&self) -> Zone {
        self.expression().zone().unwrap_or(Zone::UTC)
    }

    pub(super) fn definition(&self) -> Definition {
        let Script { text, program, default_zone, .. } = &*self.script;
        let zone = match default_zone {
            DefaultZone::Named(zone) if program.uses_default_zone() => Some(zone.name().to_owned()),
            _ => None,
        };
        Definition::Kairos { program: kairos::canonical(text).unwrap_or_else(|_| text.clone()), zone }
    }

    /// Calendar data is not stored, so an earlier program gets that of the `present` one.
    pub(super) fn revive(program: &str, zone: DefaultZone, present: Option<&Self>) -> Result<Self> {
        let mut supply = present.map(|rule| rule.script.supplied.clone()).unwrap_or_default();
        let script = Script::compile(program, None, &mut supply, zone)?;
        Ok(Self { script, index: 0 })
    }
}
