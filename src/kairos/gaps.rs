//! Stretches of time that the data does not cover, each with the table to blame.

use std::sync::Arc;

use super::clock::{BEGINNING, END, Ms};
use super::graph::TableId;

/// A half-open interval.
pub type Interval = (Ms, Ms);

pub const ALWAYS: Interval = (BEGINNING, END);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    pub from: Ms,
    pub to: Ms,
    pub table: TableId,
}

impl Gap {
    pub fn over(self, (from, to): Interval) -> Self {
        Self { from, to, ..self }
    }

    pub fn touches(&self, (from, to): Interval) -> bool {
        self.from < to && from < self.to
    }

    pub fn contains(&self, at: Ms) -> bool {
        self.touches((at, at + 1))
    }
}

/// In order of their starts. Gaps of one table never touch; those of different tables may overlap.
pub type Gaps = Arc<[Gap]>;

pub fn tidy(mut gaps: Vec<Gap>) -> Gaps {
    gaps.retain(|gap| gap.from < gap.to);
    gaps.sort_unstable_by_key(|gap| (gap.table, gap.from));
    gaps.dedup_by(|later, earlier| {
        let joins = later.table == earlier.table && later.from <= earlier.to;
        if joins {
            earlier.to = earlier.to.max(later.to);
        }
        joins
    });
    gaps.sort_by_key(|gap| gap.from);
    gaps.into()
}

/// The time outside all these intervals, which are in order of their starts.
pub fn complement(intervals: impl IntoIterator<Item = Interval>) -> Vec<Interval> {
    let (mut outside, mut reached) = (Vec::new(), BEGINNING);
    for (from, to) in intervals.into_iter().chain([(END, END)]) {
        if reached < from {
            outside.push((reached, from));
        }
        reached = reached.max(to);
    }
    outside
}
