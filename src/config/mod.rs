//! Each form of input, read into one checked model, with located faults.

mod calendars;
mod command;
mod conditions;
pub mod crontab;
mod document;
pub mod env_file;
mod environment;
mod fields;
mod flat;
mod identity;
mod job;
mod kairos;
mod lambda;
mod ping_url;
mod pipeline;
mod reader;
pub mod restic;
mod ryacron;
mod scripts;
mod section;
mod timing;
pub mod trust;
mod unit_settings;
mod yaml;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

pub use command::{CommandLine, Hooks};
pub use conditions::Conditions;
pub use document::schema;
pub use environment::{Environment, Variables};
pub use identity::{ConfigId, locate, pipeline_key, resolve_path, search_path};
pub use job::{Action, Job};
pub use lambda::{Backend, Endpoint, Lambda, Payload, find_cargo_program};
pub use ping_url::PingUrl;
pub use pipeline::{BrokenPipeline, Pipeline};
pub use timing::{CatchUp, Overlap, Policy, Uncovered};
pub use unit_settings::{Directives, UnitSettings};

use crate::diagnostic::{Diagnostic, Source};
use crate::host::Host;
use crate::kairos::Supply;
use crate::schedule::calendar_data::Refresh;
use crate::time::Instant;
use crate::{files, log, suggest};
use calendars::Calendars;
use document::Document;
use reader::Reader;

#[derive(Clone, Copy, Debug, Default)]
pub struct LoadOptions<'a> {
    /// Also look for the users, files and programs that the config names. A run finds out anyway.
    pub check_host: bool,
    /// System units will run it, so it is not even read if another user can change it.
    pub for_root: bool,
    /// The state folder if the config names none or cannot be read. Default: `~/.crestic`.
    pub fallback_state_dir: Option<&'a Path>,
    /// When the commands under `calendars:` are run.
    pub calendar_commands: Refresh,
    /// What those commands print is not kept.
    pub dry_run: bool,
    /// Data that comes before that of `calendars:`.
    pub supply: Option<&'a Supply>,
}

#[derive(Debug)]
pub struct Config {
    pub id: ConfigId,
    pub state_dir: PathBuf,
    /// The pipelines that can run, in the order written.
    pub pipelines: Vec<Pipeline>,
    pub broken: Vec<BrokenPipeline>,
    pub repositories: restic::Repositories,
    /// Whether it has Go crestic's older form, in which each job is a pipeline.
    pub is_flat: bool,
    /// Faults outside any pipeline. With one of these, no pipeline can run.
    pub general_faults: Vec<Diagnostic>,
    /// Every error and warning, in the order of the file.
    pub diagnostics: Vec<Diagnostic>,
    /// The config, and each file that it names whose contents decide when timers fire.
    pub inputs: Vec<Input>,
    /// Whether a schedule depends on a command, whose output no file watch can follow.
    pub has_calendar_command: bool,
}

/// A file as it was when the config was loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub path: PathBuf,
    pub modified: Option<Instant>,
    /// Inode, size and change time, which differ after any save.
    version: Option<(u64, u64, i64, i64)>,
}

impl Input {
    pub fn of(path: PathBuf) -> Self {
        let file = fs::metadata(&path).ok();
        Self {
            modified: file.as_ref().and_then(|file| file.modified().ok()).map(Instant::from),
            version: file.map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec())),
            path,
        }
    }

    /// When it was last written, renamed or otherwise changed.
    pub fn last_touched(&self) -> Option<Instant> {
        self.version.and_then(|(.., seconds, nanoseconds)| Instant::from_timestamp(seconds, nanoseconds as u32))
    }

    pub fn has_changed(&self) -> bool {
        self.version != Self::of(self.path.clone()).version
    }
}

impl Config {
    /// Never fails: whatever is wrong, even a missing file, is among the faults.
    pub fn load(path: &Path, host: &Host, options: LoadOptions<'_>) -> Self {
        let id = ConfigId::of(path);
        let mut inputs = vec![Input::of(id.path().to_owned())];
        let default_state_dir = options.fallback_state_dir.map_or_else(|| host.home.join(".crestic"), Path::to_owned);
        let mut has_calendar_command = false;
        let trusted = if options.for_root { trust::check(id.path(), 0) } else { Ok(()) };
        let (document, mut diagnostics) = match trusted.and_then(|()| files::read_text(path)) {
            Ok(text) => {
                let source = Source::new(id.path(), &text);
                let mut reader = Reader::new(&source, host, id.folder(), options.check_host);
                let typed = std::path::absolute(path).unwrap_or_default();
                reader.typed_folder = typed.parent().unwrap_or(id.folder());
                reader.calendars = Calendars::new(&id, default_state_dir.clone(), options);
                let document = document::read(&text, &mut reader);
                reader.schedule_inputs.sort_by(|a, b| a.path.cmp(&b.path));
                reader.schedule_inputs.dedup_by(|later, first| later.path == first.path);
                inputs.extend(reader.schedule_inputs);
                // Fresh calendar data is no change of schedule, so it must not date one.
                inputs.extend(reader.calendars.inputs.into_iter().map(|input| Input { modified: None, ..input }));
                has_calendar_command = reader.calendars.has_command;
                (document, reader.diagnostics)
            }
            Err(error) => {
                let faults = vec![Diagnostic::of_file(id.path(), format!("{error:#}"), "")];
                (Document { general_faults: faults.clone(), ..Document::default() }, faults)
            }
        };
        diagnostics.sort_by(|a, b| {
            (&a.file, a.line, a.column, &a.fault.message).cmp(&(&b.file, b.line, b.column, &b.fault.message))
        });
        // An anchor's fault is found once for each alias.
        diagnostics.dedup();
        Self {
            state_dir: document.state_dir.unwrap_or(default_state_dir),
            pipelines: document.pipelines,
            broken: document.broken,
            repositories: document.repositories,
            is_flat: document.is_flat,
            general_faults: document.general_faults,
            diagnostics,
            inputs,
            has_calendar_command,
            id,
        }
    }

    pub fn is_valid(&self) -> bool {
        !self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// Prints every error and warning, and fails if there is an error.
    pub fn report(&self) -> Result<()> {
        self.diagnostics.iter().for_each(Diagnostic::print);
        let errors = self.diagnostics.iter().filter(|found| found.is_error()).count();
        if !self.is_valid() {
            bail!("{} has {}", self.id.path().display(), log::counted(errors, "fault"));
        }
        Ok(())
    }

    /// Whether a file has been saved since it was read.
    pub fn is_stale(&self) -> bool {
        self.inputs.iter().any(Input::has_changed)
    }

    /// When the config or a file that it names was last saved.
    pub fn modified(&self) -> Option<Instant> {
        self.inputs.iter().filter_map(|input| input.modified).max()
    }

    /// Every pipeline that has a name, whether or not it can run.
    pub fn all_named(&self) -> impl Iterator<Item = &Pipeline> + Clone {
        self.pipelines
            .iter()
            .chain(self.broken.iter().map(|broken| &broken.remains))
            .filter(|pipeline| !pipeline.name.is_empty())
    }

    /// The pipeline with this name, or why it cannot run.
    pub fn pipeline(&self, name: &str) -> Result<&Pipeline> {
        if let Some(pipeline) = self.pipelines.iter().find(|pipeline| pipeline.name == name) {
            return Ok(pipeline);
        }
        if let Some(faults) = self.faults_of(name) {
            bail!("{faults}");
        }
        let hint = suggest::hint(name, self.all_named().map(|pipeline| pipeline.name.as_str()));
        bail!("{} has no pipeline named `{name}`; {hint}", self.id.path().display())
    }

    /// What breaks the pipeline with this name or its namesake, a line for each fault.
    pub fn faults_of(&self, name: &str) -> Option<String> {
        let own = self.broken.iter().find(|broken| broken.remains.name == name);
        let faults = own.map_or(&self.general_faults, |broken| &broken.faults);
        (!faults.is_empty()).then(|| summarise(faults))
    }
}

/// A line for each of the first few faults.
pub fn summarise(faults: &[Diagnostic]) -> String {
    faults.iter().take(10).map(Diagnostic::to_string).collect::<Vec<_>>().join("\n")
}
