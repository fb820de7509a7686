//! Go crestic's older form: a top-level list of `jobs`, each of which becomes a pipeline.

use std::collections::HashSet;

use super::document::PipelineList;
use super::fields::At;
use super::job::{self, Position};
use super::ping_url::PingUrl;
use super::pipeline::{self, Pipeline};
use super::reader::Reader;
use super::section::{self, section};
use super::timing::{Defaults, Policy, ScheduleKeys};
use super::yaml::{Node, Value};
use crate::diagnostic::Severity;

section! {
    pub(super) struct FlatKeys {
        /// The list of jobs, each with a `cron` of its own.
        "jobs" _jobs: PipelineList,
    }
}

section! {
    struct OwnKeys {
        /// The address to ping for this job, in place of the config's.
        "healthcheck_url" healthcheck_url: At<String>,
    }
}

/// What a flat job has that belongs to its pipeline.
type PipelineKeys = (OwnKeys, ScheduleKeys);

/// For a config that is not ryacron's, which has top-level `jobs` too.
pub(super) fn is_form_of(root: &Node<'_>) -> bool {
    root.entries().iter().any(|(key, _)| key.text() == Some("jobs")) && root.get("pipelines").is_none()
}

pub(super) fn job_schema() -> serde_json::Value {
    job::schema_with::<PipelineKeys>()
}

/// Reads the jobs one after another, and gives each pipeline a name of its own.
pub(super) struct FlatJobs {
    defaults: Defaults,
    written_names: HashSet<String>,
    given_names: HashSet<String>,
}

impl FlatJobs {
    pub fn of(root: &Node<'_>, defaults: Defaults) -> Self {
        let jobs = root.get("jobs").map_or(&[][..], Node::items);
        let written_names = jobs.iter().filter_map(|job| job.get("name")?.text()).map(str::to_owned).collect();
        Self { defaults, written_names, given_names: HashSet::new() }
    }

    pub fn read_next(&mut self, node: &Node<'_>, reader: &mut Reader<'_>) -> Pipeline {
        let (for_pipeline, for_job) = split(node);
        let (own, schedule): PipelineKeys = section::read(&for_pipeline, reader).unwrap_or_default();
        let position = Position { index: self.given_names.len(), missing_file: Severity::Error };
        let job = job::read(&for_job, position, reader);
        let written = node.get("name").and_then(Node::text).filter(|name| !name.is_empty());
        let name = written
            .or(job.as_ref().map(|job| job.name.as_str()))
            .map_or_else(|| format!("job-{}", position.index + 1), str::to_owned);
        let name = At { value: self.unique(name, node, reader), span: pipeline::name_span(node) };
        let rerun_interrupted = job.as_ref().is_some_and(|job| job.action.is_repeatable());
        Pipeline {
            schedule: schedule.build(self.defaults, reader),
            policy: Policy { rerun_interrupted, ..self.defaults.policy },
            healthcheck: PingUrl::build(own.healthcheck_url, reader),
            jobs: job.into_iter().collect(),
            ..Pipeline::named(pipeline::checked_name(name, reader))
        }
    }

    /// Go crestic let jobs share a name.
    fn unique(&mut self, mut name: String, node: &Node<'_>, reader: &mut Reader<'_>) -> String {
        if self.given_names.contains(&name) {
            let is_free = |other: &String| !self.given_names.contains(other) && !self.written_names.contains(other);
            let other = (2_u32..).map(|number| format!("{name}-{number}")).find(is_free).unwrap_or_default();
            let message = format!("an earlier job is named `{name}` too, so this one's pipeline is `{other}`");
            reader.warning(&pipeline::name_span(node), message, "rename one, so that their order does not matter");
            name = other;
        }
        self.given_names.insert(name.clone());
        name
    }
}

/// The keys of the pipeline, and those of its job.
fn split<'a>(node: &Node<'a>) -> (Node<'a>, Node<'a>) {
    use section::Section;
    let (for_pipeline, for_job): (Vec<_>, Vec<_>) = (node.entries().iter().cloned())
        .partition(|(key, _)| PipelineKeys::keys().any(|known| key.text() == Some(known.name)));
    let map = |entries: Vec<_>| Node { span: node.span.clone(), value: Value::Map(entries.into()) };
    (map(for_pipeline), if node.entries().is_empty() { node.clone() } else { map(for_job) })
}
