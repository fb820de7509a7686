//! `crestic logs`

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::{SubsecRound, TimeDelta};

use super::screen::job_output;
use super::{Context, context, stdout};
use crate::ledger::{Book, Ledger, Record};
use crate::log;
use crate::systemd::Scope;
use crate::systemd::journal::Journal;
use crate::time::{Instant, Zone, local_text, now};

const GLANCE: Duration = Duration::from_millis(400);

/// A run's last lines reach the journal within this time of its end.
const AFTERMATH: TimeDelta = TimeDelta::seconds(5);

/// More runs than this do not end within `AFTERMATH`.
const RECENT_RECORDS: usize = 32;

#[derive(clap::Args)]
pub struct Arguments {
    /// The pipeline
    name: String,
    /// Go on printing lines as they come, from later runs too
    #[arg(short, long)]
    follow: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let config = context.load_readable()?;
    let pipeline = context::named_or_all(&config, Some(&arguments.name))?[0];
    let ledger = Ledger::of(&config, &context.host);
    let (book, name, looked) = (ledger.book(pipeline), log::printable(&pipeline.name), now());
    ensure!(!arguments.follow || Scope::System.is_running(), "there is no journal to follow: systemd is not running");

    let running = book.peek(looked)?.running.into_iter().max_by_key(|run| run.started);
    let is_running = running.is_some();
    let mut journals = HashMap::new();
    match running.map_or_else(|| book.last_run(), |run| Ok(Some(run)))? {
        None => log::info!("{name} has not run yet"),
        Some(run) => {
            log::info!("{name}: {}", introduce(&run, is_running, context.host.zone));
            let mut journal = Journal::of_run(&run);
            if let (Some(journal), Some(finished), false) = (&mut journal, run.finished, arguments.follow) {
                // `crestic run` as a service shares its invocation with all that comes later.
                journal.end_at(finished + AFTERMATH);
            }
            journal.iter_mut().try_for_each(|journal| journal.show_new(&mut stdout()))?;
            match &journal {
                Some(journal) if journal.lines_shown > 0 || (is_running && arguments.follow) => {}
                Some(_) => show_kept_lines(&run, "the journal has dropped its lines, or you may not read them")?,
                None => show_kept_lines(&run, "it did not run under systemd, so the journal has none of it")?,
            }
            journals.extend(run.invocation_id.zip(journal));
        }
    }
    if arguments.follow { follow(&book, journals, looked) } else { Ok(ExitCode::SUCCESS) }
}

fn introduce(run: &Record, is_running: bool, zone: Zone) -> String {
    let started = run.started.map(|started| local_text(started.trunc_subsecs(0), zone)).unwrap_or_default();
    if is_running { format!("running since {started}") } else { format!("the run of {started}: {}", run.outcome) }
}

/// History keeps the end of a failed run's output.
fn show_kept_lines(run: &Record, why: &str) -> io::Result<()> {
    log::warning!("{why}");
    run.output.iter().for_each(|_| log::info!("history has kept its last lines:"));
    let mut out = stdout();
    run.output
        .iter()
        .flat_map(|output| output.lines())
        .try_for_each(|line| writeln!(out, "{}", job_output(line).text()))?;
    out.flush()
}

/// Finds runs through the ledger, because they may be in any unit. `journals` go by invocation.
fn follow(book: &Book<'_>, mut journals: HashMap<String, Journal>, began: Instant) -> Result<ExitCode> {
    let mut looked = began;
    loop {
        thread::sleep(GLANCE);
        let since = std::mem::replace(&mut looked, now()) - AFTERMATH;
        let running = book.peek(looked)?.running;
        let mut ended = book.last_records(RECENT_RECORDS)?;
        ended.retain(|run| run.finished > Some(since.max(began)));
        for run in ended.iter().chain(&running) {
            if let Some((invocation, journal)) = run.invocation_id.clone().zip(Journal::of_run(run)) {
                journals.entry(invocation).or_insert(journal).show_new(&mut stdout())?;
            }
        }
    }
}
