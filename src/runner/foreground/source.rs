//! The config on disk: loading it, and knowing when to load it again.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::watch::Watch;
use crate::config::{Config, Input, LoadOptions};
use crate::host::Host;
use crate::log;

pub struct Source {
    /// As typed, so that a link is followed anew each time.
    path: PathBuf,
    /// The files of the last loading, valid or not.
    inputs: Vec<Input>,
    watch: Option<Watch>,
}

impl Source {
    pub fn new(path: &Path) -> Result<Self> {
        let watch = Watch::new()
            .inspect_err(|error| log::warning!("cannot watch the config for changes: {error}; send SIGHUP to reload"));
        Ok(Self { path: path::absolute(path)?, inputs: Vec::new(), watch: watch.ok() })
    }

    /// Prints the config's faults, and fails if it has any.
    pub fn load(&mut self, host: &Host) -> Result<Config> {
        self.inputs = vec![Input::of(self.path.clone())];
        let config = Config::load(&self.path, host, LoadOptions { check_host: true, ..LoadOptions::default() });
        self.inputs.extend(config.inputs.iter().cloned());
        self.aim();
        config.report()?;
        Ok(config)
    }

    /// Whether a file has been saved since the last loading.
    pub fn take_change(&mut self) -> bool {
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
        (self.watch.as_ref().map(AsFd::as_fd), self.watch.as_ref().and_then(Watch::time_to_settle))
    }
}
