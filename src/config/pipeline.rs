//! A pipeline: jobs in order, with a schedule and a policy.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::command::{HookKeys, Hooks};
use super::conditions::{ConditionKeys, Conditions};
use super::environment::{self, Environment, EnvironmentKeys};
use super::fields::{AboveZero, At, Field};
use super::identity::pipeline_key;
use super::job::{self, Job, Position};
use super::ping_url::PingUrl;
use super::reader::Reader;
use super::section::{self, section};
use super::timing::{Defaults, Policy, PolicyKeys, ScheduleKeys};
use super::unit_settings::{UnitSettingKeys, UnitSettings};
use super::yaml::Node;
use crate::diagnostic::{Diagnostic, Severity, Span};
use crate::host;
use crate::schedule::Schedule;

/// A name travels as one argument and one environment variable, which the kernel bounds.
const MAX_NAME_BYTES: usize = 10_000;

#[derive(Clone, Debug)]
pub struct Pipeline {
    pub name: String,
    /// The name as it stands in file and unit names.
    pub key: String,
    pub schedule: Schedule,
    pub policy: Policy,
    pub healthcheck: Option<PingUrl>,
    pub timeout: Option<Duration>,
    pub user: Option<String>,
    pub environment: Environment,
    pub conditions: Conditions,
    pub hooks: Hooks,
    pub units: UnitSettings,
    pub jobs: Vec<Job>,
    /// It has no `jobs:` at all, not even an empty list.
    pub omits_jobs: bool,
    /// Whether jobs have been left out, for `crestic backup --job`.
    pub is_partial: bool,
}

impl Pipeline {
    /// A pipeline with nothing in it, for other forms of config and for single commands to fill.
    pub fn named(name: String) -> Self {
        Self {
            key: pipeline_key(&name),
            name,
            schedule: Schedule::ByHand,
            policy: Policy::default(),
            healthcheck: None,
            timeout: None,
            user: None,
            environment: Environment::default(),
            conditions: Conditions::default(),
            hooks: Hooks::default(),
            units: UnitSettings::default(),
            jobs: Vec::new(),
            omits_jobs: false,
            is_partial: false,
        }
    }
}

/// A pipeline that cannot run, with as much as could be read of it.
#[derive(Clone, Debug)]
pub struct BrokenPipeline {
    /// Its name is empty if it has none.
    pub remains: Pipeline,
    pub faults: Vec<Diagnostic>,
}

/// Stands for `jobs:`, which is read after the keys that its jobs depend on.
struct JobList;

impl Field for JobList {
    fn read(_: &Node<'_>, _: &mut Reader<'_>) -> Option<Self> {
        Some(Self)
    }

    fn schema() -> Json {
        json!({ "type": "array", "items": job::schema() })
    }
}

section! {
    struct PipelineKeys {
        /// Unique in the config. State and units belong to this name.
        required "name" name: At<String>,
        /// The steps, run in order until one fails.
        "jobs" _jobs: JobList,
        /// A healthchecks.io address, or one like it, to ping at each start, success and failure.
        "healthcheck_url" healthcheck_url: At<String>,
        /// The longest that a whole run may take.
        "timeout" timeout: AboveZero<Duration>,
        /// The user that jobs and hooks run as. The runner must be root.
        "user" user: At<String>,
        /// What must hold before a slot runs. Until it does, the slot stays owed.
        "conditions" conditions: ConditionKeys,
        /// Commands to run around the jobs.
        "hooks" hooks: HookKeys,
        /// Settings to add to this pipeline's units.
        "systemd" systemd: UnitSettingKeys,
    }
}

type AllKeys = ((PipelineKeys, ScheduleKeys), (PolicyKeys, EnvironmentKeys));

/// Reads as much as it can. The caller learns of faults from the reader.
pub(super) fn read(node: &Node<'_>, defaults: Defaults, reader: &mut Reader<'_>) -> Pipeline {
    let ((keys, schedule), (policy, environment)): AllKeys = section::read(node, reader).unwrap_or_default();
    let hooks: Hooks = keys.hooks.unwrap_or_default().into();
    let jobs = read_jobs(node, &hooks, reader);
    let repeatable = !jobs.is_empty() && jobs.iter().all(|job| job.action.is_repeatable());
    if reader.check_host
        && let Some(user) = &keys.user
        && let Err(error) = host::find_user(&user.value)
    {
        reader.error(&user.span, format!("{error:#}"), "create the user, or name another");
    }
    Pipeline {
        schedule: schedule.build(defaults, reader),
        policy: policy.build(Policy { rerun_interrupted: repeatable, ..defaults.policy }),
        healthcheck: PingUrl::build(keys.healthcheck_url, reader),
        timeout: keys.timeout.map(|timeout| timeout.0),
        user: keys.user.map(|user| user.value),
        environment: environment::build(environment, reader, Severity::Error),
        conditions: keys.conditions.unwrap_or_default().build(reader),
        units: keys.systemd.unwrap_or_default().build(reader),
        hooks,
        jobs,
        omits_jobs: node.get("jobs").is_none(),
        ..Pipeline::named(keys.name.map(|name| checked_name(name, reader)).unwrap_or_default())
    }
}

pub(super) fn checked_name(name: At<String>, reader: &mut Reader<'_>) -> String {
    if name.value.trim().is_empty() || name.value.len() > MAX_NAME_BYTES {
        reader.error(
            &name.span,
            format!("a name must not be blank or longer than {MAX_NAME_BYTES} bytes"),
            "choose another",
        );
        return String::new();
    }
    name.value
}

fn read_jobs(pipeline: &Node<'_>, hooks: &Hooks, reader: &mut Reader<'_>) -> Vec<Job> {
    let nodes = pipeline.get("jobs").map_or(&[][..], Node::items);
    if nodes.is_empty() && !pipeline.entries().is_empty() {
        reader.warning(&name_span(pipeline), "this pipeline has no jobs, so it always succeeds", "add `jobs:`");
    }
    let mut jobs = Vec::with_capacity(nodes.len());
    let mut names = HashSet::new();
    for (index, node) in nodes.iter().enumerate() {
        let missing_file = if index == 0 && hooks.before.is_empty() { Severity::Error } else { Severity::Warning };
        jobs.extend(job::read(node, Position { index, missing_file }, reader));
        if let Some(name) = node.get("name").and_then(Node::text).filter(|name| !names.insert(*name)) {
            reader.error(&name_span(node), format!("this pipeline has two jobs named `{name}`"), "rename one");
        }
    }
    jobs
}

/// The place to point at for a fault of a whole pipeline or job.
pub(super) fn name_span(node: &Node<'_>) -> Span {
    node.get("name").unwrap_or(node).span.clone()
}

pub(super) fn schema() -> Json {
    section::schema::<AllKeys>()
}
