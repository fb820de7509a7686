//! Pausing and resuming. A pipeline keeps one pause, which stays on file after its end so that the
//! slots in it are known to be skipped however late they are settled.

use anyhow::Result;

use super::book::Standing;
use super::open_book::OpenBook;
use super::owed::{Pause, Step};
use super::reconcile::FIRST_RUN_WINDOW;
use crate::schedule::TICK;
use crate::time::Instant;

impl<'a> OpenBook<'_, 'a> {
    /// Pauses from `now`, or gives the pause in force a new end.
    pub fn pause(&self, pipeline: &str, is_broken: bool, now: Instant, until: Option<Instant>) -> Result<()> {
        let standing = self.settle_paused_slots(pipeline, is_broken, now)?;
        let may_have_paused_slots = if is_broken {
            standing.position.pause.is_some_and(|earlier| standing.tally.settled < earlier.until)
        } else {
            has_paused_slots(&standing)?
        };
        // Slots that cannot be settled yet must not lose their cover, so the two pauses become one.
        let goes_on = standing.is_paused() || may_have_paused_slots;
        let since = standing.position.pause.filter(|_| goes_on).map_or(now, |earlier| earlier.since);
        self.set_pause(Pause { since, until })
    }

    /// Returns whether it was paused.
    pub fn resume(&self, pipeline: &str, is_broken: bool, now: Instant) -> Result<bool> {
        let standing = self.settle_paused_slots(pipeline, is_broken, now)?;
        let open = standing.position.pause.filter(|pause| pause.span().end > now);
        open.map(|pause| self.set_pause(Pause { since: pause.since.min(now), until: Some(now) })).transpose()?;
        Ok(open.is_some())
    }

    /// Records what a wake would, as far as the end of the pause on file.
    fn settle_paused_slots(&self, pipeline: &str, is_broken: bool, now: Instant) -> Result<Standing<'a>> {
        // What remains of a broken pipeline's schedule must not be stored as a change.
        if is_broken {
            return self.look(now);
        }
        loop {
            let standing = self.reconcile(now)?;
            match standing.question(now - FIRST_RUN_WINDOW).next_step(&standing.position)? {
                Step::Settle(stretch) if has_paused_slots(&standing)? => {
                    self.append(&stretch.record(pipeline, &standing.schedule), now)?;
                }
                _ => return Ok(standing),
            }
        }
    }
}

fn has_paused_slots(standing: &Standing<'_>) -> Result<bool> {
    let Some(span) = standing.position.pause.map(Pause::span) else { return Ok(false) };
    let (after, until) = (standing.position.cursor.max(span.start - TICK), standing.now.min(span.end - TICK));
    Ok(standing.schedule.first_in(after, until)?.is_some())
}
