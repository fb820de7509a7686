//! `crestic exec-pipeline`

use std::process::ExitCode;

use anyhow::Result;

use super::units::FromUnit;
use super::woken::{Role, Wakeful};
use super::{Context, context, exit_code, rehearsal};
use crate::config::{LoadOptions, Pipeline, trust};
use crate::ledger::Ledger;
use crate::log;
use crate::runner::{Pinger, Runner, Stop, Waking};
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
    /// What the unit that runs this is for
    #[arg(long, hide = true)]
    role: Option<Role>,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let (stop, pings) = (Stop::on_signals()?, Pinger::default());
    let pinger = (!arguments.no_healthcheck && !arguments.dry_run).then_some(&pings);
    let slot = arguments.slot.map(|slot| slot.in_zone(context.host.zone));
    let mut wakeful = Wakeful::new(arguments.unit.service, arguments.role);
    loop {
        let config = context.load(LoadOptions { dry_run: arguments.dry_run, ..arguments.unit.load_options() })?;
        let ledger = Ledger::of(&config, &context.host);
        let runner = Runner { config: &config, host: &context.host, ledger: &ledger, stop: &stop, pinger };
        let is_absent = config.is_valid() && config.pipeline(&arguments.name).is_err();
        let pipeline = match runnable(arguments, &runner) {
            Ok(pipeline) => pipeline,
            Err(_) if is_absent && wakeful.has_woken => return Ok(exit_code(!wakeful.has_failed)),
            Err(error) if is_absent && arguments.unit.service.is_none() => return Err(error),
            Err(error) => {
                if !log::to_journal() {
                    context::print_faults(&config);
                }
                runner.raise_alarm(&arguments.name, &format!("cannot run: {error:#}"));
                // A service that is still pinging swallows the start that follows a mending.
                if arguments.unit.service.is_some() && pings.wait_unless(|| config.is_stale()) {
                    continue;
                }
                return Ok(ExitCode::FAILURE);
            }
        };
        if arguments.dry_run {
            if !arguments.if_due {
                rehearsal::of_run_by_hand(&runner, pipeline, slot)?;
            } else if !rehearsal::of_wake(&runner, pipeline, Waking::Timer)? {
                log::info!("{}: nothing is owed", log::printable(&pipeline.name));
            }
            return Ok(ExitCode::SUCCESS);
        }

        // Without it the run is still possible, and reports its own trouble if not.
        ledger.remember_addresses(&config).unwrap_or_else(|error| log::warning!("{error:#}"));
        if !arguments.if_due {
            let succeeded = runner.run_by_hand(pipeline, slot)?;
            ledger.save_progress(now())?;
            return Ok(exit_code(succeeded));
        }
        let round = wakeful.round(&runner, pipeline, &pings);
        if let Some(succeeded) = round.inspect_err(|error| runner.ping_alarm(&pipeline.name, &format!("{error:#}")))? {
            return Ok(exit_code(succeeded));
        }
    }
}

fn runnable<'a>(arguments: &Arguments, runner: &Runner<'a>) -> Result<&'a Pipeline> {
    let pipeline = runner.config.pipeline(&arguments.name)?;
    if arguments.unit.service == Some(Scope::System) {
        trust::check_all(runner.config, std::slice::from_ref(pipeline), &systemd::binary()?, runner.host)?;
    }
    Ok(pipeline)
}
