//! A command's output, kept in memory. Unlike a pipe, that needs no one to drain it.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::fs::{MemfdFlags, memfd_create};

pub struct Capture(File);

impl Capture {
    pub fn stdout_of(command: &mut Command) -> Result<Self> {
        Self::attached_by(command, Command::stdout)
    }

    pub fn stderr_of(command: &mut Command) -> Result<Self> {
        Self::attached_by(command, Command::stderr)
    }

    fn attached_by(command: &mut Command, attach: fn(&mut Command, File) -> &mut Command) -> Result<Self> {
        let file = File::from(memfd_create("output", MemfdFlags::CLOEXEC).context("cannot keep a command's output")?);
        attach(command, file.try_clone()?);
        Ok(Self(file))
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.rewind().and_then(|()| self.0.read_to_end(&mut bytes)).context("cannot read a command's output")?;
        Ok(bytes)
    }
}
