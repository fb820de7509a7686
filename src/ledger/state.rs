//! The state file, which Go crestic can read and write too.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::lock::Lock;
use crate::config::{Config, Input};
use crate::files::{self, if_present};
use crate::log;
use crate::schedule::Definition;
use crate::time::Instant;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    #[serde(deserialize_with = "null_as_empty")]
    pub pipelines: BTreeMap<String, Entry>,
    /// Why the file could not be read. It then counts as empty, and history fills it again.
    #[serde(skip)]
    pub damage: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Nothing up to here is owed. History may know of later outcomes.
    pub last_run: Instant,
    /// Absent in Go crestic's files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Definition>,
    /// When the schedule last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed: Option<Instant>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ahead: Option<Ahead>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boot: Option<BootSlot>,
}

/// What the ledger knew before it found itself far ahead of the clock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ahead {
    /// Should the clock get back here, it was the clock that erred, and all before is settled.
    pub until: Instant,
    /// Slots still to come that have run already.
    pub ran: Vec<Instant>,
}

/// The slot of an `@reboot` pipeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BootSlot {
    pub id: String,
    pub slot: Instant,
}

/// Go writes an empty map as `null`.
fn null_as_empty<'de, D: serde::Deserializer<'de>>(input: D) -> Result<BTreeMap<String, Entry>, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

pub(super) struct StateFile {
    path: PathBuf,
    lock_path: PathBuf,
    /// Stands in until the file exists.
    inherited: Arc<State>,
    last_read: Mutex<Option<Snapshot>>,
}

struct Snapshot {
    version: Input,
    /// Held open so that its inode cannot come back as a later version's.
    _file: File,
    state: Arc<State>,
}

impl StateFile {
    pub fn new(path: PathBuf, lock_path: PathBuf) -> Self {
        Self { path, lock_path, inherited: Arc::default(), last_read: Mutex::new(None) }
    }

    /// In its flat form Go crestic kept one time for all jobs and configs, and had run every slot before it.
    /// The time may be another config's, so it counts only for jobs that do no harm if they run once too often.
    pub fn or_inherited(mut self, config: &Config) -> Self {
        let read = || serde_json::from_slice(&fs::read(config.state_dir.join("crestic-cron-state.json")).ok()?).ok();
        if let Some(entry) = config.is_flat.then(read).flatten() {
            let heirs = config.pipelines.iter().filter(|it| it.policy.rerun_interrupted && !it.schedule.is_by_hand());
            let pipelines = heirs.map(|pipeline| (pipeline.name.clone(), Entry::clone(&entry))).collect();
            self.inherited = Arc::new(State { pipelines, damage: None });
        }
        self
    }

    /// Needs no lock, since the file is only ever replaced whole. Parses it only if it has changed.
    pub fn read(&self) -> Result<Arc<State>> {
        let mut last_read = self.last_read.lock().unwrap_or_else(PoisonError::into_inner);
        let version = Input::of(self.path.clone());
        if let Some(snapshot) = last_read.as_ref().filter(|snapshot| snapshot.version == version) {
            return Ok(snapshot.state.clone());
        }
        let unreadable = || format!("cannot read {}", self.path.display());
        let Some(mut file) = if_present(File::open(&self.path)).with_context(unreadable)? else {
            return Ok(Arc::clone(&self.inherited));
        };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).with_context(unreadable)?;
        let damaged =
            |error| State { damage: Some(format!("{} is damaged ({error})", self.path.display())), ..State::default() };
        let state = Arc::new(serde_json::from_slice(&bytes).unwrap_or_else(damaged));
        *last_read = Some(Snapshot { version, _file: file, state: Arc::clone(&state) });
        Ok(state)
    }

    /// Reads, changes and writes under a lock, so that parallel runs keep each other's entries.
    pub fn update(&self, now: Instant, change: impl FnOnce(&mut BTreeMap<String, Entry>)) -> Result<()> {
        let _lock = Lock::wait(&self.lock_path)?;
        let before = self.read()?;
        let mut state = State { pipelines: before.pipelines.clone(), damage: None };
        change(&mut state.pipelines);
        if let Some(damage) = &before.damage {
            let aside = self.path.with_added_extension(format!("damaged-{}", now.format("%Y%m%dT%H%M%S%.3fZ")));
            fs::rename(&self.path, &aside).with_context(|| format!("cannot set {} aside", self.path.display()))?;
            log::warning!("{damage}; it is kept as {} and rebuilt from history", aside.display());
        }
        if state != *before {
            let mut text = serde_json::to_vec(&state)?;
            text.push(b'\n');
            files::replace_durably(&self.path, &text, 0o600)?;
            // It is out of date, and would take up memory for as long as `crestic run` sleeps.
            self.last_read.lock().unwrap_or_else(PoisonError::into_inner).take();
        }
        Ok(())
    }
}
