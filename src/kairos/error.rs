//! What can go wrong with a program, and where.

use std::fmt;
use std::ops::Range;

/// Byte offsets into the program's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Marks text of the standard premises, whose faults are shown where the program uses them.
    pub const STANDARD: Self = Self { start: u32::MAX, end: u32::MAX };

    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn error(self, message: impl Into<String>, help: impl Into<String>) -> Error {
        let details =
            Details { kind: ErrorKind::Static, span: self.range(), message: message.into(), help: help.into() };
        Error(Box::new(details))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The program is wrong.
    Static,
    /// The data for an `external` is missing or breaks its contract.
    Supply,
    /// The program asks for more than a stated limit allows.
    Limit,
}

/// Boxed, because the evaluator passes results through every step of a predicate.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    span: Range<usize>,
    message: String,
    help: String,
}

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Byte offsets into the program's text.
    pub fn span(&self) -> Range<usize> {
        self.0.span.clone()
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The suggested fix.
    pub fn help(&self) -> &str {
        &self.0.help
    }

    pub(super) fn of_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}{}", self.message(), if self.help().is_empty() { "" } else { "; " }, self.help())
    }
}

impl std::error::Error for Error {}
