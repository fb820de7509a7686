//! A turn at one repository, with what restic needs to open it.

use std::ffi::OsString;

use super::call::Call;
use super::password::{self, Password};
use super::place::Place;
use super::queue::Turn;
use super::stale_locks;
use super::trouble::Trouble;
use crate::config::restic::Flags;
use crate::log;
use crate::runner::failure::Failure;
use crate::runner::scope::Scope;
use crate::runner::step::Step;

/// Flags that say how to reach a repository. Those among a job's options go to each of its calls.
const CONNECTION: [&str; 17] = [
    "--cacert",
    "--cache-dir",
    "--compression",
    "--http-user-agent",
    "--insecure-no-password",
    "--insecure-tls",
    "--key-hint",
    "--limit-download",
    "--limit-upload",
    "--no-cache",
    "--option",
    "-o",
    "--pack-size",
    "--password-file",
    "--retry-lock",
    "--stuck-request-timeout",
    "--tls-client-cert",
];

pub struct Session<'a> {
    pub place: Place<'a>,
    pub password: Password,
    pub connection: Flags,
    /// What the repository's `env` and `env_file` set, in order.
    pub own_variables: Vec<(String, Option<OsString>)>,
    outer: Step<'a>,
    scope: Scope,
    clears_locks: bool,
    _turn: Turn,
}

impl<'a> Session<'a> {
    pub fn open(step: Step<'a>, place: Place<'a>, options: &Flags) -> Result<Self, Failure> {
        let turn = Turn::wait(&place, step)?;
        Self::in_turn(step, place, options, turn)?.tidied()
    }

    pub fn in_turn(step: Step<'a>, place: Place<'a>, options: &Flags, turn: Turn) -> Result<Self, Failure> {
        let repository = place.repository;
        let within = |failure: Failure| failure.within(format_args!("repository {}", repository.name));
        let mut scope = step.scope.clone();
        scope.add(&repository.variables, &step.run.secrets).map_err(|error| within(error.into()))?;
        let own_variables = scope.variables()[step.scope.variables().len()..].to_vec();
        // The repository's own password outranks an inherited one, whatever their forms.
        let forms = password::FORMS.map(|form| format!("RESTIC_{form}"));
        let is_own = |form: &&String| own_variables.iter().any(|(name, _)| name == *form);
        if repository.password_command.is_none() && forms.iter().any(|form| is_own(&form)) {
            forms.iter().filter(|form| !is_own(form)).for_each(|form| scope.set(form, None::<&str>));
        }
        // Without it restic works with no cache, and says so only in passing.
        if scope.variable("HOME").is_none() {
            scope.set("HOME", Some(scope.home.clone()));
        }
        if place.exists() == Some(true) {
            place.memory.note_seen();
        }
        let password = Password::find(repository, step.in_scope(&scope)).map_err(within)?;
        Ok(Self {
            place,
            password,
            connection: options.only(&CONNECTION),
            own_variables,
            outer: step,
            scope,
            clears_locks: false,
            _turn: turn,
        })
    }

    /// Without the locks that crestic's own killed runs left.
    pub fn tidied(mut self) -> Result<Self, Failure> {
        if !self.outer.run.is_rehearsal {
            stale_locks::clear(&self)?;
            self.clears_locks = true;
        }
        Ok(self)
    }

    pub fn step(&self) -> Step<'_> {
        self.outer.in_scope(&self.scope)
    }

    pub fn name(&self) -> &str {
        &self.place.repository.name
    }

    pub fn call<'s>(&'s self, verb: &'s str, flags: &Flags) -> Call<'s> {
        Call::new(self, verb, flags)
    }

    /// Creates a repository that has never been seen and is not there, with the chunker of `source`
    /// so that copied data deduplicates. Says whether there is one now, which in a rehearsal may not be so.
    pub fn create_if_new(&self, source: Option<&Session<'_>>) -> Result<bool, Failure> {
        if self.place.memory.has_seen() || self.probe()? {
            return Ok(true);
        }
        if self.outer.run.is_rehearsal {
            self.outer.run.foretell(&format!("create the repository {}", self.name()));
            return Ok(false);
        }
        log::info!("creating the repository {}", log::printable(self.name()));
        let mut flags = Flags::default();
        if source.is_some() {
            flags = flags.with("--copy-chunker-params", None);
        }
        self.call("init", &flags).reading_from(source).without_lock().run().map(|()| true)
    }

    fn probe(&self) -> Result<bool, Failure> {
        if let Some(exists) = self.place.exists() {
            return Ok(exists);
        }
        let (ended, _) = self.call("cat", &Flags::default()).operands(["config"]).without_lock().capture_quietly()?;
        if ended.trouble() == Some(Trouble::NoRepository) { Ok(false) } else { ended.judge().map(|()| true) }
    }
}

/// restic 0.14 leaves a lock that it took just before it was stopped. A remote repository may be what
/// hung, so there the next run sees to it.
impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.outer = self.outer.for_clean_up();
        if self.clears_locks
            && self.place.list("locks").is_some_and(|locks| !locks.is_empty())
            && let Err(failure) = stale_locks::clear(self)
        {
            log::warning!("cannot look for a lock that restic left: {}", self.outer.run.explain(&failure));
        }
    }
}
