//! Locks that the kernel drops when their holder dies, so a leftover file is never a lock.

use std::fs::{File, OpenOptions, TryLockError};
use std::ops::Deref;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::files::if_present;

/// An exclusive `flock`. Its file is never removed, because that would allow two holders.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    pub fn wait(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Self(file))
    }

    /// `None` if someone else holds it.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        Self::try_file(open(path)?, path)
    }

    /// For readers: creates nothing and keeps out only writers. `None` if there is no such file.
    pub(super) fn share(path: &Path) -> Result<Option<Self>> {
        let lock = || if_present(File::open(path))?.map(|file| file.lock_shared().map(|()| Self(file))).transpose();
        lock().with_context(|| format!("cannot lock {}", path.display()))
    }

    fn try_file(file: File, path: &Path) -> Result<Option<Self>> {
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
        }
    }
}

/// Whether a live process holds the exclusive lock on this file.
pub(super) fn is_held(file: &File) -> Result<bool> {
    match file.try_lock_shared() {
        Ok(()) => Ok(file.unlock().map(|()| false)?),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

pub(super) fn open(path: &Path) -> Result<File> {
    let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

impl Deref for Lock {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl Drop for Lock {
    /// Closing is not enough: a child that another thread has forked holds a copy until it execs.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
