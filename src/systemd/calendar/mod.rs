//! The `OnCalendar=` lines that wake a timer at every slot of a schedule.

mod line;
mod recurring;
mod window;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use chrono::{Datelike, TimeZone, Utc};

use crate::schedule::Schedule;
use crate::time::{ClockChange, Instant, Zone};
pub use line::LAST_YEAR;
use line::Line;

/// Clock changes get their own lines until the end of this many years after the present one.
const YEARS_AHEAD: i32 = 2;

pub struct Wakes {
    pub lines: Vec<String>,
    /// The dated lines last for hours, not days.
    pub needs_hourly_refresh: bool,
}

/// Makes lines as of one moment.
pub struct Calendar {
    now: Instant,
    changes: Mutex<HashMap<&'static str, Arc<[ClockChange]>>>,
}

impl Calendar {
    pub fn at(now: Instant) -> Self {
        Self { now, changes: Mutex::default() }
    }

    pub fn wakes(&self, schedule: &Schedule) -> Wakes {
        let recurring = match schedule {
            Schedule::Cron(rules) => rules
                .iter()
                .map(|rule| recurring::lines(rule, &self.changes(rule.zone()), self.now))
                .collect::<Option<Vec<_>>>(),
            _ => None,
        };
        let (lines, needs_hourly_refresh) = recurring.map(|lines| (lines.concat(), false)).unwrap_or_else(|| {
            let window = window::lines(schedule, &self.changes(schedule.zone().unwrap_or(Zone::UTC)), self.now);
            (window.lines, window.needs_hourly_refresh)
        });
        Wakes { lines: lines.iter().map(Line::to_string).collect(), needs_hourly_refresh }
    }

    fn changes(&self, zone: Zone) -> Arc<[ClockChange]> {
        let new_year = |year| Utc.with_ymd_and_hms(year, 1, 1, 0, 0, 0).single().unwrap_or(self.now);
        let year = self.now.year();
        let mut known = self.changes.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(
            known
                .entry(zone.name())
                .or_insert_with(|| zone.changes(new_year(year), new_year(year + YEARS_AHEAD + 1)).collect()),
        )
    }
}

/// The line for one instant, which means the same in any host's zone.
pub fn line_for(instant: Instant) -> String {
    Line::in_utc(Some(instant.year()..=instant.year()), line::fields_of(instant)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedule::{CronRule, Days};

    fn lines(text: &str) -> Vec<String> {
        let rule = CronRule::parse(text, Days::AsCron, None, Zone::UTC).unwrap();
        Calendar::at("2026-02-10T12:00:00Z".parse().unwrap()).wakes(&Schedule::Cron(vec![rule])).lines
    }

    #[test]
    fn plain_rules_get_readable_lines() {
        for (text, expected) in [
            ("0 2 * * *", &["*-*-* 02:00:00 UTC"][..]),
            ("@weekly", &["Sun *-*-* 00:00:00 UTC"]),
            ("0 7 * * fri-sun", &["Fri..Sun *-*-* 07:00:00 UTC"]),
            ("0 0 13 * 5", &["*-*-13 00:00:00 UTC", "Fri *-*-* 00:00:00 UTC"]),
            ("0 0 L */3 *", &["*-01,04,07,10~01 00:00:00 UTC"]),
            ("0 0 * * 5L,2#2", &["Fri *-*~07/1 00:00:00 UTC", "Tue *-*-08..14 00:00:00 UTC"]),
            ("TZ=Asia/Kathmandu */15 * * * *", &["*-*-* *:00/15:00 UTC"]),
            ("TZ=Asia/Tokyo 0 9-17 * * *", &["*-*-* 09..17:00:00 Asia/Tokyo"]),
            ("@every 90s", &["*-*-* *:00/3:00 UTC", "*-*-* *:01/3:30 UTC"]),
        ] {
            assert_eq!(lines(text), expected, "{text}");
        }
    }

    #[test]
    fn a_time_that_the_clocks_skip_gets_dated_lines() {
        assert_eq!(
            lines("TZ=America/New_York 30 2 * * *"),
            [
                "*-*-* 02:30:00 America/New_York",
                "2026-03-08 07:00:00 UTC",
                "2027-03-14 07:00:00 UTC",
                "2028-03-12 07:00:00 UTC"
            ]
        );
    }

    #[test]
    fn dated_lines_end_in_a_tail() {
        let lines = lines("0 9 1W * *");
        assert!(lines.contains(&"2026-02,03,11-02 09:00:00 UTC".to_owned()), "{lines:?}");
        assert_eq!(
            lines[lines.len() - 4..],
            [
                "2027-04-01 09..23:00:00 UTC",
                "2027-04-02..31 *:00:00 UTC",
                "2027-05..12-* *:00:00 UTC",
                "2028..2199-*-* *:00:00 UTC"
            ]
        );
    }
}
