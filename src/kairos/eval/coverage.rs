//! How each stage carries uncovered time from its inputs to its output.

use super::search::beyond;
use super::windows::Tile;
use super::{Evaluator, Mode};
use crate::kairos::clock::{BEGINNING, Clock, END, Ms};
use crate::kairos::error::Result;
use crate::kairos::gaps::{self, Gap, Gaps, Interval};
use crate::kairos::graph::Direction::{self, Backward, Forward};
use crate::kairos::graph::{Cut, Op, Shape, StreamId, TableId, Treatment, WindowId};

/// Past this many windows, `empties: drop` is not searched for holes, and the rest counts as uncovered.
const MOST_WINDOWS_SEARCHED: usize = 100_000;

impl Evaluator<'_> {
    pub fn gaps(&mut self, id: StreamId) -> Result<Gaps> {
        if let Some(gaps) = &self.memory.streams[id].gaps {
            return Ok(gaps.clone());
        }
        let span = self.graph.streams[id].span;
        let gaps =
            if self.memory.mode == Mode::Strict { self.nested(1, span, |this| this.carry(id))? } else { Vec::new() };
        self.spend(8 * gaps.len(), span)?;
        Ok(self.memory.streams[id].gaps.insert(gaps::tidy(gaps)).clone())
    }

    pub(super) fn table_gaps(&self, table: TableId) -> Vec<Gap> {
        let outside = gaps::complement(self.graph.tables[table].coverage.intervals.iter().copied());
        outside.into_iter().map(|(from, to)| Gap { from, to, table }).collect()
    }

    fn gaps_of_all(&mut self, streams: impl IntoIterator<Item = StreamId>) -> Result<Vec<Gap>> {
        let mut all = Vec::new();
        for stream in streams {
            let gaps = self.gaps(stream)?;
            self.spend(8 * gaps.len(), self.graph.streams[stream].span)?;
            all.extend_from_slice(&gaps);
        }
        Ok(all)
    }

    fn carry(&mut self, id: StreamId) -> Result<Vec<Gap>> {
        match self.graph.streams[id].op {
            Op::Ticks { .. } => Ok(Vec::new()),
            Op::Table(table) | Op::Claim { table, .. } => Ok(self.table_gaps(table)),
            Op::Between { input, .. } => self.gaps_of_all([input]),
            Op::Combine { first, ref rest } => self.gaps_of_all(rest.iter().map(|(_, other)| *other).chain([first])),
            Op::Segmented { cut, .. } => self.gaps_of_all([cut.input, cut.markers]),
            Op::Sessions { hours, .. } => self.gaps_of_all([hours.opens, hours.closes, hours.non_working]),
            Op::Filter { input, ref test, ref reads, instance_of } => self.filter_gaps(input, test, reads, instance_of),
            Op::Select { input, window, side, nth } => self.selection_gaps(input, window, side, nth),
            Op::Roll { input, axis, direction, inside } => self.roll_gaps(input, axis, direction, inside),
            Op::ShiftByWindows { input, window, by } => self.window_shift_gaps(input, window, by),
            Op::ShiftOnAxis { input, axis, by } => self.axis_shift_gaps(input, axis, by),
            Op::Snap { input, window } => self.snap_gaps(input, window),
            Op::Rebase { input, ref from, ref to } => self.rebase_gaps(input, from, to),
            Op::Stride { input, from, .. } => self.counting_gaps(input, from, Forward, None),
            Op::Take { input, count, anchor, direction } => self.counting_gaps(input, anchor, direction, Some(count)),
        }
    }

    /// Moves the ends of each gap, except those that are unbounded.
    fn move_ends(
        &mut self,
        gaps: &[Gap],
        mut start: impl FnMut(&mut Self, Ms) -> Result<Ms>,
        mut end: impl FnMut(&mut Self, Ms) -> Result<Ms>,
    ) -> Result<Vec<Gap>> {
        let moved = |gap: &Gap| {
            let from = if gap.from > BEGINNING { start(self, gap.from)? } else { gap.from };
            let to = if gap.to < END { end(self, gap.to)? } else { gap.to };
            Ok(gap.over((from, to)))
        };
        gaps.iter().map(moved).collect()
    }

    pub(super) fn widened(&mut self, gaps: &[Gap], window: WindowId) -> Result<Vec<Gap>> {
        self.move_ends(gaps, |this, at| this.floor(window, at), |this, at| this.ceiling(window, at))
    }

    /// Where it is unknown how these windows lie: outside the markers' coverage, and wherever data leaves no window.
    pub(super) fn window_gaps(&mut self, window: WindowId) -> Result<Gaps> {
        if let Some(gaps) = &self.memory.windows[window].gaps {
            return Ok(gaps.clone());
        }
        let mut gaps = Vec::new();
        if let Shape::Segments(cut) = self.graph.windows[window].shape {
            gaps = self.gaps_of_all([cut.markers])?;
            if let Some(&blamed) = gaps.first() {
                let holes = self.holes(window, cut, &gaps)?;
                gaps.extend(holes.into_iter().map(|hole| blamed.over(hole)));
            }
        }
        Ok(self.memory.windows[window].gaps.insert(gaps::tidy(gaps)).clone())
    }

    /// The covered stretches that have no window.
    fn holes(&mut self, window: WindowId, cut: Cut, gaps: &[Gap]) -> Result<Vec<Interval>> {
        let mut holes = Vec::new();
        for (mut from, to) in gaps::complement(gaps.iter().map(|gap| (gap.from, gap.to))) {
            let markers_from = self.extent(cut.markers)?.0;
            if cut.empties != Treatment::Drop && from == BEGINNING && markers_from == BEGINNING {
                continue;
            }
            if markers_from == END {
                holes.push((from, to));
                continue;
            }
            for _ in 0..MOST_WINDOWS_SEARCHED {
                let Some(tile) = self.tile_from(window, from)?.filter(|_| from < to) else { break };
                holes.push((from, tile.start.min(to)));
                from = if cut.empties == Treatment::Drop { tile.end } else { to };
            }
            holes.push((from, to));
        }
        Ok(holes)
    }

    /// The last window, if it ends only because the markers' coverage does, with the gap that ends it.
    pub(super) fn cut_short_tile(&mut self, window: WindowId) -> Result<Option<(Tile, Gap)>> {
        let Shape::Segments(cut) = self.graph.windows[window].shape else { return Ok(None) };
        for gap in self.gaps(cut.markers)?.iter().filter(|gap| gap.from > BEGINNING) {
            if let Some(tile) = self.locate(window, gap.from - 1)?.filter(|tile| tile.cut_short) {
                return Ok(Some((tile, *gap)));
            }
        }
        Ok(None)
    }

    fn selection_gaps(&mut self, input: StreamId, window: WindowId, side: Direction, nth: i64) -> Result<Vec<Gap>> {
        let gaps = [self.gaps(input)?, self.window_gaps(window)?].concat();
        let mut gaps = self.widened(&gaps, window)?;
        if let Some((tile, gap)) = self.cut_short_tile(window)?
            && (side == Backward || self.nth(input, tile.interval(), side, nth)?.is_none())
        {
            gaps.push(gap.over(tile.interval()));
        }
        Ok(gaps)
    }

    fn snap_gaps(&mut self, input: StreamId, window: WindowId) -> Result<Vec<Gap>> {
        let gaps = self.gaps(input)?;
        let floor = |this: &mut Self, at| this.floor(window, at);
        let mut floored = self.move_ends(&gaps, floor, floor)?;
        for gap in floored.iter_mut().filter(|gap| gap.from == gap.to) {
            gap.to = self.ceiling(window, gap.from + 1)?;
        }
        floored.extend_from_slice(&self.window_gaps(window)?);
        Ok(floored)
    }

    fn rebase_gaps(&mut self, input: StreamId, from: &Clock, to: &Clock) -> Result<Vec<Gap>> {
        let gaps = self.gaps(input)?;
        self.move_ends(
            &gaps,
            |_, at| Ok(to.day_start(from.day_of(at))),
            |_, at| Ok(to.day_start(from.day_of(at - 1) + 1)),
        )
    }

    /// Stretches a gap in `direction` to take in the nearest axis point, if there is one.
    fn stretched(&mut self, gap: Gap, axis: StreamId, direction: Direction) -> Result<Option<Gap>> {
        Ok(match direction {
            Backward if gap.from > BEGINNING => self.previous(axis, gap.from)?.map(|from| Gap { from, ..gap }),
            Forward if gap.to < END => self.next(axis, gap.to)?.map(|last| Gap { to: last + 1, ..gap }),
            _ => Some(gap),
        })
    }

    fn roll_gaps(
        &mut self,
        input: StreamId,
        axis: StreamId,
        direction: Direction,
        inside: Option<WindowId>,
    ) -> Result<Vec<Gap>> {
        let (own, of_axis) = (self.gaps(input)?, self.gaps(axis)?);
        if let Some(window) = inside {
            let gaps = [own, of_axis, self.window_gaps(window)?].concat();
            return self.widened(&gaps, window);
        }
        let mut gaps = Vec::new();
        for &gap in own.iter() {
            // A gap that starts on the axis has nothing to roll back from there.
            let stays = direction == Backward && self.holds(axis, gap.from)?;
            gaps.push(self.stretched(gap, axis, direction)?.filter(|_| !stays).unwrap_or(gap));
        }
        for &gap in of_axis.iter() {
            let endless = gap.over(if direction == Forward { (BEGINNING, gap.to) } else { (gap.from, END) });
            gaps.push(self.stretched(gap, axis, direction.reversed())?.unwrap_or(endless));
        }
        Ok(gaps)
    }

    fn window_shift_gaps(&mut self, input: StreamId, window: WindowId, by: i64) -> Result<Vec<Gap>> {
        let gaps = self.gaps(input)?;
        let shifted = |this: &mut Self, at| this.shifted(window, at, by);
        Ok([&self.move_ends(&gaps, shifted, shifted)?[..], &gaps].concat())
    }

    /// Each gap, and on from it to where its points would be `by` steps along the axis.
    fn swept(&mut self, gaps: &[Gap], axis: StreamId, by: i64) -> Result<Vec<Gap>> {
        self.move_ends(
            gaps,
            |this, at| this.along(axis, at, by.min(0)),
            |this, at| Ok(END.min(this.along(axis, at - 1, by.max(0))? + 1)),
        )
    }

    fn axis_shift_gaps(&mut self, input: StreamId, axis: StreamId, by: i64) -> Result<Vec<Gap>> {
        let mut gaps = self.gaps_of_all([input])?;
        // A gap in the axis matters only if some point's steps can enter it.
        for &gap in self.gaps(axis)?.iter() {
            let sources = self.swept(&[gap], axis, -by)?[0];
            let direction = if sources.from == BEGINNING { Backward } else { Forward };
            if self.nth(input, (sources.from, sources.to), direction, 1)?.is_some() {
                gaps.push(gap);
            }
        }
        self.swept(&gaps, axis, by)
    }

    /// Once counting passes through a gap, all that follows is in doubt, unless `enough` points came first.
    fn counting_gaps(
        &mut self,
        input: StreamId,
        anchor: Ms,
        direction: Direction,
        enough: Option<i64>,
    ) -> Result<Vec<Gap>> {
        let counted = beyond(anchor + i64::from(direction == Backward), direction);
        let mut carried = Vec::new();
        for &gap in self.gaps(input)?.iter() {
            if !gap.touches(counted) {
                carried.push(gap);
                continue;
            }
            let (before, doubtful) = match direction {
                Forward => ((counted.0, gap.from), (gap.from.max(counted.0), END)),
                Backward => ((gap.to, counted.1), (BEGINNING, gap.to.min(counted.1))),
            };
            let settled = match enough {
                Some(count) => self.nth(input, before, direction, count)?.is_some(),
                None => false,
            };
            if !settled {
                carried.extend([gap, gap.over(doubtful)]);
            }
        }
        Ok(carried)
    }
}
