//! `crestic import crontab`

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context as _, Result, ensure};

use super::{exit_code, stdout};
use crate::config::crontab::{Crontab, Kind};
use crate::diagnostic::Severity;
use crate::{files, log};

#[derive(clap::Subcommand)]
pub enum Source {
    /// Print a config that does what a crontab does
    Crontab {
        /// The crontab, or - for standard input [default: your own, or /etc/crontab with --system]
        file: Option<PathBuf>,
        /// Each line names a user, as in /etc/crontab and /etc/cron.d
        #[arg(long)]
        system: bool,
    },
}

pub fn run(Source::Crontab { file, system }: &Source) -> Result<ExitCode> {
    let (origin, text) = match file.as_deref().or(system.then_some(Path::new("/etc/crontab"))) {
        None => ("your crontab".to_owned(), own_crontab()?),
        Some(path) if path == "-" => {
            ("standard input".to_owned(), read(io::stdin()).context("cannot read standard input")?)
        }
        Some(path) => {
            let text = File::open(path).map_err(Into::into).and_then(read);
            (path.display().to_string(), text.with_context(|| format!("cannot read {}", path.display()))?)
        }
    };
    let crontab = Crontab::parse(&text, if *system { Kind::System } else { Kind::User });
    let mut out = stdout();
    out.write_all(crontab.to_yaml().as_bytes())?;
    out.flush()?;

    let mut left_out = 0;
    for note in &crontab.notes {
        let is_error = note.severity == Severity::Error;
        left_out += usize::from(is_error);
        log::write(if is_error { log::Level::Error } else { log::Level::Warn }, format_args!("{origin}, {note}"));
    }
    let imported = log::counted(crontab.job_count(), "job");
    match (crontab.job_count(), left_out) {
        (0, 0) => log::warning!("{origin} has no jobs"),
        (_, 0) => log::info!("imported {imported}; next run `crestic install-units`, and take them out of cron"),
        _ => log::error!("imported {imported}, and left out {}", log::counted(left_out, "line")),
    }
    Ok(exit_code(left_out == 0))
}

fn own_crontab() -> Result<String> {
    let listed = Command::new("crontab").arg("-l").output();
    let listed = listed.context("cannot run `crontab -l`; name the crontab's file, or - for standard input")?;
    ensure!(listed.status.success(), "`crontab -l` failed: {}", String::from_utf8_lossy(&listed.stderr).trim());
    read(listed.stdout.as_slice()).context("cannot read your crontab")
}

/// cron takes any bytes, so those that are not UTF-8 are marked, and cost no more than their own line.
fn read(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(files::MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    files::read_text_from(String::from_utf8_lossy(&bytes).as_bytes())
}
