//! Columns of text.

use std::io::{self, Write};

use crate::log;

/// Writes rows under a heading, each column as wide as its widest cell. The last one is not padded.
pub fn write<const COLUMNS: usize>(
    out: &mut impl Write,
    heading: [&str; COLUMNS],
    rows: &[[String; COLUMNS]],
) -> io::Result<()> {
    let heading = heading.map(str::to_owned);
    let lines = || [&heading].into_iter().chain(rows).map(|row| row.each_ref().map(|cell| log::printable(cell)));
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| lines().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for row in lines() {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        writeln!(out, "{}", line.trim_end())?;
    }
    out.flush()
}
