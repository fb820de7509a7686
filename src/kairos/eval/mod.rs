//! Lazy evaluation. Time is cut into blocks, and a stream's block is computed when something asks for it.

mod counting;
mod coverage;
mod extent;
mod formulas;
mod moves;
mod ordinals;
mod search;
mod sessions;
mod streams;
mod unknowns;
mod windows;

use std::sync::Arc;

use super::clock::{Ms, instant};
use super::error::{Result, Span};
use super::gaps::{Gap, Gaps, Interval};
use super::graph::{Graph, StreamId};
use super::limits;
use super::value::Value;
use crate::time::utc_text;

pub use formulas::Stop;
use windows::WindowMemo;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The language's own meaning: what depends on missing data is annotated, and sometimes dropped.
    Strict,
    /// As though every table were complete, so that data running out silences nothing.
    Provisional,
}

/// A block holds about this many points at its stream's pace.
const BLOCK_POINTS: u64 = 48;
const BLOCKS_KEPT: usize = 32;
/// What setting up a block or a window costs, in steps.
const OVERHEAD: usize = 12;

type Block = Arc<[Ms]>;

#[derive(Debug, Default)]
struct StreamMemo {
    /// Block `n` is kept at `n` modulo the length.
    blocks: Vec<Option<(i64, Block)>>,
    extent: Option<Interval>,
    gaps: Option<Gaps>,
    /// The latest long stretch found to hold no point.
    void: Interval,
    /// How far `stride` or `take` has counted, and the count there.
    tally: Option<(Ms, i64)>,
    /// The start of the window last selected from, and the point chosen.
    choice: Option<(Ms, Option<Ms>)>,
}

/// All that an evaluation has worked out. It stays true as the graph grows.
#[derive(Debug)]
pub struct Memory {
    mode: Mode,
    streams: Vec<StreamMemo>,
    windows: Vec<WindowMemo>,
    slots: Vec<Option<Value>>,
    cached_points: usize,
    steps_left: i64,
    depth: usize,
    /// Streams in which a search gave up.
    pub out_of_reach: Vec<Span>,
    /// In provisional mode, the strict evaluation that tells missing data from mistakes.
    strict: Option<Box<Memory>>,
}

impl Memory {
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            streams: Vec::new(),
            windows: Vec::new(),
            slots: Vec::new(),
            cached_points: 0,
            steps_left: limits::STEPS,
            depth: 0,
            out_of_reach: Vec::new(),
            strict: None,
        }
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn renew_budget(&mut self) {
        self.steps_left = limits::STEPS;
    }
}

pub struct Evaluator<'e> {
    graph: &'e Graph,
    memory: &'e mut Memory,
}

impl<'e> Evaluator<'e> {
    pub fn new(graph: &'e Graph, memory: &'e mut Memory) -> Self {
        memory.streams.resize_with(graph.streams.len(), StreamMemo::default);
        memory.windows.resize_with(graph.windows.len(), WindowMemo::default);
        memory.slots.resize(graph.slots, None);
        Self { graph, memory }
    }

    #[inline]
    fn spend(&mut self, steps: usize, span: Span) -> Result<()> {
        self.memory.steps_left -= steps as i64;
        if self.memory.steps_left < 0 { Err(out_of_steps(span)) } else { Ok(()) }
    }

    /// Every recursion goes through here, so that neither depth nor work is unbounded.
    #[inline]
    fn nested<T, E: From<super::Error>>(
        &mut self,
        steps: usize,
        span: Span,
        work: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        self.spend(steps, span)?;
        if self.memory.depth >= limits::EXPANDED_DEPTH {
            return Err(too_deep(span).into());
        }
        self.memory.depth += 1;
        let result = work(self);
        self.memory.depth -= 1;
        result
    }

    /// Blocks are `1 << bits` milliseconds long.
    fn block_bits(&self, id: StreamId) -> u32 {
        (self.graph.streams[id].pace as u64 * BLOCK_POINTS).next_power_of_two().ilog2()
    }

    /// The block that holds `at`, and the time that it stands for.
    pub fn block_at(&mut self, id: StreamId, at: Ms) -> Result<(Block, Interval)> {
        let bits = self.block_bits(id);
        let number = at >> bits;
        let (place, interval) = (number as usize % BLOCKS_KEPT, (number << bits, (number + 1) << bits));
        let span = self.graph.streams[id].span;
        self.spend(2, span)?;
        if let Some(Some((kept, block))) = self.memory.streams[id].blocks.get(place)
            && *kept == number
        {
            return Ok((block.clone(), interval));
        }
        let block: Block = self.nested(OVERHEAD, span, |this| this.compute(id, interval))?.into();
        self.spend(block.len(), span)?;
        self.keep(id, place, (number, block.clone()));
        Ok((block, interval))
    }

    fn keep(&mut self, id: StreamId, place: usize, entry: (i64, Block)) {
        let memory = &mut *self.memory;
        if memory.cached_points > limits::CACHED_POINTS {
            memory.streams.iter_mut().for_each(|memo| memo.blocks.clear());
            memory.cached_points = 0;
        }
        memory.cached_points += entry.1.len();
        let blocks = &mut memory.streams[id].blocks;
        blocks.resize(BLOCKS_KEPT, None);
        let replaced = blocks[place].replace(entry).map_or(0, |(_, block)| block.len());
        memory.cached_points = memory.cached_points.saturating_sub(replaced);
    }

    /// Whether missing data explains what went wrong in `interval`. If not, it is the program's fault.
    fn excused(
        &mut self,
        interval: Interval,
        gaps_of: impl FnOnce(&mut Evaluator<'_>) -> Result<Gaps>,
    ) -> Result<bool> {
        let gaps = if self.memory.mode == Mode::Strict {
            gaps_of(self)?
        } else {
            let strict = self.memory.strict.get_or_insert_with(|| Box::new(Memory::new(Mode::Strict)));
            (strict.depth, strict.steps_left) = (self.memory.depth, self.memory.steps_left);
            let gaps = gaps_of(&mut Evaluator::new(self.graph, strict));
            self.memory.steps_left = strict.steps_left;
            gaps?
        };
        Ok(!self.touching(&gaps, interval).is_empty())
    }

    fn touching(&mut self, gaps: &[Gap], interval: Interval) -> Vec<Gap> {
        self.memory.steps_left -= gaps.len() as i64 / 4;
        gaps.iter().filter(|gap| gap.touches(interval)).copied().collect()
    }

    /// An instant for a message.
    fn text(&self, at: Ms) -> String {
        self.graph.clock.as_ref().map_or_else(|| utc_text(instant(at)), |clock| clock.text(at))
    }
}

#[cold]
fn out_of_steps(span: Span) -> super::Error {
    let message = format!("gave up after {} million steps without reaching a point", limits::STEPS / 1_000_000);
    limits::exceeded(
        span,
        message,
        "check that each filter can match; choose the days first and add times with `at`, or use a coarser step",
    )
}

#[cold]
pub fn too_deep(span: Span) -> super::Error {
    let message = format!("with its bindings written out, this is nested more than {} deep", limits::EXPANDED_DEPTH);
    limits::exceeded(span, message, "use fewer stages, or fewer bindings that build on one another")
}
