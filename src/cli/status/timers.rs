//! Whether systemd is set to wake each pipeline.

use super::problem::{Kind, Problem};
use crate::config::{Config, Pipeline};
use crate::host::Host;
use crate::ledger::{Ledger, Waker};
use crate::systemd::{self, Inspection, Scope, TimerProblem};
use crate::time::Instant;

pub enum Timers {
    Installed(Inspection),
    /// Something else does the waking. If that stops, slots become overdue.
    Unwanted,
    /// The same for every pipeline with a schedule.
    Trouble(Problem),
}

impl Timers {
    pub fn look(config: &Config, ledger: &Ledger, host: &Host, now: Instant) -> Self {
        let missing =
            |why| Self::Trouble(Problem::fault(Kind::TimerMissing, format!("{why}; run `crestic install-units`")));
        match systemd::inspect(config, host, now) {
            Ok(Some(inspection)) => Self::Installed(inspection),
            Ok(None) => match ledger.last_waker() {
                Some(Waker::Timers) => missing("this config's units are gone"),
                None if Scope::System.is_running() => missing("nothing wakes this config yet"),
                Some(Waker::Other) | None => Self::Unwanted,
            },
            Err(error) => Self::Trouble(Problem::fault(Kind::Unreadable, format!("its timer: {error:#}"))),
        }
    }

    pub fn problems(&self, pipeline: &Pipeline) -> Vec<Problem> {
        match self {
            _ if pipeline.schedule.is_by_hand() => Vec::new(),
            Self::Unwanted => Vec::new(),
            Self::Trouble(problem) => vec![problem.clone()],
            Self::Installed(inspection) => {
                let own = inspection.problems.get(&pipeline.name).map(|problem| {
                    let (kind, what) = match problem {
                        TimerProblem::Missing => (Kind::TimerMissing, "systemd has none for it"),
                        TimerProblem::Inactive => (Kind::TimerInactive, "it is stopped, failed or masked"),
                        TimerProblem::OutOfStep => (Kind::TimerOutOfStep, "its units differ from the config"),
                    };
                    Problem::fault(kind, format!("{what}; run `crestic sync`"))
                });
                let lingering = inspection.user_without_lingering.as_ref().map(|user| {
                    Problem::fault(
                        Kind::NoLingering,
                        format!("timers stop at logout; run `loginctl enable-linger {user}`"),
                    )
                });
                own.into_iter().chain(lingering).collect()
            }
        }
    }
}
