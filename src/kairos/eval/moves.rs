//! The stages that move points: `roll`, `shift`, `snapTo` and `rebase`.

use super::Evaluator;
use super::search::{beyond, clip};
use crate::kairos::clock::{BEGINNING, Clock, DAY, END, Ms, clamp, date_of};
use crate::kairos::error::{Result, Span};
use crate::kairos::gaps::Interval;
use crate::kairos::graph::Direction::{self, Backward, Forward};
use crate::kairos::graph::{Shape, StreamId, WindowId};
use crate::kairos::lattice::Lattice;

/// How many windows back an offset may spill from, where their lengths are not known in advance.
const SPILL_WINDOWS: i64 = 64;

fn in_order(mut points: Vec<Ms>, block: Interval) -> Vec<Ms> {
    points.sort();
    points.dedup();
    clip(&points, block).to_vec()
}

impl Evaluator<'_> {
    /// An axis point is kept if the input has a point between it and its neighbour.
    pub(super) fn roll(
        &mut self,
        input: StreamId,
        axis: StreamId,
        direction: Direction,
        block: Interval,
    ) -> Result<Vec<Ms>> {
        let landings = self.points(axis, block)?;
        let mut kept = Vec::new();
        for (at, &landing) in landings.iter().enumerate() {
            let catchment = if direction == Forward {
                let neighbour = if at > 0 { Some(landings[at - 1]) } else { self.previous(axis, landing)? };
                (neighbour.map_or(BEGINNING, |point| point + 1), landing + 1)
            } else {
                let neighbour =
                    if at + 1 < landings.len() { Some(landings[at + 1]) } else { self.next(axis, landing + 1)? };
                (landing, neighbour.unwrap_or(END))
            };
            if self.nth(input, catchment, direction.reversed(), 1)?.is_some() {
                kept.push(landing);
            }
        }
        Ok(kept)
    }

    pub(super) fn roll_inside(
        &mut self,
        input: StreamId,
        axis: StreamId,
        (direction, window): (Direction, WindowId),
        block: Interval,
        span: Span,
    ) -> Result<Vec<Ms>> {
        let mut landings = Vec::new();
        let whole_windows = (self.floor(window, block.0)?, self.ceiling(window, block.1)?);
        for point in self.points(input, whole_windows)? {
            let Some(tile) = self.locate_or_excuse(window, point, span)? else { continue };
            let ahead = self.first_in(axis, (point, tile.end))?;
            let behind = self.nth(axis, (tile.start, point + 1), Backward, 1)?;
            let landing = if direction == Forward { ahead.or(behind) } else { behind.or(ahead) };
            if landing.is_none() && !self.excused(tile.interval(), |this| this.gaps(axis))? {
                let message = format!("the axis has no point in the window of {}", self.text(point));
                return Err(span.error(message, "give `Modified` a longer window, or roll `Following` or `Preceding`"));
            }
            landings.extend(landing);
        }
        Ok(in_order(landings, block))
    }

    /// Where `at` lands, at the same elapsed offset into its window.
    pub(super) fn shifted(&mut self, window: WindowId, at: Ms, by: i64) -> Result<Ms> {
        let Some(tile) = self.locate(window, at)? else { return Ok(at) };
        Ok(match self.start_after(window, tile, by)? {
            Some(start) if BEGINNING < start => clamp(start + at - tile.start),
            _ if by < 0 => BEGINNING,
            _ => END,
        })
    }

    pub(super) fn shift_by_windows(
        &mut self,
        input: StreamId,
        window: WindowId,
        by: i64,
        block: Interval,
    ) -> Result<Vec<Ms>> {
        let shape = &self.graph.windows[window].shape;
        let mut landed = Vec::new();
        let mut move_by = |this: &mut Self, (from, to): Interval, distance: Ms| -> Result<()> {
            let sources = (from.max(block.0 - distance), to.min(block.1 - distance));
            landed.extend(this.points(input, sources)?.into_iter().map(|point| point + distance));
            Ok(())
        };
        if let Shape::Grid { lattice: Lattice::Elapsed { step, .. }, .. } = shape {
            move_by(self, (BEGINNING, END), by.saturating_mul(*step).clamp(BEGINNING - END, END - BEGINNING))?;
            return Ok(landed);
        }
        // An offset can be longer than the window it lands in, so earlier windows may spill into the block.
        let spill = if matches!(shape, Shape::Grid { .. } | Shape::Months(_)) { 2 } else { SPILL_WINDOWS };
        let first_landing = self.floor(window, block.0)?;
        let mut from = self.shifted(window, first_landing, -by - spill)?;
        while let Some(source) = self.tile_from(window, from)? {
            let landing = self.shifted(window, source.start, by)?;
            if landing >= block.1 {
                break;
            }
            if landing > BEGINNING {
                move_by(self, source.interval(), landing - source.start)?;
            }
            from = source.end;
        }
        Ok(in_order(landed, block))
    }

    /// The axis point that is `steps` after `at`, or before it, not counting `at`. An end of time if there is none.
    pub(super) fn along(&mut self, axis: StreamId, at: Ms, steps: i64) -> Result<Ms> {
        Ok(match steps {
            0 => at,
            1.. => self.nth(axis, (at + 1, END), Forward, steps)?.unwrap_or(END),
            _ => self.nth(axis, (BEGINNING, at), Backward, -steps)?.unwrap_or(BEGINNING),
        })
    }

    pub(super) fn shift_on_axis(
        &mut self,
        input: StreamId,
        axis: StreamId,
        by: i64,
        block: Interval,
        span: Span,
    ) -> Result<Vec<Ms>> {
        self.require_on_axis(input, axis, block, span)?;
        let mut landings = self.points(axis, block)?;
        // Sources are paired with landings starting on the side where the axis cannot run out of them.
        let direction = Direction::of(by).reversed();
        if direction == Backward {
            landings.reverse();
        }
        let Some(&start) = landings.first() else { return Ok(landings) };
        let source = self.along(axis, start, -by)?;
        let mut sources: Vec<Ms> = Vec::new();
        if BEGINNING < source && source < END {
            self.scan(axis, beyond(source + i64::from(direction == Backward), direction), direction, |run| {
                if direction == Forward {
                    sources.extend(run)
                } else {
                    sources.extend(run.iter().rev())
                }
                sources.len() < landings.len()
            })?;
        }
        let mut kept = Vec::new();
        for (&landing, &source) in landings.iter().zip(&sources) {
            if self.holds(input, source)? {
                kept.push(landing);
            }
        }
        if let Some(&last) = sources.get(landings.len() - 1).or(sources.last()) {
            self.require_on_axis(input, axis, (source.min(last), source.max(last)), span)?;
        }
        Ok(in_order(kept, block))
    }

    fn require_on_axis(&mut self, input: StreamId, axis: StreamId, interval: Interval, span: Span) -> Result<()> {
        let valid = self.points(axis, interval)?;
        for point in self.points(input, interval)? {
            let moment = (point, point + 1);
            if valid.binary_search(&point).is_err()
                && !self.excused(moment, |this| this.gaps(axis))?
                && !self.excused(moment, |this| this.gaps(input))?
            {
                let message = format!("{} is not on the axis that `shift` counts along", self.text(point));
                return Err(span.error(
                    message,
                    "move it there first, as in `roll(Preceding, on: bizDay) |> shift(-3, unit: bizDay)`",
                ));
            }
        }
        Ok(())
    }

    pub(super) fn snap(&mut self, input: StreamId, window: WindowId, block: Interval, span: Span) -> Result<Vec<Ms>> {
        let (mut from, to) = (self.ceiling(window, block.0)?, self.ceiling(window, block.1)?);
        let mut starts = Vec::new();
        while let Some(point) = self.first_in(input, (from, to))? {
            let tile = self.locate_or_excuse(window, point, span)?;
            starts.extend(tile.map(|tile| tile.start));
            from = tile.map_or(point + 1, |tile| tile.end);
        }
        Ok(starts)
    }

    pub(super) fn rebase(
        &mut self,
        input: StreamId,
        (from, to): (&Clock, &Clock),
        block: Interval,
        span: Span,
    ) -> Result<Vec<Ms>> {
        let mut moved = Vec::new();
        for point in self.points(input, (block.0 - 2 * DAY, block.1 + 2 * DAY))? {
            let day = from.day_of(point);
            if to.skips(day) && to.day_start(day) < END && to.day_start(day) > BEGINNING {
                let message = format!("{} does not exist in {}", date_of(day), to.name());
                return Err(span.error(message, "leave that date out before `rebase`"));
            }
            moved.push(to.day_start(day));
        }
        self.spend(8 * moved.len(), span)?;
        Ok(in_order(moved, block))
    }
}
