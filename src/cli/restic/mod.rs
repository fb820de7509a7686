//! Go crestic's commands for backups and repositories.

mod backup;
mod repository;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;

use super::{Context, stdout};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run backup and copy jobs now
    Backup(backup::Arguments),
    /// Restore a snapshot into a folder
    Restore(repository::RestoreArguments),
    /// Check repositories for damage
    Check(repository::Selection),
    /// Apply the repositories' retention policies to this host's snapshots
    Forget(repository::ForgetArguments),
    /// Remove stale locks from repositories
    Unlock(repository::Selection),
    /// Run any restic command on repositories
    Exec(repository::ExecArguments),
    /// Print a sample config
    #[command(name = "config.example")]
    ConfigExample,
}

pub fn run(command: Command, context: &Context) -> Result<ExitCode> {
    match command {
        Command::Backup(arguments) => backup::run(&arguments, context),
        Command::Restore(arguments) => repository::restore(arguments, context),
        Command::Check(selection) => repository::check(&selection, context),
        Command::Forget(arguments) => repository::forget(&arguments, context),
        Command::Unlock(selection) => repository::unlock(&selection, context),
        Command::Exec(arguments) => repository::exec(arguments, context),
        Command::ConfigExample => {
            let mut out = stdout();
            out.write_all(include_bytes!("../../../examples/restic.yaml"))?;
            out.flush()?;
            Ok(ExitCode::SUCCESS)
        }
    }
}
