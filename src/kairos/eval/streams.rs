//! The points of each kind of stream in a block: sources, set operators, filters and selectors.

use super::search::clip;
use super::{Evaluator, OVERHEAD, Stop};
use crate::kairos::clock::{END, Ms};
use crate::kairos::error::{Result, Span};
use crate::kairos::gaps::Interval;
use crate::kairos::graph::{Cut, Direction, Function, Op, StreamId, Treatment, WindowId};
use crate::kairos::lattice::Lattice;
use crate::kairos::syntax::ast::SetOperator;

impl Evaluator<'_> {
    /// Ascending, without repeats.
    pub(super) fn compute(&mut self, id: StreamId, block: Interval) -> Result<Vec<Ms>> {
        let graph = self.graph;
        let span = graph.streams[id].span;
        let extent = self.extent(id)?;
        let block = (block.0.max(extent.0), block.1.min(extent.1));
        if block.0 >= block.1 {
            return Ok(Vec::new());
        }
        match graph.streams[id].op {
            Op::Ticks { ref lattice, .. } => self.ticks(lattice, block, span),
            Op::Table(table) => Ok(clip(&graph.tables[table].points, block).to_vec()),
            Op::Claim { input, .. } | Op::Between { input, .. } => self.points(input, block),
            Op::Take { input, direction: Direction::Backward, .. } => self.points(input, block),
            Op::Combine { first, ref rest } => self.combine(first, rest, block, span),
            Op::Filter { input, ref test, .. } => self.filter(input, test, block),
            Op::Segmented { window, cut } => self.segmented(window, cut, block, span),
            Op::Select { input, window, side, nth } => self.select(id, input, window, (side, nth), block),
            Op::Roll { input, axis, direction, inside: None } => self.roll(input, axis, direction, block),
            Op::Roll { input, axis, direction, inside: Some(window) } => {
                self.roll_inside(input, axis, (direction, window), block, span)
            }
            Op::ShiftByWindows { input, window, by } => self.shift_by_windows(input, window, by, block),
            Op::ShiftOnAxis { input, axis, by } => self.shift_on_axis(input, axis, by, block, span),
            Op::Snap { input, window } => self.snap(input, window, block, span),
            Op::Rebase { input, ref from, ref to } => self.rebase(input, (from, to), block, span),
            Op::Stride { input, every, from } => self.stride(id, input, (every, from), block),
            Op::Take { input, count, anchor, .. } => self.take(id, input, (count, anchor), block),
            Op::Sessions { hours, closes } => self.sessions(hours, closes, block, span),
        }
    }

    fn ticks(&mut self, lattice: &Lattice, (from, to): Interval, span: Span) -> Result<Vec<Ms>> {
        let mut ticks: Vec<Ms> =
            (lattice.ceiling(from)..).map(|number| lattice.tick(number)).take_while(|&tick| tick < to).collect();
        ticks.dedup();
        if lattice.clock().is_some() {
            self.spend(OVERHEAD + 4 * ticks.len(), span)?;
        }
        Ok(ticks)
    }

    fn combine(
        &mut self,
        first: StreamId,
        rest: &[(SetOperator, StreamId)],
        block: Interval,
        span: Span,
    ) -> Result<Vec<Ms>> {
        let mut points = self.points(first, block)?;
        for &(operator, other) in rest {
            let other = self.points(other, block)?;
            self.spend(2 + points.len() + other.len(), span)?;
            if operator == SetOperator::Union {
                points.extend(other);
                // This sort finds the two ascending runs and merges them.
                points.sort();
                points.dedup();
            } else {
                points.retain(|point| other.binary_search(point).is_ok() == (operator == SetOperator::Intersection));
            }
        }
        Ok(points)
    }

    fn filter(&mut self, input: StreamId, test: &Function, block: Interval) -> Result<Vec<Ms>> {
        let mut kept = Vec::new();
        for point in self.points(input, block)? {
            match self.passes(test, point) {
                Ok(true) => kept.push(point),
                Ok(false) | Err(Stop::Unknown(_)) => {}
                Err(Stop::Fault(error)) => return Err(error),
            }
        }
        Ok(kept)
    }

    fn segmented(&mut self, window: WindowId, cut: Cut, block: Interval, span: Span) -> Result<Vec<Ms>> {
        let mut kept = Vec::new();
        for point in self.points(cut.input, block)? {
            if self.locate(window, point)?.is_some() {
                kept.push(point);
            } else if cut.edges == Treatment::Error
                && !self.excused((point, point + 1), |this| this.gaps(cut.markers))?
            {
                let message = format!("{} lies outside the markers, and `edges: error` forbids that", self.text(point));
                return Err(span.error(message, "add a marker, or write `edges: drop` or `edges: clip`"));
            }
        }
        if cut.empties == Treatment::Error {
            // Locating a window checks it, and an empty one has no point to do that.
            for marker in self.points(cut.markers, block)? {
                self.locate(window, marker)?;
            }
        }
        Ok(kept)
    }

    fn select(
        &mut self,
        id: StreamId,
        input: StreamId,
        window: WindowId,
        (side, nth): (Direction, i64),
        block: Interval,
    ) -> Result<Vec<Ms>> {
        let (mut chosen, mut from) = (Vec::new(), block.0);
        while let Some(point) = self.first_in(input, (from, block.1))? {
            let Some(tile) = self.locate(window, point)? else {
                from = point + 1;
                continue;
            };
            from = tile.end;
            let remembered = self.memory.streams[id].choice;
            let choice = match remembered {
                Some((start, choice)) if start == tile.start => choice,
                _ if side == Direction::Backward && tile.end == END && self.extent(input)?.1 == END => None,
                _ => self.nth(input, tile.interval(), side, nth)?,
            };
            self.memory.streams[id].choice = Some((tile.start, choice));
            chosen.extend(choice.filter(|point| (block.0..block.1).contains(point)));
        }
        Ok(chosen)
    }
}
