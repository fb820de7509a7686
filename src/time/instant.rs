//! Points in time as people write and read them.

use std::str::FromStr;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, SubsecRound, Timelike, Utc};

use super::{WallTime, Zone};

pub type Instant = DateTime<Utc>;

/// The clock's reading, to the millisecond that records keep.
pub fn now() -> Instant {
    Utc::now().trunc_subsecs(3)
}

/// RFC 3339 in UTC, with a fraction only where there is one.
pub fn utc_text(instant: Instant) -> String {
    instant.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

/// The wall time in `zone`, as short as it can be: a date alone at midnight, seconds only if
/// they are not zero, and the offset only if that wall time occurs twice.
pub fn local_text(instant: Instant, zone: Zone) -> String {
    let mut text = String::with_capacity(16);
    write_local_text(&mut text, instant, zone);
    text
}

/// Appends [`local_text`]. Listings call this for each of millions of slots, so it spells digits itself.
pub fn write_local_text(text: &mut String, instant: Instant, zone: Zone) {
    let local = instant.with_timezone(&zone).fixed_offset();
    let wall = local.naive_local();
    let repeated = matches!(zone.resolve(wall), WallTime::Repeated(..));
    let millis = wall.nanosecond() / 1_000_000;
    let mut digits = |before: &str, number: u32, width: u32| {
        text.push_str(before);
        text.extend((0..width).rev().map(|place| char::from(b'0' + (number / 10_u32.pow(place) % 10) as u8)));
    };
    let year = wall.year().unsigned_abs();
    digits(if wall.year() < 0 { "-" } else { "" }, year, year.max(1000).ilog10() + 1);
    digits("-", wall.month(), 2);
    digits("-", wall.day(), 2);
    if wall.time() != NaiveTime::MIN || repeated {
        digits("T", wall.hour(), 2);
        digits(":", wall.minute(), 2);
    }
    if millis != 0 || wall.second() != 0 {
        digits(":", wall.second(), 2);
    }
    if millis != 0 {
        digits(".", millis, 3);
    }
    if repeated {
        text.push_str(&local.format("%:z").to_string());
    }
}

/// A time typed on the command line, which may still need a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Day(NaiveDate),
    Wall(NaiveDateTime),
    Exact(Instant),
}

impl Moment {
    /// A day means its first instant, and a repeated wall time its first pass.
    pub fn in_zone(self, zone: Zone) -> Instant {
        match self {
            Self::Day(day) => zone.start_of_day(day),
            Self::Wall(wall) => zone.resolve(wall).earliest(),
            Self::Exact(instant) => instant,
        }
    }
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let text = typed.trim().to_uppercase().replacen(' ', "T", 1).replace('Z', "+00:00");
        let wall = |format| NaiveDateTime::parse_from_str(&text, format).map(Self::Wall);
        let exact = |format| DateTime::parse_from_str(&text, format).map(|at| Self::Exact(at.to_utc()));
        NaiveDate::parse_from_str(&text, "%F")
            .map(Self::Day)
            .or_else(|_| wall("%FT%R"))
            .or_else(|_| wall("%FT%T%.f"))
            .or_else(|_| exact("%FT%R%:z"))
            .or_else(|_| exact("%FT%T%.f%:z"))
            .ok()
            .filter(|moment| (1000..=9999).contains(&moment.in_zone(Zone::UTC).year()))
            .ok_or_else(|| {
                format!(
                    "`{typed}` is not a real date or time; write 2027-03-14, 2027-03-14T02:30 or 2027-03-14T02:30:00Z"
                )
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_york(text: &str) -> Instant {
        text.parse::<Moment>().unwrap().in_zone(Zone::named("America/New_York").unwrap())
    }

    #[test]
    fn reads_days_wall_times_and_instants() {
        assert_eq!(utc_text(new_york("2026-07-01")), "2026-07-01T04:00:00Z");
        assert_eq!(utc_text(new_york("2026-07-01 09:30")), "2026-07-01T13:30:00Z");
        assert_eq!(utc_text(new_york("2026-07-01T09:30:05Z")), "2026-07-01T09:30:05Z");
        assert_eq!(utc_text(new_york("2026-07-01T09:30+02:00")), "2026-07-01T07:30:00Z");
        assert!("2026-02-30".parse::<Moment>().is_err());
        assert!("26-02-03".parse::<Moment>().is_err());
    }

    #[test]
    fn prints_no_more_than_it_must() {
        let zone = Zone::named("America/New_York").unwrap();
        for text in [
            "2026-07-01",
            "2026-07-01T09:30",
            "2026-07-01T09:30:05",
            "2026-07-01T09:30:00.250",
            "2026-11-01T01:30-04:00",
            "2026-11-01T01:30-05:00",
        ] {
            assert_eq!(local_text(new_york(text), zone), text);
        }
    }
}
