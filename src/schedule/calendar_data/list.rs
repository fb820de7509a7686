//! CSV, and plain lists with a date on each line.

use std::ops::Range;

use chrono::NaiveDate;

use super::{Days, dates};
use crate::diagnostic::Fault;

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

struct Cell<'t> {
    text: &'t str,
    span: Range<usize>,
}

/// A date or `first..last` in a cell.
struct Entry<'t> {
    column: usize,
    days: (NaiveDate, NaiveDate),
    /// What follows it in its cell.
    rest: &'t str,
}

pub fn read(text: &str) -> Result<Days, Fault> {
    let rows = rows(text);
    let (mut days, mut heading) = (Days::default(), None::<&[Cell<'_>]>);
    for row in &rows {
        let span = row[0].span.start..row[row.len() - 1].span.end;
        let is_date_column = |cell: &Cell<'_>| cell.text.eq_ignore_ascii_case("date");
        let column = heading.and_then(|heading| heading.iter().position(is_date_column));
        let entries = entries(row, column, &text[span.clone()])?;
        if entries.is_empty() && dates::occur_in(&text[span.clone()]) {
            let help = "put each date first on its line or in a column of its own, and start comments with `#`";
            return Err(Fault::new(span, "this line has a date in the middle of other text", help));
        }
        if entries.is_empty() {
            // Titles and headings come first and may repeat. Any other row is a date that could not be read.
            let is_heading = heading
                .is_some_and(|heading| heading.iter().map(|cell| cell.text).eq(row.iter().map(|cell| cell.text)));
            let is_title = days.named.is_empty()
                && !row
                    .iter()
                    .any(|cell| cell.text.starts_with(|c: char| c.is_ascii_digit()) && !cell.text.contains(' '));
            if !is_heading && !is_title {
                return Err(Fault::new(
                    span,
                    "this line has no date",
                    "write dates such as 2027-04-03, and start comments with `#`",
                ));
            }
            heading = Some(row);
            continue;
        }
        let is_a_run_of_dates = heading.is_none() && entries.len() == row.len() && (row.len() != 2 || rows.len() == 1);
        if entries.len() > 1 && !is_a_run_of_dates {
            let help = "head the column that counts `date`, or write a run of days as 2027-12-24..2027-12-26";
            return Err(Fault::new(span, "this line has several dates, and it is unclear which count", help));
        }
        for Entry { column, days: (first, last), rest } in entries {
            let others = row[column + 1..].iter().chain(&row[..column]).map(|cell| cell.text);
            let name = [rest].into_iter().chain(others).find(|name| !name.is_empty()).unwrap_or_default();
            for day in first.iter_days().take_while(|day| *day <= last) {
                days.add(day, name, true).map_err(|message| Fault::new(span.clone(), message, "shorten the range"))?;
            }
        }
    }
    match rows.first().filter(|_| days.named.is_empty() && rows.len() > 1) {
        Some(row) => {
            Err(Fault::new(row[0].span.clone(), "found no dates", "write dates such as 2027-04-03, one on each line"))
        }
        None => Ok(days),
    }
}

fn entries<'t>(row: &[Cell<'t>], only_column: Option<usize>, line: &'t str) -> Result<Vec<Entry<'t>>, Fault> {
    let mut found = Vec::new();
    for (column, cell) in row.iter().enumerate().filter(|(column, _)| only_column.is_none_or(|only| only == *column)) {
        found.extend(entry(column, cell.text, &cell.span)?);
    }
    if found.is_empty() {
        // The comma of `December 25, 2027` is no separator.
        found.extend(entry(0, line, &row[0].span)?);
    }
    Ok(found)
}

fn entry<'t>(column: usize, text: &'t str, span: &Range<usize>) -> Result<Option<Entry<'t>>, Fault> {
    let date =
        |text| dates::leading(text).transpose().map_err(|(message, help)| Fault::new(span.clone(), message, help));
    let Some((first, rest)) = date(text.trim_start_matches("- "))? else { return Ok(None) };
    let (last, rest) = rest.trim_start().strip_prefix("..").map(date).transpose()?.flatten().unwrap_or((first, rest));
    let rest = rest.trim_start_matches([' ', '-', '–', '#', ':', ',']);
    let time = rest.trim_start_matches('T');
    let has_time =
        time.starts_with(|c: char| c.is_ascii_digit()) && time.get(1..3).is_some_and(|next| next.contains(':'));
    let problem = if last < first {
        "this range ends before it starts"
    } else if (last - first).num_days() > super::LONGEST_EVENT_DAYS {
        "this range is past the limit of three years"
    } else if has_time {
        "this date has a time of day, so which day it is depends on the zone"
    } else if dates::leading(rest.trim_start_matches("to ").trim_start_matches('/')).is_some() {
        "a second date follows this one"
    } else {
        return Ok(Some(Entry { column, days: (first, last), rest }));
    };
    Err(Fault::new(
        span.clone(),
        problem,
        "write one date such as 2027-04-03, or a run of days as 2027-12-24..2027-12-26",
    ))
}

/// Without blank rows and comments. Quotes at the start of a cell protect separators and line breaks.
fn rows(text: &str) -> Vec<Vec<Cell<'_>>> {
    let (mut rows, mut row, mut start) = (Vec::new(), Vec::new(), 0);
    while start <= text.len() {
        let rest = &text[start..];
        let is_comment = rest.trim_start_matches(' ').starts_with('#');
        let ends_cell = |c: char| c == '\n' || c == '\r' || (!is_comment && SEPARATORS.contains(&c));
        let quoted = quoted_length(rest);
        let length = rest[quoted..].find(ends_cell).map_or(rest.len(), |at| quoted + at);
        if !is_comment {
            let text =
                rest[..length].trim_matches(|c: char| c.is_whitespace() || ['"', '\'', '=', '\u{feff}'].contains(&c));
            row.push(Cell { text, span: start..start + length });
        }
        start += length + 1;
        if !rest[length..].starts_with(SEPARATORS) {
            while row.pop_if(|cell| cell.text.is_empty()).is_some() {}
            rows.extend((!row.is_empty()).then(|| std::mem::take(&mut row)));
        }
    }
    rows
}

/// The length of the quoted part that starts `text`, or 0.
fn quoted_length(text: &str) -> usize {
    let Some(mut inside) = text.trim_start_matches(' ').strip_prefix('"') else { return 0 };
    while let Some((_, after)) = inside.split_once('"') {
        match after.strip_prefix('"') {
            Some(more) => inside = more,
            // A quote that no cell ends with was a stray one, and must not swallow the rows between.
            None if after
                .trim_start_matches(' ')
                .starts_with(|c| c != '\n' && c != '\r' && !SEPARATORS.contains(&c)) =>
            {
                return 0;
            }
            None => return text.len() - after.len(),
        }
    }
    0
}
