//! Feeding a command's output to `restic backup --stdin`.
//!
//! restic saves a snapshot when its input ends, however the writer fared. So crestic holds the pipe
//! open too, and closes it only once the command has succeeded or restic has been told to stop.

use std::io::{self, PipeWriter};
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant as Monotonic};

use anyhow::Context;
use rustix::fs::{Mode, fchmod};
use rustix::process::{Pid, Signal, kill_process_group};

use super::call::Call;
use super::listener::{Hearing, Line};
use super::trouble::Ended;
use crate::config::CommandLine;
use crate::runner::failure::Failure;
use crate::runner::process::Process;
use crate::runner::step::Step;
use crate::runner::stop::wait_readable;
use crate::{host, processes};

const GLANCE: Duration = Duration::from_millis(20);

/// restic says that it was interrupted just before it cancels its work.
const TIME_TO_CANCEL: Duration = Duration::from_millis(500);

/// What a shell reports for a command whose reader has gone.
const BROKEN_PIPE: i32 = 141;

pub fn feed<'a>(
    step: Step<'a>,
    line: &CommandLine,
    call: &Call<'a>,
    mut restic: Command,
    hearing: Hearing,
    mut hear: impl FnMut(Line<'_>) -> Option<String> + Send,
) -> Result<Ended<'a>, Failure> {
    let within = |failure: Failure| failure.within("stdin_command");
    let (reader, held_open) = io::pipe().context("cannot open a pipe")?;
    // A job that runs as another user may open it again as /dev/stdout.
    fchmod(&held_open, Mode::from_raw_mode(0o622)).context("cannot open a pipe")?;
    let (mut command, forgives_broken_pipe) = command_for(step, line)?;
    command.stdout(held_open.try_clone().context("cannot open a pipe")?);
    let mut dump = step.spawn(command, Signal::TERM).map_err(within)?;
    let finish = |dump: Process<'_>| match dump.wait()? {
        status if forgives_broken_pipe && status.code() == Some(BROKEN_PIPE) => Ok(()),
        status => Failure::unless_success(status).map_err(within),
    };

    // Given no input at all, restic would save an empty snapshot before it fails.
    loop {
        let has_ended = has_ended(&mut dump);
        if step.wait_for(Some(reader.as_fd()), Some(GLANCE))? {
            break;
        } else if has_ended {
            return finish(dump).and(Err(within(Failure::new("it printed nothing"))));
        }
    }
    restic.stdin(reader);
    let is_cancelling = AtomicBool::new(false);
    let hear_all = |line: Line<'_>| {
        is_cancelling.fetch_or(line.text.contains("signal interrupt received"), Ordering::Relaxed);
        hear(line)
    };
    call.supervise(restic, hearing, hear_all, |mut restic| match finish(dump) {
        Ok(()) => {
            drop(held_open);
            restic.wait()
        }
        // If restic gave up first, the command only lost its reader.
        Err(failure) => own_failure(&mut restic, &held_open).ok_or_else(|| {
            cancel(restic, held_open, &is_cancelling);
            failure
        }),
    })
}

/// In `pg_dump | gzip` a plain shell reports only how `gzip` fared, so bash's `pipefail` is used if it
/// is there. The flag says whether a stage that lost its reader, as before `head`, can have skipped nothing.
fn command_for(step: Step<'_>, line: &CommandLine) -> Result<(Command, bool), Failure> {
    let bash = || match step.scope.shell.as_str() {
        "/bin/sh" => host::find_program("bash", &step.scope.variable("PATH")?),
        shell => (shell.rsplit('/').next() == Some("bash")).then(|| shell.into()),
    };
    if let CommandLine::Shell(text) = line
        && text.contains('|')
        && let Some(bash) = bash()
    {
        let mut command = step.command(bash)?;
        command.args(["-o", "pipefail", "-c", text]);
        return Ok((command, !["&&", "set -", "exit"].iter().any(|early_end| text.contains(early_end))));
    }
    Ok((step.command_for(line)?, false))
}

fn has_ended(process: &mut Process<'_>) -> bool {
    !matches!(process.child.try_wait(), Ok(None))
}

/// How restic ended, if it has. It closes its input a moment before it can be waited for.
fn own_failure(restic: &mut Process<'_>, input: &PipeWriter) -> Option<ExitStatus> {
    let has_no_reader = wait_readable(&[input.as_fd()], Some(Duration::ZERO))[0];
    let start = Monotonic::now();
    while has_no_reader && !has_ended(restic) && start.elapsed() < TIME_TO_CANCEL {
        thread::sleep(GLANCE);
    }
    restic.child.try_wait().ok().flatten().filter(|status| !status.success())
}

/// From 0.17 an interrupted restic waits for its input to end before it removes its lock.
fn cancel(restic: Process<'_>, input: PipeWriter, is_cancelling: &AtomicBool) {
    let group = Pid::from_child(&restic.child);
    let _ = kill_process_group(group, Signal::INT);
    let (start, mut heard) = (Monotonic::now(), None);
    // A wrapper script may end before the restic behind it has heard.
    while !processes::members(group).is_empty() && heard.is_none_or(|at: Monotonic| at.elapsed() < TIME_TO_CANCEL) {
        if start.elapsed() > processes::GRACE {
            let _ = kill_process_group(group, Signal::KILL);
            break;
        }
        heard = heard.or(is_cancelling.load(Ordering::Relaxed).then(Monotonic::now));
        thread::sleep(GLANCE);
    }
    drop(input);
}
