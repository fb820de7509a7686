//! One pipeline's part of the ledger: its folder, and where it stands.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use chrono::TimeDelta;
use serde::de::DeserializeOwned;

use super::Ledger;
use super::history::History;
use super::lock::Lock;
use super::owed::{self, Position, Question};
use super::reconcile::{Facts, Reconciled};
use super::record::Record;
use super::seat::{self, Occupant};
use super::state::{Entry, State};
use super::tally::Tally;
use crate::config::{CatchUp, Pipeline, Policy};
use crate::files::if_present;
use crate::schedule::Schedule;
use crate::time::Instant;

pub(super) const LOCK: &str = "lock";
pub(super) const PAUSE: &str = "pause.json";
pub(super) const HOLD: &str = "hold.json";

/// How far back a seat's run is looked for, in case its runner died just after recording it.
const RECENT_RECORDS: usize = 200;

pub struct Book<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) pipeline: &'a Pipeline,
    pub(super) folder: PathBuf,
}

/// Where a pipeline stands at one moment.
pub struct Standing<'a> {
    pub now: Instant,
    /// Counts the runs in `abandoned` too.
    pub tally: Tally,
    /// Runs under way. Only their slot, start and ids mean anything yet.
    pub running: Vec<Record>,
    /// Runs whose runner died, which no wake has recorded yet.
    pub abandoned: Vec<Record>,
    /// Slots of an earlier schedule that no wake has recorded as missed yet.
    pub lapsed: Option<Record>,
    pub position: Position,
    pub schedule: Cow<'a, Schedule>,
    pub offset: TimeDelta,
    pub clock_warning: Option<String>,
    /// Whether the state file has an entry for it yet.
    pub is_enrolled: bool,
    policy: Policy,
    /// The entry to store, if it differs from the stored one.
    pub(super) new_entry: Option<Entry>,
}

impl<'a> Book<'a> {
    pub fn history(&self) -> History {
        History { path: self.folder.join("history.jsonl") }
    }

    /// Where job types keep what they must remember between runs.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The last `count` records, oldest first, with runs whose runner has died. Changes nothing.
    pub fn last_records(&self, count: usize) -> Result<Vec<Record>> {
        let _lock = Lock::share(&self.folder.join(LOCK))?;
        let mut records = self.history().last_records(count)?;
        records.extend(self.unrecorded(&seat::occupants(&self.folder)?)?);
        records.drain(..records.len().saturating_sub(count));
        Ok(records)
    }

    /// The last run that has ended, however many skips have come since. Changes nothing.
    pub fn last_run(&self) -> Result<Option<Record>> {
        last_run_among(|count| self.last_records(count))
    }

    /// Where the pipeline stands. Changes nothing.
    pub fn peek(&self, now: Instant) -> Result<Standing<'a>> {
        self.peek_from(&*self.ledger.state.read()?, now, None)
    }

    pub(super) fn peek_from(
        &self,
        state: &State,
        now: Instant,
        first_run_after: Option<Instant>,
    ) -> Result<Standing<'a>> {
        let lock = Lock::share(&self.folder.join(LOCK))?;
        self.standing(state, now, first_run_after, lock.is_some())
    }

    /// The caller holds the pipeline's lock, if its folder exists.
    pub(super) fn standing(
        &self,
        state: &State,
        now: Instant,
        first_run_after: Option<Instant>,
        has_folder: bool,
    ) -> Result<Standing<'a>> {
        let pipeline = self.pipeline;
        let (mut tally, occupants, pause, hold) = if has_folder {
            (self.history().tally()?, seat::occupants(&self.folder)?, self.read_note(PAUSE)?, self.read_note(HOLD)?)
        } else {
            Default::default()
        };
        let abandoned = self.unrecorded(&occupants)?;
        abandoned.iter().for_each(|record| tally.add(record, &pipeline.policy));
        let running: Vec<Record> =
            occupants.iter().filter(|seat| seat.is_alive).map(|seat| seat.record().clone()).collect();
        let running_slots =
            |by_hand: bool| running.iter().filter(move |run| run.by_hand == by_hand).filter_map(|run| run.slot);

        let offset = owed::jitter_offset(pipeline.policy.jitter, &self.ledger.host_name, &pipeline.name);
        let facts = Facts {
            pipeline,
            now,
            offset,
            recorded: running_slots(false).chain(tally.settled).max(),
            first_run_after,
            config_modified: self.ledger.config_modified,
            last_checked: &|| modified(&self.folder.join(LOCK)).max(modified(&self.ledger.checked_path())),
            slots_run: &|| {
                Ok(self
                    .history()
                    .records()?
                    .iter()
                    .chain(&running)
                    .filter(|run| run.is_run())
                    .filter_map(|run| run.slot)
                    .collect())
            },
            revive: &|old| Schedule::revive(old, &pipeline.schedule, self.ledger.host_zone),
        };
        let stored = state.pipelines.get(&pipeline.name);
        let reconciled = facts.reconcile(stored)?;
        let cursor = reconciled.cursor();
        let Reconciled { entry, lapsed, warning, .. } = reconciled;

        let ran_ahead = entry.ahead.iter().flat_map(|ahead| ahead.ran.iter().copied());
        let is_owed_again = |slot: &Instant| {
            pipeline.policy.rerun_interrupted
                && *slot <= now
                && Some(*slot) > entry.changed
                && !running.iter().any(|run| run.slot >= Some(*slot))
        };
        let busy = if running.len() >= pipeline.policy.max_concurrent_runs as usize {
            running.iter().filter_map(|run| run.started).max().map(|since| since..now + TimeDelta::milliseconds(1))
        } else {
            // With one seat, systemd sends no wake during a run, and slots of that time are seen only now.
            let last = tally.last_attempt.filter(|_| pipeline.policy.max_concurrent_runs == 1);
            last.and_then(|run| Some(run.started..run.finished?))
        };
        let position = Position {
            cursor,
            already_run: ran_ahead.chain(tally.made_up.iter().copied()).chain(running_slots(true)).collect(),
            reruns: tally.reruns.iter().map(|rerun| rerun.slot).filter(is_owed_again).collect(),
            busy,
            pause,
            hold,
        };
        let (schedule, policy) = match &entry.boot {
            Some(boot) => {
                (Cow::Owned(Schedule::AtBoot(Some(boot.slot))), Policy { catch_up: CatchUp::Once, ..pipeline.policy })
            }
            None => (Cow::Borrowed(&pipeline.schedule), pipeline.policy),
        };
        let needs_no_entry = stored.is_none() && pipeline.schedule.is_by_hand();
        let new_entry = (!needs_no_entry && stored != Some(&entry)).then_some(entry);
        Ok(Standing {
            now,
            tally,
            running,
            abandoned,
            lapsed,
            position,
            schedule,
            offset,
            clock_warning: warning,
            is_enrolled: stored.is_some(),
            policy,
            new_entry,
        })
    }

    /// The runs of dead runners that history lacks.
    pub(super) fn unrecorded(&self, occupants: &[Occupant]) -> Result<Vec<Record>> {
        let mut dead: Vec<Record> =
            occupants.iter().filter(|seat| !seat.is_alive).map(|seat| seat.record().clone()).collect();
        if !dead.is_empty() {
            let recent = self.history().last_records(RECENT_RECORDS)?;
            dead.retain(|run| recent.iter().all(|record| record.run_id != run.run_id));
        }
        Ok(dead)
    }

    pub(super) fn read_note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.folder.join(name);
        let read = || anyhow::Ok(if_present(fs::read(&path))?.map(|bytes| serde_json::from_slice(&bytes)).transpose()?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }
}

/// Reads only as far back as it must.
pub(super) fn last_run_among(last_records: impl Fn(usize) -> Result<Vec<Record>>) -> Result<Option<Record>> {
    for count in [1, 32, usize::MAX] {
        if let Some(run) = last_records(count)?.into_iter().rfind(Record::is_run) {
            return Ok(Some(run));
        }
    }
    Ok(None)
}

fn modified(path: &Path) -> Option<Instant> {
    fs::metadata(path).and_then(|file| file.modified()).ok().map(Instant::from)
}

impl Standing<'_> {
    /// `on_time_from` depends on the way of waking.
    pub fn question(&self, on_time_from: Instant) -> Question<'_> {
        Question { schedule: &self.schedule, policy: &self.policy, offset: self.offset, now: self.now, on_time_from }
    }

    pub fn has_free_seat(&self) -> bool {
        self.running.len() < self.policy.max_concurrent_runs as usize
    }

    pub fn is_paused(&self) -> bool {
        self.position.pause.is_some_and(|pause| pause.span().contains(&self.now))
    }

    /// The slot that a condition is holding back, if it is still owed.
    pub fn held(&self) -> Option<&owed::Hold> {
        self.position
            .hold
            .as_ref()
            .filter(|hold| hold.slot > self.position.cursor || self.position.reruns.contains(&hold.slot))
            .filter(|hold| !self.position.already_run.contains(&hold.slot))
    }

    /// Whether a wake would have anything to run, record or wait for.
    pub fn needs_wake(&self) -> Result<bool> {
        Ok(!self.abandoned.is_empty()
            || self.lapsed.is_some()
            || self.question(self.now).next_step(&self.position)? != owed::Step::Idle)
    }
}
