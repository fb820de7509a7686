//! The top level of a config.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::{Value as Json, json};

use super::calendars::{self, CalendarMap};
use super::fields::{At, Field};
use super::flat::{self, FlatJobs, FlatKeys};
use super::ping_url::PingUrl;
use super::pipeline::{self, BrokenPipeline, Pipeline};
use super::reader::Reader;
use super::restic::{self, Repositories, RepositoryMap};
use super::section::{self, section};
use super::timing::{Defaults, Policy};
use super::yaml::{self, Node};
use crate::diagnostic::{Diagnostic, Severity};
use crate::schedule::Days;
use crate::time::Zone;

#[derive(Default)]
pub(super) struct Document {
    pub state_dir: Option<PathBuf>,
    pub pipelines: Vec<Pipeline>,
    pub broken: Vec<BrokenPipeline>,
    pub repositories: Repositories,
    pub is_flat: bool,
    /// Faults outside any pipeline. With one of these, nothing runs.
    pub general_faults: Vec<Diagnostic>,
}

/// Stands for `pipelines:`, whose items are read one by one so that a fault stays in its own.
pub(super) struct PipelineList;

impl Field for PipelineList {
    fn read(_: &Node<'_>, _: &mut Reader<'_>) -> Option<Self> {
        Some(Self)
    }

    fn schema() -> Json {
        json!({ "type": "array", "items": pipeline::schema() })
    }
}

section! {
    struct TopKeys {
        /// The time zone of schedules that name none. Default: the host's.
        "timezone" timezone: Zone,
        /// Where locks, state and history are kept. Default: `~/.crestic`.
        "state_dir" state_dir: String,
        /// Data for Kairos `external`, by the names that programs declare.
        "calendars" _calendars: CalendarMap,
        /// restic repositories, by the names that jobs use for them.
        "repositories" _repositories: RepositoryMap,
        /// The address to ping for pipelines that have none of their own.
        "healthcheck_url" healthcheck_url: At<String>,
    }
}

section! {
    struct ListKeys {
        /// The list of pipelines.
        required "pipelines" _pipelines: PipelineList,
    }
}

pub(super) fn read(text: &str, reader: &mut Reader<'_>) -> Document {
    let root = match yaml::parse(text) {
        Ok(root) if root.is_null() => {
            let ((), general_faults) =
                reader.scoped(|reader| reader.error(&(0..0), "the config is empty", "add `pipelines:`"));
            return Document { general_faults, ..Document::default() };
        }
        Ok(root) => root,
        Err(fault) => {
            let ((), general_faults) = reader.scoped(|reader| reader.report(Severity::Error, fault));
            return Document { general_faults, state_dir: salvage_state_dir(text, reader), ..Document::default() };
        }
    };
    if super::ryacron::is_form_of(&root) {
        return super::ryacron::read(&root, reader);
    }
    let is_flat = flat::is_form_of(&root);
    let ((top, shared_url), general_faults) = reader.scoped(|reader| {
        let mut top = if is_flat { read_top::<FlatKeys>(&root, reader) } else { read_top::<ListKeys>(&root, reader) };
        let shared_url = PingUrl::build(top.healthcheck_url.take(), reader);
        (top, shared_url)
    });
    restic::read_repositories(&root, reader);
    let defaults = Defaults { zone: top.timezone, days: Days::Unstated, policy: Policy::default() };
    let mut document =
        Document { state_dir: top.state_dir.map(|folder| reader.path(&folder)), general_faults, ..Document::default() };
    calendars::declare(&root, document.state_dir.as_ref(), reader);
    let mut flat_jobs = FlatJobs::of(&root, defaults);
    document.read_pipelines(root.get(if is_flat { "jobs" } else { "pipelines" }), reader, |node, reader| {
        let pipeline = if is_flat { flat_jobs.read_next(node, reader) } else { pipeline::read(node, defaults, reader) };
        Pipeline { healthcheck: pipeline.healthcheck.or_else(|| shared_url.clone()), ..pipeline }
    });
    calendars::warn_of_unused(reader);
    restic::tell_dumps_apart(&mut document.pipelines);
    Document { repositories: std::mem::take(&mut reader.repositories), is_flat, ..document }
}

fn read_top<List: section::Section>(root: &Node<'_>, reader: &mut Reader<'_>) -> TopKeys {
    section::read::<(TopKeys, List)>(root, reader).unwrap_or_default().0
}

impl Document {
    /// Sorts the items of `list` into pipelines that can run and broken ones.
    pub fn read_pipelines(
        &mut self,
        list: Option<&Node<'_>>,
        reader: &mut Reader<'_>,
        mut read_one: impl FnMut(&Node<'_>, &mut Reader<'_>) -> Pipeline,
    ) {
        let nodes = list.map_or(&[][..], Node::items);
        let mut keys = HashSet::with_capacity(nodes.len());
        self.pipelines.reserve(nodes.len());
        for node in nodes {
            let (pipeline, mut faults) = reader.scoped(|reader| {
                let pipeline = read_one(node, reader);
                if !pipeline.name.is_empty() && !keys.insert(pipeline.key.clone()) {
                    reader.error(
                        &pipeline::name_span(node),
                        format!("two pipelines are named `{}`", pipeline.name),
                        "rename one",
                    );
                }
                pipeline
            });
            if reader.is_overwhelmed() {
                self.general_faults.push(reader.give_up());
                self.pipelines.clear();
                return;
            }
            faults.extend(self.general_faults.first().cloned());
            if faults.is_empty() {
                self.pipelines.push(pipeline);
            } else {
                self.broken.push(BrokenPipeline { remains: pipeline, faults });
            }
        }
    }
}

/// The remembered ping addresses lie in the state folder, so that must be found in a file that does not parse.
fn salvage_state_dir(text: &str, reader: &Reader<'_>) -> Option<PathBuf> {
    let line = text.lines().find(|line| line.starts_with("state_dir:"))?;
    Some(reader.path(yaml::parse(line).ok()?.get("state_dir")?.text()?))
}

/// The JSON Schema of a config in any of its three forms.
pub fn schema() -> Json {
    let mut schema = section::schema::<(TopKeys, ListKeys)>();
    let lists = [flat::job_schema(), super::ryacron::job_schema()].map(|job| json!({ "type": "array", "items": job }));
    let description = "In place of `pipelines`: the jobs of Go crestic's older form, or ryacron's.";
    schema["properties"]["jobs"] = json!({ "description": description, "anyOf": lists });
    schema["required"] = json!([]);
    schema["oneOf"] = json!([{ "required": ["pipelines"] }, { "required": ["jobs"] }]);
    schema
}
