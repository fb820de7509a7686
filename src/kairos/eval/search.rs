//! Reading a stream's points in a stretch of time, from either end.

use super::Evaluator;
use crate::kairos::clock::{BEGINNING, END, Ms};
use crate::kairos::error::Result;
use crate::kairos::gaps::Interval;
use crate::kairos::graph::Direction::{self, Backward, Forward};
use crate::kairos::graph::{Op, StreamId};
use crate::kairos::limits;

/// The part of ascending `points` that lies in `interval`.
pub fn clip(points: &[Ms], (from, to): Interval) -> &[Ms] {
    let points = &points[points.partition_point(|&point| point < from)..];
    &points[..points.partition_point(|&point| point < to)]
}

/// All time on one side of `at`, which itself counts as lying ahead.
pub fn beyond(at: Ms, direction: Direction) -> Interval {
    if direction == Forward { (at, END) } else { (BEGINNING, at) }
}

impl Evaluator<'_> {
    /// Shows `visit` the points in `interval`, a run at a time, for as long as it returns true.
    /// Runs come in `direction`; each is ascending and not empty.
    pub(super) fn scan(
        &mut self,
        id: StreamId,
        interval: Interval,
        direction: Direction,
        mut visit: impl FnMut(&[Ms]) -> bool,
    ) -> Result<()> {
        let extent = self.extent(id)?;
        let (mut from, mut to) = (interval.0.max(extent.0), interval.1.min(extent.1));
        let front = |from, to| if direction == Forward { from } else { to };
        let mut empty_since = front(from, to);
        while from < to {
            let at = front(from, to - 1);
            let mut passed = self.memory.streams[id].void;
            let mut found = false;
            if !(passed.0..passed.1).contains(&at) {
                let (block, covered) = self.block_at(id, at)?;
                let run = clip(&block, (from, to));
                if !run.is_empty() && !visit(run) {
                    return Ok(());
                }
                (passed, found) = (covered, !run.is_empty());
            }
            if direction == Forward {
                from = passed.1.min(to)
            } else {
                to = passed.0.max(from)
            }
            let reached = front(from, to);
            if found {
                empty_since = reached;
            } else if self.note_void(id, (empty_since.min(reached), empty_since.max(reached))) && from < to {
                let span = self.graph.streams[id].span;
                if !self.memory.out_of_reach.contains(&span) {
                    self.memory.out_of_reach.push(span);
                }
                break;
            }
        }
        Ok(())
    }

    /// Remembers a stretch without points if it is long, and says whether it is too long to search on.
    fn note_void(&mut self, id: StreamId, (from, to): Interval) -> bool {
        if (to - from) >> self.block_bits(id) >= 8 {
            let known = &mut self.memory.streams[id].void;
            *known = if known.0 <= to && from <= known.1 { (known.0.min(from), known.1.max(to)) } else { (from, to) };
        }
        to - from > limits::REACH
    }

    pub(super) fn points(&mut self, id: StreamId, interval: Interval) -> Result<Vec<Ms>> {
        let mut points = Vec::new();
        self.scan(id, interval, Forward, |run| {
            points.extend_from_slice(run);
            points.len() <= limits::CACHED_POINTS
        })?;
        let span = self.graph.streams[id].span;
        if points.len() > limits::CACHED_POINTS {
            let message = format!("this needs more than {} million points at once", limits::CACHED_POINTS / 1_000_000);
            return Err(limits::exceeded(span, message, "use a coarser step, or smaller windows"));
        }
        self.spend(points.len() / 4, span)?;
        Ok(points)
    }

    /// The `nth` point of `interval`, counting from 1 in `direction`.
    pub fn nth(&mut self, id: StreamId, interval: Interval, direction: Direction, nth: i64) -> Result<Option<Ms>> {
        let (mut left, mut found) = (nth as usize, None);
        self.scan(id, interval, direction, |run| {
            if left <= run.len() {
                found = Some(run[if direction == Forward { left - 1 } else { run.len() - left }]);
            }
            left = left.saturating_sub(run.len());
            left > 0
        })?;
        Ok(found)
    }

    pub fn first_in(&mut self, id: StreamId, interval: Interval) -> Result<Option<Ms>> {
        self.nth(id, interval, Forward, 1)
    }

    /// The first point at or after `at`.
    pub(super) fn next(&mut self, id: StreamId, at: Ms) -> Result<Option<Ms>> {
        self.first_in(id, (at, END))
    }

    /// The last point before `at`.
    pub(super) fn previous(&mut self, id: StreamId, at: Ms) -> Result<Option<Ms>> {
        self.nth(id, (BEGINNING, at), Backward, 1)
    }

    pub(super) fn holds(&mut self, id: StreamId, at: Ms) -> Result<bool> {
        Ok(self.first_in(id, (at, at + 1))?.is_some())
    }

    pub fn count(&mut self, id: StreamId, (from, to): Interval) -> Result<i64> {
        if let Op::Ticks { lattice, from: first } = &self.graph.streams[id].op {
            let numbers = lattice.ceiling(from.max(*first))..lattice.ceiling(to);
            // Ticks fall together only on a skipped date, which shows as a change of offset by a whole day.
            let drift = lattice.clock().map_or(0, |clock| (clock.reading(to) - to) - (clock.reading(from) - from));
            if drift < 12 * 3_600_000 {
                return Ok((numbers.end - numbers.start).max(0));
            }
        }
        let mut count = 0;
        self.scan(id, (from, to), Forward, |run| {
            count += run.len() as i64;
            true
        })?;
        Ok(count)
    }
}
