//! `options` and `forget_options`: maps that become restic's flags, in the order written.

use serde_json::{Value as Json, json};

use crate::config::fields::{Field, scalar, unique_entries};
use crate::config::reader::Reader;
use crate::config::yaml::{Node, Value};

/// crestic sets these itself, and its checks would look at the wrong repository otherwise.
const RESERVED: [&str; 6] = ["--repo", "-r", "--repository-file", "--from-repo", "--from-repository-file", "--repo2"];

/// As an argument, `echo hunter2` would be there for every user to read.
const PASSWORD_COMMANDS: [&str; 3] = ["--password-command", "--from-password-command", "--password-command2"];

/// For any other flag an empty value means that it is left out, as in Go crestic.
const MEANINGFUL_WHEN_EMPTY: [&str; 4] = ["--group-by", "-g", "--tag", "--keep-tag"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag {
    /// With its dashes.
    pub name: String,
    pub value: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags(pub Vec<Flag>);

impl Flags {
    pub fn has(&self, names: &[&str]) -> bool {
        self.0.iter().any(|flag| flag.is(names) && flag.value.as_deref() != Some("false"))
    }

    pub fn values<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(|flag| flag.is(names)).filter_map(|flag| flag.value.as_deref())
    }

    pub fn only(&self, names: &[&str]) -> Self {
        Self(self.0.iter().filter(|flag| flag.is(names)).cloned().collect())
    }

    pub fn without(&self, names: &[&str]) -> Self {
        Self(self.0.iter().filter(|flag| !flag.is(names)).cloned().collect())
    }

    pub fn with(mut self, name: &str, value: Option<&str>) -> Self {
        self.0.push(Flag { name: name.to_owned(), value: value.map(str::to_owned) });
        self
    }

    pub fn and(mut self, more: &Self) -> Self {
        self.0.extend_from_slice(&more.0);
        self
    }
}

impl Flag {
    pub fn is(&self, names: &[&str]) -> bool {
        names.contains(&self.name.as_str())
    }
}

/// The flag that a key stands for, and the value of a key like `verbose=2`.
pub(super) fn split_key(key: &str) -> (String, Option<&str>) {
    let (name, value) = key.split_once('=').map_or((key, None), |(name, value)| (name, Some(value)));
    (if name.starts_with('-') { name.to_owned() } else { format!("--{name}") }, value)
}

impl Field for Flags {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        let mut flags = Self::default();
        for (key, values) in unique_entries(node, reader)? {
            let Some((name, attached)) = scalar(key, reader, "a flag").map(split_key) else { continue };
            if name.trim_start_matches('-').is_empty() || name.contains(char::is_whitespace) {
                reader.error(&key.span, "this is not the name of a flag", "write `flag: value`, or `flag: true`");
            } else if RESERVED.contains(&name.as_str()) {
                reader.error(&key.span, format!("crestic sets `{name}` itself"), "name a repository in `to` or `from`");
            } else if PASSWORD_COMMANDS.contains(&name.as_str()) {
                let message = format!("`{name}` would show in restic's arguments");
                reader.error(&key.span, message, "set the repository's `password_command` instead");
            }
            for item in values.items() {
                let text = if item.is_null() { None } else { scalar(item, reader, "a flag's value") };
                let is_word = |word| matches!(&item.value, Value::Text { text, quoted: false } if text.eq_ignore_ascii_case(word));
                if item.is_null() || (text == Some("") && !MEANINGFUL_WHEN_EMPTY.contains(&name.as_str())) {
                    let help = "give it a value, or `true` for a flag that takes none";
                    reader.warning(&key.span, format!("`{name}` is empty, so it is left out"), help);
                } else if is_word("true") {
                    flags = flags.with(&name, attached);
                } else if !is_word("false") {
                    flags = flags.with(&name, text);
                }
            }
        }
        Some(flags)
    }

    fn schema() -> Json {
        json!({ "type": "object", "additionalProperties": Option::<Vec<String>>::schema() })
    }
}
