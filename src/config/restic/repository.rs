//! The `repositories` map. A fault in one breaks only the pipelines that use it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::{Value as Json, json};

use super::retention::Retention;
use crate::config::command::CommandLine;
use crate::config::environment::{VariableKeys, Variables};
use crate::config::fields::{At, Field, unique_entries};
use crate::config::reader::Reader;
use crate::config::section::{self, section};
use crate::config::yaml::Node;
use crate::diagnostic::{Diagnostic, Severity};
use crate::suggest;

#[derive(Debug)]
pub struct Repository {
    pub name: String,
    pub location: Location,
    pub password_command: Option<CommandLine>,
    pub password_file: Option<PathBuf>,
    pub retention: Retention,
    pub variables: Variables,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// As written, because `~` is the home of whichever user the job runs as.
    Local(PathBuf),
    /// It may hold credentials, so messages name the repository instead.
    Remote(String),
}

impl Location {
    /// As restic reads it: a colon before any slash ends the name of a back end.
    fn of(written: &str) -> Self {
        match written.split_once(':').filter(|(back_end, _)| !back_end.contains('/')) {
            Some(("local", path)) => Self::Local(path.into()),
            Some(_) => Self::Remote(written.to_owned()),
            None => Self::Local(written.into()),
        }
    }
}

impl Repository {
    pub fn is_remote(&self) -> bool {
        matches!(self.location, Location::Remote(_))
    }
}

/// In the order written, each with its first fault if it has one.
#[derive(Clone, Debug, Default)]
pub struct Repositories(Vec<(String, Entry)>);

type Entry = Result<Arc<Repository>, Box<Diagnostic>>;

impl Repositories {
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    fn find(&self, name: &str) -> Option<&Entry> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, repository)| repository)
    }

    fn hint(&self, name: &str) -> String {
        if self.0.is_empty() { "define it under `repositories:`".to_owned() } else { suggest::hint(name, self.names()) }
    }

    /// The repository with this name, or why it cannot be used.
    pub fn get(&self, name: &str) -> Result<&Arc<Repository>> {
        match self.find(name) {
            Some(Ok(repository)) => Ok(repository),
            Some(Err(fault)) => bail!("{fault}"),
            None => bail!("the config has no repository named `{name}`; {}", self.hint(name)),
        }
    }
}

/// A repository as a job names it.
impl Field for Arc<Repository> {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        let name = String::read(node, reader)?;
        match reader.repositories.find(&name).cloned() {
            Some(Ok(repository)) => return Some(repository),
            // Once more, so that it counts against this pipeline. It is shown only once.
            Some(Err(fault)) => reader.diagnostics.push(*fault),
            None => {
                let hint = reader.repositories.hint(&name);
                // An address written in place of a name may hold a password.
                let shown = if name.contains("://") { "of this name".to_owned() } else { format!("`{name}`") };
                reader.error(&node.span, format!("there is no repository {shown}"), hint);
            }
        }
        None
    }

    fn schema() -> Json {
        String::schema()
    }
}

section! {
    struct RepositoryKeys {
        /// A folder, or any address that restic knows, such as `sftp:host:/srv/restic` or `s3:host/bucket`.
        required "path" path: At<String>,
        /// Prints the password. Text for the shell, or a list of a program and its arguments.
        "password_command" password_command: Optional<CommandLine>,
        /// A file that holds the password. With neither key, restic's own variables apply.
        "password_file" password_file: At<String>,
        /// Flags for `restic forget`, which runs after each backup or copy if they hold a `keep-` rule.
        "forget_options" forget_options: Retention,
    }
}

type AllKeys = (RepositoryKeys, VariableKeys);

/// Go crestic takes `""` for no value.
struct Optional<T>(Option<T>);

impl<T: Field> Field for Optional<T> {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        if node.text() == Some("") { Some(Self(None)) } else { T::read(node, reader).map(|value| Self(Some(value))) }
    }

    fn schema() -> Json {
        T::schema()
    }
}

/// Stands for `repositories:`, whose entries are read one by one so that a fault stays in its own.
pub struct RepositoryMap;

impl Field for RepositoryMap {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        if node.entries().is_empty() { unique_entries(node, reader).map(|_| Self) } else { Some(Self) }
    }

    fn schema() -> Json {
        json!({ "type": "object", "additionalProperties": section::schema::<AllKeys>() })
    }
}

/// Leaves them with the reader, where jobs look them up.
pub fn read(root: &Node<'_>, reader: &mut Reader<'_>) {
    for (key, node) in root.get("repositories").map_or(&[][..], Node::entries) {
        let name = key.text().unwrap_or_default();
        if name.starts_with("x-") && node.get("path").is_none() {
            continue;
        }
        let (repository, faults) = reader.scoped(|reader| {
            if reader.repositories.find(name).is_some() {
                reader.error(&key.span, format!("two repositories are named `{name}`"), "rename one");
                reader.repositories.0.retain(|(earlier, _)| earlier != name);
            }
            read_one(String::read(key, reader)?, node, reader)
        });
        let fault = faults.into_iter().next().map(Box::new);
        let entry = fault.map(Err).or(repository.map(Arc::new).map(Ok));
        reader.repositories.0.extend(entry.map(|entry| (name.to_owned(), entry)));
    }
}

fn read_one(name: String, node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Repository> {
    let (keys, variables): AllKeys = section::read(node, reader)?;
    // A `before` hook may be what provides these files.
    let variables = variables.build(reader, Severity::Warning);
    let password_command = keys.password_command.and_then(|command| command.0);
    if let Some(file) = &keys.password_file {
        if password_command.is_some() {
            reader.error(&file.span, "this repository has two passwords", "remove this or `password_command`");
        } else if reader.check_host && !reader.path(&file.value).exists() {
            reader.warning(&file.span, format!("there is no file {}", reader.path(&file.value).display()), "");
        }
    }
    let path = keys.path?;
    if path.value.trim().is_empty() || path.value == "local:" {
        reader.error(&path.span, "the path is empty", "name a folder, or an address such as `sftp:host:/srv/restic`");
    }
    Some(Repository {
        name,
        location: Location::of(&path.value),
        password_command,
        password_file: keys.password_file.map(|file| reader.path(&file.value)),
        retention: keys.forget_options.unwrap_or_default(),
        variables,
    })
}
