//! What a function is sent.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde_json::{Value as Json, json};

use crate::config::fields::{At, Field, scalar, unique_entries};
use crate::config::reader::Reader;
use crate::config::section::section;
use crate::config::yaml::{Node, Value};
use crate::diagnostic::{Fault, Severity};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Payload {
    ScheduledEvent,
    /// Read afresh for each call.
    File(PathBuf),
    Json(String),
}

section! {
    pub(in crate::config) struct PayloadKeys {
        /// A file whose contents are sent unchanged. It is read afresh for each call.
        "file" file: At<String>,
        /// Send the event of an EventBridge schedule, with the slot as its `time`.
        "generate_eventbridge_scheduled_event" generate: bool,
        /// The payload itself: a map or a list, or JSON as text.
        "json" json: JsonText,
    }
}

impl Payload {
    pub(super) fn build(written: At<PayloadKeys>, reader: &mut Reader<'_>, missing_file: Severity) -> Option<Self> {
        let keys = written.value;
        let mut given = [
            keys.file.map(|file| Self::File(locate(&file, reader, missing_file))),
            keys.generate.filter(|&generate| generate).map(|_| Self::ScheduledEvent),
            keys.json.map(|json| Self::Json(json.0)),
        ]
        .into_iter()
        .flatten();
        let (first, second) = (given.next(), given.next());
        if first.is_none() || second.is_some() {
            reader.error(
                &written.span,
                "`payload` takes exactly one of `file`, `generate_eventbridge_scheduled_event: true` and `json`",
                if first.is_some() { "keep one" } else { "give one, or remove `payload` to send a scheduled event" },
            );
        }
        first
    }

    /// Opens a payload file. A pipe or a device could keep a run waiting past its timeout.
    pub fn open(path: &Path) -> io::Result<File> {
        if path.metadata()?.is_file() { File::open(path) } else { Err(io::Error::other("it is not a regular file")) }
    }
}

fn locate(written: &At<String>, reader: &mut Reader<'_>, missing_file: Severity) -> PathBuf {
    let path = reader.path(&written.value);
    if reader.check_host
        && let Err(error) = Payload::open(&path)
    {
        let message = format!("cannot read the payload file {}: {error}", path.display());
        let severity = if path.exists() { Severity::Error } else { missing_file };
        reader.report(
            severity,
            Fault::new(written.span.clone(), message, "a relative path starts at the config's folder"),
        );
    }
    path
}

/// JSON, from YAML with its order and its digits kept, or from text that is JSON already.
pub struct JsonText(String);

impl Field for JsonText {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        let Some(text) = node.text() else { return to_json(node, reader).map(Self) };
        if let Err(error) = serde_json::from_str::<IgnoredAny>(text) {
            reader.error(&node.span, format!("this text is not JSON: {error}"), "mend it, or write a YAML map here");
        }
        Some(Self(text.to_owned()))
    }

    fn schema() -> Json {
        json!({ "type": ["object", "array", "string", "number", "boolean"] })
    }
}

fn to_json(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<String> {
    Some(match &node.value {
        Value::Null => "null".to_owned(),
        Value::Text { text, quoted: false } if ["true", "false"].contains(&text.to_lowercase().as_str()) => {
            text.to_lowercase()
        }
        Value::Text { text, quoted: false } if text.parse::<serde_json::Number>().is_ok() => text.to_string(),
        Value::Text { text, .. } => json!(text).to_string(),
        Value::List(items) => {
            let items: Option<Vec<_>> = items.iter().map(|item| to_json(item, reader)).collect();
            format!("[{}]", items?.join(","))
        }
        Value::Map(_) => {
            let members = unique_entries(node, reader)?.iter().map(|(key, value)| {
                Some(format!("{}:{}", json!(scalar(key, reader, "a key")?), to_json(value, reader)?))
            });
            format!("{{{}}}", members.collect::<Option<Vec<_>>>()?.join(","))
        }
    })
}
