//! One step of a pipeline.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::command::{CommandLine, HookKeys, Hooks};
use super::environment::{self, Environment, EnvironmentKeys};
use super::fields::{AboveZero, At, Field, keywords};
use super::lambda::{Lambda, LambdaKeys};
use super::reader::Reader;
use super::restic::{
    BackupKeys, CheckKeys, CopyKeys, Flags, ForgetKeys, PruneKeys, Repository, ResticJob, TargetKeys, Task, UpkeepKeys,
};
use super::section::{self, Section, section};
use super::yaml::Node;
use crate::diagnostic::Severity;

const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Job {
    pub name: String,
    pub action: Action,
    pub environment: Environment,
    pub hooks: Hooks,
    /// For each attempt, and for each list of hooks.
    pub timeout: Option<Duration>,
    pub retries: u32,
    /// Before the first retry. It doubles with each further one.
    pub retry_delay: Duration,
}

impl Job {
    /// A job with no hooks, limits or surroundings of its own.
    pub fn plain(name: String, action: Action) -> Self {
        let (environment, hooks) = Default::default();
        Self { name, action, environment, hooks, timeout: None, retries: 0, retry_delay: DEFAULT_RETRY_DELAY }
    }
}

#[derive(Clone, Debug)]
pub enum Action {
    Command { line: CommandLine, stdin: Option<String> },
    Lambda(Box<Lambda>),
    Restic(Box<ResticJob>),
}

impl Action {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Command { .. } => "command",
            Self::Lambda(_) => "lambda",
            Self::Restic(job) => job.type_name(),
        }
    }

    /// Whether doing it twice does no harm.
    pub fn is_repeatable(&self) -> bool {
        match self {
            Self::Command { .. } | Self::Lambda(_) => false,
            Self::Restic(job) => job.adds_snapshots(),
        }
    }

    /// The commands that it runs for the user.
    pub fn commands(&self) -> Vec<&CommandLine> {
        match self {
            Self::Command { line, .. } => vec![line],
            Self::Lambda(_) => Vec::new(),
            Self::Restic(job) => job.commands(),
        }
    }

    /// The files that the runner reads for it, whoever it runs as.
    pub fn files(&self) -> Vec<&Path> {
        if let Self::Restic(job) = self { job.files() } else { Vec::new() }
    }

    fn default_retries(&self) -> u32 {
        if let Self::Restic(job) = self { job.default_retries() } else { 0 }
    }
}

#[derive(Clone, Copy)]
enum JobType {
    Command,
    Lambda,
    Backup,
    Copy,
    Check,
    Forget,
    Prune,
}

keywords!(JobType {
    "command" => JobType::Command,
    "lambda" => JobType::Lambda,
    "backup" => JobType::Backup,
    "copy" => JobType::Copy,
    "check" => JobType::Check,
    "forget" => JobType::Forget,
    "prune" => JobType::Prune,
});

section! {
    pub(super) struct JobKeys {
        /// What kind of job this is.
        required "type" _type: String,
        /// Unique in its pipeline. Default: its type and position, such as `command-2`.
        "name" name: At<String>,
        /// Commands to run around this job.
        "hooks" hooks: HookKeys,
        /// The longest that one attempt, or one list of this job's hooks, may take.
        "timeout" timeout: AboveZero<Duration>,
        /// How often to try again after a failure. Default: 3 on a remote repository, otherwise 0.
        "retries" retries: u32,
        /// The wait before the first retry, doubled for each further one. Default: 10s.
        "retry_delay" retry_delay: Duration,
    }
}

section! {
    struct CommandKeys {
        /// Text for the shell, or a list of a program and its arguments.
        required "command" command: CommandLine,
        /// Text for the command's standard input. Default: none.
        "stdin" stdin: String,
    }
}

/// The keys of a job of one type.
type KeysWith<Own> = (Own, (JobKeys, EnvironmentKeys));

/// Where a job stands in its pipeline.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub index: usize,
    /// How grave it is that a file which the job needs does not exist yet.
    pub missing_file: Severity,
}

pub(super) fn read(node: &Node<'_>, position: Position, reader: &mut Reader<'_>) -> Option<Job> {
    let job_type = node.get("type").map_or(Some(JobType::Command), |written| JobType::read(written, reader))?;
    match job_type {
        JobType::Command => read_as(node, position, reader, |keys: CommandKeys, _| {
            Some(Action::Command { line: keys.command?, stdin: keys.stdin })
        }),
        JobType::Lambda => read_as(node, position, reader, |keys: LambdaKeys, reader| {
            Some(Action::Lambda(Box::new(keys.build(reader, position.missing_file)?)))
        }),
        JobType::Backup => {
            read_restic(node, position, reader, |(keys, upkeep): (BackupKeys, UpkeepKeys), _, reader| {
                Some(keys.build(upkeep.into(), node, reader))
            })
        }
        JobType::Copy => read_restic(node, position, reader, |(keys, upkeep): (CopyKeys, UpkeepKeys), to, reader| {
            keys.build(upkeep.into(), to?, reader)
        }),
        JobType::Check => read_restic(node, position, reader, |keys: CheckKeys, _, _| {
            Some((keys.options.unwrap_or_default(), Task::Check))
        }),
        JobType::Forget => {
            read_restic(node, position, reader, |keys: ForgetKeys, to, reader| Some(keys.build(to?, node, reader)))
        }
        JobType::Prune => read_restic(node, position, reader, |keys: PruneKeys, _, _| {
            Some((keys.options.unwrap_or_default(), Task::Prune))
        }),
    }
}

fn read_restic<Own: Section>(
    node: &Node<'_>,
    position: Position,
    reader: &mut Reader<'_>,
    build_task: impl FnOnce(Own, Option<&Repository>, &mut Reader<'_>) -> Option<(Flags, Task)>,
) -> Option<Job> {
    read_as(node, position, reader, |(own, target): (Own, TargetKeys), reader| {
        let repository = target.build(node, reader);
        let (options, task) = build_task(own, repository.as_deref(), reader)?;
        Some(Action::Restic(Box::new(ResticJob { repository: repository?, options, task })))
    })
}

fn read_as<Own: Section>(
    node: &Node<'_>,
    position: Position,
    reader: &mut Reader<'_>,
    build_action: impl FnOnce(Own, &mut Reader<'_>) -> Option<Action>,
) -> Option<Job> {
    let (own, (keys, environment)): KeysWith<Own> = section::read(node, reader)?;
    let environment = environment::build(environment, reader, position.missing_file);
    let action = build_action(own, reader)?;
    let name = keys.name.map(|name| name.value).filter(|name| !name.is_empty());
    Some(Job {
        name: name.unwrap_or_else(|| format!("{}-{}", action.type_name(), position.index + 1)),
        environment,
        hooks: keys.hooks.unwrap_or_default().into(),
        timeout: keys.timeout.map(|timeout| timeout.0),
        retries: keys.retries.unwrap_or(action.default_retries()),
        retry_delay: keys.retry_delay.unwrap_or(DEFAULT_RETRY_DELAY),
        action,
    })
}

pub(super) fn schema() -> Json {
    schema_with::<()>()
}

/// For a form whose jobs have `Extra` keys.
pub(super) fn schema_with<Extra: Section>() -> Json {
    fn of_type<Own: Section, Extra: Section>(name: &str) -> Json {
        let mut schema = section::schema::<(KeysWith<Own>, Extra)>();
        schema["properties"]["type"]["const"] = json!(name);
        schema
    }
    json!({ "anyOf": [
        of_type::<CommandKeys, Extra>("command"),
        of_type::<LambdaKeys, Extra>("lambda"),
        of_type::<((BackupKeys, UpkeepKeys), TargetKeys), Extra>("backup"),
        of_type::<((CopyKeys, UpkeepKeys), TargetKeys), Extra>("copy"),
        of_type::<(CheckKeys, TargetKeys), Extra>("check"),
        of_type::<(ForgetKeys, TargetKeys), Extra>("forget"),
        of_type::<(PruneKeys, TargetKeys), Extra>("prune"),
    ] })
}
