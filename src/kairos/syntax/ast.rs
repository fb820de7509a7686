//! A program as it was written.

use crate::kairos::clock::Ms;
use crate::kairos::error::Span;
use crate::kairos::lattice::Width;
use crate::kairos::value::Operator;

pub struct Tree<'s> {
    pub statements: Vec<Statement<'s>>,
    /// What stands after `cycle` and `labels:`, which declares labels.
    pub label_lists: Vec<LabelList<'s>>,
}

pub enum LabelList<'s> {
    Written(Vec<Name<'s>>),
    BoundTo(&'s str),
}

#[derive(Clone, Copy)]
pub struct Name<'s> {
    pub text: &'s str,
    pub span: Span,
}

pub enum Statement<'s> {
    Premise {
        name: Name<'s>,
        base: Option<Name<'s>>,
        block: Block<'s>,
        stages: Vec<Expr<'s>>,
    },
    /// `@Name`, or a premise without a name. It governs `only` its block if it has one, else all that follows.
    Preamble {
        premise: Option<Name<'s>>,
        block: Block<'s>,
        only: Option<Vec<Statement<'s>>>,
    },
    Binding(Binding<'s>),
    Body(Expr<'s>),
}

#[derive(Default)]
pub struct Block<'s> {
    pub members: Vec<(Member, Expr<'s>)>,
    pub bindings: Vec<Binding<'s>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Member {
    CalendarSystem,
    Calendar,
    Axis,
    Roll,
    Granularity,
    Zone,
    WeekStart,
    AsOf,
    Source,
    Epoch,
}

impl Member {
    pub const ALL: [(&'static str, Self); 10] = [
        ("calendar-system", Self::CalendarSystem),
        ("calendar", Self::Calendar),
        ("axis", Self::Axis),
        ("roll", Self::Roll),
        ("granularity", Self::Granularity),
        ("tz", Self::Zone),
        ("wkst", Self::WeekStart),
        ("asof", Self::AsOf),
        ("source", Self::Source),
        ("epoch", Self::Epoch),
    ];

    pub fn named(key: &str) -> Option<Self> {
        Self::ALL.iter().find(|(name, _)| *name == key).map(|(_, member)| *member)
    }
}

/// `f(x) = e` is kept as `f = x => e`.
pub struct Binding<'s> {
    pub name: Name<'s>,
    pub value: Expr<'s>,
    pub claim: Option<Covering>,
}

pub struct Expr<'s> {
    pub span: Span,
    pub form: Form<'s>,
}

pub enum Form<'s> {
    Number(f64),
    Text(&'s str),
    Date(Date),
    TimeOfDay(Ms),
    Width(Width),
    Name(&'s str),
    Qualified(&'s str, &'s str),
    List(Box<List<'s>>),
    /// `first..last` in a list, as day numbers.
    Days(i64, i64),
    Call(Box<Expr<'s>>, Vec<Argument<'s>>),
    Not(Box<Expr<'s>>),
    Binary(Operator, Box<[Expr<'s>; 2]>),
    /// `and` if `all`, else `or`.
    Logic {
        all: bool,
        operands: Vec<Expr<'s>>,
    },
    Choice(Box<[Expr<'s>; 3]>),
    Lambda(Vec<Parameter<'s>>, Box<Expr<'s>>),
    Pipe(Box<Expr<'s>>, Vec<Expr<'s>>),
    Combine(Box<Expr<'s>>, Vec<(SetOperator, Expr<'s>)>),
    /// `operand word argument key: value ...`, with the operand and argument as the unnamed arguments.
    Generate(&'s str, Vec<Argument<'s>>),
    /// `cycle list anchor: date`, after `labels:`.
    CycleLabels(Box<[Expr<'s>; 2]>),
}

impl<'s> Expr<'s> {
    pub fn as_name(&self) -> Option<&'s str> {
        if let Form::Name(name) = self.form { Some(name) } else { None }
    }

    /// What a pipe or a combination starts from.
    pub fn head(&self) -> &Self {
        match &self.form {
            Form::Pipe(head, _) | Form::Combine(head, _) => head.head(),
            _ => self,
        }
    }

    /// The arguments, if this is a call of `word`.
    pub fn as_call_of(&self, word: &str) -> Option<&[Argument<'s>]> {
        match &self.form {
            Form::Call(callee, arguments) if callee.as_name() == Some(word) => Some(arguments),
            _ => None,
        }
    }
}

pub struct List<'s> {
    pub items: Vec<Expr<'s>>,
    pub covering: Option<Covering>,
    pub labels: Option<Expr<'s>>,
}

pub struct Argument<'s> {
    pub key: Option<Name<'s>>,
    pub value: Expr<'s>,
}

pub struct Parameter<'s> {
    pub key: Option<&'s str>,
    pub name: &'s str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    Union,
    Intersection,
    Difference,
}

/// A date, perhaps with a time, in no zone yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    pub day: i64,
    pub time: Option<Ms>,
}

/// Ranges that include both ends. A missing end is open.
pub struct Covering {
    pub span: Span,
    pub ranges: Vec<(Option<Date>, Option<Date>)>,
}
