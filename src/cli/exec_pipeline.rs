//! `crestic exec-pipeline`

use std::process::ExitCode;

use anyhow::Result;

use super::{Context, context, exit_code, rehearsal};
use crate::config::LoadOptions;
use crate::ledger::Ledger;
use crate::log;
use crate::runner::{Pinger, Runner, Stop, Waking};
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
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let (stop, pinger) = (Stop::on_signals()?, Pinger::default());
    let pinger = (!arguments.no_healthcheck && !arguments.dry_run).then_some(&pinger);
    let config = context.load(LoadOptions::default())?;
    let ledger = Ledger::of(&config, &context.host);
    let runner = Runner { config: &config, host: &context.host, ledger: &ledger, stop: &stop, pinger };
    let pipeline = config.pipeline(&arguments.name).inspect_err(|_| context::print_faults(&config))?;
    let succeeded = match (arguments.dry_run, arguments.if_due) {
        (true, true) => rehearsal::of_wake(&runner, pipeline, Waking::Timer).map(|_| true)?,
        (true, false) => rehearsal::of_run_by_hand(&runner, pipeline).map(|()| true)?,
        (false, true) => !runner.wake(pipeline, Waking::Timer).failed,
        (false, false) => runner.run_by_hand(pipeline, arguments.slot.map(|slot| slot.in_zone(context.host.zone)))?,
    };
    log::debug!("done");
    ledger.save_progress(now())?;
    Ok(exit_code(succeeded))
}
