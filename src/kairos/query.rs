//! One use of a program's evaluator, and the points that it streams.

use std::ops::Range;
use std::sync::Arc;

use super::clock::{Ms, instant};
use super::error::{Error, Result};
use super::eval::{Evaluator, Memory, Mode};
use super::gaps::Interval;
use super::graph::StreamId;
use super::program::Program;
use crate::time::Instant;

pub struct Query<'p> {
    program: &'p Program,
    memory: Memory,
}

impl<'p> Query<'p> {
    pub fn new(program: &'p Program, mode: Mode) -> Self {
        Self { program, memory: program.borrow_memory(mode) }
    }

    /// With a fresh budget.
    pub fn evaluator(&mut self) -> Evaluator<'_> {
        self.memory.renew_budget();
        Evaluator::new(&self.program.checked.graph, &mut self.memory)
    }
}

impl Drop for Query<'_> {
    fn drop(&mut self) {
        let empty = Memory::new(self.memory.mode());
        self.program.return_memory(std::mem::replace(&mut self.memory, empty));
    }
}

/// Each point gets a budget of its own, so a listing may be as long as it likes. It ends after an error.
pub struct Points<'p> {
    query: Query<'p>,
    stream: StreamId,
    /// The time that has not been looked at yet.
    rest: Interval,
    block: Arc<[Ms]>,
    unread: Range<usize>,
}

impl<'p> Points<'p> {
    pub(super) fn new(query: Query<'p>, stream: StreamId, range: Interval) -> Self {
        Self { query, stream, rest: range, block: Arc::default(), unread: 0..0 }
    }

    fn refill(&mut self) -> Result<()> {
        let mut evaluator = self.query.evaluator();
        while self.unread.is_empty() {
            let extent = evaluator.extent(self.stream)?;
            self.rest = (self.rest.0.max(extent.0), self.rest.1.min(extent.1));
            if self.rest.0 >= self.rest.1 {
                break;
            }
            let (block, (_, end)) = evaluator.block_at(self.stream, self.rest.0)?;
            let before = |bound| block.partition_point(|&point| point < bound);
            self.unread = before(self.rest.0)..before(self.rest.1);
            (self.block, self.rest.0) = (block, end);
        }
        Ok(())
    }
}

impl Iterator for Points<'_> {
    type Item = Result<Instant, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.unread.is_empty()
            && self.rest.0 < self.rest.1
            && let Err(error) = self.refill()
        {
            self.rest.0 = self.rest.1;
            return Some(Err(error));
        }
        self.unread.next().map(|at| Ok(instant(self.block[at])))
    }
}
