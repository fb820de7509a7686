//! A job's process: started in a group of its own, and ended with that whole group.

use std::iter;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use anyhow::Context;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open};

use super::failure::Failure;
use super::step::Step;
use super::stop::Urgency;
use super::terminal::Terminal;
use crate::{log, processes};

/// How often to look whether a job waits for the terminal, or has ended where no pidfd can tell.
const GLANCE: Duration = Duration::from_millis(50);

/// Dropping one that still runs ends its group.
pub struct Process<'a> {
    pub child: Child,
    step: Step<'a>,
    polite: Signal,
    has_ended: bool,
}

impl<'a> Step<'a> {
    /// Starts a command made by [`Step::command`]. `polite` is the signal that asks it to end.
    pub fn spawn(&self, mut command: Command, polite: Signal) -> Result<Process<'a>, Failure> {
        self.check()?;
        if log::settings().print_commands {
            log::info!("+ {}", self.run.secrets.mask(&shown(&command)));
        }
        let child = command.spawn().map_err(|error| {
            let message = match command.get_current_dir().filter(|folder| !folder.is_dir()) {
                Some(folder) => format!("there is no working folder {}", folder.display()),
                None => format!("cannot run `{}`: {error}", command.get_program().display()),
            };
            Failure { exit_code: 127, ..Failure::new(message) }
        })?;
        Ok(Process { child, step: *self, polite, has_ended: false })
    }
}

/// By Ctrl-C, whether or not it caught the signal.
fn was_interrupted(status: ExitStatus) -> bool {
    let signal = Signal::INT.as_raw();
    status.signal() == Some(signal) || status.code() == Some(128 + signal)
}

/// As one would type it.
pub fn shown(command: &Command) -> String {
    let words: Vec<_> =
        iter::once(command.get_program()).chain(command.get_args()).map(|word| word.to_string_lossy()).collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
}

impl Process<'_> {
    /// Fails, with the group ended, if the step must end first.
    pub fn wait(mut self) -> Result<ExitStatus, Failure> {
        let (pid, stop) = (Pid::from_child(&self.child), self.step.run.runner.stop);
        let exit = pidfd_open(pid, PidfdFlags::empty()).ok();
        let mut terminal = Terminal::if_in_foreground();
        let glance = (exit.is_none() || terminal.is_some()).then_some(GLANCE);
        loop {
            let waited = self.step.wait_for(exit.as_ref().map(AsFd::as_fd), glance);
            let status = self.child.try_wait().context("cannot wait for the job")?;
            if terminal.as_ref().is_some_and(Terminal::is_lent) && status.is_some_and(was_interrupted) {
                stop.raise(Urgency::Interrupt);
            }
            if let Some(status) = status {
                if !status.success() {
                    // The signal that stops the runner may have reached the job too.
                    self.step.check()?;
                }
                self.has_ended = true;
                return Ok(status);
            }
            waited?;
            terminal.iter_mut().for_each(|terminal| terminal.lend_if_wanted(pid));
        }
    }
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            let hurry = || self.step.run.runner.stop.is_raised(Urgency::Abort);
            processes::end_group(Pid::from_child(&self.child), self.polite, processes::GRACE, hurry);
            // One that is stuck in the kernel must not hold the runner.
            let _ = self.child.try_wait();
        }
        self.step.run.output.catch_up();
    }
}
