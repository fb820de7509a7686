//! One cron expression in its zone.

use chrono::{DateTime, Datelike, NaiveDate, SubsecRound};
use croner::{Cron, CronComponent, Weekday};

use super::cron_syntax::{self, Days};
use crate::diagnostic::Fault;
use crate::time::{Instant, Zone};

#[derive(Clone, Debug)]
pub struct CronRule {
    text: String,
    canonical: String,
    zone: Zone,
    pattern: Pattern,
}

#[derive(Clone, Debug)]
pub enum Pattern {
    Fields(Box<CronFields>),
    /// `@every`: the multiples of this many seconds since 1970.
    Every(i64),
}

#[derive(Clone, Debug)]
pub struct CronFields {
    pub(super) cron: Cron,
    /// Neither minute nor hour starts with `*`. Such a job runs once at a clock change, come what may.
    pub fixed_time: bool,
}

impl CronRule {
    /// `zone` is the one that the config names, if any. A `CRON_TZ=` prefix outranks it.
    pub fn parse(text: &str, days: Days, zone: Option<Zone>, host_zone: Zone) -> Result<Self, Fault> {
        let parsed = cron_syntax::parse(text, days)?;
        let named_zone = parsed.zone.or(zone);
        let canonical = match (named_zone, &parsed.pattern) {
            (Some(zone), Pattern::Fields(_)) => format!("CRON_TZ={} {}", zone.name(), parsed.canonical),
            _ => parsed.canonical,
        };
        let rule = Self {
            text: text.trim().to_owned(),
            canonical,
            zone: named_zone.unwrap_or(host_zone),
            pattern: parsed.pattern,
        };
        if !rule.ever_fires() {
            let help = "check that the day of month exists in the month, and the time in the zone";
            return Err(Fault::new(0..text.len(), format!("`{}` never fires", rule.text), help));
        }
        Ok(rule)
    }

    fn ever_fires(&self) -> bool {
        /// Each date falls on each weekday within this many days, leap days too.
        const CYCLE: usize = 28 * 366;
        let Pattern::Fields(fields) = &self.pattern else { return true };
        // Any start would do; this one is late enough for today's clock-change rules to hold.
        let start = DateTime::from_timestamp(1_800_000_000, 0).unwrap_or_default();
        // croner takes far longer to give up on a date that never comes.
        let has_a_day = start.date_naive().iter_days().take(CYCLE).any(|day| fields.matches_date(day));
        // Only a time that is not fixed can be lost to clock changes.
        has_a_day && (fields.fixed_time || self.next_after(start).is_some())
    }

    pub fn next_after(&self, after: Instant) -> Option<Instant> {
        match &self.pattern {
            Pattern::Every(period) => DateTime::from_timestamp((after.timestamp().div_euclid(*period) + 1) * period, 0),
            Pattern::Fields(fields) => {
                let start = after.trunc_subsecs(0).with_timezone(&self.zone);
                fields.cron.find_next_occurrence(&start, false).ok().map(|slot| slot.to_utc())
            }
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// A spelling that ignores case and spacing, and holds the zone and the rule for days.
    pub fn canonical(&self) -> &str {
        &self.canonical
    }

    pub fn zone(&self) -> Zone {
        self.zone
    }

    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }
}

// croner keeps these bits private: `1 << n` is `#n`.
const PLAIN: u8 = 1;
const LAST: u8 = 1 << 6;
const NEAREST_WEEKDAY: u8 = 1 << 7;

/// Each set of values is a bit mask. Sunday is bit 0.
impl CronFields {
    pub fn seconds(&self) -> u64 {
        mask(&self.cron.pattern.seconds, PLAIN)
    }

    pub fn minutes(&self) -> u64 {
        mask(&self.cron.pattern.minutes, PLAIN)
    }

    pub fn hours(&self) -> u64 {
        mask(&self.cron.pattern.hours, PLAIN)
    }

    pub fn months(&self) -> u64 {
        mask(&self.cron.pattern.months, PLAIN)
    }

    pub fn days(&self) -> u64 {
        mask(&self.cron.pattern.days, PLAIN)
    }

    pub fn last_day(&self) -> bool {
        self.cron.pattern.days.is_feature_enabled(LAST)
    }

    pub fn uses_nearest_weekday(&self) -> bool {
        let days = &self.cron.pattern.days;
        days.is_feature_enabled(NEAREST_WEEKDAY) || mask(days, NEAREST_WEEKDAY) != 0
    }

    pub fn weekdays(&self) -> u64 {
        self.weekdays_marked(PLAIN)
    }

    /// The weekdays written with `#nth`.
    pub fn nth_weekdays(&self, nth: u8) -> u64 {
        self.weekdays_marked(1 << nth)
    }

    pub fn last_weekdays(&self) -> u64 {
        self.weekdays_marked(LAST)
    }

    fn weekdays_marked(&self, bit: u8) -> u64 {
        mask(&self.cron.pattern.days_of_week, bit) & 0x7f
    }

    pub fn both_days_must_match(&self) -> bool {
        self.cron.pattern.matches_dom_and_dow()
    }

    pub fn matches_date(&self, date: NaiveDate) -> bool {
        use Weekday::{Friday, Monday, Saturday, Sunday, Thursday, Tuesday, Wednesday};
        let week = [Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday];
        let (pattern, weekday) = (&self.cron.pattern, week[date.weekday() as usize]);
        pattern.month_match(date.month()).unwrap_or(false)
            && pattern.day_match(date.year(), date.month(), date.day(), weekday).unwrap_or(false)
    }
}

fn mask(component: &CronComponent, bit: u8) -> u64 {
    component.get_set_values(bit).into_iter().fold(0, |mask, value| mask | 1 << value)
}
