//! `crestic cron`

use std::process::ExitCode;

use anyhow::{Context as _, Result};

use super::{Context, context, exit_code, rehearsal};
use crate::config::{Config, LoadOptions};
use crate::ledger::Ledger;
use crate::log;
use crate::runner::{Pinger, Runner, Stop, Urgency, Waking};
use crate::schedule::calendar_data::Refresh;
use crate::time::{Instant, now};

#[derive(clap::Args)]
pub struct Arguments {
    /// Send healthcheck pings
    #[arg(long)]
    healthcheck: bool,
    /// Say what would run, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let (invoked, stop, pinger) = (now(), Stop::on_signals()?, Pinger::default());
    let config = context.load(LoadOptions {
        calendar_commands: Refresh::IfStale,
        dry_run: arguments.dry_run,
        ..LoadOptions::default()
    })?;
    let ledger = Ledger::of(&config, &context.host);
    let pinger = (arguments.healthcheck && !arguments.dry_run).then_some(&pinger);
    let runner = Runner { config: &config, host: &context.host, ledger: &ledger, stop: &stop, pinger };
    context::print_faults(&config);
    if arguments.dry_run {
        for pipeline in &config.pipelines {
            rehearsal::of_wake(&runner, pipeline, Waking::Cron { invoked })?;
        }
        return Ok(exit_code(config.is_valid()));
    }

    let alarm_all = |error: &anyhow::Error| {
        let scheduled = config.pipelines.iter().filter(|pipeline| !pipeline.schedule.is_by_hand());
        scheduled
            .filter(|pipeline| pipeline.healthcheck.is_some())
            .for_each(|pipeline| runner.raise_alarm(&pipeline.name, &format!("{error:#}")));
    };
    let _lock = ledger.lock_for_cron().inspect_err(alarm_all)?.with_context(|| {
        format!("another `crestic cron` is still running for {}: its lock is busy", config.id.path().display())
    })?;
    for name in runner.broken_names() {
        runner.raise_alarm(
            &name,
            &format!("cannot run: {}", config.faults_of(&name).unwrap_or_else(|| "it has lost its name".to_owned())),
        );
    }
    let succeeded = run_owed(runner, invoked).inspect_err(alarm_all)?;
    Ok(exit_code(succeeded && config.is_valid()))
}

fn run_owed(runner: Runner<'_>, invoked: Instant) -> Result<bool> {
    let (config, ledger) = (runner.config, runner.ledger);
    ledger.remember_addresses(config)?;
    let waiting = ledger.enrol(&config.pipelines, invoked, None)?;
    if waiting.is_empty() {
        log::debug!("nothing is owed");
    }
    let mut succeeded = true;
    let mut newer: Option<(Config, Ledger)> = None;
    for pipeline in waiting {
        // An earlier pipeline may have run for hours.
        if newer.as_ref().map_or(config, |(config, _)| config).is_stale() {
            newer.iter().try_for_each(|(_, ledger)| ledger.save_progress(now()))?;
            let config = Config::load(config.id.path(), runner.host, LoadOptions::default());
            let ledger = Ledger::of(&config, runner.host);
            newer = Some((config, ledger));
        }
        let runner = newer.as_ref().map_or(runner, |(config, ledger)| Runner { config, ledger, ..runner });
        let current = if newer.is_none() { Ok(pipeline) } else { runner.config.pipeline(&pipeline.name) };
        match current {
            Ok(pipeline) => succeeded &= !runner.wake(pipeline, Waking::Cron { invoked }).failed,
            Err(_) if runner.config.is_valid() => {
                log::info!("{}: no longer in the config", log::printable(&pipeline.name))
            }
            Err(error) => {
                runner.raise_alarm(&pipeline.name, &format!("cannot run: {error:#}"));
                succeeded = false;
            }
        }
    }
    newer.iter().map(|(_, ledger)| ledger).chain([ledger]).try_for_each(|ledger| ledger.save_progress(now()))?;
    Ok(succeeded && !runner.stop.is_raised(Urgency::Finish))
}
