//! `crestic exec-pipeline`

use std::process::ExitCode;

use anyhow::{Context as _, Result};

use super::units::{self, FromUnit};
use super::{Context, context, exit_code, rehearsal};
use crate::config::{LoadOptions, Pipeline, trust};
use crate::ledger::Ledger;
use crate::log;
use crate::runner::{Pinger, Runner, Stop, Urgency, Waking, Woken};
use crate::systemd::{self, Scope};
use crate::time::{Moment, now};

#[derive(clap::Args)]
pub struct Arguments {
    /// The pipeline
    name: String,
    /// Run only what is owed
    #[arg(long)]
    if_due: bool,
    /// Make up this past slot
    #[arg(long, value_name = "TIME", conflicts_with = "if_due")]
    slot: Option<Moment>,
    /// Say what would run, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Send no healthcheck pings
    #[arg(long)]
    no_healthcheck: bool,
    #[command(flatten)]
    unit: FromUnit,
    /// This unit is one of several that may run at once
    #[arg(long, hide = true)]
    worker: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let (stop, pinger) = (Stop::on_signals()?, Pinger::default());
    let pinger = (!arguments.no_healthcheck && !arguments.dry_run).then_some(&pinger);
    let slot = arguments.slot.map(|slot| slot.in_zone(context.host.zone));
    let mut all = Woken::default();
    loop {
        let config = context.load(LoadOptions { dry_run: arguments.dry_run, ..arguments.unit.load_options() })?;
        let ledger = Ledger::of(&config, &context.host);
        let runner = Runner { config: &config, host: &context.host, ledger: &ledger, stop: &stop, pinger };
        let Some(pipeline) = runnable(arguments, &runner, all.runs > 0)? else {
            return Ok(exit_code(all.runs > 0 && !all.failed && config.is_valid()));
        };
        if arguments.dry_run {
            if !arguments.if_due {
                rehearsal::of_run_by_hand(&runner, pipeline, slot)?;
            } else if !rehearsal::of_wake(&runner, pipeline, Waking::Timer)? {
                log::info!("{}: nothing is owed", log::printable(&pipeline.name));
            }
            return Ok(ExitCode::SUCCESS);
        }

        let reported = |error: &anyhow::Error| runner.ping_alarm(&pipeline.name, &format!("{error:#}"));
        // Without it the run is still possible, and reports its own trouble if not.
        ledger.remember_addresses(&config).unwrap_or_else(|error| log::warning!("{error:#}"));
        if !arguments.if_due {
            let succeeded = runner.run_by_hand(pipeline, slot)?;
            ledger.save_progress(now())?;
            return Ok(exit_code(succeeded));
        }
        if hands_over_to_worker(arguments, &runner, pipeline).inspect_err(reported)? {
            return Ok(exit_code(!all.failed));
        }
        let waking = arguments
            .unit
            .service
            .map_or(Waking::Timer, |_| if arguments.worker { Waking::Worker } else { Waking::Service });
        let woken = runner.wake(pipeline, waking);
        all = Woken { runs: all.runs + woken.runs, failed: all.failed || woken.failed, ..woken };
        ledger.save_progress(now()).inspect_err(reported)?;
        if !all.is_stale {
            follow_up(arguments, &runner, pipeline, &all).inspect_err(reported)?;
            return Ok(exit_code(conclude(arguments, &runner, pipeline, &all)));
        }
    }
}

/// `None` once it is reported why the pipeline cannot run. One that was removed after a run ends quietly.
fn runnable<'a>(arguments: &Arguments, runner: &Runner<'a>, has_run: bool) -> Result<Option<&'a Pipeline>> {
    let (config, name) = (runner.config, &arguments.name);
    let checked = config.pipeline(name).and_then(|pipeline| {
        if arguments.unit.service == Some(Scope::System) {
            trust::check_config(config, &systemd::binary()?)?;
            trust::check_pipeline(pipeline, config, runner.host)?;
        }
        Ok(pipeline)
    });
    match checked {
        Ok(pipeline) => return Ok(Some(pipeline)),
        Err(_) if has_run => {}
        Err(error) if config.is_valid() && config.pipeline(name).is_err() && arguments.unit.service.is_none() => {
            return Err(error);
        }
        Err(error) => {
            if !log::to_journal() {
                context::print_faults(config);
            }
            runner.raise_alarm(name, &format!("cannot run: {error:#}"));
        }
    }
    Ok(None)
}

/// A service never runs twice at once, so concurrent runs get units of their own.
fn hands_over_to_worker(arguments: &Arguments, runner: &Runner<'_>, pipeline: &Pipeline) -> Result<bool> {
    let Some(scope) = arguments.unit.service.filter(|_| !arguments.worker && pipeline.policy.max_concurrent_runs > 1)
    else {
        return Ok(false);
    };
    if !has_work(runner, pipeline)? {
        say_idle(pipeline, false);
        return Ok(true);
    }
    let started = units::with_services(runner.config, runner.host, scope, |services| services.start_worker(pipeline))?;
    Ok(started.unwrap_or(false))
}

fn has_work(runner: &Runner<'_>, pipeline: &Pipeline) -> Result<bool> {
    let book = runner.ledger.book(pipeline);
    Ok(book.pending_request()?.is_some() || book.peek(now())?.needs_wake()?)
}

/// Arranges the wakes that the timer will not send.
fn follow_up(arguments: &Arguments, runner: &Runner<'_>, pipeline: &Pipeline, woken: &Woken) -> Result<()> {
    let Some(scope) = arguments.unit.service.filter(|_| !runner.stop.is_raised(Urgency::Finish)) else { return Ok(()) };
    let (config, host) = (runner.config, runner.host);
    if let Some(at) = woken.again_at {
        let arranged = units::with_services(config, host, scope, |services| services.sync_later(Some(pipeline), at))?;
        arranged.context("a condition holds the slot back, and with no installed units nothing will try again")?;
    } else if arguments.worker && woken.runs > 0 && has_work(runner, pipeline)? {
        units::with_services(config, host, scope, |services| services.start_worker(pipeline))?;
    }
    Ok(())
}

fn conclude(arguments: &Arguments, runner: &Runner<'_>, pipeline: &Pipeline, woken: &Woken) -> bool {
    // A start that exits 0 would clear the unit's failure.
    let stays_failed = woken.stands_failed && arguments.unit.service.is_some() && !arguments.worker;
    if woken.runs == 0 && !woken.failed && !woken.is_waiting && !runner.stop.is_raised(Urgency::Finish) {
        say_idle(pipeline, stays_failed);
    }
    let namesake = runner.config.faults_of(&pipeline.name).filter(|_| woken.runs > 0);
    namesake
        .iter()
        .for_each(|faults| runner.raise_alarm(&pipeline.name, &format!("its namesake cannot run: {faults}")));
    !woken.failed && !stays_failed && namesake.is_none()
}

fn say_idle(pipeline: &Pipeline, stays_failed: bool) {
    let name = log::printable(&pipeline.name);
    let state = if stays_failed { ", and its last run did not succeed" } else { "" };
    log::info!(
        "{name}: nothing is owed{state}; to run it now: crestic start {}",
        shlex::try_quote(&name).unwrap_or_default()
    );
}
