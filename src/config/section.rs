//! Maps with fixed keys. One declaration gives the reader, the suggestions and the JSON Schema.

use serde_json::{Map, Value as Json, json};

use super::fields::{scalar, unique_entries};
use super::reader::Reader;
use super::yaml::Node;
use crate::suggest;

pub struct Key {
    pub name: &'static str,
    pub description: &'static str,
    pub required: bool,
    pub schema: fn() -> Json,
}

pub trait Section: Default {
    fn keys() -> impl Iterator<Item = &'static Key> + Clone;

    /// Reads `value` if `key` belongs to this section.
    fn accept(&mut self, key: &str, value: &Node<'_>, reader: &mut Reader<'_>) -> bool;
}

impl Section for () {
    fn keys() -> impl Iterator<Item = &'static Key> + Clone {
        [].iter()
    }

    fn accept(&mut self, _: &str, _: &Node<'_>, _: &mut Reader<'_>) -> bool {
        false
    }
}

/// Two sets of keys that share one map.
impl<A: Section, B: Section> Section for (A, B) {
    fn keys() -> impl Iterator<Item = &'static Key> + Clone {
        A::keys().chain(B::keys())
    }

    fn accept(&mut self, key: &str, value: &Node<'_>, reader: &mut Reader<'_>) -> bool {
        self.0.accept(key, value, reader) || self.1.accept(key, value, reader)
    }
}

/// Reads every key that it can, and reports the unknown and the missing.
pub fn read<S: Section>(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<S> {
    let mut section = S::default();
    let mut misspelt = Vec::new();
    for (key, value) in unique_entries(node, reader)? {
        let Some(name) = scalar(key, reader, "a key") else { continue };
        if !section.accept(name, value, reader) && !name.starts_with("x-") && !reader.is_overwhelmed() {
            let known = S::keys().map(|key| key.name);
            misspelt.extend(suggest::nearest(name, known.clone()));
            reader.error(&key.span, format!("unknown key `{name}`"), suggest::hint(name, known));
        }
    }
    for key in S::keys().filter(|key| key.required && node.get(key.name).is_none() && !misspelt.contains(&key.name)) {
        reader.error(
            &node.span,
            format!("`{}` is missing or empty", key.name),
            format!("add `{}:`.{}", key.name, key.description),
        );
    }
    Some(section)
}

pub fn schema<S: Section>() -> Json {
    let described = |key: &Key| {
        let mut schema = (key.schema)();
        if !key.required {
            allow_empty(&mut schema);
        }
        schema["description"] = json!(key.description.trim());
        (key.name.to_owned(), schema)
    };
    json!({
        "type": "object",
        "properties": S::keys().map(described).collect::<Map<_, _>>(),
        "required": S::keys().filter(|key| key.required).map(|key| key.name).collect::<Vec<_>>(),
        "patternProperties": { "^x-": {} },
        "additionalProperties": false,
    })
}

/// A key left empty counts as absent. Lists of words stay as they are, or editors would offer `null`.
fn allow_empty(schema: &mut Json) {
    match schema.get_mut("type") {
        Some(Json::Array(types)) => types.push(json!("null")),
        Some(only) => *only = json!([only, "null"]),
        None => schema
            .get_mut("anyOf")
            .and_then(Json::as_array_mut)
            .into_iter()
            .for_each(|forms| forms.push(json!({ "type": "null" }))),
    }
}

/// Declares a struct with an `Option` for each key. A key left empty counts as absent.
/// The doc comments are what users read in their editor and in the manual.
macro_rules! section {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident {
        $($(#[doc = $doc:literal])+ $($required:ident)? $key:literal $field:ident: $type:ty,)+
    }) => {
        $(#[$meta])*
        #[derive(Default)]
        $visibility struct $name {
            $($(#[doc = $doc])+ pub $field: Option<$type>,)+
        }

        const _: () = {
            use $crate::config::fields::Field;
            use $crate::config::reader::Reader;
            use $crate::config::section::{self, Key, Section};
            use $crate::config::yaml::Node;

            impl Section for $name {
                fn keys() -> impl Iterator<Item = &'static Key> + Clone {
                    const KEYS: &[Key] = &[$(Key {
                        name: $key,
                        description: concat!($($doc),+),
                        required: !stringify!($($required)?).is_empty(),
                        schema: <$type as Field>::schema,
                    }),+];
                    KEYS.iter()
                }

                fn accept(&mut self, key: &str, value: &Node<'_>, reader: &mut Reader<'_>) -> bool {
                    match key {
                        $($key => self.$field = if value.is_null() { None } else { Field::read(value, reader) },)+
                        _ => return false,
                    }
                    true
                }
            }

            impl Field for $name {
                fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
                    section::read(node, reader)
                }

                fn schema() -> serde_json::Value {
                    section::schema::<Self>()
                }
            }
        };
    };
}
pub(super) use section;
