//! What must hold before a slot runs.

use std::path::PathBuf;

use super::command::CommandLine;
use super::reader::Reader;
use super::section::section;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conditions {
    pub mounted: Vec<PathBuf>,
    pub ac_power: bool,
    pub command: Option<CommandLine>,
}

impl Conditions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

section! {
    pub(super) struct ConditionKeys {
        /// Folders that must be mount points.
        "mounted" mounted: Vec<String>,
        /// If true, the machine must not be running on its battery.
        "ac_power" ac_power: bool,
        /// A command that must succeed within a minute.
        "command" command: CommandLine,
    }
}

impl ConditionKeys {
    pub fn build(self, reader: &Reader<'_>) -> Conditions {
        Conditions {
            mounted: self.mounted.iter().flatten().map(|folder| reader.path(folder)).collect(),
            ac_power: self.ac_power.unwrap_or(false),
            command: self.command,
        }
    }
}
