//! Bounds on where a stream's points can lie, so that searches in finite data end at once.

use super::Evaluator;
use crate::kairos::clock::{BEGINNING, DAY, END, Ms, clamp};
use crate::kairos::error::Result;
use crate::kairos::gaps::{ALWAYS, Interval};
use crate::kairos::graph::{Direction, Op, StreamId, Treatment};
use crate::kairos::syntax::ast::SetOperator;

const NEVER: Interval = (END, BEGINNING);

fn overlap(one: Interval, other: Interval) -> Interval {
    (one.0.max(other.0), one.1.min(other.1))
}

impl Evaluator<'_> {
    /// No point lies outside this interval, which may be empty or reversed.
    pub fn extent(&mut self, id: StreamId) -> Result<Interval> {
        if let Some(extent) = self.memory.streams[id].extent {
            return Ok(extent);
        }
        let extent = self.nested(1, self.graph.streams[id].span, |this| this.find_extent(id))?;
        let extent = if extent.0 < extent.1 { overlap(extent, ALWAYS) } else { NEVER };
        self.memory.streams[id].extent = Some(extent);
        Ok(extent)
    }

    fn find_extent(&mut self, id: StreamId) -> Result<Interval> {
        let graph = self.graph;
        Ok(match graph.streams[id].op {
            Op::Ticks { from, .. } => (from, END),
            Op::Table(table) => {
                let points = &graph.tables[table].points;
                points.first().zip(points.last()).map_or(NEVER, |(first, last)| (*first, last + 1))
            }
            Op::Claim { input, .. } | Op::Filter { input, .. } | Op::Select { input, .. } => self.extent(input)?,
            Op::Segmented { cut, .. } if cut.edges == Treatment::Drop => {
                overlap(self.extent(cut.input)?, (self.extent(cut.markers)?.0, END))
            }
            Op::Segmented { cut, .. } => self.extent(cut.input)?,
            Op::Sessions { hours, closes } => self.extent(if closes { hours.closes } else { hours.opens })?,
            Op::Between { input, from, to } => overlap(self.extent(input)?, (from, to)),
            Op::Stride { input, from, .. } | Op::Take { input, anchor: from, direction: Direction::Forward, .. } => {
                overlap(self.extent(input)?, (from, END))
            }
            Op::Take { input, count, anchor, direction } => {
                let first = self.nth(input, (BEGINNING, anchor + 1), direction, count)?;
                overlap(self.extent(input)?, (first.unwrap_or(BEGINNING), anchor + 1))
            }
            Op::Combine { first, ref rest } => {
                rest.iter().try_fold(self.extent(first)?, |so_far, &(operator, other)| {
                    let other = self.extent(other)?;
                    Ok(match operator {
                        SetOperator::Union => (so_far.0.min(other.0), so_far.1.max(other.1)),
                        SetOperator::Intersection => overlap(so_far, other),
                        SetOperator::Difference => so_far,
                    })
                })?
            }
            Op::Rebase { input, .. } => self.moved_extent(input, |_, at, side| Ok(at + side * 2 * DAY))?,
            Op::Snap { input, window } => {
                self.moved_extent(input, |this, at, side| Ok(if side < 0 { this.floor(window, at)? } else { at }))?
            }
            Op::ShiftByWindows { input, window, by } => self.moved_extent(input, |this, at, side| {
                let slack = graph.windows[window].longest.map_or(END - BEGINNING, |longest| 2 * longest);
                Ok(this.shifted(window, at, by)? + side * slack)
            })?,
            Op::Roll { input, axis, .. } => self.extent_on_axis(input, axis, 1)?,
            Op::ShiftOnAxis { input, axis, by } => {
                // The input's own time counts too, so that a point that is off the axis is noticed there.
                let (moved, own) = (self.extent_on_axis(input, axis, by.abs() + 1)?, self.extent(input)?);
                (moved.0.min(own.0), moved.1.max(own.1))
            }
        })
    }

    fn extent_on_axis(&mut self, input: StreamId, axis: StreamId, steps: i64) -> Result<Interval> {
        let moved =
            self.moved_extent(input, |this, at, side| this.along(axis, at, side * steps).map(|at| at + side))?;
        Ok(overlap(moved, self.extent(axis)?))
    }

    /// Moves the bounded ends of the input's extent. `moved` gets -1 for the start and 1 for the end.
    fn moved_extent(
        &mut self,
        input: StreamId,
        mut moved: impl FnMut(&mut Self, Ms, i64) -> Result<Ms>,
    ) -> Result<Interval> {
        let (from, to) = self.extent(input)?;
        if from >= to {
            return Ok(NEVER);
        }
        let from = if from > BEGINNING { moved(self, from, -1)? } else { from };
        let to = if to < END { moved(self, to, 1)? } else { to };
        Ok((clamp(from), clamp(to)))
    }
}
