//! When a pipeline runs: its schedule, and what becomes of slots that cannot run on time.

use std::time::Duration;

use super::fields::{AboveZero, At, keywords};
use super::kairos::{Written, Zones};
use super::reader::Reader;
use super::section::section;
use crate::diagnostic::Severity;
use crate::schedule::{CronRule, Days, Schedule};
use crate::time::Zone;

const MOST_CRON_RULES: usize = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CatchUp {
    Once,
    All,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    Queue,
    Skip,
}

/// What becomes of a slot that lies outside a calendar's coverage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uncovered {
    Run,
    Skip,
    Fail,
}

keywords!(Uncovered { "run" => Uncovered::Run, "skip" => Uncovered::Skip, "fail" => Uncovered::Fail });
keywords!(CatchUp { "once" => CatchUp::Once, "all" => CatchUp::All, "none" => CatchUp::None });
keywords!(Overlap { "queue" => Overlap::Queue, "skip" => Overlap::Skip });
keywords!(Days { "either" => Days::Either, "both" => Days::Both });

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub catch_up: CatchUp,
    pub catch_up_within: Option<Duration>,
    pub overlap: Overlap,
    pub max_concurrent_runs: u32,
    pub rerun_interrupted: bool,
    pub jitter: Duration,
    pub uncovered: Uncovered,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            catch_up: CatchUp::Once,
            catch_up_within: None,
            overlap: Overlap::Queue,
            max_concurrent_runs: 1,
            rerun_interrupted: false,
            jitter: Duration::ZERO,
            uncovered: Uncovered::Run,
        }
    }
}

section! {
    pub(super) struct ScheduleKeys {
        /// A cron expression, or a list of them. Without a schedule the pipeline runs only by hand.
        "cron" cron: Vec<At<String>>,
        /// A Kairos program with one body expression, in place of `cron`.
        "kairos" kairos: At<String>,
        /// A file that holds such a program.
        "kairos_file" kairos_file: At<String>,
        /// Whether `either` of day of month and weekday must match, or `both`. Default: as in cron.
        "days" days: Days,
        /// The schedule's time zone. Default: the config's.
        "timezone" timezone: At<Zone>,
    }
}

section! {
    pub(super) struct PolicyKeys {
        /// After downtime, run the latest missed slot (`once`, the default), `all` oldest first, or `none`.
        "catch_up" catch_up: CatchUp,
        /// Slots older than this are recorded as missed. Default: no limit.
        "catch_up_within" catch_up_within: AboveZero<Duration>,
        /// A slot that comes during a run waits (`queue`, the default) or is recorded as skipped (`skip`).
        "overlap" overlap: Overlap,
        /// How many runs may go on at once. Default: 1.
        "max_concurrent_runs" max_concurrent_runs: AboveZero<u32>,
        /// Whether an interrupted slot runs again. Default: only if every job is `backup` or `copy`.
        "rerun_interrupted" rerun_interrupted: bool,
        /// Delays every slot by a fixed offset below this, which depends on the host and the pipeline.
        "jitter" jitter: Duration,
        /// A slot past a calendar's coverage is to `run` (the default), to be a recorded `skip`, or to `fail`.
        "uncovered" uncovered: Uncovered,
    }
}

/// What a pipeline inherits from its config's form and top level.
#[derive(Clone, Copy)]
pub(super) struct Defaults {
    pub zone: Option<Zone>,
    pub days: Days,
    pub policy: Policy,
}

impl ScheduleKeys {
    pub fn build(self, defaults: Defaults, reader: &mut Reader<'_>) -> Schedule {
        let mut texts = self.cron.unwrap_or_default();
        texts.retain(|text| !text.value.trim().is_empty());
        let given: Vec<_> =
            [texts.first(), self.kairos.as_ref(), self.kairos_file.as_ref()].into_iter().flatten().collect();
        if let Some(second) = given.get(1) {
            reader.error(
                &second.span,
                "this pipeline has two schedules",
                "keep one of `cron:`, `kairos:` and `kairos_file:`",
            );
        }
        let program = match (&self.kairos, &self.kairos_file) {
            (Some(text), _) => Some(Some(Written::inline(text))),
            (None, file) => file.as_ref().map(|file| Written::in_file(file, reader)),
        };
        if let Some(program) = program {
            let zones = Zones { pipeline: self.timezone.as_ref(), config: defaults.zone };
            // Like a faulty cron expression, a faulty program leaves a schedule without rules.
            return program
                .and_then(|program| program.build(zones, reader))
                .map_or(Schedule::Cron(Vec::new()), Schedule::Kairos);
        }
        match texts.as_slice() {
            [] => return Schedule::ByHand,
            [only] if only.value.trim().eq_ignore_ascii_case("@reboot") => return Schedule::AtBoot(None),
            _ => {}
        }
        if let Some(excess) = texts.get(MOST_CRON_RULES) {
            let message = format!("this list is past the limit of {MOST_CRON_RULES} expressions");
            reader.error(&excess.span, message, "join them with lists and ranges, or use a Kairos table");
            return Schedule::Cron(Vec::new());
        }
        let (days, zone) = (self.days.unwrap_or(defaults.days), self.timezone.map(|zone| zone.value).or(defaults.zone));
        let rules = texts.iter().filter_map(|text| {
            let rule = CronRule::parse(&text.value, days, zone, reader.host.zone);
            rule.map_err(|fault| reader.report_inside(text, Severity::Error, fault)).ok()
        });
        Schedule::Cron(rules.collect())
    }
}

impl PolicyKeys {
    pub fn build(self, defaults: Policy) -> Policy {
        Policy {
            catch_up: self.catch_up.unwrap_or(defaults.catch_up),
            catch_up_within: self.catch_up_within.map(|within| within.0).or(defaults.catch_up_within),
            overlap: self.overlap.unwrap_or(defaults.overlap),
            max_concurrent_runs: self.max_concurrent_runs.map_or(defaults.max_concurrent_runs, |limit| limit.0),
            rerun_interrupted: self.rerun_interrupted.unwrap_or(defaults.rerun_interrupted),
            jitter: self.jitter.unwrap_or(defaults.jitter),
            uncovered: self.uncovered.unwrap_or(defaults.uncovered),
        }
    }
}
