//! Interrupting restic when its runner is killed.
//!
//! A parent-death signal would reach only a wrapper script, and the restic behind it would go on to
//! save half a dump. A pipe can have the kernel signal a whole group when its last writer is gone.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::libc;
use rustix::fs::{OFlags, fcntl_setfl};

/// Linux's own, which the libc crate lacks.
const F_SETSIG: libc::c_int = 10;

/// Dropping it signals no one.
pub struct Lifeline {
    reader: PipeReader,
    _writer: PipeWriter,
}

impl Lifeline {
    /// `command` must lead a process group.
    pub fn tie_to(command: &mut Command) -> Result<Self> {
        let (reader, _writer) = io::pipe().context("cannot open a pipe")?;
        let inherited = reader.as_raw_fd();
        // SAFETY: system calls only, on a descriptor that is open for as long as the lifeline lasts.
        unsafe {
            command.pre_exec(move || {
                let settings = [
                    (libc::F_SETFD, 0),
                    (libc::F_SETOWN, -libc::getpid()),
                    (F_SETSIG, libc::SIGINT),
                    (libc::F_SETFL, libc::O_ASYNC),
                ];
                for (setting, value) in settings {
                    Errno::result(libc::fcntl(inherited, setting, value))?;
                }
                Ok(())
            });
        }
        Ok(Self { reader, _writer })
    }
}

impl Drop for Lifeline {
    fn drop(&mut self) {
        let _ = fcntl_setfl(&self.reader, OFlags::empty());
    }
}
