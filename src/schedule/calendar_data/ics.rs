//! The all-day events of an iCalendar (RFC 5545) feed.

use std::collections::HashSet;
use std::ops::Range;

use chrono::{NaiveDate, TimeDelta};

use super::Days;
use super::recurrence::Rule;
use crate::diagnostic::Fault;

/// All the events' days together, overlaps included, which bounds the work.
const MOST_EVENT_DAYS: usize = 2_000_000;

struct Property {
    /// In capitals.
    name: String,
    value: String,
    span: Range<usize>,
}

impl Property {
    fn fault(&self, message: impl Into<String>, help: &str) -> Fault {
        Fault::new(self.span.clone(), message, help)
    }

    /// The dates in a value such as `20270101,20280101T000000`.
    fn dates(&self) -> Result<Vec<NaiveDate>, Fault> {
        let date = |text: &str| {
            date_in(text.trim())
                .ok_or_else(|| self.fault(format!("`{text:.40}` is not a date"), "write it as 20270403"))
        };
        self.value.split(',').map(date).collect()
    }

    /// The length in a value such as `P2D` or `P1DT0H0M0S`.
    fn duration(&self) -> Result<TimeDelta, Fault> {
        let seconds = |part: &str| {
            let units = [('W', 604_800), ('D', 86_400), ('H', 3_600), ('M', 60), ('S', 1)];
            let (amount, size) = units.iter().find_map(|&(unit, size)| Some((part.strip_suffix(unit)?, size)))?;
            Some(i64::from(amount.parse::<u32>().ok()?) * size)
        };
        let sum = || {
            let parts = self.value.trim_start_matches('+').strip_prefix('P')?;
            let (date, time) = parts.split_once('T').unwrap_or((parts, ""));
            let mut parts = date.split_inclusive(['W', 'D']).chain(time.split_inclusive(['H', 'M', 'S']));
            // Before the `T` an `M` would be months, which have no fixed length.
            let total = parts.try_fold(0_i64, |total, part| total.checked_add(seconds(part)?));
            TimeDelta::try_seconds(total.filter(|_| !date.contains('M'))?)
        };
        sum().ok_or_else(|| self.fault(format!("`{:.40}` is not a duration", self.value), "write it as P2D"))
    }

    /// What follows the `T`, or nothing for a date.
    fn time(&self) -> &str {
        self.value.split_once('T').map_or("", |(_, time)| time)
    }
}

pub fn date_in(text: &str) -> Option<NaiveDate> {
    let day = text.split('T').next()?.replace('-', "");
    NaiveDate::parse_from_str(&day, "%Y%m%d").ok().filter(|_| day.len() == 8 && !day.starts_with('0'))
}

struct Event<'p>(Vec<&'p Property>);

impl<'p> Event<'p> {
    fn all(&self, name: &'static str) -> impl Iterator<Item = &'p Property> {
        self.0.iter().copied().filter(move |property| property.name == name)
    }

    fn get(&self, name: &'static str) -> Option<&'p Property> {
        self.all(name).next()
    }

    fn text(&self, name: &'static str) -> &'p str {
        self.get(name).map_or("", |property| &property.value)
    }

    fn dates(&self, name: &'static str) -> Result<Vec<NaiveDate>, Fault> {
        Ok(self.all(name).map(Property::dates).collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// How many days it lasts. None if it takes only part of a day.
    fn length(&self, start: &Property, first: NaiveDate) -> Result<Option<i64>, Fault> {
        let is_midnight = |time: &str| ["", "000000", "000000Z"].contains(&time);
        let days = match (self.get("DTEND"), self.get("DURATION")) {
            (Some(end), _) if is_midnight(end.time()) || end.time().starts_with("2359") => {
                let days = (end.dates()?[0] - first).num_days() + i64::from(!is_midnight(end.time()));
                if days < 0 {
                    return Err(end.fault("this event ends before it starts", "DTEND is the day after the last"));
                }
                Some(days)
            }
            (Some(_), _) => None,
            (None, Some(duration)) if is_midnight(start.time()) => {
                let length = duration.duration()?;
                let days = length.num_days();
                (start.time().is_empty() || (days > 0 && length == TimeDelta::days(days))).then_some(days)
            }
            (None, Some(_)) => None,
            (None, None) => Some(1),
        };
        Ok(days.filter(|_| is_midnight(start.time())).map(|days| days.max(1)))
    }
}

pub fn read(text: &str) -> Result<Days, Fault> {
    let properties = properties(text);
    let events = events(&properties, text.len())?;
    let mut replaced = HashSet::new();
    for event in &events {
        replaced.extend(event.dates("RECURRENCE-ID")?.into_iter().map(|day| (event.text("UID"), day)));
    }
    let (mut days, mut work_left) = (Days::default(), MOST_EVENT_DAYS);
    for event in events.iter().filter(|event| !event.text("STATUS").eq_ignore_ascii_case("CANCELLED")) {
        let start =
            event.get("DTSTART").ok_or_else(|| event.0[0].fault("this event has no DTSTART", "give it a date"))?;
        let first = start.dates()?[0];
        let Some(length) = event.length(start, first)? else {
            days.part_day_events += 1;
            continue;
        };
        if length > super::LONGEST_EVENT_DAYS {
            return Err(
                start.fault(format!("this event lasts {length} days, past the limit of three years"), "check its end")
            );
        }
        let too_many = || start.fault("the events repeat over too many days", "end the rules with UNTIL");
        let (mut starts, mut is_endless) = (vec![first], false);
        for property in event.all("RRULE") {
            let rule = Rule::parse(&property.value)
                .map_err(|message| property.fault(message, "list this event's days one by one"))?;
            is_endless |= rule.is_endless();
            starts.extend(rule.days_from(first, &mut work_left).ok_or_else(too_many)?);
        }
        starts.extend(event.dates("RDATE")?);
        let excluded: HashSet<NaiveDate> = event.dates("EXDATE")?.into_iter().collect();
        let is_replaced =
            |day: NaiveDate| event.get("RECURRENCE-ID").is_none() && replaced.contains(&(event.text("UID"), day));
        let name = event.text("SUMMARY").replace("\\,", ",").replace("\\;", ";");
        for day in starts.into_iter().filter(|day| !excluded.contains(day) && !is_replaced(*day)) {
            work_left = work_left.checked_sub(length as usize).ok_or_else(too_many)?;
            let is_listed = !is_endless && event.get("RECURRENCE-ID").is_none();
            for offset in 0..length {
                days.add(day + TimeDelta::days(offset), &name, is_listed)
                    .map_err(|message| start.fault(message, "shorten this event"))?;
            }
        }
    }
    Ok(days)
}

/// The content lines, unfolded.
fn properties(text: &str) -> Vec<Property> {
    let (mut lines, mut at) = (Vec::<(String, Range<usize>)>::new(), 0);
    for line in text.split_inclusive(['\n', '\r']) {
        let content = line.trim_end_matches(['\n', '\r']);
        match (content.strip_prefix([' ', '\t']), lines.last_mut()) {
            (Some(more), Some((unfolded, _))) => unfolded.push_str(more),
            _ if content.is_empty() => {}
            _ => lines.push((content.to_owned(), at..at + content.len())),
        }
        at += line.len();
    }
    let property = |(line, span): (String, Range<usize>)| {
        let mut is_quoted = false;
        let ends_parameters = |c: char| {
            is_quoted ^= c == '"';
            c == ':' && !is_quoted
        };
        let (head, value) = line.split_once(ends_parameters)?;
        Some(Property {
            name: head.split(';').next()?.trim().to_ascii_uppercase(),
            value: value.trim().to_owned(),
            span,
        })
    };
    lines.into_iter().filter_map(property).collect()
}

/// Each starts with its `BEGIN`, and leaves out alarms and other components inside it.
fn events(properties: &[Property], end: usize) -> Result<Vec<Event<'_>>, Fault> {
    let (mut events, mut open) = (Vec::new(), Vec::<Event<'_>>::new());
    let is = |event: &Event<'_>, component: &str| event.0[0].value.eq_ignore_ascii_case(component);
    for property in properties {
        match (property.name.as_str(), open.last_mut()) {
            ("BEGIN", _) => open.push(Event(vec![property])),
            ("END", Some(component)) if is(component, &property.value) => {
                events.extend(open.pop().filter(|closed| is(closed, "VEVENT")))
            }
            ("END", _) => {
                return Err(property.fault("this END matches no BEGIN", "the file is damaged; fetch it again"));
            }
            (_, Some(component)) => component.0.push(property),
            (_, None) => {}
        }
    }
    if !open.is_empty() {
        return Err(Fault::new(
            end..end,
            "the calendar stops before its END:VCALENDAR",
            "the file is cut short; fetch it again",
        ));
    }
    Ok(events)
}
