//! One run of a pipeline: its hooks and its jobs, in order, until one fails.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::account::Account;
use super::failure::Failure;
use super::output::Output;
use super::scope::Scope;
use super::secrets::Secrets;
use super::step::Step;
use super::{Runner, command_job};
use crate::config::{Action, CommandLine, Hooks, Job, Pipeline};
use crate::ledger::{GroupList, JobRecord, Outcome, Record};
use crate::log;
use crate::time::{describe_duration, now, utc_text};

const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(3_600);
const MOST_MESSAGE_BYTES: usize = 2_000;

/// What a job's type has to tell about it, for history and pings.
pub type Details = Map<String, Value>;

pub struct Run<'a> {
    pub runner: Runner<'a>,
    pub pipeline: &'a Pipeline,
    /// Its slot, start and id.
    pub record: &'a Record,
    pub output: Output,
    pub secrets: Secrets,
    pub account: Option<Account>,
    pub groups: Option<GroupList>,
    /// `--dry-run`: no hook runs, and jobs change nothing.
    pub is_rehearsal: bool,
}

impl<'a> Run<'a> {
    pub fn new(
        runner: Runner<'a>,
        pipeline: &'a Pipeline,
        record: &'a Record,
        groups: Option<GroupList>,
    ) -> Result<Self> {
        let account = pipeline.user.as_deref().map(Account::named).transpose()?;
        let other_user = account.as_ref().filter(|account| account.is_other_user());
        let owner = other_user.map(|account| rustix::fs::Uid::from_raw(account.user.uid.as_raw()));
        let secrets = Secrets::inherited();
        let output = Output::start(owner, secrets.clone()).context("cannot set up the jobs' output")?;
        pipeline.healthcheck.iter().flat_map(|url| url.secrets()).for_each(|secret| secrets.add(secret));
        Ok(Self { runner, pipeline, record, output, secrets, account, groups, is_rehearsal: false })
    }

    /// The pipeline's scope, and whether all of it could be read.
    pub fn scope(&self) -> (Scope, Result<(), Failure>) {
        let mut scope = Scope::new(self.runner.config.id.folder().to_owned(), self.runner.host.home.clone());
        match &self.account {
            Some(account) => scope.become_user(account),
            None => scope.name_own_user(),
        }
        let entered = scope.enter(&self.pipeline.environment, &self.secrets);
        self.introduce(&mut scope, None);
        (scope, entered.map_err(Failure::from))
    }

    fn introduce(&self, scope: &mut Scope, job: Option<&Job>) {
        scope.set("CRESTIC_PIPELINE_NAME", Some(&self.pipeline.name));
        scope.set("CRESTIC_JOB_NAME", job.map(|job| self.full_name(job)));
        scope.set("CRESTIC_RUN_ID", self.record.run_id.map(|id| id.to_string()));
        scope.set("CRESTIC_SLOT", self.record.slot.map(utc_text));
        for name in ["CRESTIC_EXIT_CODE", "CRESTIC_ERROR"] {
            scope.set(name, None::<&str>);
        }
    }

    fn full_name(&self, job: &Job) -> String {
        if self.runner.config.is_flat { job.name.clone() } else { format!("{}/{}", self.pipeline.name, job.name) }
    }

    /// With a `veto` no job starts, and the run fails with that reason.
    pub fn perform(&self, veto: Option<&str>, jobs: &mut Vec<JobRecord>) -> Result<(), Failure> {
        let (scope, entered) = self.scope();
        let ready = veto.map_or(entered, |reason| Err(Failure::new(reason)));
        let step = Step::new(self, &scope).limited(self.pipeline.timeout);
        self.with_hooks(step, &self.pipeline.hooks, None, ready, || {
            self.pipeline.jobs.iter().try_for_each(|job| {
                step.check()?;
                self.perform_job(step, job, jobs).map_err(|failure| failure.within(format_args!("job `{}`", job.name)))
            })
        })
    }

    fn perform_job(&self, outer: Step<'_>, job: &Job, records: &mut Vec<JobRecord>) -> Result<(), Failure> {
        let started = now();
        let mut scope = outer.scope.clone();
        let entered = scope.enter(&job.environment, &self.secrets).map_err(Failure::from);
        self.introduce(&mut scope, Some(job));
        let step = outer.in_scope(&scope);
        let (mut attempts, mut details) = (0, Details::new());
        if self.pipeline.jobs.len() > 1 && !self.is_rehearsal {
            log::info!("{}: starting", log::printable(&self.full_name(job)));
        }
        let result = self.with_hooks(step, &job.hooks, job.timeout, entered, || {
            let mut delay = job.retry_delay;
            loop {
                attempts += 1;
                let Err(failure) = attempt(step.limited(job.timeout), job, &mut details) else { return Ok(()) };
                if attempts > job.retries || failure.is_final || self.is_rehearsal || step.check().is_err() {
                    return Err(failure);
                }
                log::warning!(
                    "{}: {}; retry {attempts} of {} in {}",
                    log::printable(&self.full_name(job)),
                    self.explain(&failure),
                    job.retries,
                    describe_duration(delay)
                );
                step.sleep(delay)
                    .map_err(|ended| ended.within(format_args!("{}; waiting to retry", failure.message)))?;
                delay = (delay * 2).min(LONGEST_RETRY_DELAY.max(job.retry_delay));
            }
        });
        let (outcome, exit_code) =
            result.as_ref().err().map_or((Outcome::Succeeded, 0), |failure| (failure.outcome, failure.exit_code));
        records.push(JobRecord {
            name: job.name.clone(),
            outcome,
            started,
            finished: now(),
            attempts,
            exit_code,
            details,
        });
        result
    }

    /// The same rules hold for a pipeline and for a job. `timeout` is for each list of hooks.
    fn with_hooks(
        &self,
        step: Step<'_>,
        hooks: &Hooks,
        timeout: Option<Duration>,
        ready: Result<(), Failure>,
        body: impl FnOnce() -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let limited = || step.limited(timeout);
        let mut result =
            ready.and_then(|()| self.run_hooks(limited(), "before", &hooks.before, None)).and_then(|()| body());
        let mut has_failed = result.is_err();
        if !has_failed {
            result = self.run_hooks(limited(), "success", &hooks.success, Some(&result));
            has_failed = result.as_ref().is_err_and(|failure| failure.outcome == Outcome::Interrupted);
        }
        let failure_hooks = if has_failed { hooks.failure.as_slice() } else { &[] };
        for (kind, commands) in [("failure", failure_hooks), ("always", &hooks.always)] {
            match self.run_hooks(limited().for_clean_up(), kind, commands, Some(&result)) {
                Err(failure) if result.is_err() => {
                    log::warning!("{}: {}", log::printable(&self.pipeline.name), self.explain(&failure));
                }
                cleaned_up => result = result.and(cleaned_up),
            }
        }
        result
    }

    fn run_hooks(
        &self,
        step: Step<'_>,
        kind: &str,
        commands: &[CommandLine],
        result: Option<&Result<(), Failure>>,
    ) -> Result<(), Failure> {
        if commands.is_empty() || self.is_rehearsal {
            return Ok(());
        }
        let mut scope = step.scope.clone();
        if let Some(result) = result {
            let failure = result.as_ref().err();
            scope.set("CRESTIC_EXIT_CODE", Some(failure.map_or(0, |failure| failure.exit_code).to_string()));
            scope.set("CRESTIC_ERROR", failure.map(|failure| self.explain(failure)));
        }
        let step = step.in_scope(&scope);
        commands.iter().zip(1..).try_for_each(|(line, number)| {
            let ran = step.command_for(line).and_then(|command| step.execute(command));
            ran.map_err(|failure| failure.within(format_args!("{kind} hook {number}")))
        })
    }

    /// A failure's message, masked and bounded.
    pub fn explain(&self, failure: &Failure) -> String {
        let mut message = self.secrets.mask(&failure.message).replace('\0', "");
        message.truncate(message.floor_char_boundary(MOST_MESSAGE_BYTES));
        message
    }

    /// Says what a job would do, in a rehearsal.
    pub fn foretell(&self, deed: &str) {
        let _ = writeln!(io::stdout(), "  would {}", log::printable(&self.secrets.mask(deed)));
    }
}

fn attempt(step: Step<'_>, job: &Job, details: &mut Details) -> Result<(), Failure> {
    match &job.action {
        Action::Command { line, stdin } => command_job::attempt(step, line, stdin.as_deref()),
        Action::Lambda(call) => super::lambda::attempt(step, job, call, details),
        Action::Restic(job) => super::restic::attempt(step, job, details),
    }
}
