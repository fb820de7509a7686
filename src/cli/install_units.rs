//! `crestic install-units`

use std::env;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use similar::TextDiff;

use super::units::{self, ScopeFlags, Update};
use super::{Context, stdout};
use crate::config::{Config, LoadOptions, trust};
use crate::ledger::{Ledger, state_path};
use crate::schedule::calendar_data::Refresh;
use crate::systemd::{BackEnd, Change, Installation, Launch, Manager, Planner, Scope};
use crate::time::now;
use crate::{host, log};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scope: ScopeFlags,
    /// Register the units over D-Bus, until the next reboot, and write no file
    #[arg(long)]
    transient: bool,
    /// Only write the unit files, into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "transient")]
    unit_dir: Option<PathBuf>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let (host, scope) = (&context.host, arguments.scope.scope());
    let is_for_root = scope == Scope::System && host::is_root();
    if !arguments.dry_run && arguments.unit_dir.is_none() {
        units::check_rights(scope)?;
    }
    let config = context.load(LoadOptions {
        check_host: true,
        for_root: is_for_root,
        calendar_commands: Refresh::Always,
        dry_run: arguments.dry_run,
        ..LoadOptions::default()
    })?;
    config.report()?;
    let launch = Launch::like_caller(scope, host)?;
    if is_for_root {
        trust::check_all(&config, &config.pipelines, &launch.binary, host)?;
    }
    let planner = Planner::new(&config, &launch, now());
    let plan = planner.all();
    let of = |back_end| Installation::new(back_end, scope, planner.names, &host.home);
    let (mut installation, other) = if arguments.transient {
        (of(BackEnd::Transient), of(BackEnd::Files))
    } else {
        (of(BackEnd::Files), of(BackEnd::Transient))
    };
    if let Some(folder) = &arguments.unit_dir {
        installation.folder.clone_from(folder);
    }
    let changes = installation.changes(&plan)?;
    if arguments.dry_run {
        print_diff(&installation, &changes)?;
        return Ok(ExitCode::SUCCESS);
    }
    if arguments.unit_dir.is_some() {
        installation.write(&changes)?;
        log::info!("{} in {}; nothing was enabled or started", summary(&changes), installation.folder.display());
        return Ok(ExitCode::SUCCESS);
    }

    let manager = if arguments.transient { Some(Manager::require(scope)?) } else { Manager::connect(scope)? };
    let _lock = manager.as_ref().map(units::lock).transpose()?;
    if arguments.transient {
        ensure!(!other.exists(), "this config is installed as files; run `crestic uninstall-units` first");
        if of(BackEnd::Generator).exists() {
            log::info!("the generator makes this config's units already, so nothing was registered");
            return Ok(ExitCode::SUCCESS);
        }
    } else if let Some(manager) = &manager {
        other.give_way(manager)?;
    }
    // A sync may have come first.
    let changes = installation.changes(&plan)?;
    let update = Update { installation: &installation, planner: &planner, plan: &plan, changes: &changes };
    update.apply(manager.as_ref(), &Ledger::of(&config, host), Some(now()))?;
    if manager.is_some() {
        log::info!("{}; see `{} list-timers`", summary(&changes), scope.systemctl());
    } else {
        log::warning!(
            "systemd's {} manager is not running, so nothing was started; the units in {} are enabled for its next start",
            scope.name(),
            installation.folder.display()
        );
    }
    if arguments.transient {
        log::info!("transient units end at the next reboot");
    }
    if !installation.folder.join(planner.names.sync(".path")).exists() {
        log::warning!("systemd cannot watch this config's path; run `crestic sync` after each change");
    }
    units::warn_without_lingering(scope);
    warn_of_second_ledger(&config, context);
    Ok(ExitCode::SUCCESS)
}

fn summary(changes: &[Change<'_>]) -> String {
    match changes.len() {
        0 => "the units are up to date".to_owned(),
        count => format!("changed {}", log::counted(count, "unit")),
    }
}

fn print_diff(installation: &Installation<'_>, changes: &[Change<'_>]) -> Result<()> {
    let mut out = stdout();
    for change in changes {
        let path = installation.folder.join(&change.name).display().to_string();
        let label = |exists: bool| if exists { path.as_str() } else { "/dev/null" };
        let (old, new) = (change.old.as_deref().unwrap_or_default(), change.new.map_or("", |unit| &unit.text));
        let diff = TextDiff::from_lines(old, new);
        write!(out, "{}", diff.unified_diff().header(label(change.old.is_some()), label(change.new.is_some())))?;
    }
    out.flush()?;
    log::info!("{} would change", log::counted(changes.len(), "unit"));
    Ok(())
}

fn warn_of_second_ledger(config: &Config, context: &Context) {
    let caller = env::var("SUDO_USER").ok().filter(|_| host::is_root()).and_then(|name| host::find_user(&name).ok());
    let Some((caller, below_home)) = caller.zip(config.state_dir.strip_prefix(&context.host.home).ok()) else { return };
    let theirs = caller.dir.join(below_home);
    if theirs == config.state_dir && !caller.uid.is_root() {
        log::warning!(
            "sudo kept {}'s $HOME, so root's files will mix with theirs in {}; install with `sudo -H` for a ledger of root's own",
            caller.name,
            theirs.display()
        );
    } else if !caller.uid.is_root() && state_path(&theirs, &config.id).exists() {
        log::warning!(
            "{} has a ledger for this config too, in {}, and two ledgers would each run it; remove that user's timers or crontab line",
            caller.name,
            theirs.display()
        );
    }
}
