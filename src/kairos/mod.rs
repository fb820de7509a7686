//! The Kairos schedule language.
//!
//! `syntax` reads text into a tree, `check` turns that into a `graph`, and `eval` computes the graph's points
//! for the time that is asked about. [`Program`] is the way in. docs/kairos-reference.md describes the language.

mod check;
mod clock;
mod error;
mod eval;
mod gaps;
mod graph;
mod lattice;
pub mod limits;
mod program;
mod query;
mod supply;
mod syntax;
mod table;
mod value;

pub use error::{Error, ErrorKind};
pub use eval::Mode;
pub use program::{Annotation, Expression, Grain, Program};
pub use query::Points;
pub use supply::{External, SourceFailure, Supplier, Supply, TableData};
pub use table::Coverage;

/// The same program without comments, in a uniform layout: equal for programs that differ only in those.
pub fn canonical(source: &str) -> Result<String, Error> {
    syntax::canonical(source)
}

/// Checks text such as `2027..2028`, as it would follow `covering:`.
pub fn check_covering(text: &str) -> Result<(), Error> {
    syntax::parse_covering(text).map(drop)
}
