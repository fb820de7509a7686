//! One run of the restic program.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde::de::DeserializeOwned;

use super::lifeline::Lifeline;
use super::listener::{self, Hearing, Line, Listener};
use super::session::Session;
use super::stale_locks::Started;
use super::trouble::{Complaints, Ended, Trouble};
use crate::config::restic::{Flag, Flags};
use crate::host;
use crate::runner::capture::Capture;
use crate::runner::failure::Failure;
use crate::runner::process::Process;

/// restic reads these once, for both ends of a copy.
const BACK_END_PREFIXES: [&str; 8] = ["AWS_", "AZURE_", "B2_", "GOOGLE_", "OS_", "RCLONE_", "RESTIC_REST_", "ST_"];

pub struct Call<'a> {
    session: &'a Session<'a>,
    source: Option<&'a Session<'a>>,
    verb: &'a str,
    flags: Flags,
    operands: Vec<OsString>,
    takes_lock: bool,
}

impl<'a> Call<'a> {
    pub fn new(session: &'a Session<'a>, verb: &'a str, flags: &Flags) -> Self {
        let stated: Vec<&str> = flags.0.iter().map(|flag| flag.name.as_str()).collect();
        let flags = session.connection.without(&stated).and(flags);
        let call = Self { session, source: None, verb, flags, operands: Vec::new(), takes_lock: true };
        if session.step().run.is_rehearsal { call.without_lock() } else { call }
    }

    pub fn operands(mut self, operands: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.operands.extend(operands.into_iter().map(|operand| operand.as_ref().to_owned()));
        self
    }

    pub fn reading_from(self, source: Option<&'a Session<'a>>) -> Self {
        Self { source, ..self }
    }

    pub fn without_lock(self) -> Self {
        let flags = self.flags.without(&["--no-lock"]).with("--no-lock", None);
        Self { flags, takes_lock: false, ..self }
    }

    /// Shows what restic prints. Anything but exit status 0 is a failure.
    pub fn run(self) -> Result<(), Failure> {
        self.watch(|_| {})
    }

    /// The same, with a look at each line of its standard output.
    pub fn watch(self, mut look: impl FnMut(&str) + Send) -> Result<(), Failure> {
        let hear = |line: Line<'_>| {
            if !line.is_error {
                look(line.text);
            }
            Some(line.text.to_owned())
        };
        self.supervise(self.command()?, Hearing::Live, hear, Process::wait)?.judge()
    }

    /// Keeps its output to itself. What it complains of is in the failure, if there is one.
    pub fn capture_quietly(self) -> Result<(Ended<'a>, String), Failure> {
        let mut command = self.command()?;
        let output = Capture::stdout_of(&mut command)?;
        // From 0.17 restic waits up to a quarter of an hour for a server, which must not look like a hang.
        let hear = |line: Line<'_>| line.text.contains("retrying after").then(|| line.text.to_owned());
        let ended = self.supervise(command, Hearing::Errors, hear, Process::wait)?;
        Ok((ended, String::from_utf8_lossy(&output.bytes()?).into_owned()))
    }

    /// Its JSON output. `None` if it printed nothing.
    pub fn json<T: DeserializeOwned>(mut self) -> Result<Option<T>, Failure> {
        self.flags = self.flags.with("--json", None);
        let verb = self.verb;
        let (ended, output) = self.capture_quietly()?;
        ended.judge()?;
        let value = serde_json::Deserializer::from_str(&output).into_iter::<Option<T>>().next().transpose();
        value
            .map(Option::flatten)
            .map_err(|error| Failure::new(format!("cannot read what restic {verb} printed: {error}")))
    }

    /// With words exactly as a person typed them in `folder`, and with their input and output.
    pub fn pass_through(self, words: &[OsString], folder: &Path) -> Result<(), Failure> {
        let mut command = self.command()?;
        command.args(words).current_dir(folder).env("PWD", folder).stdin(Stdio::inherit()).stdout(Stdio::inherit());
        let hear = |line: Line<'_>| Some(line.text.to_owned());
        self.supervise(command, Hearing::Interactive, hear, Process::wait)?.judge()
    }

    pub fn command(&self) -> Result<Command, Failure> {
        let (session, step) = (self.session, self.session.step());
        let mut command = step.command("restic")?;
        command.arg(self.verb).args(self.flags.0.iter().map(|flag| argument(flag, &step.scope.home)));
        if step.run.is_rehearsal && session.place.folder.is_some() && !self.flags.has(&["--no-cache"]) {
            command.arg("--no-cache");
        }
        if !self.operands.is_empty() {
            command.arg("--").args(&self.operands);
        }
        if let Some(source) = self.source {
            share_variables(source, session, &mut command)?;
        }
        for (prefix, end) in [("RESTIC_", Some(session)), ("RESTIC_FROM_", self.source)] {
            let Some(end) = end else { continue };
            command
                .env(format!("{prefix}REPOSITORY"), &end.place.address)
                .env_remove(format!("{prefix}REPOSITORY_FILE"));
            end.password.hand_to(&mut command, prefix);
        }
        Ok(command)
    }

    /// Runs `command`. `hear` turns each line into what is shown, while `wait` sees the process to its end.
    pub fn supervise(
        &self,
        mut command: Command,
        hearing: Hearing,
        mut hear: impl FnMut(Line<'_>) -> Option<String> + Send,
        wait: impl FnOnce(Process<'a>) -> Result<std::process::ExitStatus, Failure>,
    ) -> Result<Ended<'a>, Failure> {
        let step = self.session.step();
        let listener = Listener::attach(&mut command, hearing)?;
        let _lifeline = Lifeline::tie_to(&mut command)?;
        // Only 0.17 and later remove their lock on SIGTERM.
        let process = step.spawn(command, Signal::INT).map_err(|failure| Failure { is_final: true, ..failure })?;
        let places = || [Some(self.session), self.source].into_iter().flatten().map(|end| &end.place);
        let mut started = Started::now(&process);
        let lockable: Vec<_> = places().filter(|_| self.takes_lock).map(|place| &place.memory).collect();

        let mut complaints = Complaints::default();
        let hear_all = |line: Line<'_>| {
            let text = if line.is_error { listener::in_words(line.text) } else { line.text.into() };
            if line.is_error {
                complaints.add(&text);
            }
            hear(Line { text: &text, ..line })
        };
        let status = started.noted_in(&lockable, || listener.listen(step.run, hear_all, || wait(process)))?;
        let ended = Ended { session: self.session, source: self.source, verb: self.verb, status, complaints };
        for place in places() {
            if !ended.may_have_left_lock() {
                started.forget(&place.memory);
            }
            let is_proof = match ended.trouble() {
                // Some commands succeed without looking at the repository.
                None => matches!(status.code(), Some(0 | 3)) && !["version", "help", "cache"].contains(&self.verb),
                Some(trouble) => self.source.is_none() && matches!(trouble, Trouble::WrongPassword | Trouble::Locked),
            };
            if place.exists().unwrap_or(is_proof) {
                place.memory.note_seen();
            }
        }
        Ok(ended)
    }
}

/// In one word, since restic would take the `2` of `--verbose 2` for a path. It does not expand `~` either.
fn argument(flag: &Flag, home: &Path) -> OsString {
    let mut word = OsString::from(&flag.name);
    if let Some(value) = &flag.value {
        word.push("=");
        word.push(if value.starts_with("~/") {
            host::expand(Path::new(value), home, home)
        } else {
            PathBuf::from(value)
        });
    }
    word
}

/// Gives a copy the source's variables too. The destination's win, unless only the source is remote.
fn share_variables(source: &Session<'_>, destination: &Session<'_>, restic: &mut Command) -> Result<(), Failure> {
    let is_remote = |end: &Session<'_>| end.place.repository.is_remote();
    for (name, _) in &source.own_variables {
        let value = source.step().scope.variable(name);
        let is_contested = destination.own_variables.iter().any(|(other, _)| other == name)
            && destination.step().scope.variable(name) != value;
        let is_for_back_end = BACK_END_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        if is_contested && is_for_back_end && is_remote(source) && is_remote(destination) {
            let message = format!(
                "the repositories {} and {} set {name} differently, but restic has one environment for both; \
                 reach one of them through rclone",
                source.name(),
                destination.name()
            );
            return Err(Failure { is_final: true, ..Failure::new(message) });
        }
        if !is_contested || (is_remote(source) && !is_remote(destination)) {
            restic.envs(
                value.map(|value| (if name == "RESTIC_KEY_HINT" { "RESTIC_FROM_KEY_HINT" } else { name }, value)),
            );
        }
    }
    Ok(())
}
