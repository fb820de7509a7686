//! What crestic remembers of a repository, for all the configs that share a state folder.
//!
//! ```text
//! crestic-repositories/HASH/
//!     seen             it has existed, so it is never created again
//!     sources.json     whether each source held files last time
//!     snapshots.json   whose each snapshot is
//!     process-PID      a restic that may have left a lock
//! ```
//!
//! Trouble here is only a warning: a full or read-only disk must not stop a backup or a restore.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::files::{self, if_present};
use crate::ledger::create_private_folder;
use crate::log;

const SEEN: &str = "seen";

pub struct Memory {
    folder: PathBuf,
    /// Named for the path as written. With the disk gone, a link on it no longer leads to `folder`.
    folder_as_spelt: PathBuf,
    is_read_only: bool,
}

impl Memory {
    pub fn new(state_dir: &Path, identity: &str, spelling: &str, is_read_only: bool) -> Self {
        let all = state_dir.join("crestic-repositories");
        Self { folder: all.join(identity), folder_as_spelt: all.join(spelling), is_read_only }
    }

    /// In doubt, it has.
    pub fn has_seen(&self) -> bool {
        [&self.folder, &self.folder_as_spelt].iter().any(|folder| folder.join(SEEN).try_exists().unwrap_or(true))
    }

    pub fn note_seen(&self) {
        for folder in [&self.folder, &self.folder_as_spelt].into_iter().filter(|folder| !folder.join(SEEN).exists()) {
            self.change(folder, || {
                files::replace_durably(&folder.join(SEEN), b"", 0o600)?;
                Ok(folder.ancestors().skip(1).take(2).try_for_each(files::sync_folder)?)
            });
        }
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let path = self.folder.join(name);
        let read = || anyhow::Ok(if_present(fs::read(&path))?.map(|bytes| serde_json::from_slice(&bytes)).transpose()?);
        read().unwrap_or_else(|error| {
            log::warning!("cannot read {}: {error:#}", path.display());
            None
        })
    }

    pub fn write(&self, name: &str, note: &impl Serialize) {
        self.change(&self.folder, || {
            files::replace_durably(&self.folder.join(name), &serde_json::to_vec(note)?, 0o600)
        });
    }

    pub fn remove(&self, name: &str) {
        let path = self.folder.join(name);
        if path.exists() {
            self.change(&self.folder, || fs::remove_file(&path).with_context(|| format!("cannot remove {name}")));
        }
    }

    pub fn names_starting_with(&self, prefix: &str) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| name.starts_with(prefix))
            .collect()
    }

    fn change(&self, folder: &Path, change: impl FnOnce() -> Result<()>) {
        if !self.is_read_only
            && let Err(error) = create_private_folder(folder).and_then(|()| change())
        {
            log::warning!("cannot keep notes on a repository: {error:#}");
        }
    }
}
