//! A line for each pipeline.

use std::io;
use std::time::Duration;

use chrono::TimeDelta;

use super::report::Report;
use crate::cli::screen::{GOOD, Screen, Span};
use crate::cli::table::{Row, Table};
use crate::ledger::Outcome;
use crate::log;
use crate::time::{Instant, Zone, describe_duration};

const TABLE: Table<8> = Table {
    heading: ["PIPELINE", "STATE", "SCHEDULE", "NEXT", "LAST RUN", "LAST OK", "TOOK", "RECENT"],
    expendable: Some(2),
    remark_heading: None,
};

pub fn write(screen: &mut Screen, reports: &[Report], now: Instant, zone: Zone) -> io::Result<()> {
    if reports.is_empty() {
        log::info!("the config has no pipelines");
        return Ok(());
    }
    TABLE.write(screen, reports.iter().map(|report| row(report, now, zone)))?;
    let is_shown =
        |outcome: &Outcome| reports.iter().flat_map(|report| &report.recent).any(|record| record.outcome == *outcome);
    let marks: Vec<_> =
        Outcome::ALL.into_iter().filter(is_shown).map(|outcome| (Span::mark(outcome), outcome.to_string())).collect();
    if screen.is_terminal && !marks.is_empty() {
        screen.line(&[])?;
        screen.legend(marks)?;
    }
    Ok(())
}

fn row(report: &Report, now: Instant, zone: Zone) -> Row<8> {
    let cell = |text: Option<String>| vec![Span::plain(text.unwrap_or_else(|| "-".to_owned()))];
    let ago = |then: Instant| {
        (now - then)
            .to_std()
            .map_or_else(|_| "future".to_owned(), |age| format!("{} ago", roughly(age.max(Duration::from_secs(1)))))
    };
    let cells = [
        vec![Span::plain(&report.name)],
        vec![state(report)],
        vec![Span::plain(&report.schedule)],
        cell(report.next.map(|next| short_time(next, now, zone))),
        cell(report.last_attempt_at().map(ago)),
        cell(report.last_success.map(ago)),
        cell(report.last_duration().map(roughly)),
        report.recent.iter().map(|record| Span::mark(record.outcome)).collect(),
    ];
    Row { cells, remarks: report.problems.iter().map(|problem| Span::plain(problem.to_string())).collect() }
}

pub fn state(report: &Report) -> Span {
    match report.problems.first() {
        Some(problem) if problem.is_unhealthy || report.running.is_empty() => problem.styled(problem.kind.word()),
        _ => Span::new(if report.running.is_empty() { "ok" } else { "running" }, GOOD),
    }
}

/// In its largest unit.
fn roughly(length: Duration) -> String {
    const YEAR: u64 = 365 * 86_400;
    if length.as_secs() >= 2 * YEAR {
        return format!("{}y", length.as_secs() / YEAR);
    }
    let whole = if length.as_secs() == 0 { length } else { Duration::from_secs(length.as_secs()) };
    describe_duration(whole).split(' ').next().unwrap_or_default().to_owned()
}

/// The time of day, the date or the year: whichever first tells it apart.
fn short_time(at: Instant, now: Instant, zone: Zone) -> String {
    let format = match at - now {
        wait if wait < TimeDelta::days(1) => "%H:%M",
        wait if wait < TimeDelta::days(360) => "%-d %b",
        _ => "%Y",
    };
    zone.wall_time(at).format(format).to_string()
}
