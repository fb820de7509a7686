//! A seat is the right to run a pipeline once: a locked file that says which run holds it.
//!
//! Its contents are the record that the run gets if its runner dies, so a seat that is filled but
//! not locked is an interrupted run. Beside it lies a list of the process groups that the run started.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, getpid};
use serde::{Deserialize, Serialize};

use super::lock::{self, Lock};
use super::record::Record;
use crate::files::{self, if_present};
use crate::processes::{self, Boot};
use crate::time::Instant;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Contents {
    record: Record,
    /// With these two, a process group's number cannot be mistaken for a stranger's.
    boot: String,
    session: i32,
}

/// A seat that a run has filled.
#[derive(Clone, Debug)]
pub struct Occupant {
    path: PathBuf,
    contents: Contents,
    pub is_alive: bool,
}

/// A seat that this process holds.
pub struct Seat {
    lock: Lock,
    path: PathBuf,
    pub groups: GroupList,
}

#[derive(Clone)]
pub struct GroupList(Arc<File>);

fn seat_paths(folder: &Path) -> impl Iterator<Item = PathBuf> {
    (0_u32..).map(move |index| folder.join(format!("run-{index}")))
}

/// The caller holds the pipeline's lock, so no seat is being taken or left.
pub(super) fn occupants(folder: &Path) -> Result<Vec<Occupant>> {
    let mut found = Vec::new();
    for path in seat_paths(folder) {
        let unreadable = || format!("cannot read {}", path.display());
        let Some(mut file) = if_present(File::open(&path)).with_context(unreadable)? else { break };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).with_context(unreadable)?;
        // Contents that do not parse were never durable, so their run never began.
        if let Ok(contents) = serde_json::from_slice(&bytes) {
            found.push(Occupant { is_alive: lock::is_held(&file).with_context(unreadable)?, path, contents });
        }
    }
    Ok(found)
}

impl Seat {
    /// Takes the lowest free seat and durably notes `record` there.
    pub(super) fn take(folder: &Path, record: &Record, now: Instant) -> Result<Self> {
        let free = seat_paths(folder).find_map(|path| {
            let is_new = !path.exists();
            Lock::try_take(&path).transpose().map(|lock| (lock, path, is_new))
        });
        let (lock, path, is_new) = free.context("no seat is free")?;
        let lock = lock?;
        let session = processes::own_status().map_or(0, |own| own.session);
        let contents = serde_json::to_vec(&Contents { record: record.clone(), boot: Boot::current(now).id, session })?;
        let fill = || -> io::Result<File> {
            let groups =
                OpenOptions::new().append(true).create(true).mode(0o600).open(path.with_extension("groups"))?;
            groups.set_len(0)?;
            lock.set_len(0)?;
            lock.write_all_at(&contents, 0)?;
            lock.sync_data()?;
            if is_new {
                folder.ancestors().take(4).try_for_each(files::sync_folder)?;
            }
            Ok(groups)
        };
        let groups = fill()
            .inspect_err(|_| drop(lock.set_len(0)))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { lock, path, groups: GroupList(Arc::new(groups)) })
    }

    /// Only once the run's record is in history.
    pub(super) fn leave(self) -> Result<()> {
        self.lock.set_len(0).with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl GroupList {
    /// For a new group's leader to call between fork and exec. It still holds a copy of the seat's
    /// lock then, so there is no moment at which a job runs that the next runner cannot find.
    pub fn add_own_group(&self) -> io::Result<()> {
        let pid = u64::from(getpid().as_raw_nonzero().get().cast_unsigned());
        let entry = pid << 32 | processes::seconds_since_kernel_start();
        // A full disk must not keep a failure hook from running.
        let _ = rustix::io::write(&self.0, &entry.to_le_bytes());
        Ok(())
    }
}

impl Occupant {
    pub fn record(&self) -> &Record {
        &self.contents.record
    }

    /// Ends what a dead runner left running, so that it cannot overlap the next run.
    pub(super) fn end_leftovers(&self, now: Instant) {
        if self.contents.boot != Boot::current(now).id {
            return;
        }
        let list = fs::read(self.path.with_extension("groups")).unwrap_or_default();
        for entry in list.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes)) {
            let Some(group) = i32::try_from(entry >> 32).ok().and_then(Pid::from_raw) else { continue };
            let listed_at = entry & u64::from(u32::MAX);
            let members = processes::members(group);
            let is_ours = |process: &processes::Status| {
                process.session == self.contents.session
                    && (process.pid != process.group || process.started <= listed_at)
            };
            if !members.is_empty() && members.iter().all(is_ours) {
                processes::end_group(group, Signal::TERM, processes::GRACE, || false);
            }
        }
    }

    pub(super) fn clear(&self) -> Result<()> {
        fs::write(&self.path, "").with_context(|| format!("cannot write {}", self.path.display()))
    }
}
