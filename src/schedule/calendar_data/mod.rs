//! Calendar data as people have it, turned into tables for Kairos `external`.

mod command;
mod dates;
mod ics;
mod list;
mod recurrence;

use std::collections::BTreeMap;

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use crate::diagnostic::Fault;
use crate::kairos::{External, Supply, TableData, limits};

pub use command::{Edition, Feed, REFRESH_INTERVAL, Refresh};

/// A longer event is a mistyped year, and would leave no business day.
const LONGEST_EVENT_DAYS: i64 = 3 * 366;

/// What a file or a command holds, whatever its format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CalendarData {
    Days(Days),
    Tables(Supply),
    Table(TableData),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Days {
    /// Each with its name, which may be empty.
    named: BTreeMap<NaiveDate, String>,
    /// The last year with a day that no endless rule gives. Such days may be missing from later years.
    last_listed_year: Option<i32>,
    /// Events that take only part of a day, and are left out.
    pub part_day_events: usize,
}

impl Days {
    fn add(&mut self, day: NaiveDate, name: &str, is_listed: bool) -> Result<(), String> {
        if self.named.len() >= limits::TABLE_POINTS {
            return Err(format!("the calendar has more than {} days", limits::TABLE_POINTS));
        }
        self.named.entry(day).or_insert_with(|| name.to_owned());
        if is_listed {
            self.last_listed_year = self.last_listed_year.max(Some(day.year()));
        }
        Ok(())
    }

    fn table(&self, external: &External) -> TableData {
        let years = self.named.keys().next().zip(self.named.keys().next_back());
        let covering =
            years.map(|(first, last)| format!("{}..{}", first.year(), self.last_listed_year.unwrap_or(last.year())));
        TableData {
            dates: Some(self.named.keys().map(NaiveDate::to_string).collect()),
            labels: external.labels.as_ref().map(|_| self.named.values().cloned().collect()),
            covering: covering.unwrap_or_default(),
            may_exceed_coverage: true,
            ..TableData::default()
        }
    }
}

impl CalendarData {
    /// The format is told from the text, since commands have no file name.
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let is_content = |line: &&str| !line.is_empty() && !line.starts_with('#') && !line.starts_with("//");
        let start = text.lines().map(str::trim).find(is_content).unwrap_or_default();
        if start.get(..6).is_some_and(|word| word.eq_ignore_ascii_case("BEGIN:")) {
            return ics::read(text).map(Self::Days);
        }
        if start.starts_with('<') {
            return Err(Fault::new(
                0..1,
                "this is a web page or XML, not a calendar",
                "use the address of the .ics or .csv file itself",
            ));
        }
        if start.starts_with(['{', '[']) { Self::parse_json(text) } else { list::read(text).map(Self::Days) }
    }

    fn parse_json(text: &str) -> Result<Self, Fault> {
        let located = |error: serde_json::Error| {
            let line_start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
            let at = line_start + error.column().saturating_sub(1);
            Fault::new(
                at..at,
                error.to_string(),
                r#"write {"NAME": {"dates": ["2027-01-01"]}}, as for --supply, or a list of dates"#,
            )
        };
        let value: serde_json::Value = serde_json::from_str(text).map_err(located)?;
        if value.is_array() {
            let dates: Vec<String> = serde_json::from_str(text).map_err(located)?;
            return list::read(&dates.join("\n")).map(Self::Days).map_err(|fault| Fault { span: 0..0, ..fault });
        }
        if value["dates"].is_array() || value["instants"].is_array() {
            return serde_json::from_str(text).map(Self::Table).map_err(located);
        }
        serde_json::from_str(text).map(Self::Tables).map_err(located)
    }

    /// The table for `external`. `covering` and `asof` are empty where the data does not say.
    pub fn table(&self, external: &External) -> Result<TableData, String> {
        let mut table = match self {
            Self::Days(days) => return Ok(days.table(external)),
            Self::Table(table) => table.clone(),
            Self::Tables(tables) => tables
                .find(external)
                .cloned()
                .ok_or_else(|| format!("it has no key `{}`", external.keys.join("` or `")))?,
        };
        if table.covering.is_empty() {
            let years_of_dates = table.dates.iter().flatten().filter_map(|date| date.get(..4)?.parse().ok());
            let years_of_instants = table
                .instants
                .iter()
                .flatten()
                .filter_map(|&at| chrono::DateTime::from_timestamp_millis(at))
                .map(|at| at.year());
            let years: Vec<i32> = years_of_dates.chain(years_of_instants).collect();
            table.covering = years
                .iter()
                .min()
                .zip(years.iter().max())
                .map(|(first, last)| format!("{first}..{last}"))
                .unwrap_or_default();
            table.may_exceed_coverage = true;
        }
        Ok(table)
    }

    /// Whether it names nothing, and does not say that it means to.
    fn is_blank(&self) -> bool {
        match self {
            Self::Days(days) => days.named.is_empty(),
            Self::Tables(Supply(tables)) => {
                tables.values().all(|table| table.dates.is_none() && table.instants.is_none())
            }
            Self::Table(_) => false,
        }
    }

    /// Without `asof`, which some sources change at every call.
    fn substance(&self) -> Self {
        let mut data = self.clone();
        match &mut data {
            Self::Days(_) => {}
            Self::Tables(Supply(tables)) => tables.values_mut().for_each(|table| table.asof.clear()),
            Self::Table(table) => table.asof.clear(),
        }
        data
    }
}
