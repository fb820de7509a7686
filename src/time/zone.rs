//! Time zones, with rules from the host's files, because systemd reads those.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use chrono::{
    DateTime, FixedOffset, MappedLocalTime, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Utc,
};

use super::Instant;
use crate::suggest;

const HOST_ZONES: &str = "/usr/share/zoneinfo";
const HOST_ZONE: &str = "/etc/localtime";
const DAY: i64 = 86_400;

/// A cheap handle to a zone's rules, which are loaded once and kept.
#[derive(Clone, Copy)]
pub struct Zone(&'static Definition);

struct Definition {
    name: &'static str,
    rules: Rules,
}

enum Rules {
    Utc,
    /// `/etc/localtime`, which systemd uses for a calendar line that names no zone.
    HostDefault(tz::TimeZone),
    HostFile(tz::TimeZone),
    /// A POSIX rule or a path in `$TZ`.
    Unnamed(tz::TimeZone),
    Bundled(chrono_tz::Tz),
}

/// What a wall-clock reading means in a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WallTime {
    Single(Instant),
    /// The clocks went back, so it occurs twice.
    Repeated(Instant, Instant),
    /// The clocks jumped over it.
    Skipped {
        gap_end: Instant,
    },
}

impl WallTime {
    /// The first instant at which the clock shows this reading or a later one.
    pub fn earliest(self) -> Instant {
        match self {
            Self::Single(at) | Self::Repeated(at, _) | Self::Skipped { gap_end: at } => at,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockChange {
    /// The first instant under the new offset.
    pub at: Instant,
    /// Positive when the clocks go forward.
    pub shift: TimeDelta,
}

impl Zone {
    pub const UTC: Self = Self(&Definition { name: "UTC", rules: Rules::Utc });

    /// The zone with this IANA name, in any letter case. The error suggests a name.
    pub fn named(name: &str) -> Result<Self, String> {
        static LOADED: Mutex<BTreeMap<String, Zone>> = Mutex::new(BTreeMap::new());
        if ["UTC", "Etc/UTC"].iter().any(|utc| utc.eq_ignore_ascii_case(name)) {
            return Ok(Self::UTC);
        }
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(zone) = loaded.get(name) {
            return Ok(*zone);
        }
        let zone = Self::from_host_file(name)
            .or_else(|| {
                let known = chrono_tz::TZ_VARIANTS.iter().find(|known| known.name().eq_ignore_ascii_case(name))?;
                Self::from_host_file(known.name()).or_else(|| Some(Self::keep(known.name(), Rules::Bundled(*known))))
            })
            .ok_or_else(|| unknown_zone(name))?;
        loaded.insert(name.to_owned(), zone);
        Ok(zone)
    }

    /// The host's zone as the C library sees it: `$TZ` if that is set, else `/etc/localtime`.
    pub fn host(tz_variable: Option<&str>) -> Result<Self, String> {
        match tz_variable.map(|value| value.trim_start_matches(':')) {
            Some("") => Ok(Self::UTC),
            None | Some(HOST_ZONE) => Ok(Self::host_default()),
            Some(value) => Self::named(value).or_else(|unknown| {
                let rules = tz::TimeZone::from_posix_tz(value).map_err(|_| format!("$TZ: {unknown}"))?;
                Ok(Self::keep(value, Rules::Unnamed(rules)))
            }),
        }
    }

    fn host_default() -> Self {
        let Some(rules) = read_rules(Path::new(HOST_ZONE)) else {
            return Self::keep("UTC", Rules::HostDefault(tz::TimeZone::utc()));
        };
        let link = fs::read_link(HOST_ZONE).unwrap_or_default();
        let name = match link.to_str().and_then(|link| link.split_once("zoneinfo/")) {
            Some((_, "Etc/UTC")) => "UTC",
            Some((_, name)) => name,
            None => "localtime",
        };
        Self::keep(name, Rules::HostDefault(rules))
    }

    fn from_host_file(name: &str) -> Option<Self> {
        let is_name = name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "/_-+".contains(c));
        let rules = is_name.then(|| read_rules(&Path::new(HOST_ZONES).join(name)))??;
        Some(Self::keep(name, Rules::HostFile(rules)))
    }

    fn keep(name: &str, rules: Rules) -> Self {
        Self(Box::leak(Box::new(Definition { name: name.to_owned().leak(), rules })))
    }

    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// Whether this is "whatever `/etc/localtime` says" and not a zone asked for by name.
    pub fn is_host_default(self) -> bool {
        matches!(self.0.rules, Rules::HostDefault(_))
    }

    /// Whether other programs on this host, systemd among them, know this zone by its name.
    pub fn host_knows_name(self) -> bool {
        matches!(self.0.rules, Rules::Utc | Rules::HostFile(_))
    }

    /// Seconds ahead of UTC at a Unix time.
    pub fn offset_at(self, unix_seconds: i64) -> i32 {
        match &self.0.rules {
            Rules::Utc => 0,
            Rules::HostDefault(rules) | Rules::HostFile(rules) | Rules::Unnamed(rules) => rules
                .find_local_time_type(unix_seconds)
                .map_or_else(|_| last_known_offset(rules), tz::LocalTimeType::ut_offset),
            Rules::Bundled(rules) => DateTime::from_timestamp(unix_seconds, 0)
                .map_or(0, |at| rules.offset_from_utc_datetime(&at.naive_utc()).fix().local_minus_utc()),
        }
    }

    pub fn wall_time(self, instant: Instant) -> NaiveDateTime {
        instant.with_timezone(&self).naive_local()
    }

    pub fn resolve(self, wall: NaiveDateTime) -> WallTime {
        let seconds = wall.and_utc().timestamp();
        // No offset reaches a day, so these two enclose any change that bears on `wall`.
        let (before, after) = (self.offset_at(seconds - DAY), self.offset_at(seconds + DAY));
        let under = |offset: i32| wall.and_utc() - TimeDelta::seconds(offset.into());
        if before == after {
            return WallTime::Single(under(before));
        }
        let holds = |offset: i32| self.offset_at(seconds - i64::from(offset)) == offset;
        match (holds(before), holds(after)) {
            (true, true) => WallTime::Repeated(under(before), under(after)),
            (true, false) => WallTime::Single(under(before)),
            (false, true) => WallTime::Single(under(after)),
            (false, false) => WallTime::Skipped { gap_end: self.change_within(seconds - DAY, seconds + DAY).at },
        }
    }

    /// The day's first real instant, which is not midnight where a clock change skips that.
    pub fn start_of_day(self, day: NaiveDate) -> Instant {
        self.resolve(day.and_time(NaiveTime::MIN)).earliest()
    }

    /// The clock changes in `(after, until]`, in order.
    pub fn changes(self, after: Instant, until: Instant) -> impl Iterator<Item = ClockChange> {
        let end = until.timestamp();
        (after.timestamp()..end)
            .step_by(DAY as usize)
            .map(move |start| (start, end.min(start + DAY)))
            .filter(move |&(start, end)| self.offset_at(start) != self.offset_at(end))
            .map(move |(start, end)| self.change_within(start, end))
    }

    fn change_within(self, mut before: i64, mut after: i64) -> ClockChange {
        let old = self.offset_at(before);
        while after - before > 1 {
            let middle = before.midpoint(after);
            if self.offset_at(middle) == old {
                before = middle;
            } else {
                after = middle;
            }
        }
        ClockChange {
            at: DateTime::from_timestamp(after, 0).unwrap_or_default(),
            shift: TimeDelta::seconds((self.offset_at(after) - old).into()),
        }
    }

    fn offset_of(self, instant: Instant) -> ZoneOffset {
        let fixed = FixedOffset::east_opt(self.offset_at(instant.timestamp())).unwrap_or(Utc.fix());
        ZoneOffset { zone: self, fixed }
    }
}

fn read_rules(path: &Path) -> Option<tz::TimeZone> {
    tz::TimeZone::from_tz_data(&fs::read(path).ok()?).ok()
}

/// For files that give no rule after their last transition.
fn last_known_offset(rules: &tz::TimeZone) -> i32 {
    let rules = rules.as_ref();
    let index = rules.transitions().last().map_or(0, |last| last.local_time_type_index());
    rules.local_time_types()[index].ut_offset()
}

fn unknown_zone(name: &str) -> String {
    let names = || chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name());
    let city = |name: &'static str| name.rsplit('/').next().unwrap_or(name);
    let meant = suggest::nearest(name, names()).or_else(|| {
        let near_city = suggest::nearest(name.rsplit('/').next()?, names().map(city))?;
        names().find(|name| city(name) == near_city)
    });
    match meant {
        Some(meant) => format!("unknown time zone `{name}`; did you mean `{meant}`?"),
        None => format!("unknown time zone `{name}`; use an IANA name such as Europe/Berlin"),
    }
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Zone {}

impl fmt::Debug for Zone {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ZoneOffset {
    zone: Zone,
    fixed: FixedOffset,
}

impl Offset for ZoneOffset {
    fn fix(&self) -> FixedOffset {
        self.fixed
    }
}

impl fmt::Display for ZoneOffset {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fixed.fmt(out)
    }
}

impl TimeZone for Zone {
    type Offset = ZoneOffset;

    fn from_offset(offset: &ZoneOffset) -> Self {
        offset.zone
    }

    fn offset_from_local_date(&self, local: &NaiveDate) -> MappedLocalTime<ZoneOffset> {
        MappedLocalTime::Single(self.offset_of(self.start_of_day(*local)))
    }

    fn offset_from_local_datetime(&self, local: &NaiveDateTime) -> MappedLocalTime<ZoneOffset> {
        match self.resolve(*local) {
            WallTime::Single(at) => MappedLocalTime::Single(self.offset_of(at)),
            WallTime::Repeated(first, second) => {
                MappedLocalTime::Ambiguous(self.offset_of(first), self.offset_of(second))
            }
            WallTime::Skipped { .. } => MappedLocalTime::None,
        }
    }

    fn offset_from_utc_date(&self, utc: &NaiveDate) -> ZoneOffset {
        self.offset_from_utc_datetime(&utc.and_time(NaiveTime::MIN))
    }

    fn offset_from_utc_datetime(&self, utc: &NaiveDateTime) -> ZoneOffset {
        self.offset_of(utc.and_utc())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Instant {
        text.parse().unwrap()
    }

    #[test]
    fn skipped_and_repeated_times_are_values() {
        let zone = Zone::named("america/new_york").unwrap();
        assert_eq!(zone.name(), "America/New_York");
        assert_eq!(
            zone.resolve("2026-03-08T02:30:00".parse().unwrap()),
            WallTime::Skipped { gap_end: at("2026-03-08T07:00:00Z") }
        );
        assert_eq!(
            zone.resolve("2026-11-01T01:30:00".parse().unwrap()),
            WallTime::Repeated(at("2026-11-01T05:30:00Z"), at("2026-11-01T06:30:00Z"))
        );
    }

    #[test]
    fn a_day_without_midnight_starts_when_the_gap_ends() {
        let zone = Zone::named("America/Santiago").unwrap();
        assert_eq!(zone.start_of_day("2024-09-08".parse().unwrap()), at("2024-09-08T04:00:00Z"));
    }

    #[test]
    fn finds_half_hour_changes() {
        let zone = Zone::named("Australia/Lord_Howe").unwrap();
        let changes: Vec<_> = zone
            .changes(at("2026-01-01T00:00:00Z"), at("2027-01-01T00:00:00Z"))
            .map(|change| (change.at, change.shift.num_minutes()))
            .collect();
        assert_eq!(changes, [(at("2026-04-04T15:00:00Z"), -30), (at("2026-10-03T15:30:00Z"), 30)]);
    }

    #[test]
    fn unknown_names_get_a_suggestion() {
        assert!(Zone::named("Europe/Berln").unwrap_err().contains("`Europe/Berlin`"));
        assert!(Zone::named("New York").unwrap_err().contains("`America/New_York`"));
        assert!(Zone::named("../../etc/localtime").is_err());
    }

    #[test]
    fn the_tz_variable_may_hold_a_posix_rule() {
        let zone = Zone::host(Some("JST-9")).unwrap();
        assert_eq!(zone.offset_at(0), 9 * 3600);
        assert!(!zone.host_knows_name());
    }
}
