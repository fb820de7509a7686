//! Dated lines for a stretch ahead, then a tail that recurs in case no one refreshes the timer.
//!
//! A stretch starts on a round month, day or hour, so a timer's text stays the same until the next one.

use anyhow::Result;
use chrono::{Datelike, DurationRound, Months, TimeDelta, Timelike};

use super::line::{self, ANY, DAY, HOUR, LAST_YEAR, Line, MINUTE, MONTH, SECOND};
use crate::schedule::{Schedule, TICK};
use crate::time::{ClockChange, Instant};

const MOST_LINES: usize = 48;
const MOST_SLOTS: usize = 6_000;

pub struct Window {
    pub lines: Vec<Line>,
    pub needs_hourly_refresh: bool,
}

/// `changes` are the coming clock changes of the schedule's zone.
pub fn lines(schedule: &Schedule, changes: &[ClockChange], now: Instant) -> Window {
    let floor = |unit| now.duration_trunc(unit).unwrap_or(now);
    let (hour, day) = (floor(TimeDelta::hours(1)), floor(TimeDelta::days(1)));
    let month = day.with_day(1).unwrap_or(day);
    let stretches = [
        (month, month + Months::new(14)),
        (month, month + Months::new(3)),
        (day, day + TimeDelta::days(3)),
        (hour, hour + TimeDelta::hours(3)),
    ];
    let is_short = |start, end| end - start < TimeDelta::days(1);
    let exact = stretches.into_iter().find_map(|(start, end)| {
        let lines = stretch(schedule, changes, start, end).ok()??;
        Some(Window { lines, needs_hourly_refresh: is_short(start, end) })
    });
    exact.unwrap_or_else(|| {
        // Too dense to list, or it does not evaluate. A wake then finds what is owed, or reports why not.
        let sample: Vec<Instant> =
            schedule.slots(hour - TICK, hour + TimeDelta::hours(3)).take(MOST_SLOTS).map_while(Result::ok).collect();
        let mut fields = hourly_fields(&sample, changes);
        if sample.len() == MOST_SLOTS {
            fields[MINUTE] = ANY[MINUTE];
        }
        Window { lines: vec![Line::in_utc(None, fields)], needs_hourly_refresh: false }
    })
}

/// `None` if the slots in `[start, end)` are too many.
fn stretch(schedule: &Schedule, changes: &[ClockChange], start: Instant, end: Instant) -> Result<Option<Vec<Line>>> {
    let mut slots: Vec<Instant> =
        schedule.slots(start - TICK, end - TICK).take(MOST_SLOTS + 1).collect::<Result<_>>()?;
    if slots.len() > MOST_SLOTS {
        return Ok(None);
    }
    // With the last past slot `Persistent=` still catches up after the timer is written anew.
    slots.extend(schedule.last_in(start - (end - start), start - TICK)?);
    // If none can be found, the tail begins at once and its wakes report why.
    let beyond = schedule.next_after(end - TICK);
    slots.extend(beyond.iter().flatten());
    let mut lines = line::dated(slots.iter().copied());
    if lines.len() > MOST_LINES {
        return Ok(None);
    }
    lines.extend(beyond.unwrap_or(Some(end)).into_iter().flat_map(|from| tail(from, hourly_fields(&slots, changes))));
    Ok(Some(lines))
}

/// Every hour, at each minute and second that these slots use, before or after a clock change.
fn hourly_fields(slots: &[Instant], changes: &[ClockChange]) -> line::Fields {
    let used = |field: usize| slots.iter().map(|&slot| line::fields_of(slot)[field]).reduce(|a, b| a | b).unwrap_or(1);
    let minutes =
        changes.iter().fold(used(MINUTE), |minutes, change| minutes | line::turn(minutes, change.shift.num_minutes()));
    [ANY[MONTH], ANY[DAY], ANY[HOUR], minutes, used(SECOND)]
}

/// `fields` from the hour of `from` until systemd's calendar ends.
fn tail(from: Instant, fields: line::Fields) -> Vec<Line> {
    let (year, start) = (from.year(), line::fields_of(from));
    let rest_of = |field: usize, first: u32| {
        let mut fields = fields;
        fields[..field].copy_from_slice(&start[..field]);
        fields[field] = ANY[field] & u64::MAX << first;
        Line::in_utc(Some(year..=year), fields)
    };
    let later_years = Line::in_utc(Some(year + 1..=LAST_YEAR), fields);
    let lines =
        [rest_of(HOUR, from.hour()), rest_of(DAY, from.day() + 1), rest_of(MONTH, from.month() + 1), later_years];
    lines.into_iter().filter(|line| year < LAST_YEAR && !line.fields.contains(&0)).collect()
}
