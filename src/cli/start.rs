//! `crestic start`

use std::io;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};

use super::units::{self, ScopeFlags};
use super::{Context, exit_code};
use crate::config::{Config, ConfigId, LoadOptions, Pipeline};
use crate::ledger::{Book, Ledger, Outcome, Record};
use crate::log;
use crate::systemd::journal::Journal;
use crate::systemd::{Installation, Names, Services};
use crate::time::now;

const GLANCE: Duration = Duration::from_millis(20);

/// A service that was just ending swallows a start.
const MOST_STARTS: usize = 2;

#[derive(clap::Args)]
pub struct Arguments {
    /// The pipeline
    name: String,
    #[command(flatten)]
    scope: ScopeFlags,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let (path, home) = (context.config_path()?, &context.host.home);
    let id = ConfigId::of(&path);
    let not_installed =
        || format!("{} has no units; run `crestic install-units`, or use `crestic exec-pipeline`", id.path().display());
    let found = match arguments.scope.given() {
        Some(scope) => Installation::find(scope, Names::of(&id), home),
        None => Installation::of_caller(Names::of(&id), home),
    };
    let installation = found.with_context(not_installed)?;
    units::check_rights(installation.scope)?;
    // The request must reach the ledger that the service uses.
    let host = installation.launch()?.host(&context.host)?;
    let config = Config::load(&path, &host, LoadOptions::default());
    let pipeline = config.pipeline(&arguments.name)?;
    let ledger = Ledger::of(&config, &host);
    let book = ledger.book(pipeline);
    let begun = units::with_services(&config, &host, installation.scope, |services| ask(services, pipeline, &book))?
        .with_context(not_installed)?;

    let mut journal = Journal::of_run(&begun);
    let is_over = || Ok(book.peek(now())?.running.iter().all(|run| run.run_id != begun.run_id));
    // The result counts even if no one can read the log.
    if let Some(Err(error)) = journal.as_mut().map(|journal| journal.follow(&mut io::stdout(), is_over)) {
        log::warning!("cannot show the log: {error:#}");
    }
    while !is_over()? {
        thread::sleep(GLANCE * 10);
    }
    let record = find_run(&book, |run| run.run_id == begun.run_id)?;
    let succeeded = record.outcome == Outcome::Succeeded;
    let (name, has_shown_log) =
        (log::printable(&pipeline.name), journal.is_some_and(|journal| journal.lines_shown > 0));
    if !has_shown_log {
        log::info!("the journal shows you no lines of this run");
        record.output.inspect(|output| log::info!("{output}"));
    }
    if !succeeded {
        log::error!("{name}: {}: {}", record.outcome, record.reason.unwrap_or_default());
    } else if !has_shown_log {
        log::info!("{name}: {}", record.outcome);
    }
    Ok(exit_code(succeeded))
}

/// Has the service take a request, and returns the run that it began.
fn ask(services: Services<'_>, pipeline: &Pipeline, book: &Book<'_>) -> Result<Record> {
    let (asked, request) = (now(), book.make_request()?);
    if !book.peek(asked)?.has_free_seat() {
        log::info!("{}: waiting for an earlier run to end", log::printable(&pipeline.name));
    }
    let mut starts = 0;
    while !request.is_taken()? {
        if starts == 0 || (!services.is_busy(pipeline)? && !request.is_taken()?) {
            if starts == MOST_STARTS {
                let unit = services.planner.names.pipeline(pipeline, ".service");
                Journal::of_unit(&unit, asked).follow(&mut io::stderr(), || Ok(true))?;
                bail!("{unit} ended without running the pipeline");
            }
            services.start(pipeline)?;
            starts += 1;
        }
        thread::sleep(GLANCE);
    }
    find_run(book, |run| run.run_id == Some(request.run_id))
}

fn find_run(book: &Book<'_>, is_it: impl Fn(&Record) -> bool) -> Result<Record> {
    let running = book.peek(now())?.running;
    running.into_iter().chain(book.last_records(100)?).find(is_it).context("the run has left no record")
}
