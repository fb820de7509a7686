//! What an expression stands for while a program is being checked.

use std::rc::Rc;
use std::sync::Arc;

use super::declarations::PremiseId;
use super::scope::ScopeId;
use super::words::Signature;
use crate::kairos::clock::Clock;
use crate::kairos::error::Span;
use crate::kairos::graph::{FormulaId, Slot, StreamId, Subject, TableId, WindowId};
use crate::kairos::lattice::Lattice;
use crate::kairos::syntax::ast::{Argument, Binding, Expr, Parameter};
use crate::kairos::value::{Kind, Value};

#[derive(Clone)]
pub enum Term<'a> {
    Value(Typed),
    Stream(Rc<Flow<'a>>),
    Cycle(Rc<Labels<'a>>),
    Function(Rc<Closure<'a>>),
    /// Stages that wait for their input.
    Stages(Rc<[Stage<'a>]>),
    /// A built-in word that waits for its arguments, with the scope that it was found in.
    Builtin(&'static Signature, ScopeId),
    Chronos,
    EveryInstant,
}

impl<'a> Term<'a> {
    pub fn function(parameters: &'a [Parameter<'a>], body: &'a Expr<'a>, env: &Env<'a>) -> Self {
        Self::Function(Rc::new(Closure { parameters, body, env: env.clone() }))
    }

    pub fn noun(&self) -> &'static str {
        match self {
            Self::Value(value) => value.kind.map_or("a value", Kind::noun),
            Self::Stream(flow) if flow.window.is_some() => "a window",
            Self::Stream(_) => "a stream",
            Self::Cycle(_) => "a cycle of labels",
            Self::Function(_) | Self::Builtin(..) => "a function",
            Self::Stages(_) => "a stage without an input",
            Self::Chronos | Self::EveryInstant => "the continuum of all instants",
        }
    }
}

impl<'a> From<Flow<'a>> for Term<'a> {
    fn from(flow: Flow<'a>) -> Self {
        Self::Stream(Rc::new(flow))
    }
}

/// A formula, with what is known of it before it is evaluated.
#[derive(Clone)]
pub struct Typed {
    pub id: FormulaId,
    pub kind: Option<Kind>,
    /// The lowest slot that it reads without setting it.
    pub lowest_free: Slot,
    pub subject: Subject,
    /// For a point of a stream that is aligned to civil time, that stream's zone.
    pub clock: Option<Rc<Clock>>,
}

/// A stream, with what is known of it before it is evaluated.
#[derive(Clone)]
pub struct Flow<'a> {
    pub id: StreamId,
    pub alignment: Alignment,
    /// The windows that selectors can use, innermost last.
    pub open_windows: Vec<WindowId>,
    /// The windows that it defines, which lets it stand where a window is wanted.
    pub window: Option<WindowId>,
    pub labels: Option<Rc<Labels<'a>>>,
}

impl Flow<'_> {
    pub fn plain(id: StreamId, alignment: Alignment) -> Self {
        Self { id, alignment, open_windows: Vec::new(), window: None, labels: None }
    }

    /// What a stage makes of it that keeps the windows.
    pub fn then(&self, id: StreamId, alignment: Alignment) -> Self {
        Self { open_windows: self.open_windows.clone(), ..Self::plain(id, alignment) }
    }
}

/// The ticks that all of a stream's points are known to lie on.
#[derive(Clone, Debug, PartialEq)]
pub enum Alignment {
    On(Lattice),
    None,
    /// An empty table fits everything.
    Any,
}

impl Alignment {
    pub fn clock(&self) -> Option<&Clock> {
        if let Self::On(lattice) = self { lattice.clock() } else { None }
    }

    pub fn day_clock(&self) -> Option<&Clock> {
        if let Self::On(lattice) = self { lattice.day_clock() } else { None }
    }

    /// The alignment of both together, if they agree on one.
    pub fn shared_with(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Any, either) | (either, Self::Any) => Some(either.clone()),
            (Self::On(_), _) if self == other => Some(self.clone()),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct WindowFacts {
    /// The points that the windows bundle, and their alignment.
    pub elements: StreamId,
    pub alignment: Alignment,
    /// The alignment of the windows' starts.
    pub starts: Alignment,
}

pub enum Labels<'a> {
    /// `label:`, which is checked only where it is used, because it may mention the window's own name.
    Computed { window: WindowId, function: Rc<Closure<'a>> },
    /// The window with the ordinal `first` has the first label.
    Listed { window: WindowId, labels: Arc<[Value]>, first: i64, cyclic: bool },
    /// `declared` is the `labels:` of an `external`.
    Table { table: TableId, declared: Option<Arc<[Value]>> },
}

pub struct Closure<'a> {
    pub parameters: &'a [Parameter<'a>],
    pub body: &'a Expr<'a>,
    pub env: Env<'a>,
}

#[derive(Clone)]
pub enum Stage<'a> {
    /// `home` is where the word was found, which for `at` says what `day` is.
    Builtin {
        signature: &'static Signature,
        home: ScopeId,
        arguments: &'a [Argument<'a>],
        env: Env<'a>,
        span: Span,
    },
    Function(Rc<Closure<'a>>),
}

/// Where an expression stands.
#[derive(Clone)]
pub struct Env<'a> {
    pub scope: ScopeId,
    pub locals: Option<Rc<Locals<'a>>>,
    /// The binding that it is part of, and the premise that holds that.
    pub binding: Option<(&'a Binding<'a>, Option<PremiseId>)>,
}

pub struct Locals<'a> {
    pub values: Vec<(&'a str, Term<'a>)>,
    pub outer: Option<Rc<Locals<'a>>>,
}

impl<'a> Env<'a> {
    pub fn of(scope: ScopeId) -> Self {
        Self { scope, locals: None, binding: None }
    }

    pub fn with(&self, values: Vec<(&'a str, Term<'a>)>) -> Self {
        Self { locals: Some(Rc::new(Locals { values, outer: self.locals.clone() })), ..self.clone() }
    }

    pub fn local(&self, name: &str) -> Option<&Term<'a>> {
        let frames = std::iter::successors(self.locals.as_deref(), |locals| locals.outer.as_deref());
        frames.flat_map(|locals| &locals.values).find(|(local, _)| *local == name).map(|(_, term)| term)
    }
}
