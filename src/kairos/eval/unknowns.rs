//! Where a filter is uncovered because its test reads missing data.
//!
//! A test may read a table only for some points, so each place where it could is tried out. Where
//! trying would take too long, the whole place counts as uncovered, which errs on the safe side.

use super::{Evaluator, Stop};
use crate::kairos::clock::{BEGINNING, END};
use crate::kairos::error::{ErrorKind, Result};
use crate::kairos::gaps::{ALWAYS, Gap, Interval};
use crate::kairos::graph::Direction::{self, Backward, Forward};
use crate::kairos::graph::{Function, Projection, Read, StreamId, Subject, WindowId};

/// How many of the input's blocks are tried from each end of a doubtful stretch.
const BLOCKS_TRIED: i64 = 64;

impl Evaluator<'_> {
    pub(super) fn filter_gaps(
        &mut self,
        input: StreamId,
        test: &Function,
        reads: &[Read],
        instance_of: Option<WindowId>,
    ) -> Result<Vec<Gap>> {
        let mut gaps = self.gaps(input)?.to_vec();
        if let Some(window) = instance_of {
            gaps.extend_from_slice(&self.window_gaps(window)?);
        }
        for read in reads {
            // What a test reads cannot be worked out apart from its point if streams are built from that point.
            let doubtful =
                if test.dependents.0.is_empty() { self.doubtful(&read.projection)? } else { self.all_table_gaps() };
            let doubtful = match read.subject {
                Subject::ThePoint => doubtful,
                Subject::StartOf(window) => self.widened(&doubtful, window)?,
                Subject::Unrelated => doubtful.into_iter().map(|gap| gap.over(ALWAYS)).collect(),
            };
            for stretch in doubtful {
                self.try_out(input, test, stretch, &mut gaps)?;
            }
        }
        Ok(gaps)
    }

    fn all_table_gaps(&self) -> Vec<Gap> {
        (0..self.graph.tables.len()).flat_map(|table| self.table_gaps(table)).collect()
    }

    /// The stretches in which a projection may be unknown.
    fn doubtful(&mut self, projection: &Projection) -> Result<Vec<Gap>> {
        match *projection {
            Projection::WindowStart(window)
            | Projection::EpochOrdinal(window)
            | Projection::WindowLabel { window, .. } => self.doubtful_windows(window),
            Projection::OrdinalIn { unit, frame } => {
                Ok([self.doubtful_windows(unit)?, self.doubtful_windows(frame)?].concat())
            }
            Projection::TableLabel(table) => Ok(self.table_gaps(table)),
            Projection::Coincides { stream, window } => {
                let gaps = self.gaps(stream)?;
                let last = self.cut_short_tile(window)?.map(|(tile, gap)| gap.over(tile.interval()));
                Ok([self.widened(&gaps, window)?, self.doubtful_windows(window)?, last.into_iter().collect()].concat())
            }
            Projection::IsOpen { hours, .. } => {
                let mut gaps =
                    [self.gaps(hours.opens)?, self.gaps(hours.closes)?, self.gaps(hours.non_working)?].concat();
                // A session that opens in a gap is in doubt until it closes.
                for gap in gaps.iter_mut().filter(|gap| gap.to < END) {
                    gap.to = self.next(hours.closes, gap.to)?.unwrap_or(END);
                }
                Ok(gaps)
            }
        }
    }

    fn doubtful_windows(&mut self, window: WindowId) -> Result<Vec<Gap>> {
        let gaps = self.window_gaps(window)?;
        self.widened(&gaps, window)
    }

    /// Works inwards from each bounded end of the stretch, since windows there may be known where the middle is not.
    fn try_out(&mut self, input: StreamId, test: &Function, stretch: Gap, gaps: &mut Vec<Gap>) -> Result<()> {
        let extent = self.extent(input)?;
        let mut untried = (stretch.from.max(extent.0), stretch.to.min(extent.1));
        let mut found = Vec::new();
        for direction in [Forward, Backward] {
            let unbounded = if direction == Forward { untried.0 == BEGINNING } else { untried.1 == END };
            if !unbounded {
                untried = self.try_from_one_end(input, test, (untried, direction), stretch, &mut found)?;
            }
        }
        if untried.0 < untried.1 {
            found.push(stretch);
        }
        gaps.append(&mut found);
        Ok(())
    }

    /// Returns what is left to try.
    fn try_from_one_end(
        &mut self,
        input: StreamId,
        test: &Function,
        (mut untried, direction): (Interval, Direction),
        stretch: Gap,
        found: &mut Vec<Gap>,
    ) -> Result<Interval> {
        let reach = BLOCKS_TRIED << self.block_bits(input);
        let mut near = match direction {
            Forward => (untried.0, untried.1.min(untried.0 + reach)),
            Backward => (untried.0.max(untried.1 - reach), untried.1),
        };
        while let Some(point) = self.nth(input, near, direction, 1)? {
            let mut settled = (point, point + 1);
            match self.passes(test, point) {
                Ok(_) => {}
                Err(Stop::Fault(error)) if error.kind() == ErrorKind::Limit => return Err(error),
                // A fault is reported if the point is ever asked for.
                Err(Stop::Fault(_)) => return Ok(untried),
                Err(Stop::Unknown(mut unknown)) => {
                    if !unknown.iter().any(|gap| gap.contains(point)) {
                        unknown = [&unknown[..], &[stretch]].concat().into();
                    }
                    for gap in unknown.iter().filter(|gap| gap.contains(point)) {
                        settled = (settled.0.min(gap.from), settled.1.max(gap.to));
                    }
                    found.extend(unknown);
                }
            }
            if direction == Forward { near.0 = settled.1 } else { near.1 = settled.0 }
        }
        if direction == Forward {
            untried.0 = near.0.max(near.1)
        } else {
            untried.1 = near.0.min(near.1)
        }
        Ok(untried)
    }
}
