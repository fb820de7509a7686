//! `stride` and `take`, which count their input from an anchor however far away that is.

use super::Evaluator;
use super::search::clip;
use crate::kairos::clock::Ms;
use crate::kairos::error::Result;
use crate::kairos::gaps::Interval;
use crate::kairos::graph::{Direction, StreamId};

impl Evaluator<'_> {
    pub(super) fn stride(
        &mut self,
        id: StreamId,
        input: StreamId,
        (every, from): (i64, Ms),
        block: Interval,
    ) -> Result<Vec<Ms>> {
        let (counted_to, counted) = self.memory.streams[id].tally.unwrap_or((from, 0));
        let before = if counted_to <= block.0 {
            counted + self.count(input, (counted_to, block.0))?
        } else {
            counted - self.count(input, (block.0, counted_to))?
        };
        let points = self.points(input, block)?;
        self.memory.streams[id].tally = Some((block.1, before + points.len() as i64));
        Ok(points.into_iter().skip((-before).rem_euclid(every) as usize).step_by(every as usize).collect())
    }

    pub(super) fn take(
        &mut self,
        id: StreamId,
        input: StreamId,
        (count, from): (i64, Ms),
        block: Interval,
    ) -> Result<Vec<Ms>> {
        let (mut counted_to, mut counted) = self.memory.streams[id].tally.unwrap_or((from, 0));
        if counted < count && counted_to < block.1 {
            let uncounted = (counted_to, block.1);
            counted_to = block.1;
            self.scan(input, uncounted, Direction::Forward, |run| {
                if let Some(last) = run.get((count - counted - 1) as usize) {
                    counted_to = last + 1;
                }
                counted += run.len() as i64;
                counted < count
            })?;
            let memo = &mut self.memory.streams[id];
            memo.tally = Some((counted_to, counted));
            if counted >= count {
                memo.extent = Some((from, counted_to));
            }
        }
        Ok(clip(&self.points(input, block)?, (from, counted_to)).to_vec())
    }
}
