//! A calendar that a command prints, and the last good copy of it.

use std::fs::{self, DirBuilder, File};
use std::io::Seek;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant as Monotonic};

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono::TimeDelta;
use rustix::process::{Pid, Signal};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::CalendarData;
use crate::diagnostic::{Severity, Source};
use crate::kairos::SourceFailure;
use crate::time::{Instant, describe_duration};
use crate::{files, log, processes};

pub const REFRESH_INTERVAL: TimeDelta = TimeDelta::hours(1);

/// When a calendar's command is run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Refresh {
    Never,
    /// Only if there is no copy.
    #[default]
    IfMissing,
    /// Also if it was last tried more than [`REFRESH_INTERVAL`] ago, or has been edited since.
    IfStale,
    Always,
}

/// A calendar's data, with its age.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edition {
    pub data: CalendarData,
    /// When the command first printed this, or the file was saved.
    pub since: Instant,
    #[serde(skip)]
    pub failure: Option<SourceFailure>,
}

/// The last run of a command. Its file's modification time says when that was.
#[derive(Serialize, Deserialize)]
struct Attempt {
    /// A digest, which tells whether it has been edited since.
    command: String,
    failure: Option<SourceFailure>,
}

pub struct Feed {
    pub command: Command,
    pub timeout: Duration,
    /// It is rewritten only when the data changes, since timers are renewed whenever it is.
    pub copy_path: PathBuf,
}

impl Feed {
    /// `check` may refuse what the command printed. With `dry_run` nothing is written.
    pub fn read(
        mut self,
        name: &str,
        (refresh, dry_run): (Refresh, bool),
        now: Instant,
        check: impl Fn(&CalendarData) -> Result<()>,
    ) -> Result<Edition> {
        let command = files::digest(format!("{:?}", self.command).as_bytes());
        let last = read_json::<Attempt>(&self.attempt_path()).filter(|last| last.command == command);
        let tried = fs::metadata(self.attempt_path()).and_then(|file| file.modified()).map(Instant::from);
        let is_recent = last.is_some() && tried.is_ok_and(|tried| (now - tried).abs() < REFRESH_INTERVAL);
        let failure = last.and_then(|last| last.failure);
        let kept = read_json::<Edition>(&self.copy_path).map(|kept| Edition { failure, ..kept });
        match (refresh, kept) {
            (Refresh::Never, None) => {
                bail!("its command has not run yet; `crestic sync` or `crestic validate` runs it")
            }
            (Refresh::Never | Refresh::IfMissing, Some(kept)) => Ok(kept),
            (Refresh::IfStale, Some(kept)) if is_recent => Ok(kept),
            (_, kept) => {
                let fresh = self.run().and_then(|data| check(&data).map(|()| data));
                let (copy, is_new) = match (fresh, kept) {
                    (Ok(data), Some(kept)) if data.substance() == kept.data.substance() => {
                        (Edition { data, failure: None, ..kept }, false)
                    }
                    (Ok(data), _) => (Edition { data, since: now, failure: None }, true),
                    (Err(error), Some(kept)) => {
                        log::warning!(
                            "calendar `{name}`: {error:#}; using the last good copy, from {}",
                            kept.since.date_naive()
                        );
                        let since = kept.failure.as_ref().map_or(now, |earlier| earlier.since);
                        let failure = SourceFailure { source: name.to_owned(), since, reason: format!("{error:#}") };
                        (Edition { failure: Some(failure), ..kept }, false)
                    }
                    (Err(error), None) => bail!("{error:#}, and there is no earlier copy"),
                };
                let attempt = Attempt { command, failure: copy.failure.clone() };
                if !dry_run && let Err(error) = self.save(is_new.then_some(&copy), &attempt) {
                    log::warning!("calendar `{name}`: cannot keep a copy: {error:#}");
                }
                Ok(copy)
            }
        }
    }

    fn attempt_path(&self) -> PathBuf {
        self.copy_path.with_extension("tried")
    }

    fn save(&self, new: Option<&Edition>, attempt: &Attempt) -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.copy_path.parent().unwrap_or(Path::new(".")))?;
        if let Some(copy) = new {
            files::replace_durably(&self.copy_path, &serde_json::to_vec(copy)?, 0o600)?;
        }
        files::replace_durably(&self.attempt_path(), &serde_json::to_vec(attempt)?, 0o600)
    }

    fn run(&mut self) -> Result<CalendarData> {
        // Files and not pipes, so that a child left in the background cannot hold this up.
        let (output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
        self.command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(errors.try_clone()?).process_group(0);
        let mut child = self.command.spawn().context("cannot run its command")?;
        let (started, mut pause) = (Monotonic::now(), Duration::from_millis(1));
        let is_flooded = || {
            [&output, &errors].iter().any(|file| file.metadata().is_ok_and(|file| file.len() > files::MAX_TEXT_BYTES))
        };
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if started.elapsed() < self.timeout && !is_flooded() => std::thread::sleep(pause),
                None => {
                    processes::end_group(Pid::from_child(&child), Signal::TERM, Duration::from_secs(1), is_flooded);
                    child.try_wait()?;
                    ensure!(!is_flooded(), "its command printed more than {} MiB", files::MAX_TEXT_BYTES >> 20);
                    bail!("its command did not finish within {}", describe_duration(self.timeout));
                }
            }
            pause = (pause * 2).min(Duration::from_millis(20));
        };
        if !status.success() {
            let errors = text_of(errors).unwrap_or_default();
            let said = errors.trim_end().lines().last().map(|line| format!(": {line:.200}")).unwrap_or_default();
            bail!("its command failed ({status}){said}");
        }
        let text = text_of(output).context("cannot read what its command printed")?;
        let data = CalendarData::parse(&text).map_err(|fault| {
            anyhow!(Source::new(Path::new("its command's output"), &text).locate(Severity::Error, fault))
        })?;
        // A pipe whose first command fails prints nothing and still succeeds.
        ensure!(!data.is_blank(), "its command printed no dates");
        Ok(data)
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn text_of(mut file: File) -> Result<String> {
    file.rewind()?;
    files::read_text_from(file)
}
