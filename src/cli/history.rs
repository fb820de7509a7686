//! `crestic history`

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use chrono::SubsecRound;

use super::screen::{Screen, Span};
use super::table::{Row, Table};
use super::{Context, context, print_json};
use crate::ledger::{JobRecord, Ledger, Record};
use crate::log;
use crate::time::{Zone, describe_duration, local_text};

#[derive(clap::Args)]
pub struct Arguments {
    /// The pipeline [default: all]
    name: Option<String>,
    /// Show only the last COUNT records
    #[arg(short = 'n', long, value_name = "COUNT")]
    last: Option<usize>,
    /// Print a JSON array, oldest first
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let config = context.load_readable()?;
    let ledger = Ledger::of(&config, &context.host);
    let count = arguments.last.unwrap_or(usize::MAX);
    let mut records: Vec<Record> = Vec::new();
    let pipelines = context::named_or_all(&config, arguments.name.as_deref())?;
    for pipeline in &pipelines {
        records.extend(ledger.book(pipeline).last_records(count)?);
    }
    if pipelines.len() > 1 {
        records.sort_by_key(|record| record.started.or(record.slot));
    }
    records.drain(..records.len().saturating_sub(count));
    if arguments.json {
        print_json(&records)?;
    } else if records.is_empty() {
        log::info!("nothing has run yet");
    } else {
        let mut screen = Screen::stdout();
        write_table(&mut screen, &records, context.host.zone)?;
        screen.finish()?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn write_table(screen: &mut Screen, records: &[Record], zone: Zone) -> io::Result<()> {
    let heading = ["PIPELINE", "SLOT", "OUTCOME", "TOOK"];
    let table = Table { heading, expendable: None, remark_heading: Some("NOTES") };
    table.write(screen, records.iter().map(|record| row(record, zone)))
}

fn row(record: &Record, zone: Zone) -> Row<4> {
    let cells = [
        Span::plain(&record.pipeline),
        Span::plain(record.slot.map_or_else(|| "by hand".to_owned(), |slot| local_text(slot, zone))),
        Span::outcome(record.outcome),
        Span::plain(record.duration().map(describe_duration).unwrap_or_default()),
    ];
    Row { cells: cells.map(|cell| vec![cell]), remarks: notes(record, zone).map(Span::plain).collect() }
}

/// What there is to say about a record besides its slot, outcome and length.
fn notes(record: &Record, zone: Zone) -> impl Iterator<Item = String> {
    let start = record.started.filter(|_| record.by_hand).map(|started| {
        let deed = if record.slot.is_some() { "made up by hand at" } else { "at" };
        format!("{deed} {}", local_text(started.trunc_subsecs(0), zone))
    });
    let stretch = record.last_slot.map(|last| {
        let slots = record.slots.map_or_else(|| "every slot".to_owned(), |count| log::counted(count, "slot"));
        format!("{slots} up to {}", local_text(last, zone))
    });
    let jobs = record.jobs.iter().filter_map(|job| Some(format!("{}: {}", job.name, job_notes(job)?)));
    start.into_iter().chain(stretch).chain(record.reason.clone()).chain(jobs)
}

/// Retries, and what matters most of the job's details. `--json` has them all.
fn job_notes(job: &JobRecord) -> Option<String> {
    let count = |key: &str| job.details.get(key)?.as_u64().filter(|&count| count > 0);
    let snapshot = job.details.get("snapshot_id").and_then(|id| id.as_str());
    let notes = [
        (job.attempts > 1).then(|| format!("{} attempts", job.attempts)),
        snapshot.map(|id| format!("snapshot {id:.8}")),
        count("snapshots_copied").map(|count| format!("{count} copied")),
        count("snapshots_removed").map(|count| format!("{count} forgotten")),
        count("status").map(|status| format!("HTTP {status}")),
    ];
    notes.into_iter().flatten().reduce(|text, note| format!("{text}, {note}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_backup_shows_its_snapshot_as_restic_does() {
        let job = json!({
            "name": "files", "outcome": "succeeded", "attempts": 2, "exit_code": 0,
            "started": "2027-01-01T02:00:00Z", "finished": "2027-01-01T02:01:00Z",
            "details": { "snapshot_id": "0123456789abcdef", "files_new": 7, "snapshots_removed": 3 },
        });
        let notes = job_notes(&serde_json::from_value(job).unwrap());
        assert_eq!(notes.as_deref(), Some("2 attempts, snapshot 01234567, 3 forgotten"));
    }
}
