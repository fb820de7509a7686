//! The days of an iCalendar `RRULE`.

use chrono::{Datelike, Months, NaiveDate, TimeDelta, Weekday};

use super::ics::date_in;

/// Endless rules are written out this far, where systemd's calendar ends too.
const LAST_YEAR: i32 = 2199;

const WEEKDAYS: [&str; 7] = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Period {
    #[default]
    Year,
    Month,
    Week,
    Day,
}

#[derive(Default)]
pub struct Rule {
    period: Period,
    interval: Option<u16>,
    count: Option<usize>,
    until: Option<NaiveDate>,
    week_start: Option<Weekday>,
    months: Vec<i32>,
    month_days: Vec<i32>,
    /// With which of them in the month or year, or 0 for all.
    weekdays: Vec<(i32, Weekday)>,
    positions: Vec<i32>,
}

fn weekday(text: &str) -> Option<Weekday> {
    Weekday::try_from(WEEKDAYS.iter().position(|name| *name == text)? as u8).ok()
}

fn numbered_weekday(text: &str) -> Option<(i32, Weekday)> {
    let (number, name) = text.split_at_checked(text.len().checked_sub(2)?)?;
    Some((if number.is_empty() { 0 } else { number.parse().ok()? }, weekday(name)?))
}

fn numbers(text: &str, most: i32) -> Option<Vec<i32>> {
    text.split(',')
        .map(|number| number.parse().ok().filter(|number: &i32| (-most..=most).contains(number) && *number != 0))
        .collect()
}

/// Whether `wanted` names the item at `index` among `count`, counting from 1, or from -1 at the end.
fn is_at(wanted: i32, index: u32, count: u32) -> bool {
    wanted == index as i32 + 1 || wanted == index as i32 - count as i32
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self, String> {
        const LONGEST: usize = 1000;
        let (mut rule, text) = (Self::default(), text.to_ascii_uppercase());
        for part in text.split(';').filter(|part| !part.is_empty()) {
            rule.accept(part).ok_or_else(|| format!("cannot follow `{part:.40}` in a repeating event"))?;
        }
        if text.contains("FREQ=") && text.len() <= LONGEST {
            Ok(rule)
        } else {
            Err("this rule has no FREQ, or is too long".to_owned())
        }
    }

    fn accept(&mut self, part: &str) -> Option<()> {
        match part.split_once('=')? {
            ("FREQ", "YEARLY") => self.period = Period::Year,
            ("FREQ", "MONTHLY") => self.period = Period::Month,
            ("FREQ", "WEEKLY") => self.period = Period::Week,
            ("FREQ", "DAILY") => self.period = Period::Day,
            ("INTERVAL", value) => self.interval = Some(value.parse().ok().filter(|&interval| interval > 0)?),
            ("COUNT", value) => self.count = Some(value.parse().ok()?),
            ("UNTIL", value) => self.until = Some(date_in(value)?),
            ("WKST", value) => self.week_start = Some(weekday(value)?),
            ("BYMONTH", value) => self.months = numbers(value, 12)?,
            ("BYMONTHDAY", value) => self.month_days = numbers(value, 31)?,
            ("BYSETPOS", value) => self.positions = numbers(value, 366)?,
            ("BYDAY", value) => self.weekdays = value.split(',').map(numbered_weekday).collect::<Option<_>>()?,
            _ => return None,
        }
        Some(())
    }

    pub fn is_endless(&self) -> bool {
        self.count.is_none() && self.until.is_none()
    }

    /// The days after `first`, which is always the first occurrence. None if `work_left` runs out.
    pub fn days_from(&self, first: NaiveDate, work_left: &mut usize) -> Option<Vec<NaiveDate>> {
        let last = NaiveDate::from_ymd_opt(LAST_YEAR, 12, 31)?.min(self.until.unwrap_or(NaiveDate::MAX));
        let wanted = self.count.map_or(usize::MAX, |count| count.saturating_sub(1));
        let mut days = Vec::new();
        for number in (0..).step_by(self.interval.unwrap_or(1).into()) {
            let (start, end) = (self.period_start(first, number)?, self.period_start(first, number + 1)?);
            if start > last || days.len() >= wanted {
                break;
            }
            let candidates = self.candidates(first, start, end, work_left)?;
            let is_chosen = |index: usize| {
                self.positions.is_empty()
                    || self.positions.iter().any(|&wanted| is_at(wanted, index as u32, candidates.len() as u32))
            };
            days.extend(
                candidates
                    .iter()
                    .enumerate()
                    .filter(|&(index, &day)| is_chosen(index) && first < day && day <= last)
                    .map(|(_, day)| day),
            );
        }
        days.truncate(wanted);
        Some(days)
    }

    fn period_start(&self, first: NaiveDate, number: u32) -> Option<NaiveDate> {
        match self.period {
            Period::Year => NaiveDate::from_yo_opt(first.year() + number as i32, 1),
            Period::Month => first.with_day(1)?.checked_add_months(Months::new(number)),
            Period::Week => first
                .week(self.week_start.unwrap_or(Weekday::Mon))
                .first_day()
                .checked_add_signed(TimeDelta::weeks(number.into())),
            Period::Day => first.checked_add_signed(TimeDelta::days(number.into())),
        }
    }

    fn candidates(
        &self,
        first: NaiveDate,
        mut day: NaiveDate,
        end: NaiveDate,
        work_left: &mut usize,
    ) -> Option<Vec<NaiveDate>> {
        let names_no_day = self.month_days.is_empty() && self.weekdays.is_empty();
        let mut found = Vec::new();
        while day < end {
            *work_left = work_left.checked_sub(1)?;
            let month_fits = match self.months.as_slice() {
                [] => !(names_no_day && self.period == Period::Year) || day.month() == first.month(),
                months => months.contains(&(day.month() as i32)),
            };
            if !month_fits {
                day = day.with_day(1)? + Months::new(1);
                continue;
            }
            let day_fits = match self.period {
                Period::Year | Period::Month if names_no_day => day.day() == first.day(),
                Period::Week if names_no_day => day.weekday() == first.weekday(),
                _ => self.names(day),
            };
            found.extend(day_fits.then_some(day));
            day = day.succ_opt()?;
        }
        Some(found)
    }

    fn names(&self, day: NaiveDate) -> bool {
        let in_month = (day.day0(), u32::from(day.num_days_in_month()));
        let counts_in_year = self.period == Period::Year && self.months.is_empty();
        let (index, length) =
            if counts_in_year { (day.ordinal0(), 365 + u32::from(day.leap_year())) } else { in_month };
        let (earlier, later) = (index / 7, (length - 1 - index) / 7);
        let is_weekday = |&(which, weekday): &(i32, Weekday)| {
            weekday == day.weekday() && (which == 0 || is_at(which, earlier, earlier + later + 1))
        };
        (self.month_days.is_empty() || self.month_days.iter().any(|&wanted| is_at(wanted, in_month.0, in_month.1)))
            && (self.weekdays.is_empty() || self.weekdays.iter().any(is_weekday))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_rules_that_holiday_feeds_use() {
        for (first, rule, expected) in [
            ("2026-12-25", "FREQ=YEARLY;COUNT=3", "2027-12-25 2028-12-25"),
            ("2024-02-29", "FREQ=YEARLY;UNTIL=20321231T000000Z", "2028-02-29 2032-02-29"),
            ("2026-11-26", "FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;COUNT=3", "2027-11-25 2028-11-23"),
            ("2026-05-25", "FREQ=YEARLY;BYMONTH=5;BYDAY=MO;BYSETPOS=-1;COUNT=3", "2027-05-31 2028-05-29"),
            ("2024-11-05", "FREQ=YEARLY;INTERVAL=4;BYMONTH=11;BYDAY=TU;BYMONTHDAY=2,3,4,5,6,7,8;COUNT=2", "2028-11-07"),
            ("2027-01-31", "FREQ=MONTHLY;BYMONTHDAY=-1;COUNT=3", "2027-02-28 2027-03-31"),
            ("2027-01-01", "FREQ=WEEKLY;INTERVAL=2;COUNT=3", "2027-01-15 2027-01-29"),
        ] {
            let days = Rule::parse(rule).unwrap().days_from(first.parse().unwrap(), &mut 100_000).unwrap();
            assert_eq!(days.iter().map(NaiveDate::to_string).collect::<Vec<_>>().join(" "), expected, "{rule}");
        }
        assert!(Rule::parse("FREQ=YEARLY;BYWEEKNO=20").err().unwrap().contains("BYWEEKNO=20"));
    }
}
