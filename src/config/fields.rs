//! How each kind of value is read from YAML, and how it appears in the JSON Schema.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::reader::Reader;
use super::yaml::{Node, Value};
use crate::diagnostic::Span;
use crate::time::{Zone, parse_duration};

pub trait Field: Sized {
    /// `None` means that a fault has been reported.
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self>;

    fn schema() -> Json;
}

/// A value with its place in the file.
#[derive(Clone, Debug)]
pub struct At<T> {
    pub value: T,
    pub span: Span,
}

impl<T: Field> Field for At<T> {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        Some(Self { value: T::read(node, reader)?, span: node.span.clone() })
    }

    fn schema() -> Json {
        T::schema()
    }
}

/// A scalar's text, or a fault that says what was `expected`.
pub fn scalar<'n>(node: &'n Node<'_>, reader: &mut Reader<'_>, expected: &str) -> Option<&'n str> {
    let help = match &node.value {
        Value::Text { text, .. } if text.contains('\0') => {
            reader.error(&node.span, "text cannot hold a NUL character", "remove it");
            return None;
        }
        Value::Text { text, .. } => return Some(text),
        Value::Map(_) => "put text that contains `: ` or starts with `{` in quotes",
        Value::List(_) => "give one value; put text that starts with `[` in quotes",
        Value::Null => "fill it in or remove it",
    };
    reader.error(&node.span, format!("expected {expected}, found {}", node.kind()), help);
    None
}

/// Reads a scalar through `parse`, whose error is the message.
pub fn parsed<T>(
    node: &Node<'_>,
    reader: &mut Reader<'_>,
    expected: &str,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Option<T> {
    let text = scalar(node, reader, expected)?;
    parse(text.trim()).map_err(|message| reader.error(&node.span, message, format!("write {expected}"))).ok()
}

impl Field for String {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        scalar(node, reader, "text").map(str::to_owned)
    }

    fn schema() -> Json {
        json!({ "type": ["string", "number", "boolean"] })
    }
}

impl Field for bool {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        parsed(node, reader, "`true` or `false`", |text| match text.to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(format!("`{text}` is neither true nor false")),
        })
    }

    fn schema() -> Json {
        json!({ "type": "boolean" })
    }
}

impl Field for u32 {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        parsed(node, reader, "a whole number, 0 or more", |text| {
            text.parse().map_err(|_| format!("`{text}` is not a count"))
        })
    }

    fn schema() -> Json {
        json!({ "type": "integer", "minimum": 0 })
    }
}

impl Field for Duration {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        parsed(node, reader, "a duration such as `30s`, `10m` or `1h30m`", parse_duration)
    }

    fn schema() -> Json {
        json!({ "type": "string", "examples": ["30s", "10m", "1h30m"] })
    }
}

/// A value for which zero would defeat its purpose.
#[derive(Clone, Copy, Debug)]
pub struct AboveZero<T>(pub T);

impl<T: Field + Default + PartialEq> Field for AboveZero<T> {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        let value = T::read(node, reader)?;
        if value == T::default() {
            reader.error(&node.span, "this must be above zero", "raise it, or remove the key to get the default");
            return None;
        }
        Some(Self(value))
    }

    fn schema() -> Json {
        let mut schema = T::schema();
        if let Some(minimum) = schema.get_mut("minimum") {
            *minimum = json!(1);
        }
        schema
    }
}

impl Field for Zone {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        let name = scalar(node, reader, "a time zone")?;
        Self::named(name.trim()).map_err(|message| reader.error(&node.span, message, "")).ok()
    }

    fn schema() -> Json {
        json!({ "type": "string", "examples": ["Europe/Berlin", "UTC"] })
    }
}

/// A list, or one item where a list is usual.
impl<T: Field> Field for Vec<T> {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        Some(node.items().iter().filter_map(|item| T::read(item, reader)).collect())
    }

    fn schema() -> Json {
        json!({ "anyOf": [{ "type": "array", "items": T::schema() }, T::schema()] })
    }
}

/// A value that may be left empty.
impl<T: Field> Field for Option<T> {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        if node.is_null() { Some(None) } else { T::read(node, reader).map(Some) }
    }

    fn schema() -> Json {
        json!({ "anyOf": [T::schema(), { "type": "null" }] })
    }
}

/// A map whose keys the user chooses, in the order written.
#[derive(Clone, Debug)]
pub struct Named<T>(pub Vec<(At<String>, T)>);

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Field> Field for Named<T> {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        let entries = unique_entries(node, reader)?;
        Some(Self(
            entries.iter().filter_map(|(key, value)| Some((At::read(key, reader)?, T::read(value, reader)?))).collect(),
        ))
    }

    fn schema() -> Json {
        json!({ "type": "object", "additionalProperties": T::schema() })
    }
}

/// A map's entries. Reports a node that is no map, and keys given twice.
pub fn unique_entries<'n, 'a>(node: &'n Node<'a>, reader: &mut Reader<'_>) -> Option<&'n [(Node<'a>, Node<'a>)]> {
    /// Up to this many keys, comparing each pair is faster than hashing.
    const FEW: usize = 16;
    let Value::Map(entries) = &node.value else {
        reader.error(&node.span, format!("expected a map, found {}", node.kind()), "write `key: value` lines here");
        return None;
    };
    let mut seen = HashSet::new();
    for (index, (key, _)) in entries.iter().enumerate() {
        let Some(name) = key.text() else { continue };
        let repeated = if entries.len() <= FEW {
            entries[..index].iter().any(|(earlier, _)| earlier.text() == Some(name))
        } else {
            !seen.insert(name)
        };
        if repeated {
            reader.error(
                &key.span,
                format!("the key `{name}` is given twice"),
                "remove one, or start a new item with `- `",
            );
        }
    }
    Some(entries)
}

/// Implements [`Field`] for an enum that is written as a word, in any letter case.
macro_rules! keywords {
    ($type:ty { $($word:literal => $variant:expr),+ $(,)? }) => {
        impl $crate::config::fields::Field for $type {
            fn read(node: &$crate::config::yaml::Node<'_>, reader: &mut $crate::config::reader::Reader<'_>) -> Option<Self> {
                let text = $crate::config::fields::scalar(node, reader, "a word")?.trim();
                $(if text.eq_ignore_ascii_case($word) {
                    return Some($variant);
                })+
                reader.error(&node.span, format!("`{text}` is not a choice here"), $crate::suggest::hint(text, [$($word),+]));
                None
            }

            fn schema() -> serde_json::Value {
                serde_json::json!({ "enum": [$($word),+] })
            }
        }
    };
}
pub(super) use keywords;
