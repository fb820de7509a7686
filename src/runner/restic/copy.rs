//! Jobs of type `copy`.

use super::catalogue::Series;
use super::place::Place;
use super::queue::Turn;
use super::retention::Owner;
use super::session::Session;
use super::{look_after, password};
use crate::config::restic::{Flags, Repository, ResticJob, Upkeep};
use crate::log;
use crate::runner::failure::Failure;
use crate::runner::run::Details;
use crate::runner::scope::Scope;
use crate::runner::step::Step;

const FILTERS: [&str; 4] = ["--host", "-H", "--tag", "--path"];

/// A first copy may bring thousands.
const IDS_RECORDED: usize = 20;

pub fn attempt(
    step: Step<'_>,
    job: &ResticJob,
    source: &Repository,
    upkeep: Upkeep,
    details: &mut Details,
) -> Result<(), Failure> {
    let (from, to) = (Place::of(source, step), Place::of(&job.repository, step));
    if from.identity == to.identity {
        let message = format!("the repositories {} and {} are one and the same", source.name, job.repository.name);
        return Err(Failure { is_final: true, ..Failure::new(message) });
    }
    if step.run.is_rehearsal {
        step.run.foretell(&format!("copy snapshots from {} to {}", source.name, job.repository.name));
        return Ok(());
    }
    if from.exists() == Some(false) {
        let name = &source.name;
        return Err(Failure::new(format!(
            "the repository {name} does not exist, and the source of a copy is never created"
        )));
    }
    let (from_turn, to_turn) = Turn::wait_for_both(&from, &to, step)?;
    let for_source = job.options.without(&["--key-hint", "--password-file", "--insecure-no-password"]);
    let source_scope = scope_for_source(step.scope);
    let from = Session::in_turn(step.in_scope(&source_scope), from, &for_source, from_turn)?.tidied()?;
    let to = Session::in_turn(step, to, &job.options, to_turn)?.tidied()?;
    to.create_if_new(Some(&from))?;

    let mut copied = Vec::new();
    let result = to.call("copy", &job.options).reading_from(Some(&from)).watch(|line| {
        copied.extend(line.strip_prefix("snapshot ").and_then(|rest| rest.strip_suffix(" saved")).map(str::to_owned));
    });
    let earlier = details.get("snapshots_copied").and_then(|count| count.as_u64()).unwrap_or(0);
    details.insert("snapshots_copied".to_owned(), (earlier + copied.len() as u64).into());
    if !copied.is_empty() {
        copied.truncate(IDS_RECORDED);
        details.insert("snapshot_ids".to_owned(), copied.into());
    }
    result?;

    let filters = job.options.only(&FILTERS);
    let retention = &job.repository.retention;
    let needs_owner = upkeep.forget && retention.has_policy() && !retention.selects_for_itself();
    let series = if needs_owner { selected(&from, &filters)? } else { Vec::new() };
    drop(from);
    look_after(&to, upkeep, &Owner::Copy { series, filters }, details)
}

/// restic's `RESTIC_FROM_` variables, if any is set, stand for the source's password.
fn scope_for_source(scope: &Scope) -> Scope {
    let values = password::FORMS.map(|form| (form, scope.variable(&format!("RESTIC_FROM_{form}"))));
    let mut scope = scope.clone();
    if values.iter().any(|(_, value)| value.is_some()) {
        values.into_iter().for_each(|(form, value)| scope.set(&format!("RESTIC_{form}"), value));
    }
    scope
}

fn selected(source: &Session<'_>, filters: &Flags) -> Result<Vec<Series>, Failure> {
    let mut series: Vec<Series> = source.call("snapshots", filters).without_lock().json()?.unwrap_or_default();
    if series.is_empty() {
        log::warning!("this job selects no snapshot in the repository {}", log::printable(source.name()));
    }
    series.sort();
    series.dedup();
    Ok(series)
}
