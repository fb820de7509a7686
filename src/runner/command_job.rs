//! Jobs of type `command`.

use std::fs::File;
use std::io::{self, Seek, Write};

use anyhow::Context;
use rustix::fs::{MemfdFlags, memfd_create};

use super::failure::Failure;
use super::process::shown;
use super::step::Step;
use crate::config::CommandLine;

pub fn attempt(step: Step<'_>, line: &CommandLine, stdin: Option<&str>) -> Result<(), Failure> {
    let mut command = step.command_for(line)?;
    if step.run.is_rehearsal {
        step.run.foretell(&format!("run {}", shown(&command)));
        return Ok(());
    }
    if let Some(text) = stdin {
        command.stdin(input_file(text).context("cannot prepare the standard input")?);
    }
    step.execute(command)
}

/// Unlike a pipe, a file in memory needs no one to feed it.
fn input_file(text: &str) -> io::Result<File> {
    let mut file = File::from(memfd_create("stdin", MemfdFlags::CLOEXEC)?);
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file)
}
