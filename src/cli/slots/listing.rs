//! One question about a target's slots, apart from how the answer is printed.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use chrono::TimeDelta;

use super::target::Resolved;
use crate::diagnostic::{Diagnostic, Severity};
use crate::files;
use crate::kairos::{Annotation, Coverage, Mode};
use crate::schedule::{KairosRule, Schedule, TICK};
use crate::time::{Instant, local_text};

/// The most slots of a format that is printed as they come, and of one that is not.
pub const MOST_STREAMED: usize = 100_000_000;
pub const MOST_HELD: usize = 1_000_000;

/// What `next` asks for.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub count: usize,
    pub horizon_years: u16,
}

pub struct Listing<'r> {
    pub resolved: &'r Resolved,
    pub from: Instant,
    after: Instant,
    to: Instant,
    pub wanted: Option<Wanted>,
    /// The language's own points, and not the provisional slots of a schedule.
    is_query: bool,
    /// For each schedule walked so far, how many slots it had, and where the stretch that was needed ends.
    pub counts: Vec<usize>,
    ends: Vec<Instant>,
}

impl<'r> Listing<'r> {
    /// The slots after `after` and before `to`. `from` is the start as it is shown.
    pub fn new(
        resolved: &'r Resolved,
        (from, after, to): (Instant, Instant, Instant),
        wanted: Option<Wanted>,
        is_query: bool,
    ) -> Self {
        Self { resolved, from, after, to, wanted, is_query, counts: Vec::new(), ends: Vec::new() }
    }

    pub fn text(&self, at: Instant) -> String {
        local_text(at, self.resolved.zone)
    }

    /// Shows `visit` each slot of the schedule, and returns that schedule's annotations.
    pub fn walk(
        &mut self,
        schedule: &'r Schedule,
        most: usize,
        mut visit: impl FnMut(Instant) -> Result<()>,
    ) -> Result<Vec<Annotation<'r>>> {
        let slots = match schedule.kairos().filter(|_| self.is_query) {
            Some(rule) => rule.points(self.after, self.to - TICK, Mode::Strict),
            None => schedule.slots(self.after, self.to - TICK),
        };
        let (wanted, before) =
            (self.wanted.map_or(usize::MAX, |wanted| wanted.count), self.counts.iter().sum::<usize>());
        let (mut count, mut first, mut end) = (0, None, self.to);
        for slot in slots.take(wanted) {
            let slot = slot?;
            let first = *first.get_or_insert(slot);
            count += 1;
            // The pace of the first million tells whether the rest would take hours.
            let at_this_pace = || count as f64 * (self.to - first).as_seconds_f64() / (slot - first).as_seconds_f64();
            ensure!(
                before + count <= most && (count != MOST_HELD || wanted <= most || at_this_pace() <= most as f64),
                "there are more than {} million slots to list; ask for a shorter time, or use a coarser step",
                most / 1_000_000
            );
            visit(slot)?;
            if count == wanted {
                end = self.resolved.zone.start_of_day(self.resolved.zone.wall_time(slot).date() + TimeDelta::days(1));
            }
        }
        self.counts.push(count);
        self.ends.push(end);
        let Some(rule) = schedule.kairos() else { return Ok(Vec::new()) };
        rule.expression().annotations(self.from, end).map_err(|error| rule.script.failure(error))
    }

    /// For `next`, the day after the last slot found.
    pub fn end(&self) -> Instant {
        self.ends.iter().copied().max().unwrap_or(self.to)
    }

    pub fn fewest(&self) -> usize {
        self.counts.iter().copied().min().unwrap_or(usize::MAX)
    }

    fn rules(&self) -> impl Iterator<Item = &'r KairosRule> + use<'r> {
        // The expressions of a file share one program.
        let distinct = if self.resolved.is_file { 1 } else { usize::MAX };
        self.resolved.schedules.iter().filter_map(|(_, schedule)| schedule.kairos()).take(distinct)
    }

    /// Each table, with the days from the end of the listing to the end of its coverage.
    pub fn coverage(&self) -> Vec<(&'r Coverage, Option<i64>)> {
        let mut seen = HashSet::new();
        let tables = self.rules().flat_map(|rule| rule.script.program.coverage());
        let runway = |end: i64| ((end - self.end().timestamp_millis()) as f64 / 86_400_000.0).round() as i64;
        tables
            .filter(|table| seen.insert((&table.source, &table.covering)))
            .map(|table| (table, table.end().map(runway)))
            .collect()
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        let of = |rule: &'r KairosRule| {
            rule.script
                .program
                .warnings()
                .into_iter()
                .map(|warning| rule.script.locate(Severity::Warning, warning.into()))
        };
        self.rules().flat_map(of).collect()
    }

    /// What the annotations mean for the slots shown, if that needs saying.
    pub fn explanation(&self, schedule: &Schedule, annotations: &[Annotation<'_>]) -> Option<String> {
        /// Enough to find a dropped point if the stretch has any to speak of.
        const COMPARED: usize = 500;
        let rule = schedule.kairos().filter(|_| !annotations.is_empty())?;
        if !self.is_query {
            return Some(
                "slots out of coverage are provisional: computed as though the tables were complete".to_owned(),
            );
        }
        let dropped = annotations.iter().take(4).find_map(|stretch| {
            let points =
                |mode| rule.points(stretch.from - TICK, stretch.to - TICK, mode).map_while(Result::ok).take(COMPARED);
            let kept: Vec<Instant> = points(Mode::Strict).collect();
            points(Mode::Provisional).find(|point| !kept.contains(point))
        })?;
        Some(format!(
            "points such as {} are left out: `at`, `coincides` and other tests drop what the data cannot decide. A pipeline would run them provisionally",
            self.text(dropped)
        ))
    }

    /// Twelve digits that stay the same from one call to the next.
    pub fn identity(&self, index: usize) -> String {
        let name = &self.resolved.schedules[index].0;
        let known_by = match &self.resolved.config {
            Some(config) => format!("{}\0{name}", config.id.short_hash()),
            None => format!("{index}\0{name}\0{}", self.resolved.zone.name()),
        };
        files::digest(known_by.as_bytes())[..12].to_owned()
    }
}
