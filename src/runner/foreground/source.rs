//! The config on disk: loading it, and knowing when to load it again.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::watch::Watch;
use crate::config::{Config, Input, LoadOptions};
use crate::host::Host;
use crate::log;
use crate::schedule::calendar_data::{REFRESH_INTERVAL, Refresh};
use crate::time::{Instant, now};

pub struct Source {
    /// As typed, so that a link is followed anew each time.
    path: PathBuf,
    /// The files of the last loading, valid or not.
    inputs: Vec<Input>,
    watch: Option<Watch>,
    /// When calendar commands are to run again, if there are any.
    refresh_at: Option<Instant>,
}

impl Source {
    pub fn new(path: &Path) -> Result<Self> {
        let watch = Watch::new()
            .inspect_err(|error| log::warning!("cannot watch the config for changes: {error}; send SIGHUP to reload"));
        Ok(Self { path: path::absolute(path)?, inputs: Vec::new(), watch: watch.ok(), refresh_at: None })
    }

    /// Prints the config's faults, and fails if it has any.
    pub fn load(&mut self, host: &Host) -> Result<Config> {
        self.inputs = vec![Input::of(self.path.clone())];
        let config = Config::load(
            &self.path,
            host,
            LoadOptions { check_host: true, calendar_commands: Refresh::Always, ..LoadOptions::default() },
        );
        self.inputs.extend(config.inputs.iter().cloned());
        self.refresh_at = config.has_calendar_command.then(|| now() + REFRESH_INTERVAL);
        self.aim();
        config.report()?;
        Ok(config)
    }

    /// Whether a file has been saved since the last loading, or calendar commands are due.
    pub fn take_change(&mut self) -> bool {
        if self.time_to_refresh() == Some(Duration::ZERO) {
            return true;
        }
        if !self.watch.as_mut().is_some_and(Watch::take_save) {
            return false;
        }
        let has_changed = self.has_changed();
        if !has_changed {
            // A link may now lead to the same file by another way.
            self.aim();
        }
        has_changed
    }

    fn time_to_refresh(&self) -> Option<Duration> {
        self.refresh_at.map(|due| (due - now()).to_std().unwrap_or_default())
    }

    fn has_changed(&self) -> bool {
        self.inputs.iter().any(Input::has_changed)
    }

    fn aim(&mut self) {
        let Some(mut watch) = self.watch.take() else { return };
        watch.aim(self.inputs.iter().map(|input| input.path.as_path()));
        // The kernel cannot report a save that came between reading and watching.
        if self.has_changed() {
            watch.note_save();
        }
        self.watch = Some(watch);
    }

    /// What to wait for, and for how long at most, before [`Source::take_change`].
    pub fn next_news(&self) -> (Option<BorrowedFd<'_>>, Option<Duration>) {
        let settling = self.watch.as_ref().and_then(Watch::time_to_settle);
        (self.watch.as_ref().map(AsFd::as_fd), settling.into_iter().chain(self.time_to_refresh()).min())
    }
}
