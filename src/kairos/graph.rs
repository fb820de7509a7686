//! A checked program: streams, windows and formulas that refer to one another by number, with no names left.

use std::ops::Range;
use std::sync::Arc;

use super::clock::{Clock, Ms};
use super::error::Span;
use super::lattice::Lattice;
use super::syntax::ast::SetOperator;
use super::table::Table;
use super::value::{Operator, Value};

pub type StreamId = usize;
pub type WindowId = usize;
pub type FormulaId = usize;
pub type TableId = usize;
/// Where a variable's value is kept. Nothing is recursive, so each variable has a slot of its own.
pub type Slot = usize;

#[derive(Debug, Default)]
pub struct Graph {
    pub streams: Vec<Stream>,
    pub windows: Vec<Window>,
    pub formulas: Vec<(Formula, Span)>,
    pub tables: Vec<Table>,
    pub symbols: Vec<String>,
    pub slots: usize,
    /// The first zone that the program uses, in which messages give their times.
    pub clock: Option<Clock>,
}

#[derive(Debug)]
pub struct Stream {
    pub op: Op,
    pub span: Span,
    /// Roughly the time between the points that must be looked at, up to a day. It sizes the stream's blocks.
    pub pace: Ms,
}

#[derive(Debug)]
pub enum Op {
    Ticks {
        lattice: Lattice,
        from: Ms,
    },
    Table(TableId),
    /// The input's points under the coverage of a table that has none itself.
    Claim {
        input: StreamId,
        table: TableId,
    },
    Combine {
        first: StreamId,
        rest: Vec<(SetOperator, StreamId)>,
    },
    /// `instance_of` is the window whose label is tested, in `year(2027)` and the like.
    Filter {
        input: StreamId,
        test: Function,
        reads: Vec<Read>,
        instance_of: Option<WindowId>,
    },
    Between {
        input: StreamId,
        from: Ms,
        to: Ms,
    },
    /// The points of a `segmentBy` that lie in its windows.
    Segmented {
        window: WindowId,
        cut: Cut,
    },
    Select {
        input: StreamId,
        window: WindowId,
        side: Direction,
        nth: i64,
    },
    /// With `inside`, a point turns round where it would leave that window.
    Roll {
        input: StreamId,
        axis: StreamId,
        direction: Direction,
        inside: Option<WindowId>,
    },
    ShiftByWindows {
        input: StreamId,
        window: WindowId,
        by: i64,
    },
    ShiftOnAxis {
        input: StreamId,
        axis: StreamId,
        by: i64,
    },
    Snap {
        input: StreamId,
        window: WindowId,
    },
    Rebase {
        input: StreamId,
        from: Clock,
        to: Clock,
    },
    Stride {
        input: StreamId,
        every: i64,
        from: Ms,
    },
    /// `count` points, starting at `anchor` and going in `direction`.
    Take {
        input: StreamId,
        count: i64,
        anchor: Ms,
        direction: Direction,
    },
    Sessions {
        hours: Hours,
        closes: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Direction {
    pub fn reversed(self) -> Self {
        if self == Self::Forward { Self::Backward } else { Self::Forward }
    }

    pub fn of(sign: i64) -> Self {
        if sign < 0 { Self::Backward } else { Self::Forward }
    }
}

/// A calendar's business hours.
#[derive(Clone, Copy, Debug)]
pub struct Hours {
    pub opens: StreamId,
    pub closes: StreamId,
    pub non_working: StreamId,
    pub day: WindowId,
}

#[derive(Debug)]
pub struct Window {
    pub shape: Shape,
    pub span: Span,
    /// Where ordinals count from.
    pub epoch: Ms,
    /// About the length of the longest window, where that is known.
    pub longest: Option<Ms>,
}

#[derive(Debug)]
pub enum Shape {
    /// `origin` is the number of the tick that starts window 0.
    Grid {
        lattice: Lattice,
        origin: i64,
    },
    /// The standard `month`, which would otherwise sum its lengths from 1970.
    Months(Clock),
    Span {
        unit: WindowId,
        size: Size,
        phase: i64,
    },
    Split {
        parent: WindowId,
        unit: WindowId,
        sizes: Function,
        uses_ordinal: bool,
    },
    Segments(Cut),
}

#[derive(Debug)]
pub enum Size {
    Fixed(i64),
    Computed(Function),
}

#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub input: StreamId,
    pub markers: StreamId,
    pub edges: Treatment,
    pub empties: Treatment,
}

/// What `segmentBy` does with edges or empty windows. For edges, `Keep` is spelt `clip`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Keep,
    Drop,
    Error,
}

#[derive(Debug)]
pub struct Function {
    pub parameter: Slot,
    pub body: FormulaId,
    /// Streams and windows that may depend on the parameter, and must be forgotten between calls.
    pub dependents: (Range<StreamId>, Range<WindowId>),
}

#[derive(Debug)]
pub enum Formula {
    Constant(Value),
    Variable(Slot),
    Let { slot: Slot, value: FormulaId, body: FormulaId },
    List(Vec<FormulaId>),
    Not(FormulaId),
    Binary(Operator, FormulaId, FormulaId),
    Logic { all: bool, operands: Vec<FormulaId> },
    Choice([FormulaId; 3]),
    Project(Projection, FormulaId),
}

/// A value read from a point.
#[derive(Clone, Debug)]
pub enum Projection {
    WindowStart(WindowId),
    EpochOrdinal(WindowId),
    OrdinalIn {
        unit: WindowId,
        frame: WindowId,
    },
    /// The window with the ordinal `first` has the first label, and the list repeats.
    WindowLabel {
        window: WindowId,
        labels: Arc<[Value]>,
        first: i64,
    },
    TableLabel(TableId),
    Coincides {
        stream: StreamId,
        window: WindowId,
    },
    /// `openings` is `bizOpen`.
    IsOpen {
        hours: Hours,
        openings: StreamId,
    },
}

/// A projection in a filter's test, from which the filter's uncovered time is worked out.
#[derive(Clone, Debug)]
pub struct Read {
    pub projection: Projection,
    pub subject: Subject,
}

/// How an instant in a test is related to the point being tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    ThePoint,
    StartOf(WindowId),
    Unrelated,
}
