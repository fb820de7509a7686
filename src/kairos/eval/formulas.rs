//! Evaluating value expressions, among them the projections that read a value from a point.

use super::windows::Tile;
use super::{Evaluator, OVERHEAD};
use crate::kairos::clock::Ms;
use crate::kairos::error::{Error, Result, Span};
use crate::kairos::gaps::{Gap, Interval};
use crate::kairos::graph::{Formula, FormulaId, Function, Projection, Shape, StreamId, TableId, WindowId};
use crate::kairos::lattice::Lattice;
use crate::kairos::value::{Kind, Refusal, Value};

/// Why a formula has no value.
pub enum Stop {
    /// It depends on missing data, which makes these stretches uncovered.
    Unknown(Box<[Gap]>),
    Fault(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Fault(error)
    }
}

impl Stop {
    /// For places where no point can be dropped in its stead.
    pub fn into_error(self, span: Span) -> Error {
        match self {
            Self::Fault(error) => error,
            Self::Unknown(_) => span
                .error("this value depends on data outside a table's coverage", "extend the table and its `covering:`"),
        }
    }

    /// Unknown in `gaps`, and for their sake in all of `interval`.
    pub(super) fn unknown(mut gaps: Vec<Gap>, interval: Interval) -> Self {
        gaps.extend_from_within(..);
        let half = gaps.len() / 2;
        gaps[half..].iter_mut().for_each(|gap| *gap = gap.over(interval));
        Self::Unknown(gaps.into())
    }
}

#[cold]
fn refused(span: Span, (message, help): Refusal) -> Stop {
    span.error(message, help).into()
}

impl Evaluator<'_> {
    pub(super) fn call(&mut self, function: &Function, argument: Value) -> Result<Value, Stop> {
        let (streams, windows) = function.dependents.clone();
        if !streams.is_empty() || !windows.is_empty() {
            self.memory.steps_left -= (OVERHEAD * (streams.len() + windows.len())) as i64;
            self.memory.streams[streams].fill_with(Default::default);
            self.memory.windows[windows].fill_with(Default::default);
        }
        self.memory.slots[function.parameter] = Some(argument);
        self.value(function.body)
    }

    pub(super) fn passes(&mut self, test: &Function, point: Ms) -> Result<bool, Stop> {
        let verdict = self.call(test, Value::Point(point))?;
        self.truth(&verdict, test.body)
    }

    /// None where the label depends on missing data, or its function fails.
    pub fn label(&mut self, reader: &Function, point: Ms) -> Option<Value> {
        self.call(reader, Value::Point(point)).ok()
    }

    fn truth(&self, value: &Value, id: FormulaId) -> Result<bool, Stop> {
        match value {
            Value::Bool(truth) => Ok(*truth),
            other => Err(refused(self.graph.formulas[id].1, other.kind().instead_of(Kind::Bool))),
        }
    }

    fn condition(&mut self, id: FormulaId) -> Result<bool, Stop> {
        let value = self.value(id)?;
        self.truth(&value, id)
    }

    #[inline]
    pub fn value(&mut self, id: FormulaId) -> Result<Value, Stop> {
        match &self.graph.formulas[id] {
            (Formula::Constant(value), _) => Ok(value.clone()),
            (Formula::Variable(slot), span) => self.memory.slots[*slot].clone().ok_or_else(|| {
                refused(*span, ("this value is not known yet".into(), "a lambda's variable cannot be used here"))
            }),
            (formula, span) => self.nested(2, *span, |this| this.compound(formula, *span)),
        }
    }

    fn compound(&mut self, formula: &Formula, span: Span) -> Result<Value, Stop> {
        match *formula {
            Formula::Constant(_) | Formula::Variable(_) => unreachable!("`value` reads these itself"),
            Formula::Let { slot, value, body } => {
                self.memory.slots[slot] = Some(self.value(value)?);
                self.value(body)
            }
            Formula::List(ref items) => {
                self.spend(OVERHEAD + items.len(), span)?;
                items.iter().map(|&item| self.value(item)).collect::<Result<_, _>>().map(Value::List)
            }
            Formula::Not(operand) => self.condition(operand).map(|truth| Value::Bool(!truth)),
            Formula::Binary(operator, left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.memory.steps_left -= operator.cost(&left, &right);
                operator.apply(&left, &right).map_err(|refusal| refused(span, refusal))
            }
            Formula::Logic { all, ref operands } => {
                for &operand in operands {
                    if self.condition(operand)? != all {
                        return Ok(Value::Bool(!all));
                    }
                }
                Ok(Value::Bool(all))
            }
            Formula::Choice([condition, then, otherwise]) => {
                let chosen = if self.condition(condition)? { then } else { otherwise };
                self.value(chosen)
            }
            Formula::Project(ref projection, point) => match self.value(point)? {
                Value::Point(point) => self.project(projection, point, span),
                other => Err(refused(span, other.kind().instead_of(Kind::Point))),
            },
        }
    }

    pub fn project(&mut self, projection: &Projection, at: Ms, span: Span) -> Result<Value, Stop> {
        match *projection {
            Projection::WindowStart(window) => self.known_tile(window, at, span).map(|tile| Value::Point(tile.start)),
            Projection::EpochOrdinal(window) => {
                self.known_ordinal(window, at, span).map(|ordinal| Value::Number(ordinal as f64))
            }
            Projection::WindowLabel { window, ref labels, first } => {
                let place = (self.known_ordinal(window, at, span)? - first).rem_euclid(labels.len() as i64);
                Ok(labels[place as usize].clone())
            }
            Projection::OrdinalIn { unit, frame } => {
                self.ordinal_in(unit, frame, at, span).map(|ordinal| Value::Number(ordinal as f64))
            }
            Projection::TableLabel(table) => self.table_label(table, at, span),
            Projection::Coincides { stream, window } => self.coincides(stream, window, at, span).map(Value::Bool),
            Projection::IsOpen { hours, openings } => self.is_open(hours, openings, at).map(Value::Bool),
        }
    }

    /// The window around `at`, provided that no missing marker could change it.
    fn known_tile(&mut self, window: WindowId, at: Ms, span: Span) -> Result<Tile, Stop> {
        let tile = self.locate_or_excuse(window, at, span)?;
        match (tile, &self.graph.windows[window].shape) {
            (Some(tile), Shape::Segments(cut)) => self.require_covered(cut.markers, tile.interval()).map(|()| tile),
            (Some(tile), _) => Ok(tile),
            (None, _) => {
                let gaps = self.window_gaps(window)?;
                Err(Stop::Unknown(self.touching(&gaps, (at, at + 1)).into()))
            }
        }
    }

    fn known_ordinal(&mut self, window: WindowId, at: Ms, span: Span) -> Result<i64, Stop> {
        let tile = self.known_tile(window, at, span)?;
        Ok(self.ordinal(window, tile)?)
    }

    pub(super) fn require_covered(&mut self, stream: StreamId, interval: Interval) -> Result<(), Stop> {
        let gaps = self.gaps(stream)?;
        let touched = self.touching(&gaps, interval);
        if touched.is_empty() { Ok(()) } else { Err(Stop::unknown(touched, interval)) }
    }

    fn ordinal_in(&mut self, unit: WindowId, frame: WindowId, at: Ms, span: Span) -> Result<i64, Stop> {
        let (whole, part) = (self.known_tile(frame, at, span)?, self.known_tile(unit, at, span)?);
        let first = self.tile_from(unit, whole.start)?.unwrap_or(part);
        let straddles = first.start < whole.start;
        if straddles && matches!(self.graph.windows[unit].shape, Shape::Grid { lattice: Lattice::Elapsed { .. }, .. }) {
            let message = format!(
                "the window from {} does not start on a boundary of the unit, which counts elapsed time",
                self.text(whole.start)
            );
            return Err(span.error(message, "for times on the wall clock use `at(T09:00)` or `isOpen`").into());
        }
        Ok((self.distance(unit, first, part)? + i64::from(!straddles)).max(1))
    }

    fn table_label(&mut self, id: TableId, at: Ms, span: Span) -> Result<Value, Stop> {
        let table = &self.graph.tables[id];
        if let (Ok(place), Some(labels)) = (table.points.binary_search(&at), &table.labels) {
            return Ok(labels[place].clone());
        }
        self.spend(OVERHEAD + table.coverage.intervals.len(), span)?;
        if !table.coverage.contains(at) {
            return Err(Stop::Unknown(self.table_gaps(id).into_iter().filter(|gap| gap.contains(at)).collect()));
        }
        let message = format!("{} is not in `{}`, so it has no label", self.text(at), table.coverage.source);
        Err(span.error(message, "filter the table itself, before any stage moves its points").into())
    }

    /// True on a covered point in the window. Without one, false only if all the window is covered.
    fn coincides(&mut self, stream: StreamId, window: WindowId, at: Ms, span: Span) -> Result<bool, Stop> {
        let tile = self.known_tile(window, at, span)?;
        let gaps = self.gaps(stream)?;
        let touched = self.touching(&gaps, tile.interval());
        let mut from = tile.start;
        while let Some(point) = self.first_in(stream, (from, tile.end))? {
            match touched.iter().find(|gap| gap.contains(point)) {
                Some(gap) => from = gap.to,
                None => return Ok(true),
            }
        }
        if !touched.is_empty() {
            self.spend(OVERHEAD, span)?;
            return Err(Stop::unknown(touched, tile.interval()));
        }
        if tile.cut_short {
            let gaps = self.window_gaps(window)?;
            return Err(Stop::unknown(self.touching(&gaps, (tile.end, tile.end + 1)), tile.interval()));
        }
        Ok(false)
    }
}
