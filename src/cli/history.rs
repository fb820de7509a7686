//! `crestic history`

use std::process::ExitCode;

use anyhow::Result;

use super::{Context, context, print_json, stdout, table};
use crate::ledger::{Ledger, Record};
use crate::log;
use crate::time::{describe_duration, local_text};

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
        let row = |record: &Record| {
            [
                record.pipeline.clone(),
                record.slot.map_or_else(|| "by hand".to_owned(), |slot| local_text(slot, context.host.zone)),
                record.outcome.to_string(),
                record.duration().map(describe_duration).unwrap_or_default(),
                record.reason.clone().unwrap_or_default(),
            ]
        };
        table::write(
            &mut stdout(),
            ["PIPELINE", "SLOT", "OUTCOME", "TOOK", "REASON"],
            &records.iter().map(row).collect::<Vec<_>>(),
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
