//! `crestic restore`, `check`, `forget`, `unlock` and `exec`

use std::ffi::OsString;
use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};

use crate::cli::{Context, exit_code};
use crate::config::LoadOptions;
use crate::ledger::Ledger;
use crate::log;
use crate::runner::{Errand, Runner, Stop, Urgency};

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Selection {
    /// The repositories, by name
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    repo: Vec<String>,
    /// Every repository in the config
    #[arg(short, long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct RestoreArguments {
    /// The repository, by name
    #[arg(short, long, value_name = "NAME")]
    repo: String,
    /// The folder to restore into
    #[arg(short, long, value_name = "DIR")]
    target: PathBuf,
    /// The snapshot
    #[arg(short, long, value_name = "ID", default_value = "latest")]
    snapshot: String,
}

#[derive(clap::Args)]
pub struct ForgetArguments {
    #[command(flatten)]
    selection: Selection,
    /// Say what would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also free the space. Without this flag nothing is pruned, whatever the config says
    #[arg(long)]
    prune: bool,
}

#[derive(clap::Args)]
pub struct ExecArguments {
    #[command(flatten)]
    selection: Selection,
    /// restic's command, such as `snapshots`
    command: String,
    /// Its arguments. restic's own flags go after `--`
    arguments: Vec<OsString>,
}

pub fn restore(arguments: RestoreArguments, context: &Context) -> Result<ExitCode> {
    let target = path::absolute(&arguments.target).context("cannot find the target folder")?;
    let selection = Selection { repo: vec![arguments.repo], all: false };
    visit(&selection, &Errand::Restore { snapshot: arguments.snapshot, target }, context)
}

pub fn check(selection: &Selection, context: &Context) -> Result<ExitCode> {
    visit(selection, &Errand::Check, context)
}

pub fn forget(arguments: &ForgetArguments, context: &Context) -> Result<ExitCode> {
    visit(&arguments.selection, &Errand::Forget { prune: arguments.prune, dry_run: arguments.dry_run }, context)
}

pub fn unlock(selection: &Selection, context: &Context) -> Result<ExitCode> {
    visit(selection, &Errand::Unlock, context)
}

pub fn exec(arguments: ExecArguments, context: &Context) -> Result<ExitCode> {
    let folder = std::env::current_dir().context("cannot find the current folder")?;
    visit(&arguments.selection, &Errand::Exec { verb: arguments.command, words: arguments.arguments, folder }, context)
}

/// One repository's failure does not keep the others from their turn.
fn visit(selection: &Selection, errand: &Errand, context: &Context) -> Result<ExitCode> {
    let (config, stop) = (context.load(LoadOptions::default())?, Stop::on_signals()?);
    // With no pipelines a config cannot be scheduled, but its repositories are enough to restore from.
    let is_only_repositories = config.all_named().next().is_none() && config.repositories.names().next().is_some();
    if !config.general_faults.is_empty() && !is_only_repositories {
        config.report()?;
    }
    let ledger = Ledger::of(&config, &context.host);
    let runner = Runner { config: &config, host: &context.host, ledger: &ledger, stop: &stop, pinger: None };
    let names: Vec<&str> = if selection.all {
        config.repositories.names().collect()
    } else {
        selection.repo.iter().map(|name| Ok(config.repositories.get(name)?.name.as_str())).collect::<Result<_>>()?
    };
    ensure!(!names.is_empty(), "{} has no repositories", config.id.path().display());
    let mut succeeded = true;
    for name in names.iter().take_while(|_| !stop.is_raised(Urgency::Finish)) {
        if names.len() > 1 {
            log::info!("repository {}:", log::printable(name));
        }
        if let Err(error) = config.repositories.get(name).and_then(|repository| runner.run_errand(repository, errand)) {
            log::error!("{error:#}");
            succeeded = false;
        }
    }
    Ok(exit_code(succeeded && !stop.is_raised(Urgency::Finish)))
}
