//! What is owed: a pure function of the schedule, the policy, the ledger's position and the time.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, TimeDelta};
use serde::{Deserialize, Serialize};

use super::record::{Cause, Record};
use crate::config::{CatchUp, Overlap, Policy, Uncovered};
use crate::files;
use crate::schedule::{Schedule, TICK};
use crate::time::Instant;

/// A longer stretch is recorded without its count, so that settling it takes no time.
const MOST_COUNTED: usize = 5_000;

#[derive(Clone, Debug)]
pub struct Position {
    /// No slot up to here is owed, apart from `reruns`.
    pub cursor: Instant,
    /// Slots after the cursor that have run all the same.
    pub already_run: Vec<Instant>,
    pub reruns: Vec<Instant>,
    /// The latest time during which no further run could start.
    pub busy: Option<Range<Instant>>,
    pub pause: Option<Pause>,
    pub hold: Option<Hold>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub since: Instant,
    pub until: Option<Instant>,
}

impl Pause {
    pub fn span(self) -> Range<Instant> {
        self.since..self.until.unwrap_or(DateTime::<chrono::Utc>::MAX_UTC)
    }
}

/// A slot that a condition has kept from running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub slot: Instant,
    pub tried: Instant,
    pub reason: String,
}

impl Hold {
    pub fn retry_at(&self) -> Instant {
        self.tried + TimeDelta::minutes(15)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Idle,
    /// A slot has come, but its jitter offset has not passed.
    WaitUntil(Instant),
    Settle(Stretch),
    Run(Instant),
}

/// Slots in a row that will not run.
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    pub first: Instant,
    pub last: Instant,
    pub cause: Cause,
    pub detail: Option<String>,
}

impl Stretch {
    pub fn record(&self, pipeline: &str, schedule: &Schedule) -> Record {
        let several = self.last > self.first;
        let count =
            || schedule.slots(self.first - TICK, self.last).take(MOST_COUNTED + 1).map_while(Result::ok).count();
        let reason = self.cause.reason();
        Record {
            last_slot: several.then_some(self.last),
            slots: several.then(count).filter(|count| (2..=MOST_COUNTED).contains(count)),
            schedule: (several && matches!(schedule, Schedule::Cron(_))).then(|| schedule.definition()),
            reason: Some(
                self.detail.as_ref().map_or_else(|| reason.to_owned(), |detail| format!("{reason}: {detail}")),
            ),
            cause: Some(self.cause),
            ..Record::new(pipeline, Some(self.first), self.cause.outcome())
        }
    }
}

/// How long after each slot this pipeline starts on this host.
pub fn jitter_offset(jitter: Duration, host_name: &str, pipeline: &str) -> TimeDelta {
    if jitter.as_millis() == 0 {
        return TimeDelta::zero();
    }
    let hash = u128::from_str_radix(&files::digest(format!("{host_name}\0{pipeline}").as_bytes()), 16).unwrap_or(0);
    TimeDelta::milliseconds((hash % jitter.as_millis()) as i64)
}

#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub schedule: &'a Schedule,
    pub policy: &'a Policy,
    /// A slot is due this long after its time, and its lateness counts from then.
    pub offset: TimeDelta,
    pub now: Instant,
    /// A slot that was due before this is late, which only `catch_up: none` minds.
    pub on_time_from: Instant,
}

impl Question<'_> {
    /// The next thing to do. Ask again once it is done.
    pub fn next_step(&self, position: &Position) -> Result<Step> {
        let is_paused = position.pause.is_some_and(|pause| pause.span().contains(&self.now));
        let rerun = position.reruns.iter().copied().filter(|&slot| !is_paused && !self.is_too_old(slot)).min();
        let step = self.step_for_new_slots(position, is_paused)?;
        Ok(match (rerun, step) {
            (Some(slot), Step::Idle | Step::WaitUntil(_)) => Step::Run(slot),
            (Some(slot), Step::Run(_)) if self.policy.catch_up == CatchUp::All => Step::Run(slot),
            (_, step) => step,
        })
    }

    /// The steps that a wake would take if runs took no time.
    pub fn outlook(self, mut position: Position) -> impl Iterator<Item = Result<Step>> {
        let mut is_over = false;
        std::iter::from_fn(move || {
            if is_over {
                return None;
            }
            let step = self.next_step(&position);
            match &step {
                Ok(Step::Idle) => return None,
                Ok(Step::Settle(stretch)) => position.cursor = stretch.last,
                Ok(Step::Run(slot)) => {
                    position.cursor = position.cursor.max(*slot);
                    position.reruns.retain(|rerun| rerun > slot);
                }
                Ok(Step::WaitUntil(_)) | Err(_) => is_over = true,
            }
            Some(step)
        })
    }

    fn step_for_new_slots(&self, position: &Position, is_paused: bool) -> Result<Step> {
        let mut unsettled = self.schedule.slots(position.cursor, self.now);
        let is_open = |slot: &Result<Instant>| !slot.as_ref().is_ok_and(|slot| position.already_run.contains(slot));
        let Some(first) = unsettled.find(is_open).transpose()? else { return Ok(Step::Idle) };
        let ripe = self.now - self.offset;
        if first > ripe {
            return Ok(Step::WaitUntil(first + self.offset));
        }
        let latest = self.schedule.last_in(first, ripe)?.unwrap_or(first);

        // From here on, times are those of slots: the offset is taken off.
        let paused = position.pause.map(Pause::span);
        let busy = position.busy.as_ref().map(|busy| busy.start - self.offset..busy.end - self.offset);
        let around_first = |span: &Option<Range<Instant>>| span.clone().filter(|span| span.contains(&first));
        let starts = [&paused, &busy].into_iter().flatten().map(|span| span.start);
        let next_border = starts.chain(position.already_run.iter().copied()).filter(|&border| border > first).min();
        let settle = |cause, before: Instant| -> Result<Step> {
            let end = (next_border.map_or(before, |border| border.min(before)) - TICK).min(ripe);
            Ok(Step::Settle(Stretch {
                first,
                last: self.schedule.last_in(first, end)?.unwrap_or(first),
                cause,
                detail: None,
            }))
        };

        if let Some(pause) = around_first(&paused) {
            return settle(Cause::Paused, pause.end);
        }
        let hold = position.hold.as_ref().filter(|hold| hold.slot == first);
        let replaced = latest > first && self.policy.catch_up != CatchUp::All;
        if let Some(hold) = hold.filter(|hold| replaced || latest + self.offset > hold.tried || self.is_too_old(first))
        {
            return Ok(Step::Settle(Stretch {
                first,
                last: first,
                cause: Cause::Condition,
                detail: Some(hold.reason.clone()),
            }));
        }
        let overlapped = around_first(&busy);
        match &overlapped {
            Some(busy) if self.policy.overlap == Overlap::Skip => return settle(Cause::Overlap, busy.end),
            Some(busy) if replaced => return settle(Cause::Overlap, busy.end.min(latest)),
            _ => {}
        }
        if let Some(oldest) = self.oldest_allowed().filter(|&oldest| first < oldest) {
            return settle(Cause::TooOld, oldest);
        }
        if replaced {
            return settle(Cause::Superseded, latest);
        }
        // Waiting its turn does not make a slot late.
        let due = overlapped.map_or(first, |busy| busy.end) + self.offset;
        if self.policy.catch_up == CatchUp::None && due < self.on_time_from && hold.is_none() {
            return settle(Cause::Late, first);
        }
        if is_paused {
            return settle(Cause::Paused, self.now);
        }
        let caveat = if self.policy.uncovered == Uncovered::Skip { self.schedule.caveat(first)? } else { None };
        Ok(match caveat {
            None => Step::Run(first),
            detail => Step::Settle(Stretch { first, last: first, cause: Cause::Uncovered, detail }),
        })
    }

    fn oldest_allowed(&self) -> Option<Instant> {
        self.policy.catch_up_within.map(|within| self.now - self.offset - within)
    }

    fn is_too_old(&self, slot: Instant) -> bool {
        self.oldest_allowed().is_some_and(|oldest| slot < oldest)
    }
}

#[cfg(test)]
mod tests;
