//! The slots that did not succeed, whether history has them or no wake has settled them yet.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;

use super::book::{Book, LOCK, Standing};
use super::lock::Lock;
use super::owed::Step;
use super::reconcile::FIRST_RUN_WINDOW;
use super::record::{Cause, Outcome, Record};
use crate::schedule::{Schedule, TICK};
use crate::time::Instant;

/// What the next wake will find.
#[derive(Default)]
pub struct Unsettled {
    /// The records that it will write for slots that are not to run.
    pub records: Vec<Record>,
    /// The first and last of each row of slots that it will run.
    pub owed: Vec<(Instant, Instant)>,
}

/// Slots in a row that did not succeed, all for one reason.
#[derive(Clone, Debug)]
pub struct Gap {
    pub first: Instant,
    pub last: Instant,
    /// `None` if they are still owed.
    pub outcome: Option<Outcome>,
    pub cause: Option<Cause>,
    pub reason: String,
    pub is_recorded: bool,
    /// What names the slots between the two ends, unless that has changed and is forgotten.
    schedule: Option<Rc<Schedule>>,
    /// The two ends before any part was cut off.
    original_ends: [Instant; 2],
}

impl Standing<'_> {
    /// Whether no wake has met the pipeline yet. What it is owed then depends on the first one.
    pub fn is_new(&self) -> bool {
        !self.is_enrolled && self.tally.settled.is_none()
    }

    /// Takes a few steps however many slots there are.
    pub fn unsettled(&self, pipeline: &str) -> Result<Unsettled> {
        if self.is_new() {
            return Ok(Unsettled::default());
        }
        let (question, mut position) = (self.question(self.now - FIRST_RUN_WINDOW), self.position.clone());
        let mut found = Unsettled { records: self.lapsed.iter().cloned().collect(), owed: Vec::new() };
        loop {
            match question.next_step(&position)? {
                Step::Idle | Step::WaitUntil(_) => return Ok(found),
                Step::Settle(stretch) => {
                    position.cursor = stretch.last;
                    found.records.push(stretch.record(pipeline, &self.schedule));
                }
                Step::Run(slot) if position.reruns.contains(&slot) => {
                    position.reruns.retain(|&rerun| rerun != slot);
                    found.owed.push((slot, slot));
                }
                Step::Run(slot) => {
                    let starts =
                        [position.pause.map(|pause| pause.since), position.busy.as_ref().map(|busy| busy.start)];
                    let borders = starts.into_iter().flatten().filter(|&start| start > slot).map(|start| start - TICK);
                    let end = borders.fold(self.now - self.offset, Instant::min);
                    position.cursor = self.schedule.last_in(slot, end)?.unwrap_or(slot);
                    found.owed.push((slot, position.cursor));
                }
            }
        }
    }
}

impl Book<'_> {
    /// The gaps within `window`, oldest first. Changes nothing.
    pub fn gaps(&self, now: Instant, window: &Range<Instant>) -> Result<Vec<Gap>> {
        // No wake may record, between the two readings, what the first found unsettled.
        let _lock = Lock::share(&self.folder.join(LOCK))?;
        self.gaps_at(&self.peek(now)?, window)
    }

    /// The same for a caller that holds the pipeline's lock.
    pub fn gaps_at(&self, standing: &Standing<'_>, window: &Range<Instant>) -> Result<Vec<Gap>> {
        let history = self.history();
        let is_older = |record: &Record| record.finished.is_some_and(|finished| finished < window.start);
        let recorded = history.notable_records()?.take_while(|record| !record.as_ref().is_ok_and(is_older));
        let recorded: Vec<Record> = recorded.collect::<Result<_>>()?;
        let unsettled = standing.unsettled(&self.pipeline.name)?;
        let pending = standing.abandoned.iter().chain(&unsettled.records);
        let records = recorded.iter().rev().map(|record| (record, true)).chain(pending.map(|record| (record, false)));

        let current = Rc::new(standing.schedule.clone().into_owned());
        let (mut runs, mut stretches) = (BTreeMap::<Instant, Gap>::new(), Vec::new());
        for (record, is_recorded) in records {
            let Some((first, last)) = record.slot.zip(record.through()) else { continue };
            let schedule = if last > first { self.schedule_of(record, first, last, &current) } else { None };
            let reason = record.reason.clone().unwrap_or_default();
            let gap = Gap {
                first,
                last,
                outcome: Some(record.outcome),
                cause: record.cause,
                reason,
                is_recorded,
                schedule,
                original_ends: [first, last],
            };
            if record.is_run() {
                runs.insert(first, gap);
            } else {
                stretches.push(gap);
            }
        }
        stretches.extend(unsettled.owed.into_iter().map(|(first, last)| {
            let reason = match standing.held() {
                Some(hold) if hold.slot == first => format!("held back: {}", hold.reason),
                _ if !standing.has_free_seat() => "waiting for an earlier run to end".to_owned(),
                _ => "nothing has run it yet; the next wake will".to_owned(),
            };
            let (schedule, original_ends) = (Some(current.clone()), [first, last]);
            Gap { first, last, outcome: None, cause: None, reason, is_recorded: false, schedule, original_ends }
        }));

        // A slot that has run stands for itself, wherever in a stretch it lay.
        let mut gaps = Vec::new();
        for stretch in stretches {
            let mut start = window.start;
            for ran in runs.range(stretch.first..=stretch.last).map(|(&slot, _)| slot).chain([window.end]) {
                gaps.extend(stretch.within(&(start..ran.min(window.end)))?);
                start = start.max(ran.checked_add_signed(TICK).unwrap_or(ran));
            }
        }
        let is_open = |run: &Gap| run.outcome != Some(Outcome::Succeeded) && window.contains(&run.first);
        gaps.extend(runs.into_values().filter(is_open));
        gaps.sort_by_key(|gap| gap.first);
        Ok(gaps)
    }

    fn schedule_of(&self, record: &Record, first: Instant, last: Instant, now: &Rc<Schedule>) -> Option<Rc<Schedule>> {
        let schedule = match &record.schedule {
            Some(stored) => Rc::new(Schedule::revive(stored, now, self.ledger.host_zone).ok()?),
            None => now.clone(),
        };
        let names = |slot: Instant| schedule.first_in(slot - TICK, slot).is_ok_and(|found| found.is_some());
        let has_count = |count: usize| schedule.slots(first - TICK, last).take(count + 1).count() == count;
        (names(first) && names(last) && (record.schedule.is_some() || record.slots.is_none_or(has_count)))
            .then_some(schedule)
    }
}

impl Gap {
    /// The part that lies in `window`.
    pub fn within(&self, window: &Range<Instant>) -> Result<Option<Self>> {
        if window.is_empty() || window.end <= self.first || self.last < window.start {
            return Ok(None);
        }
        let (first, last) = (self.first.max(window.start), self.last.min(window.end - TICK));
        let ends = match self.schedule.as_ref().filter(|_| (first, last) != (self.first, self.last)) {
            Some(schedule) => schedule.first_in(first - TICK, last)?.zip(schedule.last_in(first - TICK, last)?),
            None => Some((first, last)),
        };
        Ok(ends.map(|(first, last)| Self { first, last, ..self.clone() }))
    }

    /// Whether `end`, which is its first or last, is sure to be a slot.
    pub fn is_certain_of(&self, end: Instant) -> bool {
        self.schedule.is_some() || self.original_ends.contains(&end)
    }

    /// Each slot, unless they are more than `most` or no longer known.
    pub fn slots(&self, most: usize) -> Result<Option<Vec<Instant>>> {
        let slots = match &self.schedule {
            _ if self.first == self.last && self.is_certain_of(self.first) => vec![self.first],
            Some(schedule) => schedule.slots(self.first - TICK, self.last).take(most + 1).collect::<Result<_>>()?,
            None => return Ok(None),
        };
        Ok((slots.len() <= most).then_some(slots))
    }
}
