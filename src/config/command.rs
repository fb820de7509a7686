//! Commands and hooks.

use std::env;

use serde_json::{Value as Json, json};

use super::fields::{Field, scalar};
use super::reader::Reader;
use super::section::section;
use super::yaml::{Node, Value};
use crate::host;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommandLine {
    /// Text for the shell.
    Shell(String),
    /// A program and its arguments, run without a shell. Never empty.
    Argv(Vec<String>),
}

impl Field for CommandLine {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        let words: Vec<Option<String>> =
            node.items().iter().map(|item| scalar(item, reader, "a command").map(str::to_owned)).collect();
        let mut words: Vec<String> = words.into_iter().collect::<Option<_>>()?;
        if words.first().is_none_or(|first| first.trim().is_empty()) {
            reader.error(
                &node.span,
                "the command is empty",
                "write a shell command, or a list of a program and its arguments",
            );
            return None;
        }
        if !matches!(node.value, Value::List(_)) {
            return words.pop().map(Self::Shell);
        }
        if reader.check_host && !words[0].starts_with('~') && !can_run(&words[0], reader) {
            let help = "in a list the first item is the program and each argument is an item of its own";
            reader.warning(&node.items()[0].span, format!("found no program `{}`", words[0]), help);
        }
        Some(Self::Argv(words))
    }

    fn schema() -> Json {
        json!({ "anyOf": [String::schema(), { "type": "array", "items": String::schema(), "minItems": 1 }] })
    }
}

pub(super) fn can_run(program: &str, reader: &Reader<'_>) -> bool {
    if program.contains('/') {
        return host::is_executable(&reader.path(program));
    }
    host::find_program(program, &env::var_os("PATH").unwrap_or_default()).is_some()
}

#[derive(Clone, Debug, Default)]
pub struct Hooks {
    pub before: Vec<CommandLine>,
    pub success: Vec<CommandLine>,
    pub failure: Vec<CommandLine>,
    pub always: Vec<CommandLine>,
}

impl Hooks {
    pub fn commands(&self) -> impl Iterator<Item = &CommandLine> {
        [&self.before, &self.success, &self.failure, &self.always].into_iter().flatten()
    }
}

section! {
    pub(super) struct HookKeys {
        /// Commands to run first. If one fails, nothing else runs but `failure` and `always`.
        "before" before: Vec<CommandLine>,
        /// Commands to run after success. If one fails, so does the run.
        "success" success: Vec<CommandLine>,
        /// Commands to run after a failure, a timeout or an interruption.
        "failure" failure: Vec<CommandLine>,
        /// Commands to run last, whatever happened. If one fails, so does the run.
        "always" always: Vec<CommandLine>,
    }
}

impl From<HookKeys> for Hooks {
    fn from(keys: HookKeys) -> Self {
        Self {
            before: keys.before.unwrap_or_default(),
            success: keys.success.unwrap_or_default(),
            failure: keys.failure.unwrap_or_default(),
            always: keys.always.unwrap_or_default(),
        }
    }
}
