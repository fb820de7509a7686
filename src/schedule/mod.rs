//! Which instants a schedule names, whatever language it is written in.

pub mod calendar_data;
mod cron;
mod cron_syntax;
mod kairos;

use std::iter;

use anyhow::Result;
use chrono::{DateTime, TimeDelta};
use serde::{Deserialize, Serialize};

pub use cron::{CronFields, CronRule, Pattern};
pub use cron_syntax::Days;
pub use kairos::{DefaultZone, KairosRule, Script, describe_coverage};

use crate::time::{Instant, Zone};

/// No two slots are closer than this.
pub const TICK: TimeDelta = TimeDelta::milliseconds(1);

/// How far ahead a search for the next slot goes. A 29 February on a given weekday can take 40 years.
pub const SEARCH_HORIZON: TimeDelta = TimeDelta::days(50 * 366);

/// How long before a calendar runs out there are warnings.
pub const CALENDAR_NOTICE: TimeDelta = TimeDelta::days(60);

pub type Slots<'a> = Box<dyn Iterator<Item = Result<Instant>> + 'a>;

#[derive(Clone, Debug)]
pub enum Schedule {
    /// No slots.
    ByHand,
    /// The slots of all these rules together.
    Cron(Vec<CronRule>),
    /// Provisional wherever a calendar runs out.
    Kairos(KairosRule),
    /// One slot each time the machine starts. Only the ledger knows when that was.
    AtBoot(Option<Instant>),
}

/// A schedule as the ledger stores it: equal if and only if it counts as unchanged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Definition {
    ByHand,
    Cron(Vec<String>),
    /// Without comments or calendar data. `zone` is the config's, where the program relies on that.
    Kairos {
        program: String,
        zone: Option<String>,
    },
    AtBoot,
}

impl Schedule {
    /// The slots in `(after, until]`, ascending.
    pub fn slots(&self, after: Instant, until: Instant) -> Slots<'_> {
        match self {
            Self::ByHand => Box::new(iter::empty()),
            Self::AtBoot(booted) => Box::new(booted.filter(|&at| after < at && at <= until).map(Ok).into_iter()),
            Self::Kairos(rule) => rule.slots(after, until),
            Self::Cron(rules) => {
                let next = move |after: Instant| rules.iter().filter_map(|rule| rule.next_after(after)).min();
                Box::new(
                    iter::successors(next(after), move |&slot| next(slot))
                        .take_while(move |&slot| slot <= until)
                        .map(Ok),
                )
            }
        }
    }

    pub fn first_in(&self, after: Instant, until: Instant) -> Result<Option<Instant>> {
        if after >= until { Ok(None) } else { self.slots(after, until).next().transpose() }
    }

    pub fn next_after(&self, after: Instant) -> Result<Option<Instant>> {
        self.first_in(after, after + SEARCH_HORIZON)
    }

    /// The last slot in `(after, until]`, found by halving, so a year of seconds takes some 30 steps.
    pub fn last_in(&self, after: Instant, until: Instant) -> Result<Option<Instant>> {
        let Some(mut last) = self.first_in(after, until)? else {
            return Ok(None);
        };
        let mut none_after = until;
        while let Some(next) = self.first_in(last, none_after)? {
            let middle =
                DateTime::from_timestamp_millis(next.timestamp_millis().midpoint(none_after.timestamp_millis()))
                    .unwrap_or(next);
            match self.first_in(middle, none_after)? {
                Some(later) => last = later,
                None => (last, none_after) = (next, middle),
            }
        }
        Ok(Some(last))
    }

    /// Why this slot is only provisional, if a calendar does not cover it.
    pub fn caveat(&self, slot: Instant) -> Result<Option<String>> {
        self.kairos().map_or(Ok(None), |rule| rule.caveat(slot))
    }

    /// The name of the calendar whose coverage ends first as seen from `now`, and that end.
    pub fn coverage_end(&self, now: Instant) -> Option<(String, Instant)> {
        self.kairos()?.coverage_end(now).map(|(coverage, end)| (coverage.source.clone(), end))
    }

    pub fn kairos(&self) -> Option<&KairosRule> {
        if let Self::Kairos(rule) = self { Some(rule) } else { None }
    }

    pub fn is_by_hand(&self) -> bool {
        matches!(self, Self::ByHand)
    }

    /// The zone in which the schedule is written, where it has one.
    pub fn zone(&self) -> Option<Zone> {
        match self {
            Self::Cron(rules) => rules.first().map(CronRule::zone),
            Self::Kairos(rule) => Some(rule.zone()),
            Self::ByHand | Self::AtBoot(_) => None,
        }
    }

    /// One line for people.
    pub fn describe(&self) -> String {
        match self {
            Self::ByHand => "by hand".to_owned(),
            Self::AtBoot(_) => "@reboot".to_owned(),
            Self::Kairos(rule) => rule.text(),
            Self::Cron(rules) => rules.iter().map(CronRule::text).collect::<Vec<_>>().join(", "),
        }
    }

    pub fn definition(&self) -> Definition {
        match self {
            Self::ByHand => Definition::ByHand,
            Self::AtBoot(_) => Definition::AtBoot,
            Self::Kairos(rule) => rule.definition(),
            Self::Cron(rules) => {
                let mut texts: Vec<String> = rules.iter().map(|rule| rule.canonical().to_owned()).collect();
                texts.sort();
                Definition::Cron(texts)
            }
        }
    }

    /// The schedule that the ledger stored, for listing the slots that it left unsettled.
    /// The `present` one lends it calendar data.
    pub fn revive(stored: &Definition, present: &Self, host_zone: Zone) -> Result<Self> {
        Ok(match stored {
            Definition::ByHand => Self::ByHand,
            Definition::AtBoot => Self::AtBoot(None),
            Definition::Kairos { program, zone } => {
                let named = zone.as_deref().map(Zone::named).transpose().map_err(anyhow::Error::msg)?;
                let zone = named.map_or(DefaultZone::Host(host_zone), DefaultZone::Named);
                Self::Kairos(KairosRule::revive(program, zone, present.kairos())?)
            }
            Definition::Cron(texts) => {
                let parse = |text: &String| CronRule::parse(text, Days::Either, None, host_zone);
                Self::Cron(texts.iter().map(parse).collect::<Result<_, _>>()?)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_slot_is_the_one_a_full_listing_ends_with() {
        let mut random = fastrand::Rng::with_seed(7);
        let zone = Zone::named("Europe/Berlin").unwrap();
        for text in ["30 2 * * *", "*/7 * * * *", "0 0 L * *", "0 9-17 * * MON-FRI", "@every 5h"] {
            let schedule = Schedule::Cron(vec![CronRule::parse(text, Days::AsCron, None, zone).unwrap()]);
            for _ in 0..40 {
                let after = DateTime::from_timestamp(random.i64(1_790_000_000..1_830_000_000), 0).unwrap();
                let until = after + TimeDelta::milliseconds(random.i64(0..40 * 86_400_000));
                let listed = schedule.slots(after, until).last().transpose().unwrap();
                assert_eq!(schedule.last_in(after, until).unwrap(), listed, "{text} in ({after}, {until}]");
            }
        }
    }
}
