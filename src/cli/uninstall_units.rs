//! `crestic uninstall-units`

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::Context;
use super::units::{self, ScopeFlags};
use crate::config::{ConfigId, search_path};
use crate::log;
use crate::systemd::{BackEnd, Installation, Manager, Names, retire};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scope: ScopeFlags,
    /// Remove or stop every timer that runs this binary, as before deleting it
    #[arg(long, conflicts_with = "dry_run")]
    all: bool,
    /// Name the units that would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let (home, scope) = (&context.host.home, arguments.scope.scope());
    if arguments.all {
        units::check_rights(scope)?;
        let manager = Manager::connect(scope)?;
        let _lock = manager.as_ref().map(units::lock).transpose()?;
        return retire(scope, home, manager.as_ref()).map(|()| ExitCode::SUCCESS);
    }
    let id = context.config_path().map(|path| ConfigId::of(&path)).or_else(|not_found| {
        let mut gone = search_path(home).into_iter().map(|path| ConfigId::of(&path));
        gone.find(|id| Installation::find(scope, Names::of(id), home).is_some()).ok_or(not_found)
    })?;
    let names = Names::of(&id);
    let [transient, files, generated] = BackEnd::ALL.map(|back_end| Installation::new(back_end, scope, names, home));
    if arguments.dry_run {
        for change in transient.changes(&[])?.into_iter().chain(files.changes(&[])?) {
            writeln!(io::stdout(), "would remove {}", change.name)?;
        }
        return Ok(ExitCode::SUCCESS);
    }

    units::check_rights(scope)?;
    let manager = Manager::connect(scope)?;
    let _lock = manager.as_ref().map(units::lock).transpose()?;
    let removed = transient.remove(manager.as_ref())? + files.remove(manager.as_ref())?;
    log::info!("removed {}; state and history stay", log::counted(removed, "unit"));
    let Some(manager) = manager else { return Ok(ExitCode::SUCCESS) };
    if generated.exists() {
        manager.start(&names.sync(".service"))?;
        let news = format!("the generator makes units for {} as long as it is in a conf.d folder", id.path().display());
        if removed == 0 {
            bail!(news);
        }
        log::warning!("{news}");
    } else {
        manager.units(&names.any_later_timer())?.keys().try_for_each(|timer| manager.stop(timer))?;
        for (name, _) in
            manager.units(&names.pattern())?.iter().filter(|(name, unit)| unit.is_busy() && name.ends_with(".service"))
        {
            log::info!("{name} is left to finish");
        }
    }
    Ok(ExitCode::SUCCESS)
}
