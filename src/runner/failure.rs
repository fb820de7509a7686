//! Why a step, a job or a run did not succeed.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use crate::ledger::Outcome;

#[derive(Clone, Debug)]
pub struct Failure {
    pub outcome: Outcome,
    /// As a shell would give it: 124 for a timeout, 127 if nothing started, 128 plus a signal.
    pub exit_code: i32,
    pub message: String,
    /// Trying again cannot help.
    pub is_final: bool,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { outcome: Outcome::Failed, exit_code: 1, message: message.into(), is_final: false }
    }

    pub fn timed_out(message: String) -> Self {
        Self { outcome: Outcome::TimedOut, exit_code: 124, ..Self::new(message) }
    }

    pub fn interrupted() -> Self {
        Self { outcome: Outcome::Interrupted, exit_code: 143, is_final: true, ..Self::new("interrupted by a signal") }
    }

    pub fn unless_success(status: ExitStatus) -> Result<(), Self> {
        let (exit_code, message) = match (status.code(), status.signal()) {
            (Some(0), _) => return Ok(()),
            (Some(code), _) => (code, format!("exit status {code}")),
            (None, signal) => {
                let signal = signal.unwrap_or_default();
                (
                    128 + signal,
                    format!("killed by {}", signal_hook::low_level::signal_name(signal).unwrap_or("a signal")),
                )
            }
        };
        Err(Self { exit_code, ..Self::new(message) })
    }

    /// Says where it happened.
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::new(format!("{error:#}"))
    }
}
