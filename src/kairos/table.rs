//! Finite data, and the claim about where it is complete.

use super::clock::{BEGINNING, Clock, END, Ms, date_of};
use super::gaps::Interval;
use super::syntax::ast::{Covering, Date};
use super::value::{Refusal, Value};

#[derive(Debug)]
pub struct Table {
    pub points: Vec<Ms>,
    pub labels: Option<Vec<Value>>,
    pub coverage: Coverage,
}

/// Where a table, or a binding with `covering:`, claims to be complete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coverage {
    /// `Premise.name`, or `name` at the top level.
    pub source: String,
    /// Such as `2026-01-01..2026-12-31`.
    pub covering: String,
    pub asof: Option<String>,
    /// The labels that an `external` declares.
    pub label_domain: Option<Vec<String>>,
    /// In order, and never none.
    pub(super) intervals: Vec<Interval>,
}

impl Coverage {
    pub(super) fn claimed(source: String, claim: &Covering, clock: &Clock) -> Result<Self, Refusal> {
        let start = |date: Date| clock.earliest(date.day * super::clock::DAY + date.time.unwrap_or(0));
        let end = |date: Date| if date.time.is_some() { start(date) + 1 } else { clock.day_start(date.day + 1) };
        let text = |date: Option<Date>| match date {
            Some(date) if date.time.is_some() => clock.text(start(date)),
            Some(date) => date_of(date.day).to_string(),
            None => String::new(),
        };
        let mut intervals: Vec<Interval> =
            claim.ranges.iter().map(|(first, last)| (first.map_or(BEGINNING, start), last.map_or(END, end))).collect();
        if intervals.iter().any(|(from, to)| from >= to) {
            return Err(("a range of `covering:` ends before it starts".into(), "write the earlier end first"));
        }
        intervals.sort_unstable();
        let ranges: Vec<String> =
            claim.ranges.iter().map(|&(first, last)| format!("{}..{}", text(first), text(last))).collect();
        Ok(Self { source, covering: ranges.join(", "), asof: None, label_domain: None, intervals })
    }

    /// What a table without `covering:` claims.
    pub(super) fn from_first_to_last(source: String, first: Ms, last: Ms, clock: &Clock) -> Self {
        let covering = format!("{}..{}", clock.text(first), clock.text(last));
        Self { source, covering, asof: None, label_domain: None, intervals: vec![(first, last + 1)] }
    }

    pub(super) fn contains(&self, at: Ms) -> bool {
        self.intervals.iter().any(|(from, to)| (*from..*to).contains(&at))
    }

    /// The first covered instant in milliseconds, unless the claim is open there.
    pub fn start(&self) -> Option<Ms> {
        self.intervals.first().map(|(from, _)| *from).filter(|&from| from > BEGINNING)
    }

    /// The first instant after the coverage in milliseconds, unless the claim is open there.
    pub fn end(&self) -> Option<Ms> {
        self.intervals.iter().map(|(_, to)| *to).max().filter(|&to| to < END)
    }
}

impl Table {
    /// What literals and supplied data must both satisfy. A fault comes with the index of the point at fault.
    pub fn verify(&self, clock: &Clock, may_exceed_coverage: bool) -> Result<(), (Option<usize>, Refusal)> {
        if let Some(at) = self.points.windows(2).position(|pair| pair[0] >= pair[1]) {
            let message =
                format!("{} does not come after {}", clock.text(self.points[at + 1]), clock.text(self.points[at]));
            return Err((Some(at + 1), (message, "list the dates in ascending order, each once")));
        }
        for (from, to) in super::gaps::complement(self.coverage.intervals.iter().copied()) {
            let at = self.points.partition_point(|&point| point < from);
            if let Some(&stray) = self.points.get(at).filter(|&&point| point < to && !may_exceed_coverage) {
                let message = format!("{} lies outside the coverage {}", clock.text(stray), self.coverage.covering);
                return Err((Some(at), (message, "widen `covering:`, or remove the date")));
            }
        }
        match &self.labels {
            Some(labels) if labels.len() != self.points.len() => {
                let message = format!("there are {} labels for {} points", labels.len(), self.points.len());
                Err((None, (message, "give one label for each point")))
            }
            _ => Ok(()),
        }
    }
}
