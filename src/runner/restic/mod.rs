//! Jobs that drive restic, and single restic commands asked for by hand.
//!
//! A `Session` is a turn at one repository, with its password at hand. Every `Call` made in it pays
//! about half a second for key derivation, so what can be learnt without restic is kept in `Memory`.

mod backup;
mod call;
mod catalogue;
mod copy;
mod dump;
mod errand;
mod lifeline;
mod listener;
mod memory;
mod password;
mod place;
mod queue;
mod retention;
mod session;
mod sources;
mod stale_locks;
mod summary;
mod trouble;

use std::thread;

pub use errand::Errand;

use super::failure::Failure;
use super::run::Details;
use super::step::Step;
use crate::config::Action;
use crate::config::restic::{Flags, ResticJob, Task, Upkeep};
use crate::log;
use place::Place;
use retention::{Owner, Plan};
use session::Session;

const DRY_RUN: [&str; 2] = ["--dry-run", "-n"];

pub fn attempt(step: Step<'_>, job: &ResticJob, details: &mut Details) -> Result<(), Failure> {
    match perform(step, job, details) {
        Err(failure) if step.run.is_rehearsal && !failure.is_final && may_be_prepared(step) => {
            log::warning!("unless a hook or a command mends it first: {}", step.run.explain(&failure));
            Ok(())
        }
        result => result,
    }
}

/// Whether something that a rehearsal leaves out could mount a disk or write a file.
fn may_be_prepared(step: Step<'_>) -> bool {
    let pipeline = step.run.pipeline;
    !pipeline.hooks.before.is_empty()
        || pipeline.jobs.iter().any(|job| !job.hooks.before.is_empty() || !matches!(job.action, Action::Restic(_)))
}

fn perform(step: Step<'_>, job: &ResticJob, details: &mut Details) -> Result<(), Failure> {
    match &job.task {
        Task::Backup(backup) => backup::attempt(step, job, backup, details),
        Task::Copy { source, upkeep } => copy::attempt(step, job, source, *upkeep, details),
        _ if step.run.is_rehearsal => {
            step.run.foretell(&format!("run restic {} on the repository {}", job.type_name(), job.repository.name));
            Ok(())
        }
        Task::Check | Task::Prune => Session::open(step, Place::of(&job.repository, step), &job.options)?
            .call(job.type_name(), &job.options)
            .run(),
        Task::Forget(retention) if !retention.has_policy() => Ok(()),
        Task::Forget(retention) => {
            let session = Session::open(step, Place::of(&job.repository, step), &retention.0)?;
            Plan::make(&session, retention, &Owner::this_host(&session))?.carry_out(&session, details)
        }
    }
}

/// What follows new snapshots: a check, and only if that passes, retention for those of `owner`.
fn look_after(session: &Session<'_>, upkeep: Upkeep, owner: &Owner, details: &mut Details) -> Result<(), Failure> {
    let run = session.step().run;
    let retention = &session.place.repository.retention;
    let plan = || if upkeep.forget { Plan::make(session, retention, owner) } else { Ok(Plan::Nothing) };
    let check =
        || if upkeep.check && !run.is_rehearsal { session.call("check", &Flags::default()).run() } else { Ok(()) };
    // Planning takes no lock, so it can share the wait. On a terminal both might ask for a passphrase.
    let plan = if listener::shows_progress() {
        check().and_then(|()| plan())
    } else {
        thread::scope(|threads| {
            let planner = threads.spawn(plan);
            check().and(planner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    };
    plan?.carry_out(session, details)
}
