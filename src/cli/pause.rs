//! `crestic pause` and `crestic resume`

use std::process::ExitCode;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::SubsecRound;

use super::{Context, context};
use crate::ledger::Ledger;
use crate::log;
use crate::time::{Moment, local_text, now, parse_duration};

#[derive(clap::Args)]
pub struct PauseArguments {
    /// The pipeline
    name: String,
    /// Resume at this time, at the start of this day, or after a duration such as 2h [default: never]
    #[arg(long, value_name = "TIME")]
    until: Option<End>,
}

#[derive(clap::Args)]
pub struct ResumeArguments {
    /// The pipeline
    name: String,
}

#[derive(Clone, Copy)]
enum End {
    At(Moment),
    After(Duration),
}

impl FromStr for End {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self::At).or_else(|error| parse_duration(text).map(Self::After).map_err(|_| error))
    }
}

pub fn pause(arguments: &PauseArguments, context: &Context) -> Result<ExitCode> {
    let config = context.load_readable()?;
    let (pipeline, zone) = (context::named_or_all(&config, Some(&arguments.name))?[0], context.host.zone);
    let is_broken = config.pipeline(&pipeline.name).is_err();
    let until = arguments.until.map(|end| match end {
        End::At(moment) => moment.in_zone(zone),
        End::After(length) => now() + length,
    });
    let end = until.map_or_else(|| "`crestic resume`".to_owned(), |until| local_text(until.trunc_subsecs(0), zone));
    ensure!(until.is_none_or(|until| until > now()), "--until {end} is in the past");

    let ledger = Ledger::of(&config, &context.host);
    let book = ledger.book(pipeline);
    book.open()?.pause(&pipeline.name, is_broken, now(), until)?;
    ledger.save_progress(now())?;

    let name = log::printable(&pipeline.name);
    log::info!("{name}: paused until {end}; its slots are skipped, and runs by hand still work");
    if !book.peek(now())?.running.is_empty() {
        log::info!("{name}: the run that is under way goes on");
    }
    if is_broken {
        log::warning!("{name}: its config is broken, which each wake still reports; see `crestic validate`");
    } else if pipeline.healthcheck.is_some() {
        log::warning!("{name}: its healthcheck gets no pings meanwhile, so pause that too");
    }
    Ok(ExitCode::SUCCESS)
}

pub fn resume(arguments: &ResumeArguments, context: &Context) -> Result<ExitCode> {
    let config = context.load_readable()?;
    let pipeline = context::named_or_all(&config, Some(&arguments.name))?[0];
    let is_broken = config.pipeline(&pipeline.name).is_err();
    let ledger = Ledger::of(&config, &context.host);
    let (book, name) = (ledger.book(pipeline), log::printable(&pipeline.name));
    if book.peek(now())?.position.pause.is_none() || !book.open()?.resume(&pipeline.name, is_broken, now())? {
        log::info!("{name} is not paused");
    } else if is_broken {
        log::warning!("{name}: resumed, but it cannot run while its config is broken; see `crestic validate`");
    } else if let Some(next) = pipeline.schedule.next_after(now())? {
        log::info!("{name}: resumed; the next slot is {}", local_text(next, context.host.zone));
    } else {
        log::info!("{name}: resumed");
    }
    ledger.save_progress(now())?;
    Ok(ExitCode::SUCCESS)
}
