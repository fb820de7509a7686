//! `crestic run`

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::Context;
use crate::runner::foreground::{self, Options};
use crate::time::parse_duration;

#[derive(clap::Args)]
pub struct Arguments {
    /// How long running jobs may go on after SIGINT or SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    stop_timeout: Duration,
    /// Send no healthcheck pings
    #[arg(long)]
    no_healthcheck: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    if foreground::needs_init() {
        return foreground::run_as_init();
    }
    let options = Options { stop_timeout: arguments.stop_timeout, sends_pings: !arguments.no_healthcheck };
    foreground::run(&context.config_path()?, &context.host, options)?;
    Ok(ExitCode::SUCCESS)
}
