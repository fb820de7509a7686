//! `crestic status`

mod detail;
mod overview;
mod problem;
mod prometheus;
mod report;
mod timers;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value as Json, json};

use super::screen::Screen;
use super::{Context, context, exit_code, print_json};
use crate::time::now;
use report::Report;

#[derive(clap::Args)]
pub struct Arguments {
    /// The pipeline to show in detail [default: a line for each]
    name: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// Print metrics for node_exporter's textfile collector
    #[arg(long, conflicts_with = "json")]
    prometheus: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let (config, now, zone) = (context.load_to_look()?, now(), context.host.zone);
    let name = arguments.name.as_deref();
    let pipelines = match context::named_or_all(&config, name) {
        // No one can say whether a config that cannot be read has that pipeline.
        Err(_) if !config.general_faults.is_empty() => Vec::new(),
        found => found?,
    };
    let mut reports = report::of_pipelines(&config, &pipelines, &context.host, now);
    if name.is_none() || reports.is_empty() {
        reports.extend(Report::of_nameless_faults(&config));
    }

    let printed = if arguments.json {
        print_json(&reports.iter().map(to_json).collect::<Vec<_>>())
    } else if arguments.prometheus {
        prometheus::write(&config, &reports, now)
    } else {
        let mut screen = Screen::stdout();
        match (name, pipelines.first().zip(reports.first())) {
            (Some(_), Some((pipeline, report))) => detail::write(&mut screen, pipeline, report, now, zone),
            _ => overview::write(&mut screen, &reports, now, zone),
        }
        .and_then(|()| screen.finish())
    };
    // A reader that has seen enough must not turn bad news into success.
    printed.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })?;
    Ok(exit_code(reports.iter().all(Report::is_healthy)))
}

fn to_json(report: &Report) -> Json {
    json!({
        "pipeline": report.name,
        "schedule": report.schedule,
        "next": report.next,
        "last_attempt": report.last_attempt_at(),
        "last_outcome": report.last_attempt.map(|attempt| attempt.outcome),
        "last_duration_seconds": report.last_duration().map(|length| length.as_secs_f64()),
        "last_success": report.last_success,
        "recent": report.recent.iter().map(|record| record.outcome).collect::<Vec<_>>(),
        "running": !report.running.is_empty(),
        "paused": report.is_paused(),
        "healthy": report.is_healthy(),
        "problems": report.problems.iter().map(ToString::to_string).collect::<Vec<_>>(),
    })
}
