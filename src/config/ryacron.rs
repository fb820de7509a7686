//! ryacron's form: each of its jobs is a pipeline with one Lambda call.

use std::path::Path;
use std::time::Duration;

use super::document::{Document, PipelineList};
use super::fields::{AboveZero, At};
use super::job::{Action, Job};
use super::lambda::LambdaKeys;
use super::pipeline::{self, Pipeline};
use super::reader::Reader;
use super::section::{self, section};
use super::timing::{CatchUp, Defaults, Overlap, Policy, ScheduleKeys};
use super::yaml::Node;
use crate::diagnostic::{Fault, Severity};
use crate::schedule::Days;
use crate::time::Zone;
use crate::{host, suggest};

section! {
    struct TopKeys {
        /// The time zone of every schedule.
        required "timezone" timezone: Zone,
        /// Where locks, state and history are kept. Default: `~/.crestic`.
        "state_dir" state_dir: String,
        /// The functions to call, each on its own schedule.
        required "jobs" _jobs: PipelineList,
    }
}

section! {
    struct JobKeys {
        /// Unique in the config. State and units belong to this name.
        required "name" name: At<String>,
        /// A cron expression of six fields, seconds first. Day of month and weekday must both match.
        required "schedule" schedule: At<String>,
        /// The longest that one call may take. Default: 900.
        "timeout_seconds" timeout_seconds: AboveZero<u32>,
        /// How many calls may go on at once. A slot that comes at the limit is skipped. Default: 1.
        "max_concurrent_runs" max_concurrent_runs: AboveZero<u32>,
    }
}

/// Goes by near names too, so that a file with a slip in it gets the errors of its own form.
pub(super) fn is_form_of(root: &Node<'_>) -> bool {
    let Some(jobs) = entry_like(root, &["jobs"]).filter(|_| entry_like(root, &["pipelines"]).is_none()) else {
        return false;
    };
    let has = |node, keys: &[&str]| entry_like(node, keys).is_some();
    let is_call = |job| has(job, &["schedule", "function", "payload", "timeout_seconds"]) && !has(job, &["type"]);
    let is_restic_job = |job| has(job, &["type", "cron", "from"]);
    let may_be_flat = has(root, &["healthcheck_url"]) || jobs.items().iter().any(is_restic_job);
    !has(root, &["repositories"]) && (jobs.items().iter().any(is_call) || !may_be_flat)
}

fn entry_like<'n, 'a>(map: &'n Node<'a>, names: &[&str]) -> Option<&'n Node<'a>> {
    let is_like = |key: &str| !key.starts_with("x-") && suggest::nearest(key, names.iter().copied()).is_some();
    map.entries().iter().find(|(key, _)| key.text().is_some_and(is_like)).map(|(_, value)| value)
}

pub(super) fn read(root: &Node<'_>, reader: &mut Reader<'_>) -> Document {
    let (top, general_faults) = reader.scoped(|reader| section::read::<TopKeys>(root, reader).unwrap_or_default());
    let policy = Policy { catch_up: CatchUp::None, overlap: Overlap::Skip, ..Policy::default() };
    let defaults = Defaults { zone: top.timezone, days: Days::Both, policy };
    let mut document =
        Document { state_dir: top.state_dir.map(|folder| reader.path(&folder)), general_faults, ..Document::default() };
    document.read_pipelines(root.get("jobs"), reader, |node, reader| read_job(node, defaults, reader));
    document
}

pub(super) fn job_schema() -> serde_json::Value {
    section::schema::<(JobKeys, LambdaKeys)>()
}

fn read_job(node: &Node<'_>, defaults: Defaults, reader: &mut Reader<'_>) -> Pipeline {
    let (keys, mut call): (JobKeys, LambdaKeys) = section::read(node, reader).unwrap_or_default();
    if let Some(file) = call.payload.as_mut().and_then(|payload| payload.value.file.as_mut()) {
        prefer_file_beside_link(file, reader);
    }
    let name = keys.name.map(|name| pipeline::checked_name(name, reader)).unwrap_or_default();
    let job = call.build(reader, Severity::Error).map(|lambda| Job {
        timeout: keys.timeout_seconds.map(|seconds| Duration::from_secs(seconds.0.into())),
        ..Job::plain(name.clone(), Action::Lambda(Box::new(lambda)))
    });
    let schedule = keys.schedule.filter(|text| {
        check_dialect(&text.value).map_err(|fault| reader.report_inside(text, Severity::Error, fault)).is_ok()
    });
    Pipeline {
        schedule: ScheduleKeys { cron: schedule.map(|text| vec![text]), ..ScheduleKeys::default() }
            .build(defaults, reader),
        policy: Policy { max_concurrent_runs: keys.max_concurrent_runs.map_or(1, |limit| limit.0), ..defaults.policy },
        jobs: job.into_iter().collect(),
        ..Pipeline::named(name)
    }
}

/// Refuses what ryacron refuses. Above all, a forgotten field must not turn seconds into minutes.
fn check_dialect(text: &str) -> Result<(), Fault> {
    let fields: Vec<&str> = text.split_whitespace().collect();
    let fault = |message: &str, help: &str| Err(Fault::new(0..text.len(), message, help));
    if fields.len() != 6 || text.contains(['@', '=']) {
        let help = "write `second minute hour day-of-month month weekday`, such as `0 30 9 * * *`";
        return fault("a `schedule` has exactly six fields, seconds first", help);
    }
    if fields.iter().any(|field| field.split(',').any(|part| part.starts_with('/'))) {
        return fault("a step needs a start", "write `*/20`, not `/20`");
    }
    if fields[3].to_uppercase().contains("LW") {
        return fault("a `schedule` has no `LW`", "use `L`, or a day such as `28W`");
    }
    Ok(())
}

/// ryacron starts from the config's path as typed, which differs if that is a link.
fn prefer_file_beside_link(file: &mut At<String>, reader: &mut Reader<'_>) {
    let beside_link = host::expand(Path::new(&file.value), &reader.host.home, reader.typed_folder);
    let Ok(found) = beside_link.canonicalize() else { return };
    if reader.path(&file.value).canonicalize().ok() != Some(found) {
        let message = "this file lies beside a link to the config, and timers look beside the config itself";
        reader.warning(&file.span, message, format!("write {} if timers are to use it", beside_link.display()));
        file.value = beside_link.to_string_lossy().into_owned();
    }
}
