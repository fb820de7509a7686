//! `calendars:`, which feeds Kairos `external`. A calendar is read only once a pipeline asks for it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value as Json;

use super::fields::{AboveZero, At, Field, Named, unique_entries};
use super::reader::Reader;
use super::section::section;
use super::yaml::Node;
use super::{CommandLine, ConfigId, Input, LoadOptions, trust};
use crate::diagnostic::{Severity, Source, Span};
use crate::kairos::{self, External, Supplier, Supply, TableData};
use crate::schedule::calendar_data::{CalendarData, Edition, Feed, Refresh};
use crate::time::Instant;
use crate::{files, log, suggest};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

section! {
    struct CalendarKeys {
        /// An .ics feed, a CSV file or list of dates, or JSON as for `--supply`.
        "file" file: String,
        /// A command that prints what `file` could hold. Its last good output serves when it fails.
        "command" command: CommandLine,
        /// Where the data is complete, such as `2027..2028`. Default: the whole years that it spans.
        "covering" covering: At<String>,
        /// The longest that the command may take. Default: 30s.
        "timeout" timeout: AboveZero<Duration>,
    }
}

/// Stands for `calendars:`, whose entries are read apart so that a fault breaks only their users.
pub(super) struct CalendarMap;

impl Field for CalendarMap {
    fn read(_: &Node<'_>, _: &mut Reader<'_>) -> Option<Self> {
        Some(Self)
    }

    fn schema() -> Json {
        Named::<CalendarKeys>::schema()
    }
}

#[derive(Clone)]
enum Origin {
    File(PathBuf),
    Command(CommandLine, Duration),
}

struct Calendar {
    span: Span,
    /// Or else the first fault of its entry.
    origin: Result<Origin, String>,
    covering: Option<String>,
    /// None until a pipeline asks.
    loaded: Option<Result<Edition, String>>,
}

#[derive(Default)]
pub struct Calendars {
    declared: BTreeMap<String, Calendar>,
    /// Calendar files and kept copies. They move slots, but their changing is no change of schedule.
    pub inputs: Vec<Input>,
    /// Whether some pipeline depends on a command.
    pub has_command: bool,
    refresh: Refresh,
    dry_run: bool,
    /// Files and commands are checked as root's must be, before they are read or run.
    pub for_root: bool,
    overrides: Supply,
    state_dir: PathBuf,
    config_hash: String,
}

impl Calendars {
    pub fn new(config: &ConfigId, default_state_dir: PathBuf, options: LoadOptions<'_>) -> Self {
        let LoadOptions { calendar_commands: refresh, dry_run, for_root, .. } = options;
        Self {
            refresh,
            dry_run,
            for_root,
            overrides: options.supply.cloned().unwrap_or_default(),
            state_dir: default_state_dir,
            config_hash: config.short_hash().to_owned(),
            ..Self::default()
        }
    }
}

pub(super) fn declare(root: &Node<'_>, state_dir: Option<&PathBuf>, reader: &mut Reader<'_>) {
    if let Some(state_dir) = state_dir {
        reader.calendars.state_dir.clone_from(state_dir);
    }
    let entries = root.get("calendars").filter(|node| !node.is_null()).and_then(|node| unique_entries(node, reader));
    for (key, node) in entries.unwrap_or_default() {
        let Some(name) = String::read(key, reader) else { continue };
        let ((origin, covering), faults) = reader.scoped(|reader| read_entry(node, reader));
        let fault = faults.first().map(ToString::to_string);
        let origin = origin.filter(|_| fault.is_none()).ok_or(fault.unwrap_or_default());
        let calendar = Calendar { span: key.span.clone(), origin, covering, loaded: None };
        reader.calendars.declared.insert(name, calendar);
    }
}

fn read_entry(node: &Node<'_>, reader: &mut Reader<'_>) -> (Option<Origin>, Option<String>) {
    let (keys, faults) = reader.scoped(|reader| CalendarKeys::read(node, reader).unwrap_or_default());
    if let Some(covering) = &keys.covering
        && let Err(error) = kairos::check_covering(&covering.value)
    {
        reader.report_inside(covering, Severity::Error, error.into());
    }
    let origin = match (keys.file, keys.command) {
        (Some(file), None) => Some(Origin::File(reader.path(&file))),
        (None, Some(command)) => {
            Some(Origin::Command(command, keys.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0)))
        }
        _ => None,
    };
    if origin.is_none() && faults.is_empty() {
        reader.error(&node.span, "a calendar needs either `file:` or `command:`", "give one of them");
    }
    (origin, keys.covering.map(|covering| covering.value))
}

/// Call it once all pipelines are read. A pipeline with a fault may not have got as far as asking.
pub(super) fn warn_of_unused(reader: &mut Reader<'_>) {
    if reader.diagnostics.iter().any(|found| found.is_error()) {
        return;
    }
    let unused = reader.calendars.declared.iter().filter(|(_, calendar)| calendar.loaded.is_none());
    for (name, span) in unused.map(|(name, calendar)| (name.clone(), calendar.span.clone())).collect::<Vec<_>>() {
        let help = format!("declare `{name} = external(kind: dates)` in a premise, and use it in the schedule");
        reader.warning(&span, format!("no pipeline uses the calendar `{name}`"), help);
    }
}

impl Reader<'_> {
    fn load_calendar(&mut self, name: &str, origin: Origin, external: &External) -> Result<Edition> {
        let copy = match origin {
            Origin::File(path) => {
                let input = Input::of(path.clone());
                let since = input.modified.unwrap_or(self.now);
                self.calendars.inputs.push(input);
                if self.calendars.for_root {
                    trust::check(&path, 0)?;
                }
                let text = files::read_text(&path)?;
                Edition {
                    data: CalendarData::parse(&text)
                        .map_err(|fault| Source::new(&path, &text).locate(Severity::Error, fault))?,
                    since,
                    failure: None,
                }
            }
            Origin::Command(line, timeout) => self.run_calendar(name, &line, timeout, external)?,
        };
        if let CalendarData::Days(days) = &copy.data
            && days.part_day_events > 0
        {
            let message =
                format!("the calendar `{name}` has {} with a time of day", log::counted(days.part_day_events, "event"));
            self.warning(&self.calendars.declared[name].span.clone(), message, "only all-day events count");
        }
        Ok(copy)
    }

    fn run_calendar(
        &mut self,
        name: &str,
        line: &CommandLine,
        timeout: Duration,
        external: &External,
    ) -> Result<Edition> {
        let calendars = &self.calendars;
        if calendars.for_root {
            trust::check_command(line, &self.host.home, self.folder)?;
        }
        let words = match line {
            CommandLine::Shell(text) => &["/bin/sh".to_owned(), "-c".to_owned(), text.clone()][..],
            CommandLine::Argv(words) => words,
        };
        let mut command =
            Command::new(if words[0].contains('/') { self.path(&words[0]) } else { PathBuf::from(&words[0]) });
        command.args(&words[1..]).current_dir(self.folder);
        let file = format!("{}-{}.json", calendars.config_hash, &files::digest(name.as_bytes())[..16]);
        let copy_path = calendars.state_dir.join("calendars").join(file);
        let check = |data: &CalendarData| {
            data.table(external)
                .and_then(|table| table.check_form())
                .map_err(|fault| anyhow!("its command's output: {fault}"))
        };
        let copy = Feed { command, timeout, copy_path: copy_path.clone() }.read(
            name,
            (calendars.refresh, calendars.dry_run),
            self.now,
            check,
        );
        self.calendars.inputs.push(Input::of(copy_path));
        self.calendars.has_command = true;
        copy
    }
}

impl Supplier for Reader<'_> {
    fn supply(&mut self, external: &External) -> Result<TableData, (String, String)> {
        if let Some(table) = self.calendars.overrides.find(external) {
            return Ok(table.clone());
        }
        let declared = &self.calendars.declared;
        let Some((name, calendar)) = external.keys.iter().find_map(|key| Some((key, declared.get(key)?))) else {
            let name = external.keys.last().map_or("", String::as_str);
            let near = suggest::nearest(name, declared.keys().map(String::as_str))
                .map(|near| format!("`calendars:` has `{near}`; is one of them misspelt?"));
            let help =
                near.unwrap_or_else(|| format!("add `calendars: {{ {name}: {{ file: {name}.ics }} }}` to the config"));
            return Err((format!("the config has no calendar `{name}`"), help));
        };
        let failed = |message: &str| (format!("calendar `{name}`: {message}"), String::new());
        let (covering, origin) = (calendar.covering.clone(), calendar.origin.clone().map_err(|fault| failed(&fault))?);
        let loaded = match &calendar.loaded {
            Some(loaded) => loaded.clone(),
            None => self.load_calendar(name, origin, external).map_err(|error| format!("{error:#}")),
        };
        self.calendars.declared.entry(name.clone()).and_modify(|calendar| calendar.loaded = Some(loaded.clone()));
        let Edition { data, since, failure } = loaded.map_err(|message| failed(&message))?;
        let table = data.table(external).map_err(|message| failed(&message))?;
        complete(TableData { failure, ..table }, covering, since).ok_or_else(|| {
            (failed("it has no dates").0, "if that is right for now, say for which time with `covering:`".to_owned())
        })
    }
}

/// Fills in what the data does not say. None if its coverage is unknown.
fn complete(mut table: TableData, covering: Option<String>, since: Instant) -> Option<TableData> {
    if let Some(covering) = covering {
        (table.covering, table.may_exceed_coverage) = (covering, true);
    }
    if table.asof.is_empty() {
        table.asof = since.date_naive().to_string();
    }
    (!table.covering.is_empty()).then_some(table)
}
