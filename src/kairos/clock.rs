//! Instants as milliseconds, and their readings on a zone's wall clock.

use std::cell::Cell;

use chrono::{DateTime, Datelike, NaiveDate};

use crate::time::{Instant, WallTime, Zone, local_text};

/// Milliseconds since 1970: in UTC for an instant, on the wall clock for a reading.
pub type Ms = i64;

pub const DAY: Ms = 86_400_000;

/// The ends of time, a little outside the years 0000 to 9999. An interval that reaches one is unbounded there.
pub const BEGINNING: Ms = -720_000 * DAY;
pub const END: Ms = 2_934_000 * DAY;

const DAYS_BEFORE_1970: i64 = 719_163;

pub fn clamp(at: Ms) -> Ms {
    at.clamp(BEGINNING, END)
}

pub fn instant(at: Ms) -> Instant {
    DateTime::from_timestamp_millis(clamp(at)).unwrap_or_default()
}

pub fn day_number(date: NaiveDate) -> i64 {
    i64::from(date.num_days_from_ce()) - DAYS_BEFORE_1970
}

pub fn date_of(day: i64) -> NaiveDate {
    instant(day.saturating_mul(DAY)).date_naive()
}

/// A zone under the name that the program gives it. Alignment compares that spelling.
#[derive(Clone, Debug)]
pub struct Clock {
    name: Box<str>,
    zone: Zone,
    /// Added to the zone's offset, for `+09:00` and the like.
    fixed: Ms,
}

impl PartialEq for Clock {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl From<Zone> for Clock {
    fn from(zone: Zone) -> Self {
        Self { name: zone.name().into(), zone, fixed: 0 }
    }
}

impl Clock {
    pub fn named(name: &str) -> Result<Self, String> {
        let (zone, fixed) = if name.starts_with(['+', '-']) {
            let offset = fixed_offset(name).ok_or_else(|| format!("`{name}` is not an offset such as +09:00"))?;
            (Zone::UTC, offset)
        } else {
            (Zone::named(name)?, 0)
        };
        Ok(Self { name: name.into(), zone, fixed })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// None for a fixed offset.
    pub fn zone(&self) -> Option<Zone> {
        (self.fixed == 0).then_some(self.zone)
    }

    pub fn reading(&self, at: Ms) -> Ms {
        at + self.fixed + zone_offset(self.zone, at)
    }

    pub fn day_of(&self, at: Ms) -> i64 {
        self.reading(at).div_euclid(DAY)
    }

    pub fn resolve(&self, reading: Ms) -> WallTime {
        self.zone.resolve(instant(reading - self.fixed).naive_utc())
    }

    /// The first instant at which the clock shows this reading or a later one.
    pub fn earliest(&self, reading: Ms) -> Ms {
        if reading <= BEGINNING || reading >= END {
            return clamp(reading);
        }
        let offset = zone_offset(self.zone, reading - DAY);
        if offset == zone_offset(self.zone, reading + DAY) {
            return reading - self.fixed - offset;
        }
        self.resolve(reading).earliest().timestamp_millis()
    }

    pub fn day_start(&self, day: i64) -> Ms {
        self.earliest(day.saturating_mul(DAY))
    }

    /// Whether the zone left this date out, as Samoa did on crossing the date line.
    pub fn skips(&self, day: i64) -> bool {
        self.day_start(day) == self.day_start(day + 1)
    }

    pub fn text(&self, at: Ms) -> String {
        local_text(instant(at + self.fixed), self.zone)
    }
}

fn fixed_offset(name: &str) -> Option<Ms> {
    let two_digits =
        |text: &str| (text.len() == 2 && text.bytes().all(|b| b.is_ascii_digit())).then(|| text.parse::<Ms>().ok())?;
    let (hours, minutes) = name[1..].split_once(':')?;
    let (hours, minutes) = (two_digits(hours).filter(|&h| h <= 14)?, two_digits(minutes).filter(|&m| m < 60)?);
    Some((hours * 60 + minutes) * if name.starts_with('-') { -60_000 } else { 60_000 })
}

/// Looking up a zone's rules costs more than all else that is done for a day, so stretches without a
/// change are remembered. A stretch is three days; no zone has changed and changed back so soon.
fn zone_offset(zone: Zone, at: Ms) -> Ms {
    const STRETCH_BITS: u32 = 28;
    const KEPT: usize = 64;
    /// The zone, the stretch's number, and its offset if that is the same throughout.
    type Stretch = (*const u8, i64, Option<i32>);
    thread_local! {
        static SEEN: [Cell<Stretch>; KEPT] = const { [const { Cell::new((std::ptr::null(), 0, None)) }; KEPT] };
    }
    let look_up = |at: Ms| zone.offset_at(at.div_euclid(1000));
    let (identity, number) = (zone.name().as_ptr(), at >> STRETCH_BITS);
    let steady = SEEN.with(|seen| {
        let entry = &seen[(number as usize).wrapping_add(identity.addr() >> 4) % KEPT];
        if (entry.get().0, entry.get().1) != (identity, number) {
            let first = look_up(number << STRETCH_BITS);
            entry.set((identity, number, (first == look_up((number + 1) << STRETCH_BITS)).then_some(first)));
        }
        entry.get().2
    });
    Ms::from(steady.unwrap_or_else(|| look_up(at))) * 1000
}
