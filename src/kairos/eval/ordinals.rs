//! Numbering windows: by arithmetic for `grid` and `span`, and by walking for `split` and `segmentBy`.

use chrono::{Datelike, NaiveDate};

use super::Evaluator;
use super::windows::Tile;
use crate::kairos::clock::{BEGINNING, Clock, END, Ms, date_of, day_number};
use crate::kairos::error::{ErrorKind, Result};
use crate::kairos::graph::{Function, Shape, Size, Treatment, WindowId};

/// What a running total costs in steps. It is high so that the budget bounds their memory too.
const TOTAL_COST: usize = 30;

fn month_start(clock: &Clock, months: i64) -> Ms {
    let year = (1970 + months.div_euclid(12)).clamp(-20_000, 20_000) as i32;
    NaiveDate::from_ymd_opt(year, months.rem_euclid(12) as u32 + 1, 1)
        .map_or(END, |date| clock.day_start(day_number(date)))
}

impl Evaluator<'_> {
    pub(super) fn numbered_tile_at(&mut self, window: WindowId, at: Ms) -> Result<Option<Tile>> {
        let ordinal = match self.graph.windows[window].shape {
            Shape::Grid { ref lattice, origin } => lattice.floor(at) - origin,
            Shape::Months(ref clock) => {
                let date = date_of(clock.day_of(at));
                let months = i64::from(date.year() - 1970) * 12 + i64::from(date.month0());
                months + i64::from(month_start(clock, months + 1) <= at)
            }
            Shape::Span { unit, ref size, phase } => {
                let Some(tile) = self.locate(unit, at)? else { return Ok(None) };
                let units = self.ordinal(unit, tile)? - phase;
                // The stub before the phase is window 0.
                i64::from(phase > 0)
                    + match size {
                        Size::Fixed(size) => units.div_euclid(*size),
                        Size::Computed(size) => self.span_holding(window, size, units)?,
                    }
            }
            Shape::Split { .. } | Shape::Segments(_) => return Ok(None),
        };
        let (start, end) = (self.start_of(window, ordinal)?, self.start_of(window, ordinal + 1)?);
        Ok(start.map(|start| Tile { start, end: end.unwrap_or(END), ordinal: Some(ordinal), cut_short: false }))
    }

    fn start_of(&mut self, window: WindowId, ordinal: i64) -> Result<Option<Ms>> {
        let found = &self.graph.windows[window];
        match found.shape {
            Shape::Grid { ref lattice, origin } => Ok(Some(lattice.tick(ordinal.saturating_add(origin)))),
            Shape::Months(ref clock) => Ok(Some(month_start(clock, ordinal))),
            Shape::Span { unit, ref size, phase } => self.nested(1, found.span, |this| {
                let number = ordinal.saturating_sub(i64::from(phase > 0));
                let units = match size {
                    Size::Fixed(size) => number.saturating_mul(*size),
                    Size::Computed(size) => this.units_before(window, size, number)?,
                };
                this.start_of(unit, units.saturating_add(phase))
            }),
            Shape::Split { .. } | Shape::Segments(_) => {
                let Some((tile, known)) = self.counted_tile(window)? else { return Ok(None) };
                let tile = self.walk(window, tile, ordinal.saturating_sub(known))?;
                if let Some(tile) = tile {
                    self.memory.windows[window].counted = Some((tile, ordinal));
                }
                Ok(tile.map(|tile| tile.start))
            }
        }
    }

    /// Adds one more window to a `span`'s totals: those from 0 on if `side` is 0, else those before.
    fn extend_totals(&mut self, window: WindowId, size: &Function, side: usize) -> Result<()> {
        let span = self.graph.windows[window].span;
        self.spend(TOTAL_COST, span)?;
        let known = self.memory.windows[window].totals[side].len() as i64;
        let refused = |(message, help)| span.error(format!("the size of a `span`: {message}"), help);
        let size = self.size_of(window, size, if side == 0 { known } else { -known - 1 });
        let size = match size.and_then(|size| size.count().map_err(refused)) {
            // A function need not make sense before the epoch. One window then holds all earlier time.
            Err(error) if side == 1 && error.kind() == ErrorKind::Static => END - BEGINNING,
            size => size?,
        };
        let totals = &mut self.memory.windows[window].totals[side];
        totals.push(totals.last().unwrap_or(&0).saturating_add(size));
        Ok(())
    }

    fn units_before(&mut self, window: WindowId, size: &Function, number: i64) -> Result<i64> {
        let (side, windows) = (usize::from(number < 0), number.unsigned_abs() as usize);
        while self.memory.windows[window].totals[side].len() < windows {
            self.extend_totals(window, size, side)?;
        }
        Ok(windows.checked_sub(1).map_or(0, |last| number.signum() * self.memory.windows[window].totals[side][last]))
    }

    fn span_holding(&mut self, window: WindowId, size: &Function, units: i64) -> Result<i64> {
        let (side, distance) = if units < 0 { (1, -units - 1) } else { (0, units) };
        while self.memory.windows[window].totals[side].last().is_none_or(|&total| total <= distance) {
            self.extend_totals(window, size, side)?;
        }
        let whole = self.memory.windows[window].totals[side].partition_point(|&total| total <= distance) as i64;
        Ok(if units < 0 { -whole - 1 } else { whole })
    }

    /// What `epochOrdinal` gives in this tile.
    pub fn ordinal(&mut self, window: WindowId, tile: Tile) -> Result<i64> {
        if let Some(ordinal) = tile.ordinal {
            return Ok(ordinal);
        }
        let (known, ordinal) = self.counted_tile(window)?.unwrap_or((tile, 0));
        let ordinal = ordinal + self.distance(window, known, tile)?;
        self.memory.windows[window].counted = Some((tile, ordinal));
        Ok(ordinal)
    }

    /// Some tile whose ordinal is known: the latest counted, or else window 0.
    fn counted_tile(&mut self, window: WindowId) -> Result<Option<(Tile, i64)>> {
        if let Some(counted) = self.memory.windows[window].counted {
            return Ok(Some(counted));
        }
        let found = &self.graph.windows[window];
        let mut first = self.tile_from(window, found.epoch)?;
        // Only `edges: clip` gives a number to the window of a rule that straddles the epoch.
        if let (Shape::Segments(cut), Some(tile)) = (&found.shape, first)
            && cut.edges != Treatment::Keep
            && tile.start < found.epoch
            && self.extent(cut.markers)?.0 == BEGINNING
        {
            first = self.tile_from(window, tile.end)?;
        }
        Ok(match first {
            Some(first) => Some((first, 0)),
            None => self.tile_before(window, found.epoch)?.map(|last| (last, -1)),
        })
    }

    /// How many windows `to` lies after `from`.
    pub(super) fn distance(&mut self, window: WindowId, from: Tile, to: Tile) -> Result<i64> {
        if let Some((from, to)) = from.ordinal.zip(to.ordinal) {
            return Ok(to - from);
        }
        if to.start < from.start {
            return Ok(-self.distance(window, to, from)?);
        }
        if let Shape::Segments(cut) = self.graph.windows[window].shape
            && cut.empties != Treatment::Drop
            && to.end < END
        {
            return self.count(cut.markers, (from.start + 1, to.start + 1));
        }
        let (mut reached, mut passed) = (Some(from), 0);
        while let Some(tile) = reached.filter(|tile| tile.start < to.start) {
            (reached, passed) = (self.tile_from(window, tile.end)?, passed + 1);
        }
        Ok(passed)
    }

    fn walk(&mut self, window: WindowId, mut tile: Tile, steps: i64) -> Result<Option<Tile>> {
        for _ in 0..steps.unsigned_abs() {
            let next = if steps > 0 { self.tile_from(window, tile.end) } else { self.tile_before(window, tile.start) }?;
            let Some(next) = next else { return Ok(None) };
            tile = next;
        }
        Ok(Some(tile))
    }

    /// The start of the window that is `steps` after this one.
    pub(super) fn start_after(&mut self, window: WindowId, tile: Tile, steps: i64) -> Result<Option<Ms>> {
        match tile.ordinal {
            Some(ordinal) => self.start_of(window, ordinal + steps),
            None => Ok(self.walk(window, tile, steps)?.map(|tile| tile.start)),
        }
    }
}
