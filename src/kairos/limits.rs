//! The bounds that keep any program's time and memory small. docs/kairos-reference.md lists them.

use super::clock::{DAY, Ms};
use super::error::{Error, ErrorKind, Span};

pub const SOURCE_BYTES: usize = 2 << 20;

/// Brackets, lambdas and operators inside one another, and premises derived from one another.
pub(super) const NESTING: usize = 180;

/// Expressions inside one another once bindings are expanded, while checking and while evaluating.
pub(super) const EXPANDED_DEPTH: usize = 400;

/// Expressions visited while bindings and sugar are expanded.
pub(super) const EXPANSIONS: usize = 500_000;

/// Streams and windows in the expanded program.
pub(super) const NODES: usize = 20_000;

/// Points in all tables together.
pub const TABLE_POINTS: usize = 1_000_000;

/// Ranges in one `covering:`.
pub(super) const COVERING_RANGES: usize = 1_000;

/// Evaluation steps from one point to the next. A step is about one operator applied to one point.
pub(super) const STEPS: i64 = 60_000_000;

/// A search for a neighbouring point gives up after this long a stretch without one: a whole Gregorian cycle.
pub(super) const REACH: Ms = 146_097 * DAY;

/// Points kept in an evaluation's caches.
pub(super) const CACHED_POINTS: usize = 2_000_000;

pub(super) fn exceeded(span: Span, message: impl Into<String>, help: &str) -> Error {
    span.error(message, help).of_kind(ErrorKind::Limit)
}
