//! Recurring lines for a cron rule, where some are exact.

use chrono::{DateTime, Days, TimeDelta, Timelike};

use super::line::{self, ANY, ANY_WEEKDAY, DAY, HOUR, Line, MINUTE, MONTH, MonthEnd, SECOND, between};
use crate::schedule::{CronFields, CronRule, Pattern};
use crate::time::{ClockChange, Instant, Zone};

/// `changes` are the zone's clock changes for as long as the lines must be exact.
pub fn lines(rule: &CronRule, changes: &[ClockChange], now: Instant) -> Option<Vec<Line>> {
    let cron = match rule.pattern() {
        Pattern::Every(period) => return grid(*period),
        Pattern::Fields(cron) => cron,
    };
    let zone = rule.zone();
    let fields = [cron.months(), cron.days(), cron.hours(), cron.minutes(), cron.seconds()];
    let mut lines = by_days(cron, &Line::in_utc(None, fields))?;
    if is_the_same_in_utc(cron, &lines, zone, changes, now) {
        return Some(lines);
    }
    // systemd gives up on a line that steps into a gap which ends off the hour, as in Chatham.
    let is_fatal = |change: &ClockChange| {
        cron.hours() & hours_in_gap(zone, *change) != 0 && zone.wall_time(change.at).minute() != 0
    };
    if (!zone.is_host_default() && !zone.host_knows_name()) || changes.iter().any(is_fatal) {
        return None;
    }
    lines.iter_mut().for_each(|line| line.zone = (!zone.is_host_default()).then(|| zone.name()));
    for mut line in line::dated(changes.iter().flat_map(|change| at_risk(rule, cron, *change))) {
        line.fields[SECOND] |= cron.seconds();
        lines.push(line);
    }
    Some(lines)
}

/// `@every` recurs on the calendar if it divides a day.
fn grid(period: i64) -> Option<Vec<Line>> {
    let (cycle, first_set) =
        [(60, SECOND), (3_600, MINUTE), (86_400, HOUR)].into_iter().find(|(cycle, _)| cycle % period == 0)?;
    let mut lines = line::dated((0..cycle / period).filter_map(|index| DateTime::from_timestamp(index * period, 0)));
    for line in &mut lines {
        line.years = None;
        line.fields[..first_set].copy_from_slice(&ANY[..first_set]);
    }
    Some(lines)
}

/// In one line both day fields must match, so "either" takes lines for each.
fn by_days(cron: &CronFields, base: &Line) -> Option<Vec<Line>> {
    if cron.uses_nearest_weekday() {
        return None;
    }
    let line = |days, weekdays, month_end| {
        let mut line = Line { weekdays, month_end, ..base.clone() };
        line.fields[DAY] = days;
        line
    };
    let on_weekdays = |days: u64| {
        let nth = (1..=5).map(move |nth: u8| {
            let last = u32::from(nth) * 7;
            line(days & between(last - 6, last), cron.nth_weekdays(nth), None)
        });
        [line(days, cron.weekdays(), None), line(days, cron.last_weekdays(), Some(MonthEnd::LastWeek))]
            .into_iter()
            .chain(nth)
    };
    let last_day = if cron.last_day() { ANY[DAY] } else { 0 };
    let mut lines: Vec<Line> = if cron.both_days_must_match() {
        let has_nth = (1..=5).any(|nth| cron.nth_weekdays(nth) != 0);
        if (cron.last_day() && has_nth) || (cron.last_weekdays() != 0 && cron.days() != ANY[DAY]) {
            return None;
        }
        on_weekdays(cron.days()).chain([line(last_day, cron.weekdays(), Some(MonthEnd::LastDay))]).collect()
    } else {
        let on_days = [line(cron.days(), ANY_WEEKDAY, None), line(last_day, ANY_WEEKDAY, Some(MonthEnd::LastDay))];
        on_days.into_iter().chain(on_weekdays(ANY[DAY])).collect()
    };
    lines.retain(|line| line.fields[DAY] != 0 && line.weekdays != 0);
    Some(lines)
}

/// A rule such as `*/15 * * * *` ignores the zone. In UTC systemd loses none of its slots, and loads it faster.
fn is_the_same_in_utc(cron: &CronFields, lines: &[Line], zone: Zone, changes: &[ClockChange], now: Instant) -> bool {
    let every_hour = |line: &Line| {
        line.weekdays == ANY_WEEKDAY && line.month_end.is_none() && line.fields[MONTH..=HOUR] == ANY[MONTH..=HOUR]
    };
    let keeps_minutes = |at: Instant| {
        let (offset, minutes) = (zone.offset_at(at.timestamp()), cron.minutes());
        offset % 60 == 0 && line::turn(minutes, (offset / 60).into()) == minutes
    };
    !cron.fixed_time
        && lines.iter().all(every_hour)
        && changes.iter().map(|change| change.at).chain([now]).all(keeps_minutes)
}

/// Each minute's first slot, in the time around a clock change that systemd could pass over.
fn at_risk(rule: &CronRule, cron: &CronFields, change: ClockChange) -> impl Iterator<Item = Instant> {
    let zone = rule.zone();
    let (from, to) = if change.shift < TimeDelta::zero() {
        (change.at + change.shift, change.at - change.shift)
    } else if cron.hours() & hours_in_gap(zone, change) == 0 {
        (change.at, change.at)
    } else {
        // Having stepped into the gap, it carries on from too far beyond it: in Dublin, from the next day.
        (change.at, zone.start_of_day(zone.wall_time(change.at).date() + Days::new(1)))
    };
    let after_minute_of = move |at: Instant| rule.next_after(at.with_second(59)?).filter(|&slot| slot < to);
    let first = (from < to).then(|| after_minute_of(from - TimeDelta::minutes(1))).flatten();
    std::iter::successors(first, move |&slot| after_minute_of(slot))
}

fn hours_in_gap(zone: Zone, change: ClockChange) -> u64 {
    let end = zone.wall_time(change.at).and_utc();
    let quarters = (1..=change.shift.num_minutes() / 15).map(|quarter| end - TimeDelta::minutes(15 * quarter));
    quarters.fold(0, |hours, wall| hours | line::fields_of(wall)[HOUR])
}
