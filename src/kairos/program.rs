//! A compiled program, and what can be asked of its body expressions.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use serde::Serialize;

use super::check::{self, Alignment, Body, Checked};
use super::clock::{BEGINNING, Clock, END, instant};
use super::error::{Error, Result};
use super::eval::{Memory, Mode};
use super::lattice::Lattice;
use super::query::{Points, Query};
use super::supply::Supplier;
use super::syntax;
use super::table::Coverage;
use super::value::Value;
use crate::time::{Instant, Zone};

const STANDARD_PREMISES: &str = include_str!("standard.kairos");

/// It may be shared between threads.
#[derive(Debug)]
pub struct Program {
    pub(super) checked: Checked,
    /// What finished queries worked out, for the next ones to start from.
    spare: Mutex<Vec<Memory>>,
}

/// One body expression of a program.
#[derive(Clone, Copy, Debug)]
pub struct Expression<'p> {
    program: &'p Program,
    body: &'p Body,
}

/// A stretch in which the points may depend on data that a table lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Annotation<'p> {
    pub from: Instant,
    pub to: Instant,
    pub coverage: &'p Coverage,
}

/// The ticks on which all of an expression's points lie.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Grain {
    /// `step` and `phase` are days, and `off` is the time of day in milliseconds.
    Civil { step: i64, phase: i64, off: i64, tz: String },
    /// In milliseconds.
    Elapsed { step: i64, phase: i64 },
}

impl Program {
    /// `default_zone` stands in wherever the program needs a `tz:` and has none.
    pub fn compile(source: &str, supplier: &mut dyn Supplier, default_zone: Option<Zone>) -> Result<Self, Error> {
        let (standard, program) = (syntax::parse_standard(STANDARD_PREMISES)?, syntax::parse(source)?);
        Ok(Self { checked: check::check(&standard, &program, supplier, default_zone)?, spare: Mutex::default() })
    }

    /// In the order written. There is at least one.
    pub fn expressions(&self) -> impl ExactSizeIterator<Item = Expression<'_>> + Clone {
        self.checked.bodies.iter().map(|body| Expression { program: self, body })
    }

    /// Panics if there are not that many.
    pub fn expression(&self, index: usize) -> Expression<'_> {
        Expression { program: self, body: &self.checked.bodies[index] }
    }

    /// Of every table and claim that some expression uses.
    pub fn coverage(&self) -> Vec<&Coverage> {
        let mut seen = std::collections::HashSet::new();
        let all = self.checked.graph.tables.iter().map(|table| &table.coverage);
        all.filter(|coverage| seen.insert((&coverage.source, &coverage.covering))).collect()
    }

    /// Whether some `tz:` was left out, so that the default zone has a bearing on the points.
    pub fn uses_default_zone(&self) -> bool {
        self.checked.uses_default_zone
    }

    /// What is legal but probably not meant, with the searches that queries so far have given up.
    pub fn warnings(&self) -> Vec<Error> {
        let spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        let mut spans: Vec<_> = spare.iter().flat_map(|memory| &memory.out_of_reach).collect();
        spans.sort_by_key(|span| (span.start, span.end));
        spans.dedup();
        let message = "a search through this found no point in 400 years, and took it to have no more";
        let gave_up =
            spans.iter().map(|span| span.error(message, "if it is meant to end, say so with `since` or `before`"));
        self.checked.warnings.iter().cloned().chain(gave_up).collect()
    }

    pub(super) fn borrow_memory(&self, mode: Mode) -> Memory {
        let mut spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner);
        spare.iter().rposition(|memory| memory.mode() == mode).map_or_else(|| Memory::new(mode), |at| spare.remove(at))
    }

    pub(super) fn return_memory(&self, memory: Memory) {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner).push(memory);
    }
}

impl<'p> Expression<'p> {
    /// Byte offsets into the program's text.
    pub fn span(self) -> Range<usize> {
        self.body.span.range()
    }

    /// The `tz:` in force, as it is spelt.
    pub fn zone_name(self) -> Option<&'p str> {
        self.body.clock.as_ref().map(Clock::name)
    }

    /// The `tz:` in force, unless that is a fixed offset.
    pub fn zone(self) -> Option<Zone> {
        self.body.clock.as_ref().and_then(Clock::zone)
    }

    pub fn grain(self) -> Option<Grain> {
        let Alignment::On(lattice) = &self.body.alignment else { return None };
        Some(match *lattice {
            Lattice::Civil { step, phase, time_of_day, ref clock } => {
                Grain::Civil { step, phase, off: time_of_day, tz: clock.name().to_owned() }
            }
            Lattice::Elapsed { step, phase } => Grain::Elapsed { step, phase },
        })
    }

    /// The points in `[from, to)`, ascending, each computed only when it is asked for.
    pub fn points(self, from: Instant, to: Instant, mode: Mode) -> Points<'p> {
        Points::new(Query::new(self.program, mode), self.body.stream, (milliseconds(from), milliseconds(to)))
    }

    /// The uncovered stretches of `[from, to)`, cut to that, in order of their starts.
    pub fn annotations(self, from: Instant, to: Instant) -> Result<Vec<Annotation<'p>>, Error> {
        let (from, to) = (milliseconds(from), milliseconds(to));
        let gaps = Query::new(self.program, Mode::Strict).evaluator().gaps(self.body.stream)?;
        let tables = &self.program.checked.graph.tables;
        let mut annotations: Vec<Annotation<'p>> = gaps
            .iter()
            .filter(|gap| from < to && gap.touches((from, to)))
            .map(|gap| Annotation {
                from: instant(gap.from.max(from)),
                to: instant(gap.to.min(to)),
                coverage: &tables[gap.table].coverage,
            })
            .collect();
        annotations.dedup();
        Ok(annotations)
    }

    /// All uncovered stretches. One without a start or an end reaches outside the years 0000 to 9999.
    pub fn uncovered(self) -> Result<Vec<Annotation<'p>>, Error> {
        self.annotations(instant(BEGINNING), instant(END))
    }

    /// The labels of these points, if the expression is the name of something labelled.
    pub fn labels(self, points: &[Instant]) -> Option<Vec<serde_json::Value>> {
        let (reader, mut query) = (self.body.label.as_ref()?, Query::new(self.program, Mode::Provisional));
        let label = |point: &Instant| match query.evaluator().label(reader, point.timestamp_millis()) {
            None => serde_json::Value::Null,
            Some(label @ Value::Number(number)) => label.whole().map_or(number.into(), Into::into),
            Some(label) => label.text(&self.program.checked.graph.symbols).into(),
        };
        Some(points.iter().map(label).collect())
    }
}

/// Rounds up, so that a range holds the same whole milliseconds as before.
fn milliseconds(at: Instant) -> i64 {
    super::clock::clamp(at.timestamp_millis() + i64::from(!at.timestamp_subsec_nanos().is_multiple_of(1_000_000)))
}
