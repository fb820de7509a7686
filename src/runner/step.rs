//! One attempt at a job, or one list of hooks: where it runs, and when it must end.

use std::ffi::OsStr;
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant as Monotonic};

use anyhow::Context;
use rustix::process::Signal;

use super::failure::Failure;
use super::run::Run;
use super::scope::Scope;
use super::stop::{Urgency, wait_readable};
use crate::config::CommandLine;
use crate::host;
use crate::time::describe_duration;

/// Clean-up hooks end this long after an interruption, well inside a unit's `TimeoutStopSec`.
const CLEAN_UP_AFTER_STOP: Duration = Duration::from_secs(75);

/// Clean-up hooks get this long even if a timeout has passed.
const LEAST_FOR_CLEAN_UP: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deadline {
    at: Monotonic,
    length: Duration,
}

impl Deadline {
    pub fn after(length: Duration) -> Self {
        Self { at: Monotonic::now() + length, length }
    }
}

#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub run: &'a Run<'a>,
    pub scope: &'a Scope,
    deadline: Option<Deadline>,
    /// `failure` and `always` hooks go on after an interruption.
    is_clean_up: bool,
}

impl<'a> Step<'a> {
    pub fn new(run: &'a Run<'a>, scope: &'a Scope) -> Self {
        Self { run, scope, deadline: None, is_clean_up: false }
    }

    pub fn in_scope<'b>(self, scope: &'b Scope) -> Step<'b>
    where
        'a: 'b,
    {
        Step { scope, ..self }
    }

    /// Ends after `timeout` from now, unless it must end sooner anyway.
    pub fn limited(self, timeout: Option<Duration>) -> Self {
        Self { deadline: self.deadline.into_iter().chain(timeout.map(Deadline::after)).min(), ..self }
    }

    pub fn for_clean_up(self) -> Self {
        let deadline = self.deadline.map(|deadline| deadline.max(Deadline::after(LEAST_FOR_CLEAN_UP)));
        Self { deadline, is_clean_up: true, ..self }
    }

    /// Fails once the step must end.
    pub fn check(&self) -> Result<(), Failure> {
        let stop = self.run.runner.stop;
        let is_over = |since: Monotonic| !self.is_clean_up || since.elapsed() >= CLEAN_UP_AFTER_STOP;
        if stop.is_raised(Urgency::Abort) || stop.since(Urgency::Interrupt).is_some_and(is_over) {
            return Err(Failure::interrupted());
        }
        match self.deadline.filter(|deadline| deadline.at <= Monotonic::now()) {
            Some(deadline) => {
                Err(Failure::timed_out(format!("timed out after {}", describe_duration(deadline.length))))
            }
            None => Ok(()),
        }
    }

    /// Waits until `source` can be read (`true`) or `longest` has passed (`false`), unless the step must end first.
    pub fn wait_for(&self, source: Option<BorrowedFd<'_>>, longest: Option<Duration>) -> Result<bool, Failure> {
        let stop = self.run.runner.stop;
        let until = longest.map(|length| Monotonic::now() + length);
        loop {
            self.check()?;
            let interrupted = stop.since(Urgency::Interrupt).filter(|_| self.is_clean_up);
            let ends =
                [until, self.deadline.map(|deadline| deadline.at), interrupted.map(|at| at + CLEAN_UP_AFTER_STOP)];
            let left = ends.into_iter().flatten().min().map(|end| end.saturating_duration_since(Monotonic::now()));
            let alarm = stop.event(if interrupted.is_some() { Urgency::Abort } else { Urgency::Interrupt });
            let sources: Vec<_> = [alarm].into_iter().chain(source).collect();
            if wait_readable(&sources, left).get(1) == Some(&true) {
                return Ok(true);
            }
            if until.is_some_and(|until| until <= Monotonic::now()) {
                return Ok(false);
            }
        }
    }

    pub fn sleep(&self, length: Duration) -> Result<(), Failure> {
        self.wait_for(None, Some(length)).map(drop)
    }

    /// `program` in this step's scope, as the pipeline's user, in a process group of its own, with no
    /// input and the run's output. Start it with [`Step::spawn`].
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command, Failure> {
        let program = Path::new(&program);
        let mut command = if program.starts_with("~") {
            Command::new(host::expand(program, &self.scope.home, &self.scope.workdir))
        } else {
            Command::new(program)
        };
        self.scope.apply_to(&mut command);
        let output = &self.run.output;
        let (stdout, stderr) = (output.stdout(), output.stderr());
        command.stdout(stdout.context("cannot open a pipe")?).stderr(stderr.context("cannot open a pipe")?);
        command.stdin(Stdio::null()).process_group(0);
        let (groups, account) = (self.run.groups.clone(), self.run.account.clone());
        // SAFETY: both calls make system calls only, and allocate nothing.
        unsafe {
            command.pre_exec(move || {
                groups.iter().try_for_each(crate::ledger::GroupList::add_own_group)?;
                account.iter().try_for_each(super::account::Account::assume)
            });
        }
        Ok(command)
    }

    pub fn command_for(&self, line: &CommandLine) -> Result<Command, Failure> {
        let words = match line {
            CommandLine::Shell(text) => vec![self.scope.shell.as_str(), "-c", text],
            CommandLine::Argv(words) => words.iter().map(String::as_str).collect(),
        };
        let mut command = self.command(words[0])?;
        command.args(&words[1..]);
        Ok(command)
    }

    /// Runs `command` to its end. Anything but exit status 0 is a failure.
    pub fn execute(&self, command: Command) -> Result<(), Failure> {
        Failure::unless_success(self.spawn(command, Signal::TERM)?.wait()?)
    }
}
