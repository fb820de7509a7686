//! Locks, state and history, and what they say is owed.
//!
//! ```text
//! crestic-cron-BASE-HASH.lock          held by `crestic cron`
//! crestic-cron-state-BASE-HASH.json    each pipeline's last run and schedule
//! crestic-ledger-BASE-HASH/
//!     pings.json  checked  timers  state.lock
//!     pipelines/KEY/
//!         history.jsonl  lock  queue  request  pause.json  hold.json
//!         run-N  run-N.groups          a seat for each run under way
//! ```
//!
//! A slot is settled once its record is in history. The state file follows, so a crash between the
//! two writes loses nothing. Locks are taken in the order cron, pipeline, state.

mod addresses;
mod book;
mod gaps;
mod history;
mod lock;
mod open_book;
mod owed;
mod pausing;
mod reconcile;
mod record;
mod request;
mod seat;
mod state;
mod tally;

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::mem;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result};

pub use book::{Book, Standing};
pub use gaps::{Gap, Unsettled};
pub use history::{History, RECORDS_KEPT};
pub use lock::Lock;
pub use open_book::OpenBook;
pub use owed::{Hold, Pause, Position, Question, Step, Stretch, jitter_offset};
pub use reconcile::FIRST_RUN_WINDOW;
pub use record::{Cause, JobRecord, Outcome, Record};
pub use seat::{GroupList, Seat};
pub use tally::{Attempt, Tally};

use crate::config::{Config, ConfigId, Pipeline};
use crate::files::if_present;
use crate::host::Host;
use crate::log;
use crate::time::{Instant, Zone};
use state::StateFile;

/// Exists if installed timers were the last to take charge of waking.
const TIMERS: &str = "timers";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waker {
    Timers,
    /// `crestic cron`, `crestic run`, or something of the user's own.
    Other,
}

pub struct Ledger {
    state: StateFile,
    cron_lock_path: PathBuf,
    folder: PathBuf,
    config_modified: Option<Instant>,
    host_name: String,
    host_zone: Zone,
    /// Slots that are in history and not yet in the state file.
    progress: Mutex<BTreeMap<String, Instant>>,
    is_retired: AtomicBool,
}

impl Ledger {
    /// Touches no file.
    pub fn of(config: &Config, host: &Host) -> Self {
        let tag = config.id.file_tag();
        let folder = config.state_dir.join(format!("crestic-ledger-{tag}"));
        Self {
            state: StateFile::new(state_path(&config.state_dir, &config.id), folder.join("state.lock"))
                .or_inherited(config),
            cron_lock_path: config.state_dir.join(format!("crestic-cron-{tag}.lock")),
            folder,
            config_modified: config.modified(),
            host_name: host.name.clone(),
            host_zone: host.zone,
            progress: Mutex::default(),
            is_retired: AtomicBool::new(false),
        }
    }

    pub fn book<'a>(&'a self, pipeline: &'a Pipeline) -> Book<'a> {
        Book { ledger: self, pipeline, folder: self.folder.join("pipelines").join(&pipeline.key) }
    }

    /// Says that this process has a newer config. Call it before that one's ledger is used.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::SeqCst);
    }

    /// Asked under a pipeline's lock, so that an old schedule is never stored over a newer one.
    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Ordering::SeqCst)
    }

    /// `None` if another `crestic cron` is at work.
    pub fn lock_for_cron(&self) -> Result<Option<Lock>> {
        self.note_waker(Waker::Other)?;
        Lock::try_take(&self.cron_lock_path)
    }

    /// Lets `status` tell timers that are gone from timers that were never wanted.
    pub fn note_waker(&self, waker: Waker) -> Result<()> {
        create_private_folder(&self.folder)?;
        let path = self.folder.join(TIMERS);
        match waker {
            Waker::Timers => lock::open(&path).map(drop),
            Waker::Other => if_present(fs::remove_file(&path))
                .map(drop)
                .with_context(|| format!("cannot remove {}", path.display())),
        }
    }

    /// `None` if nothing has ever woken any pipeline.
    pub fn last_waker(&self) -> Option<Waker> {
        if self.folder.join(TIMERS).exists() {
            return Some(Waker::Timers);
        }
        let is_blank = self.state.read().is_ok_and(|state| state.pipelines.is_empty() && state.damage.is_none());
        (!is_blank).then_some(Waker::Other)
    }

    /// Why the state file cannot be read, if so. The next wake sets it aside.
    pub fn damage(&self) -> Result<Option<String>> {
        Ok(self.state.read()?.damage.clone())
    }

    /// Stores, in one write, what is new or changed about all these pipelines, and returns those
    /// that need a wake. A new pipeline is owed no slot up to `first_run_after`.
    pub fn enrol<'a>(
        &'a self,
        pipelines: impl IntoIterator<Item = &'a Pipeline>,
        now: Instant,
        first_run_after: Option<Instant>,
    ) -> Result<Vec<&'a Pipeline>> {
        let waiting = self.enrol_some(pipelines, now, first_run_after)?;
        lock::open(&self.checked_path())?.set_modified(SystemTime::from(now))?;
        Ok(waiting)
    }

    /// The same for only some of the config's pipelines.
    pub fn enrol_some<'a>(
        &'a self,
        pipelines: impl IntoIterator<Item = &'a Pipeline>,
        now: Instant,
        first_run_after: Option<Instant>,
    ) -> Result<Vec<&'a Pipeline>> {
        create_private_folder(&self.folder)?;
        let state = self.state.read()?;
        let (mut changes, mut waiting) = (Vec::new(), Vec::new());
        for pipeline in pipelines {
            let book = self.book(pipeline);
            let mut survey = || -> Result<bool> {
                let mut standing = book.peek_from(&state, now, first_run_after)?;
                if standing.lapsed.take().is_some() {
                    let open = book.open()?;
                    open.look(now)?.lapsed.iter().try_for_each(|lapsed| open.append(lapsed, now))?;
                }
                if let Some(warning) = &standing.clock_warning {
                    log::warning!("{}: {warning}", log::printable(&pipeline.name));
                }
                changes.extend(standing.new_entry.take().map(|entry| (&pipeline.name, entry)));
                standing.needs_wake()
            };
            // One pipeline's trouble is for its own wake to report, and must not stop the others.
            if survey().unwrap_or(true) {
                waiting.push(pipeline);
            }
        }
        if !changes.is_empty() || state.damage.is_some() {
            self.state.update(now, |entries| {
                // A wake that got there first knew more.
                changes.retain(|(name, _)| entries.get(*name) == state.pipelines.get(*name));
                entries.extend(changes.into_iter().map(|(name, entry)| (name.clone(), entry)));
            })?;
        }
        Ok(waiting)
    }

    /// Brings the state file up to date with what this process has added to history.
    pub fn save_progress(&self, now: Instant) -> Result<()> {
        let progress = mem::take(&mut *self.progress.lock().unwrap_or_else(PoisonError::into_inner));
        if progress.is_empty() {
            return Ok(());
        }
        self.state.update(now, |entries| {
            for (name, settled) in progress {
                entries.entry(name).and_modify(|entry| entry.last_run = entry.last_run.max(settled));
            }
        })
    }

    fn note_progress(&self, pipeline: &str, settled: Option<Instant>) {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        progress.extend(settled.map(|settled| (pipeline.to_owned(), settled)));
    }

    /// Its modification time is when all schedules were last compared with the stored ones.
    fn checked_path(&self) -> PathBuf {
        self.folder.join("checked")
    }
}

pub fn state_path(state_dir: &Path, config: &ConfigId) -> PathBuf {
    state_dir.join(format!("crestic-cron-state-{}.json", config.file_tag()))
}

pub fn create_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .with_context(|| format!("cannot create {}", path.display()))
}
