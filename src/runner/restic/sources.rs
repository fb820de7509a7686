//! Looking at a backup's sources first, because restic is content with missing and empty ones.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use super::listener::{Hearing, Line};
use super::session::Session;
use super::trouble::Trouble;
use crate::config::restic::Flags;
use crate::host;
use crate::log;
use crate::runner::failure::Failure;
use crate::runner::process::Process;
use crate::runner::scope::Scope;

const NOTE: &str = "sources.json";

pub struct Source {
    /// A relative path stays so, since it decides where the files stand in a snapshot.
    pub argument: PathBuf,
    /// As a snapshot names it.
    pub absolute: PathBuf,
}

impl Source {
    pub fn of(written: &Path, scope: &Scope) -> Self {
        let expanded = host::expand(written, &scope.home, &scope.workdir);
        let mut absolute = PathBuf::new();
        for part in expanded.components() {
            if part == Component::ParentDir {
                absolute.pop();
            } else {
                absolute.push(part);
            }
        }
        Self { argument: if written.starts_with("~") { expanded } else { written.to_owned() }, absolute }
    }

    pub fn name(&self) -> String {
        self.absolute.to_string_lossy().into_owned()
    }
}

/// Fails if one is missing, or held files last time and holds none now.
pub fn check(sources: &[Source], allow_empty: bool, session: &Session<'_>) -> Result<(), Failure> {
    let memory = &session.place.memory;
    let last_time: BTreeMap<String, bool> = memory.read(NOTE).unwrap_or_default();
    let mut this_time = last_time.clone();
    for source in sources {
        let (path, name) = (&source.absolute, source.name());
        // Whether it can be read is for restic to find out, as the job's user.
        if fs::metadata(path).is_err_and(|error| error.kind() != ErrorKind::PermissionDenied) {
            return Err(Failure::new(format!("the source {name} does not exist")));
        }
        if path.is_symlink() {
            log::warning!("the source {name} is a link, and restic saves only the link; name what it leads to");
        }
        let is_filled = holds_files(path);
        if !is_filled && !allow_empty {
            if last_time.get(&name).copied().map_or_else(|| was_saved_with_files(source, session), Ok)? {
                return Err(Failure::new(format!(
                    "the source {name} held files last time and is empty now; mount its disk, \
                     or set `allow_empty: true` if that is as it should be"
                )));
            }
            log::warning!("the source {name} is empty");
        }
        this_time.insert(name, is_filled);
    }
    if this_time != last_time {
        memory.write(NOTE, &this_time);
    }
    Ok(())
}

/// Asks this host's latest snapshot of a source that crestic has no note of, as after a move from Go crestic.
fn was_saved_with_files(source: &Source, session: &Session<'_>) -> Result<bool, Failure> {
    if session.place.exists() == Some(false) || session.place.list("snapshots").is_some_and(|ids| ids.is_empty()) {
        return Ok(false);
    }
    let flags = Flags::default().with("--json", None).with("--recursive", None).with("--path", Some(&source.name()));
    let flags = flags.with("--host", Some(&session.step().run.runner.host.name));
    let parts = source.argument.components().filter(|part| matches!(part, Component::Normal(_)));
    let in_snapshot = Path::new("/").join(parts.collect::<PathBuf>());
    let call = session.call("ls", &flags).operands([Path::new("latest"), &in_snapshot]).without_lock();
    let mut has_files = false;
    let hear = |line: Line<'_>| {
        has_files |= line.text.contains(r#""type":"file""#);
        None
    };
    let ended = call.supervise(call.command()?, Hearing::Piped, hear, Process::wait)?;
    // Finding no such snapshot is an error to restic, and one without a name.
    if ended.trouble().is_some_and(|trouble| trouble != Trouble::NoRepository) {
        ended.judge()?;
    }
    Ok(has_files)
}

/// Whether anything but folders lies at or below `path`. What cannot be listed counts.
fn holds_files(path: &Path) -> bool {
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        let Ok(entries) = fs::read_dir(folder) else { return true };
        for entry in entries {
            match entry.and_then(|entry| Ok((entry.file_type()?, entry.path()))) {
                Ok((kind, path)) if kind.is_dir() => folders.push(path),
                _ => return true,
            }
        }
    }
    false
}
