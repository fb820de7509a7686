//! All that `status` knows of a pipeline, in whichever form it is then printed.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::problem::{Evidence, Kind, Problem};
use super::timers::Timers;
use crate::config::{Config, Pipeline};
use crate::diagnostic::Diagnostic;
use crate::host::Host;
use crate::ledger::{Attempt, Book, Ledger, Outcome, Record};
use crate::time::{Instant, Zone};

/// How many outcomes the strip shows.
const RECENT: usize = 8;

const MOST_FAULTS: usize = 5;

#[derive(Default)]
pub struct Report {
    pub name: String,
    pub schedule: String,
    pub next: Option<Instant>,
    pub last_attempt: Option<Attempt>,
    pub last_success: Option<Instant>,
    /// Oldest first.
    pub recent: Vec<Record>,
    /// The last run, if it did not succeed.
    pub failure: Option<Record>,
    pub running: Vec<Record>,
    /// The gravest first.
    pub problems: Vec<Problem>,
}

/// Never fails: what cannot be read is a problem of the pipelines that it hides.
pub fn of_pipelines(config: &Config, pipelines: &[&Pipeline], host: &Host, now: Instant) -> Vec<Report> {
    let ledger = Ledger::of(config, host);
    let damage = ledger.damage().ok().flatten();
    let timers = Timers::look(config, &ledger, host, now);
    let mut faults: HashMap<&str, Vec<&Diagnostic>> = HashMap::new();
    config.broken.iter().for_each(|broken| faults.entry(&broken.remains.name).or_default().extend(&broken.faults));

    let report = |pipeline: &&Pipeline| {
        let faults = faults.get(pipeline.name.as_str());
        // A schedule that could not be read must not pass for none.
        let is_unknown = faults.is_some() && pipeline.schedule.zone().is_none();
        let schedule = if is_unknown { "?".to_owned() } else { pipeline.schedule.describe() };
        let mut report = Report { name: pipeline.name.clone(), schedule, ..Report::default() };
        let read = report.read(&ledger.book(pipeline), pipeline, faults.is_none(), config, host.zone, now);
        report.problems.extend(read.err().map(|error| Problem::fault(Kind::Unreadable, format!("{error:#}"))));
        report.problems.extend(timers.problems(pipeline));
        report.problems.extend(broken(faults.into_iter().flatten().copied()));
        report.problems.extend(damage.iter().map(|damage| {
            Problem::fault(Kind::Unreadable, format!("{damage}; the next wake rebuilds it from history"))
        }));
        report.problems.sort_by_key(|problem| (!problem.is_unhealthy, problem.kind));
        report
    };
    pipelines.iter().map(report).collect()
}

fn broken<'a>(faults: impl Iterator<Item = &'a Diagnostic>) -> impl Iterator<Item = Problem> {
    faults.take(MOST_FAULTS).map(|fault| Problem::fault(Kind::Broken, fault.to_string()))
}

impl Report {
    /// A report under the config's path, if it has faults that no named pipeline stands for.
    pub fn of_nameless_faults(config: &Config) -> Option<Self> {
        let nameless = config.broken.iter().filter(|broken| broken.remains.name.is_empty());
        let own = nameless.flat_map(|broken| &broken.faults).filter(|fault| !config.general_faults.contains(fault));
        let problems: Vec<Problem> = broken(config.general_faults.iter().chain(own)).collect();
        let name = config.id.path().display().to_string();
        (!problems.is_empty()).then(|| Self { name, problems, ..Self::default() })
    }

    fn read(
        &mut self,
        book: &Book<'_>,
        pipeline: &Pipeline,
        can_run: bool,
        config: &Config,
        zone: Zone,
        now: Instant,
    ) -> Result<()> {
        let standing = book.peek(now)?;
        (self.last_attempt, self.last_success) = (standing.tally.last_attempt, standing.tally.last_success);
        self.running.clone_from(&standing.running);
        self.recent = book.history().last_records(RECENT.saturating_sub(standing.abandoned.len()))?;
        self.recent.extend_from_slice(&standing.abandoned);
        if self.last_attempt.is_some_and(|attempt| attempt.outcome != Outcome::Succeeded) {
            self.failure = book.last_run()?;
        }
        self.problems.extend(Problem::of_pause(&standing, zone));
        // What remains of a broken pipeline's schedule says nothing about what is owed.
        if !can_run {
            return Ok(());
        }
        self.next = pipeline.schedule.next_after(now)?;
        let evidence = Evidence {
            pipeline,
            standing: &standing,
            unsettled: &standing.unsettled(&pipeline.name)?,
            recent: &self.recent,
            failure: self.failure.as_ref(),
            next: self.next,
            config_modified: config.modified(),
            zone,
        };
        self.problems.extend(evidence.problems()?);
        Ok(())
    }

    pub fn is_healthy(&self) -> bool {
        self.problems.iter().all(|problem| !problem.is_unhealthy)
    }

    pub fn is_paused(&self) -> bool {
        self.problems.iter().any(|problem| problem.kind == Kind::Paused)
    }

    /// When it ended, if that is known, so that after a success it equals `last_success`.
    pub fn last_attempt_at(&self) -> Option<Instant> {
        self.last_attempt.map(|attempt| attempt.finished.unwrap_or(attempt.started))
    }

    pub fn last_duration(&self) -> Option<Duration> {
        let attempt = self.last_attempt?;
        (attempt.finished? - attempt.started).to_std().ok()
    }
}
