//! Business hours: `bizOpen`, `bizClose` and `isOpen`.

use super::{Evaluator, Stop};
use crate::kairos::clock::Ms;
use crate::kairos::error::{Result, Span};
use crate::kairos::gaps::Interval;
use crate::kairos::graph::{Hours, StreamId};

/// What the openings and closings so far amount to.
#[derive(Clone, Copy, Default)]
struct Doors {
    /// The start of the session that is under way.
    opened: Option<Ms>,
    /// The latest opening or closing.
    latest: Option<Ms>,
}

impl Evaluator<'_> {
    /// The doors just before `at`. An opening and a closing at one instant leave them as they were,
    /// so this looks back to one that stands alone.
    fn doors_before(&mut self, hours: Hours, at: Ms) -> Result<Doors> {
        let (opening, closing) = (self.previous(hours.opens, at)?, self.previous(hours.closes, at)?);
        let (mut open, mut close) = (opening, closing);
        while let Some(both) = open.filter(|_| open == close) {
            (open, close) = (self.previous(hours.opens, both)?, self.previous(hours.closes, both)?);
        }
        Ok(Doors { opened: opening.filter(|_| open > close), latest: opening.max(closing) })
    }

    fn opens_on_business_day(&mut self, hours: Hours, opening: Ms) -> Result<bool> {
        let day = self.floor(hours.day, opening)?;
        Ok(!self.holds(hours.non_working, day)?)
    }

    pub(super) fn sessions(&mut self, hours: Hours, want_closes: bool, block: Interval, span: Span) -> Result<Vec<Ms>> {
        let (opens, closes) = (self.points(hours.opens, block)?, self.points(hours.closes, block)?);
        let mut events = [&opens[..], &closes].concat();
        events.sort();
        events.dedup();
        let mut doors = self.doors_before(hours, block.0)?;
        let mut kept = Vec::new();
        for at in events {
            let (opening, closing) = (opens.binary_search(&at).is_ok(), closes.binary_search(&at).is_ok());
            if opening != closing && opening == doors.opened.is_some() {
                self.refuse_repeat(hours, doors, at, span)?;
            }
            let starts_business = opening && self.opens_on_business_day(hours, at)?;
            // A session that runs straight into the next one has no closing.
            let wanted = match doors.opened {
                _ if !want_closes => starts_business,
                Some(opened) if closing && !starts_business => self.opens_on_business_day(hours, opened)?,
                _ => false,
            };
            kept.extend(wanted.then_some(at));
            doors = Doors { opened: (opening && (!closing || doors.opened.is_some())).then_some(at), latest: Some(at) };
        }
        Ok(kept)
    }

    /// Two openings or two closings in a row are a mistake, unless missing data lies between them.
    fn refuse_repeat(&mut self, hours: Hours, doors: Doors, at: Ms, span: Span) -> Result<()> {
        let Some(latest) = doors.latest else { return Ok(()) };
        for stream in [hours.opens, hours.closes] {
            if self.excused((latest, at + 1), |this| this.gaps(stream))? {
                return Ok(());
            }
        }
        let (repeated, missing) =
            if doors.opened.is_some() { ("opens", "sessionCloses") } else { ("closes", "sessionOpens") };
        let message = format!("the calendar {repeated} at {} and again at {}", self.text(latest), self.text(at));
        Err(span.error(message, format!("openings and closings must alternate; add the missing time to `{missing}`")))
    }

    pub(super) fn is_open(&mut self, hours: Hours, openings: StreamId, at: Ms) -> Result<bool, Stop> {
        // Computing the openings around here checks that they alternate with the closings.
        self.block_at(openings, at)?;
        let doors = self.doors_before(hours, at + 1)?;
        let relied_on = (doors.opened.unwrap_or(at), at + 1);
        self.require_covered(hours.opens, relied_on)?;
        self.require_covered(hours.closes, relied_on)?;
        let Some(opened) = doors.opened else { return Ok(false) };
        let day = self.floor(hours.day, opened)?;
        self.require_covered(hours.non_working, (day, day + 1))?;
        Ok(self.opens_on_business_day(hours, opened)?)
    }
}
