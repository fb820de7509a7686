//! Looking at a backup's sources first, because restic is content with missing and empty ones.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use super::memory::Memory;
use crate::host;
use crate::log;
use crate::runner::failure::Failure;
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
pub fn check(sources: &[Source], allow_empty: bool, memory: &Memory) -> Result<(), Failure> {
    let were_filled: BTreeSet<String> = memory.read(NOTE).unwrap_or_default();
    let mut filled = were_filled.clone();
    for source in sources {
        let (path, name) = (&source.absolute, source.name());
        // Whether it can be read is for restic to find out, as the job's user.
        if fs::metadata(path).is_err_and(|error| error.kind() != ErrorKind::PermissionDenied) {
            return Err(Failure::new(format!("the source {name} does not exist")));
        }
        if path.is_symlink() {
            log::warning!("the source {name} is a link, and restic saves only the link; name what it leads to");
        }
        if holds_files(path) {
            filled.insert(name);
        } else if filled.remove(&name) && !allow_empty {
            return Err(Failure::new(format!(
                "the source {name} held files last time and is empty now; mount its disk, \
                 or set `allow_empty: true` if that is as it should be"
            )));
        } else if !allow_empty {
            log::warning!("the source {name} is empty");
        }
    }
    if filled != were_filled {
        memory.write(NOTE, &filled);
    }
    Ok(())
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
