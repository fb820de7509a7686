//! One `OnCalendar=` value, and the fewest of them that name a set of instants.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::ops::RangeInclusive;

use chrono::{Datelike, Timelike};

use crate::time::Instant;

/// systemd reads no later year.
pub const LAST_YEAR: i32 = 2199;

pub const MONTH: usize = 0;
pub const DAY: usize = 1;
pub const HOUR: usize = 2;
pub const MINUTE: usize = 3;
pub const SECOND: usize = 4;

/// A bit mask of values for each field, from month to second.
pub type Fields = [u64; 5];

const RANGES: [RangeInclusive<u32>; 5] = [1..=12, 1..=31, 0..=23, 0..=59, 0..=59];
pub const ANY: Fields = [between(1, 12), between(1, 31), between(0, 23), between(0, 59), between(0, 59)];
pub const ANY_WEEKDAY: u64 = between(0, 6);

pub const fn between(first: u32, last: u32) -> u64 {
    (u64::MAX << first) & (u64::MAX >> (63 - last))
}

/// A mask of minutes, moved round the dial.
pub fn turn(minutes: u64, by: i64) -> u64 {
    let by = by.rem_euclid(60);
    (minutes << by | minutes >> (60 - by)) & ANY[MINUTE]
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// `None` for any.
    pub years: Option<RangeInclusive<i32>>,
    pub fields: Fields,
    /// Sunday is bit 0.
    pub weekdays: u64,
    /// Replaces the day field.
    pub month_end: Option<MonthEnd>,
    /// `None` for the host's own.
    pub zone: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MonthEnd {
    LastDay,
    LastWeek,
}

impl Line {
    pub fn in_utc(years: Option<RangeInclusive<i32>>, fields: Fields) -> Self {
        Self { years, fields, weekdays: ANY_WEEKDAY, month_end: None, zone: Some("UTC") }
    }
}

pub fn fields_of(instant: Instant) -> Fields {
    [instant.month(), instant.day(), instant.hour(), instant.minute(), instant.second()].map(|value| 1 << value)
}

/// Lines that name exactly these instants, to the second.
pub fn dated(instants: impl IntoIterator<Item = Instant>) -> Vec<Line> {
    let mut rows: Vec<(i32, Fields)> =
        instants.into_iter().map(|instant| (instant.year(), fields_of(instant))).collect();
    rows.retain(|(year, _)| *year <= LAST_YEAR);
    for field in [SECOND, MINUTE, HOUR, DAY, MONTH] {
        let mut merged: BTreeMap<(i32, Fields), u64> = BTreeMap::new();
        for (year, mut fields) in rows {
            let values = std::mem::take(&mut fields[field]);
            *merged.entry((year, fields)).or_default() |= values;
        }
        let restore = |((year, mut fields), values): ((i32, Fields), u64)| {
            fields[field] = values;
            (year, fields)
        };
        rows = merged.into_iter().map(restore).collect();
    }
    rows.sort_by_key(|(year, fields)| (*year, fields.map(u64::trailing_zeros)));
    rows.into_iter().map(|(year, fields)| Line::in_utc(Some(year..=year), fields)).collect()
}

impl fmt::Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.weekdays != ANY_WEEKDAY {
            // systemd's week starts on Monday, and its ranges cannot wrap.
            let from_monday = self.weekdays >> 1 | (self.weekdays & 1) << 6;
            write_list(out, from_monday, |out, day| {
                out.write_str(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"][day as usize])
            })?;
            out.write_char(' ')?;
        }
        match &self.years {
            None => out.write_char('*')?,
            Some(years) if years.start() == years.end() => write!(out, "{}", years.start())?,
            Some(years) => write!(out, "{}..{}", years.start(), years.end())?,
        }
        for (field, separator) in ['-', '-', ' ', ':', ':'].into_iter().enumerate() {
            match self.month_end.filter(|_| field == DAY) {
                Some(MonthEnd::LastDay) => out.write_str("~01")?,
                Some(MonthEnd::LastWeek) => out.write_str("~07/1")?,
                None => out.write_char(separator).and_then(|()| write_field(out, field, self.fields[field]))?,
            }
        }
        self.zone.map_or(Ok(()), |zone| write!(out, " {zone}"))
    }
}

fn write_field(out: &mut fmt::Formatter<'_>, field: usize, values: u64) -> fmt::Result {
    if values == ANY[field] {
        return out.write_char('*');
    }
    // Only steps that come out even: systemd mishandles one that overshoots its field.
    let (first, count, size) = (values.trailing_zeros(), values.count_ones(), RANGES[field].end() + 1);
    let step = size / count.max(1);
    if field >= MINUTE
        && count > 3
        && step * count == size
        && (0..count).all(|index| values.unbounded_shr(first + index * step) & 1 == 1)
    {
        return write!(out, "{first:02}/{step}");
    }
    write_list(out, values, |out, value| write!(out, "{value:02}"))
}

fn write_list(
    out: &mut fmt::Formatter<'_>,
    mut values: u64,
    write_value: impl Fn(&mut fmt::Formatter<'_>, u32) -> fmt::Result,
) -> fmt::Result {
    while values != 0 {
        let first = values.trailing_zeros();
        let in_a_row = (values >> first).trailing_ones();
        let last = if in_a_row > 2 { first + in_a_row - 1 } else { first };
        write_value(out, first)?;
        if last > first {
            out.write_str("..").and_then(|()| write_value(out, last))?;
        }
        values &= !between(first, last);
        out.write_str(if values == 0 { "" } else { "," })?;
    }
    Ok(())
}
