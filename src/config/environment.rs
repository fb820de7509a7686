//! Variables, working folder and shell, which a pipeline and a job can each set.

use std::path::PathBuf;

use super::env_file;
use super::fields::{At, Named};
use super::reader::Reader;
use super::section::section;
use crate::diagnostic::{Fault, Severity};

#[derive(Clone, Debug, Default)]
pub struct Variables {
    /// Read at each run, in order.
    pub files: Vec<PathBuf>,
    /// These outrank the files.
    pub values: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub variables: Variables,
    /// As written, because `~` is the home of whichever user the job runs as.
    pub workdir: Option<PathBuf>,
    pub shell: Option<String>,
}

section! {
    pub(super) struct VariableKeys {
        /// Environment variables. Values are taken literally.
        "env" env: Named<Option<String>>,
        /// A file of `KEY=value` lines, or a list of them, read at each run. `env` outranks them.
        "env_file" env_file: Vec<At<String>>,
    }
}

section! {
    pub(super) struct PlaceKeys {
        /// The working folder. Default: the config's folder.
        "workdir" workdir: At<String>,
        /// The shell for commands and hooks that are written as text. Default: `/bin/sh`.
        "shell" shell: String,
    }
}

pub(super) type EnvironmentKeys = (VariableKeys, PlaceKeys);

impl VariableKeys {
    /// `missing_file` is a warning where an earlier step could still create the file.
    pub fn build(self, reader: &mut Reader<'_>, missing_file: Severity) -> Variables {
        let mut variables = Variables::default();
        for (name, value) in self.env.unwrap_or_default().0 {
            if name.value.is_empty() || name.value.contains('=') {
                reader.error(&name.span, "a variable's name cannot be empty or contain `=`", "write `NAME: value`");
            }
            variables.values.push((name.value, value.unwrap_or_default()));
        }
        for written in self.env_file.unwrap_or_default() {
            let path = reader.path(&written.value);
            if reader.check_host
                && let Err(error) = env_file::read(&path)
            {
                let severity = if path.exists() { Severity::Error } else { missing_file };
                reader.report(severity, Fault::new(written.span, format!("{error:#}"), "mend the file or its path"));
            }
            variables.files.push(path);
        }
        variables
    }
}

pub(super) fn build(
    (variables, place): EnvironmentKeys,
    reader: &mut Reader<'_>,
    missing_file: Severity,
) -> Environment {
    if reader.check_host
        && let Some(folder) = &place.workdir
        && !folder.value.starts_with('~')
        && !reader.path(&folder.value).is_dir()
    {
        let message = format!("there is no folder {}", reader.path(&folder.value).display());
        reader.warning(&folder.span, message, "create it before the pipeline runs");
    }
    Environment {
        variables: variables.build(reader, missing_file),
        workdir: place.workdir.map(|folder| folder.value.into()),
        shell: place.shell,
    }
}
