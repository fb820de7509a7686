//! Bringing a pipeline's state entry up to date with its history, its schedule and the clock.

use anyhow::Result;
use chrono::{Datelike, TimeDelta};

use super::owed::Stretch;
use super::record::{Cause, Record};
use super::state::{Ahead, BootSlot, Entry};
use crate::config::Pipeline;
use crate::processes::Boot;
use crate::schedule::{Definition, Schedule, TICK};
use crate::time::{Instant, utc_text};

/// With no state, a slot this recent still runs.
pub const FIRST_RUN_WINDOW: TimeDelta = TimeDelta::minutes(5);

/// A ledger that is no further ahead of the clock than this is trusted, and waited for.
const SMALL_STEP_BACK: TimeDelta = TimeDelta::days(1);

pub(super) struct Facts<'a> {
    pub pipeline: &'a Pipeline,
    pub now: Instant,
    pub offset: TimeDelta,
    /// The latest slot that has a record or is running.
    pub recorded: Option<Instant>,
    /// With no state, no slot up to this is owed however recent it is.
    pub first_run_after: Option<Instant>,
    pub config_modified: Option<Instant>,
    pub last_checked: &'a dyn Fn() -> Option<Instant>,
    pub slots_run: &'a dyn Fn() -> Result<Vec<Instant>>,
    pub revive: &'a dyn Fn(&Definition) -> Result<Schedule>,
}

pub(super) struct Reconciled {
    pub entry: Entry,
    /// `Facts::recorded`, unless a wrong clock put that far in the future.
    pub recorded: Option<Instant>,
    /// The slots that an earlier schedule left unsettled.
    pub lapsed: Option<Record>,
    pub warning: Option<String>,
}

impl Reconciled {
    pub fn cursor(&self) -> Instant {
        self.recorded.map_or(self.entry.last_run, |recorded| recorded.max(self.entry.last_run))
    }
}

pub(super) fn is_believable(slot: Instant, now: Instant) -> bool {
    slot <= now + SMALL_STEP_BACK
}

impl Facts<'_> {
    pub fn reconcile(&self, stored: Option<&Entry>) -> Result<Reconciled> {
        // Go's zero time stands for "never".
        let stored = stored.filter(|entry| entry.last_run.year() >= 1970);
        let entry = match stored {
            Some(entry) => entry.clone(),
            None => {
                let last_run = self.recorded.map_or_else(|| self.first_run_cursor(), Ok)?;
                Entry { last_run, schedule: None, changed: None, ahead: None, boot: None }
            }
        };
        let recorded = self.recorded.filter(|&slot| is_believable(slot, self.now));
        let mut result = Reconciled { entry, recorded, lapsed: None, warning: None };
        self.follow_clock(&mut result)?;
        self.follow_schedule(&mut result)?;
        self.follow_boot(&mut result);
        Ok(result)
    }

    /// Just before the latest slot if that is recent, else the present.
    fn first_run_cursor(&self) -> Result<Instant> {
        let window_start = self.now - self.offset - FIRST_RUN_WINDOW - TICK;
        let after = self.first_run_after.map_or(window_start, |after| after.max(window_start));
        let latest = match self.pipeline.schedule {
            Schedule::AtBoot(_) => Some(Boot::current(self.now).at).filter(|&booted| booted > after),
            // With jitter, the latest slot whose offset has passed comes before one that must still wait.
            ref schedule => match schedule.last_in(after, self.now - self.offset)? {
                None => schedule.first_in(after, self.now)?,
                due => due,
            },
        };
        Ok(latest.map_or(self.now, |slot| slot - TICK))
    }

    fn follow_clock(&self, result: &mut Reconciled) -> Result<()> {
        let entry = &mut result.entry;
        if let Some(ahead) = entry.ahead.take_if(|ahead| ahead.until <= self.now) {
            entry.last_run = entry.last_run.max(ahead.until);
        }
        let unexplained = self
            .recorded
            .filter(|&slot| slot > self.now && entry.ahead.as_ref().is_none_or(|ahead| slot > ahead.until));
        let furthest = unexplained.map_or(entry.last_run, |slot| slot.max(entry.last_run));
        if furthest <= self.now {
            return Ok(());
        }
        result.warning = Some(format!(
            "its last run is in the future, at {}, so the clock is or was wrong; carrying on from now, without repeating a slot",
            utc_text(furthest)
        ));
        if !is_believable(furthest, self.now) {
            let last_run = self.first_run_cursor()?;
            let ran = (self.slots_run)()?.into_iter().filter(|&slot| slot > last_run).collect();
            (entry.last_run, entry.ahead) = (last_run, Some(Ahead { until: furthest, ran }));
        } else if result.recorded < Some(entry.last_run) && entry.last_run > self.now + FIRST_RUN_WINDOW {
            entry.last_run = self.now;
        }
        Ok(())
    }

    fn follow_schedule(&self, result: &mut Reconciled) -> Result<()> {
        let current = self.pipeline.schedule.definition();
        let Some(old) = result.entry.schedule.replace(current.clone()).filter(|old| *old != current) else {
            return Ok(());
        };
        let cursor = result.cursor();
        let last_seen = (self.last_checked)().map_or(cursor, |checked| checked.max(cursor));
        let changed = self.config_modified.unwrap_or(self.now).max(last_seen).min(self.now);
        let stretch = |first, last| Stretch { first, last, cause: Cause::ScheduleChanged, detail: None };
        let list_old_slots = || -> Result<Option<Record>> {
            let old = (self.revive)(&old)?;
            let slots = old.first_in(cursor, changed)?.zip(old.last_in(cursor, changed)?);
            Ok(slots.map(|(first, last)| stretch(first, last).record(&self.pipeline.name, &old)))
        };
        // An old schedule that no longer evaluates may have had slots anywhere in that time.
        result.lapsed = list_old_slots()
            .unwrap_or_else(|_| Some(stretch(cursor + TICK, changed).record(&self.pipeline.name, &Schedule::ByHand)));
        result.entry.last_run = cursor.max(changed);
        result.entry.changed = Some(changed);
        result.entry.boot = None;
        Ok(())
    }

    fn follow_boot(&self, result: &mut Reconciled) {
        if !matches!(self.pipeline.schedule, Schedule::AtBoot(_)) {
            return;
        }
        let boot = Boot::current(self.now);
        let slot = match &result.entry.boot {
            Some(known) if known.id == boot.id => return,
            // A new boot is owed even if the clock has it before the last run.
            Some(_) => boot.at.max(result.cursor() + TICK),
            // The start of a boot is reckoned anew each time, give or take a second.
            None if result.recorded.is_some_and(|slot| slot + TimeDelta::seconds(2) >= boot.at) => result.cursor(),
            None => boot.at,
        };
        result.entry.boot = Some(BootSlot { id: boot.id, slot });
    }
}

#[cfg(test)]
mod tests;
