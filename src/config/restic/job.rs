//! Jobs of the types `backup`, `copy`, `check`, `forget` and `prune`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::dump_names::FILE_NAME_FLAG;
use super::flags::Flags;
use super::repository::Repository;
use super::retention::Retention;
use crate::config::command::{CommandLine, can_run};
use crate::config::fields::At;
use crate::config::reader::Reader;
use crate::config::section::section;
use crate::config::yaml::Node;

/// Catch-up often starts before the network is back.
const RETRIES_IF_REMOTE: u32 = 3;

const LISTS_OF_FILES: [&str; 3] = ["--files-from", "--files-from-verbatim", "--files-from-raw"];

#[derive(Clone, Debug)]
pub struct ResticJob {
    /// The one that it writes to or looks after.
    pub repository: Arc<Repository>,
    pub options: Flags,
    pub task: Task,
}

#[derive(Clone, Debug)]
pub enum Task {
    Backup(Backup),
    Copy { source: Arc<Repository>, upkeep: Upkeep },
    Check,
    Forget(Retention),
    Prune,
}

#[derive(Clone, Debug)]
pub struct Backup {
    pub input: Input,
    pub allow_empty: bool,
    pub forgives_xattr_errors: bool,
    pub upkeep: Upkeep,
}

#[derive(Clone, Debug)]
pub enum Input {
    /// As written. A list of files in the options may name more.
    Paths(Vec<PathBuf>),
    Dump(CommandLine),
}

/// What follows a backup or a copy.
#[derive(Clone, Copy, Debug)]
pub struct Upkeep {
    pub check: bool,
    pub forget: bool,
}

impl ResticJob {
    pub fn type_name(&self) -> &'static str {
        match self.task {
            Task::Backup(_) => "backup",
            Task::Copy { .. } => "copy",
            Task::Check => "check",
            Task::Forget(_) => "forget",
            Task::Prune => "prune",
        }
    }

    pub fn adds_snapshots(&self) -> bool {
        matches!(self.task, Task::Backup(_) | Task::Copy { .. })
    }

    pub fn repositories(&self) -> impl Iterator<Item = &Arc<Repository>> {
        let source = if let Task::Copy { source, .. } = &self.task { Some(source) } else { None };
        [&self.repository].into_iter().chain(source)
    }

    pub fn lists_files(&self) -> bool {
        self.options.has(&LISTS_OF_FILES)
    }

    pub(in crate::config) fn default_retries(&self) -> u32 {
        if self.repositories().any(|repository| repository.is_remote()) { RETRIES_IF_REMOTE } else { 0 }
    }

    pub(in crate::config) fn commands(&self) -> Vec<&CommandLine> {
        let dump =
            if let Task::Backup(Backup { input: Input::Dump(line), .. }) = &self.task { Some(line) } else { None };
        self.repositories().filter_map(|repository| repository.password_command.as_ref()).chain(dump).collect()
    }

    /// The files that the runner itself reads for it.
    pub(in crate::config) fn files(&self) -> Vec<&Path> {
        let files = self.repositories().flat_map(|it| it.variables.files.iter().chain(&it.password_file));
        files.map(PathBuf::as_path).collect()
    }
}

section! {
    pub struct TargetKeys {
        /// The repository to work on, by its name under `repositories`.
        "to" to: Arc<Repository>,
        /// Another word for `to`.
        "repository" repository: Arc<Repository>,
    }
}

section! {
    pub struct UpkeepKeys {
        /// Whether `restic check` follows. Default: true.
        "check" check: bool,
        /// Whether the repository's `forget_options` are then applied to this job's snapshots. Default: true.
        "forget" forget: bool,
    }
}

section! {
    pub struct BackupKeys {
        /// The files and folders to back up. The job fails if one is missing.
        "from" from: Vec<At<String>>,
        /// A command whose output is backed up, in place of `from`. If it fails, no snapshot is made.
        "stdin_command" stdin_command: At<CommandLine>,
        /// The name of that output in the snapshot. Default: `stdin`, or `PIPELINE.JOB` if other jobs would use that too.
        "stdin_filename" stdin_filename: String,
        /// Flags for `restic backup`, such as `tag` and `exclude`.
        "options" options: At<Flags>,
        /// Whether a folder that held files last time may now be empty. Default: false.
        "allow_empty" allow_empty: bool,
        /// Whether extended attributes that cannot be read are only a warning. Default: false.
        "ignore_x_attrs_error" ignore_x_attrs_error: bool,
    }
}

section! {
    pub struct CopyKeys {
        /// The repository to copy from. It is never created.
        required "from" from: At<Arc<Repository>>,
        /// Flags for `restic copy`. `host`, `tag` and `path` select the snapshots.
        "options" options: Flags,
    }
}

section! {
    pub struct CheckKeys {
        /// Flags for `restic check`, such as `read-data-subset`.
        "options" options: Flags,
    }
}

section! {
    pub struct ForgetKeys {
        /// Flags for `restic forget`, on top of the repository's `forget_options`. `keep-` rules replace all of those.
        "options" options: Retention,
    }
}

section! {
    pub struct PruneKeys {
        /// Flags for `restic prune`, such as `max-unused`.
        "options" options: Flags,
    }
}

impl TargetKeys {
    pub(in crate::config) fn build(self, job: &Node<'_>, reader: &mut Reader<'_>) -> Option<Arc<Repository>> {
        match (job.get("to"), job.get("repository")) {
            (None, None) => reader.error(&job.span, "`to` is missing", "add `to:` with the name of a repository"),
            (Some(_), Some(second)) => reader.error(&second.span, "`repository` means the same as `to`", "remove one"),
            _ => {}
        }
        if reader.check_host && !can_run("restic", reader) {
            let place = job.get("type").unwrap_or(job);
            reader.warning(&place.span, "found no program `restic`", "install it before this job runs");
        }
        self.to.or(self.repository)
    }
}

impl From<UpkeepKeys> for Upkeep {
    fn from(keys: UpkeepKeys) -> Self {
        Self { check: keys.check.unwrap_or(true), forget: keys.forget.unwrap_or(true) }
    }
}

impl BackupKeys {
    pub(in crate::config) fn build(self, upkeep: Upkeep, job: &Node<'_>, reader: &mut Reader<'_>) -> (Flags, Task) {
        let written = self.options.unwrap_or(At { value: Flags::default(), span: job.span.clone() });
        let (mut options, from) = (written.value, self.from.unwrap_or_default());
        if options.has(&["--dry-run", "-n"]) {
            reader.warning(&written.span, "with `dry-run` this job succeeds and saves nothing", "remove it");
        }
        let input = match self.stdin_command {
            Some(command) => {
                if !from.is_empty() || options.has(&LISTS_OF_FILES) {
                    reader.error(&command.span, "a job backs up either files or a command's output", "make two jobs");
                }
                Input::Dump(command.value)
            }
            None if options.has(&["--stdin-from-command"]) && !from.is_empty() => {
                Input::Dump(CommandLine::Argv(from.into_iter().map(|word| word.value).collect()))
            }
            None => {
                if options.has(&["--stdin"]) {
                    reader.error(&written.span, "nothing would feed restic's input", "use `stdin_command:`");
                } else if from.is_empty() && !options.has(&LISTS_OF_FILES) && job.get("stdin_command").is_none() {
                    reader.error(&job.span, "this job has nothing to back up", "add `from:` or `stdin_command:`");
                }
                Input::Paths(from.into_iter().map(|source| checked_source(source, reader)).collect())
            }
        };
        if let Some(name) = &self.stdin_filename {
            options = options.with(FILE_NAME_FLAG, Some(name));
        }
        let backup = Backup {
            input,
            allow_empty: self.allow_empty.unwrap_or(false),
            forgives_xattr_errors: self.ignore_x_attrs_error.unwrap_or(false),
            upkeep,
        };
        (options.without(&["--stdin", "--stdin-from-command"]), Task::Backup(backup))
    }
}

fn checked_source(source: At<String>, reader: &mut Reader<'_>) -> PathBuf {
    if source.value.trim().is_empty() {
        reader.error(&source.span, "this path is empty", "name a file or a folder");
    } else if reader.check_host
        && source.value.starts_with('/')
        && Path::new(&source.value).try_exists().ok() == Some(false)
    {
        let message = format!("there is no {}", source.value);
        reader.warning(&source.span, message, "the job fails unless it is there when the job runs");
    }
    source.value.into()
}

impl CopyKeys {
    pub(in crate::config) fn build(
        self,
        upkeep: Upkeep,
        to: &Repository,
        reader: &mut Reader<'_>,
    ) -> Option<(Flags, Task)> {
        let source = self.from?;
        if source.value.location == to.location {
            reader.error(&source.span, "this job would copy a repository into itself", "change `from` or `to`");
        }
        Some((self.options.unwrap_or_default(), Task::Copy { source: source.value, upkeep }))
    }
}

impl ForgetKeys {
    pub(in crate::config) fn build(self, to: &Repository, job: &Node<'_>, reader: &mut Reader<'_>) -> (Flags, Task) {
        let retention = to.retention.overridden_by(&self.options.unwrap_or_default());
        if !retention.has_policy() {
            let help = "add a rule such as `keep-daily: 7` to `options` or to the repository's `forget_options`";
            reader.warning(&job.span, "there is no policy, so this job forgets nothing", help);
        }
        (Flags::default(), Task::Forget(retention))
    }
}
