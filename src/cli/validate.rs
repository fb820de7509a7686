//! `crestic validate`

use std::process::ExitCode;

use anyhow::Result;

use super::Context;
use crate::log;

pub fn run(context: &Context) -> Result<ExitCode> {
    let config = context.load_valid()?;
    log::info!("{} is valid: {}", config.id.path().display(), log::counted(config.pipelines.len(), "pipeline"));
    Ok(ExitCode::SUCCESS)
}
