//! What each day of a calendar has to show.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use chrono::NaiveDate;

use crate::cli::screen::{DOUBTFUL, STRONG, Span};
use crate::ledger::{Book, Outcome};
use crate::schedule::{Schedule, TICK};
use crate::time::{Instant, Zone};

/// Of several on one day, the last in this order is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Uncovered,
    Paused,
    Slot,
    UncoveredSlot,
    Succeeded,
    Skipped,
    Owed,
    Missed,
    Interrupted,
    TimedOut,
    Failed,
}

impl From<Outcome> for Mark {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Succeeded => Self::Succeeded,
            Outcome::Failed => Self::Failed,
            Outcome::TimedOut => Self::TimedOut,
            Outcome::Interrupted => Self::Interrupted,
            Outcome::Skipped => Self::Skipped,
            Outcome::Missed => Self::Missed,
        }
    }
}

impl Mark {
    pub fn with_meaning(self) -> (Span, String) {
        if let Some(outcome) = Outcome::ALL.into_iter().find(|&outcome| self == outcome.into()) {
            return (Span::mark(outcome), outcome.to_string());
        }
        let (mark, style, meaning) = match self {
            Self::Uncovered => ("~", DOUBTFUL, "uncovered day"),
            Self::UncoveredSlot => ("?", DOUBTFUL, "slot on an uncovered day"),
            Self::Paused => ("p", DOUBTFUL, "paused slot"),
            Self::Owed => ("!", DOUBTFUL, "owed"),
            _ => ("*", STRONG, "slot"),
        };
        (Span::new(mark, style), meaning.to_owned())
    }
}

pub struct Period {
    pub days: Range<NaiveDate>,
    pub zone: Zone,
    pub now: Instant,
}

impl Period {
    /// With a `book`, the past shows what happened and not what was planned.
    pub fn marks(&self, schedule: &Schedule, book: Option<&Book<'_>>) -> Result<BTreeMap<NaiveDate, Mark>> {
        let whole = self.zone.start_of_day(self.days.start)..self.zone.start_of_day(self.days.end);
        let mut marks = BTreeMap::new();
        let mut add = |at: Instant, mark: Mark| {
            let known = marks.entry(self.zone.wall_time(at).date()).or_insert(mark);
            *known = mark.max(*known);
        };

        let (mut coming, mut pause) = (whole.clone(), None);
        if let Some(book) = book {
            coming.start = coming.start.max(self.now + TICK);
            pause = book.peek(self.now)?.position.pause;
            for gap in book.gaps(self.now, &whole)? {
                let first_in = |after, until| Ok(gap.within(&(after + TICK..until + TICK))?.map(|part| part.first));
                let mark = gap.outcome.map_or(Mark::Owed, Mark::from);
                self.first_of_each_day(&whole, first_in)?.into_iter().for_each(|slot| add(slot, mark));
            }
            // The failures of slots are among the gaps, unless they have been made up.
            for record in book.last_records(usize::MAX)? {
                let counts = record.slot.is_none() || record.outcome == Outcome::Succeeded;
                if let Some(at) = record.slot.or(record.started).filter(|at| counts && whole.contains(at)) {
                    add(at, record.outcome.into());
                }
            }
        }
        for slot in self.first_of_each_day(&coming, |after, until| schedule.first_in(after, until))? {
            let is_paused = |at: Instant| pause.is_some_and(|pause| pause.span().contains(&at));
            let is_paused_all_day =
                is_paused(slot) && schedule.last_in(slot, self.end_of_day(slot))?.is_none_or(is_paused);
            let mark = if schedule.caveat(slot)?.is_some() { Mark::UncoveredSlot } else { Mark::Slot };
            add(slot, if is_paused_all_day { Mark::Paused } else { mark });
        }
        if schedule.kairos().is_some() {
            for start in self.first_of_each_day(&coming, |after, until| Ok((after < until).then(|| after + TICK)))? {
                let midday = start + (self.end_of_day(start) - start) / 2;
                schedule.caveat(midday)?.iter().for_each(|_| add(midday, Mark::Uncovered));
            }
        }
        Ok(marks)
    }

    /// Asks `first_in(after, until)` once a day at most, so a schedule of seconds costs no more than a daily one.
    fn first_of_each_day(
        &self,
        span: &Range<Instant>,
        first_in: impl Fn(Instant, Instant) -> Result<Option<Instant>>,
    ) -> Result<Vec<Instant>> {
        let (mut found, mut after) = (Vec::new(), span.start - TICK);
        while let Some(first) = first_in(after, span.end - TICK)? {
            found.push(first);
            after = self.end_of_day(first);
        }
        Ok(found)
    }

    /// The last instant of the day, which is never before `at`, even where clocks go back over midnight.
    fn end_of_day(&self, at: Instant) -> Instant {
        let days = self.zone.wall_time(at).date().iter_days().skip(1);
        days.map(|day| self.zone.start_of_day(day) - TICK).find(|&end| end >= at).unwrap_or(at)
    }
}
