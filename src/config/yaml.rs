//! YAML text as a tree in which every node knows its place.
//!
//! Structs filled by serde stop at the first fault, and a tree lets one pass find them all. It is
//! built from serde-saphyr's events, which takes a quarter of the time of going through `Spanned`
//! and keeps scalars as typed: `007`, `1.10` and `no` stay text until a key gives them a meaning.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_saphyr::granit_parser::{Event, Parser, ScanError, StrInput};

use crate::diagnostic::{Fault, Span};

/// Keys, values and list items, counting what aliases repeat.
pub const MAX_NODES: usize = 1_000_000;
/// Bytes of text, counting what aliases repeat.
pub const MAX_EXPANDED_BYTES: usize = 64 << 20;
pub const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug)]
pub struct Node<'a> {
    pub span: Span,
    pub value: Value<'a>,
}

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    Text {
        text: Cow<'a, str>,
        quoted: bool,
    },
    List(Rc<[Node<'a>]>),
    /// With `<<` merges applied. A repeated key stays, so that it breaks only its own pipeline.
    Map(Rc<[(Node<'a>, Node<'a>)]>),
}

impl Node<'_> {
    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text { text, .. } = &self.value { Some(text) } else { None }
    }

    pub fn entries(&self) -> &[(Self, Self)] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    /// A list's items. Anything else counts as a list of itself.
    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { std::slice::from_ref(self) }
    }

    /// The value under `key`, unless it is left empty.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let (_, value) = self.entries().iter().find(|(name, _)| name.text() == Some(key))?;
        (!value.is_null()).then_some(value)
    }

    pub fn kind(&self) -> &'static str {
        match self.value {
            Value::Null => "nothing",
            Value::Text { .. } => "a single value",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
        }
    }
}

pub fn parse(source: &str) -> Result<Node<'_>, Fault> {
    let mut builder =
        Builder { source, events: Parser::new_from_str(source), anchors: HashMap::new(), size: Size::default() };
    let mut root = Node { span: 0..0, value: Value::Null };
    while let Some(document) = builder.next_node(0)? {
        if root.is_null() {
            root = document;
        } else if !document.is_null() {
            return Err(Fault::new(document.span, "a config is one YAML document", "remove the `---` above this line"));
        }
    }
    Ok(root)
}

#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
}

struct Builder<'a> {
    source: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, (Node<'a>, Size)>,
    size: Size,
}

impl<'a> Builder<'a> {
    /// `None` at the end of the enclosing list, map or file.
    fn next_node(&mut self, depth: usize) -> Result<Option<Node<'a>>, Fault> {
        loop {
            let Some((event, place)) = self.events.next().transpose().map_err(|error| self.syntax_fault(&error))?
            else {
                return Ok(None);
            };
            let mut span = place.byte_range().unwrap_or(0..0);
            if depth > MAX_DEPTH {
                return Err(Fault::new(
                    span,
                    format!("the config nests deeper than the limit of {MAX_DEPTH} levels"),
                    "",
                ));
            }
            if let Some(tag) = event.tag().filter(|tag| !tag.is_yaml_core_schema()) {
                let message = format!("YAML takes `{}` for a tag and would drop it", tag.original());
                return Err(Fault::new(span, message, "put a value that starts with `!` in quotes"));
            }
            let (before, anchor) = (self.size, event.anchor_id());
            let value = match event {
                Event::Scalar { value: text, style, .. } => {
                    self.grow(Size { nodes: 0, bytes: text.len() }, &span)?;
                    let quoted = !style.is_plain();
                    let is_null = !quoted && matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                    if is_null { Value::Null } else { Value::Text { text, quoted } }
                }
                Event::SequenceStart { .. } => {
                    let items = std::iter::from_fn(|| self.next_node(depth + 1).transpose());
                    Value::List(items.collect::<Result<_, _>>()?)
                }
                Event::MappingStart { .. } => {
                    let entries = self.entries(depth + 1)?;
                    span.end = span.end.max(span.start + 1);
                    Value::Map(entries.into())
                }
                Event::Alias { anchor_id, .. } => return self.repeat(anchor_id, span).map(Some),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
                _ => continue,
            };
            self.grow(Size { nodes: 1, bytes: 0 }, &span)?;
            let node = Node { span, value };
            if let Some(anchor) = anchor {
                let size = Size { nodes: self.size.nodes - before.nodes, bytes: self.size.bytes - before.bytes };
                self.anchors.insert(anchor, (node.clone(), size));
            }
            return Ok(Some(node));
        }
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<(Node<'a>, Node<'a>)>, Fault> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        while let Some(key) = self.next_node(depth)? {
            let Some(value) = self.next_node(depth)? else { break };
            if !matches!(&key.value, Value::Text { text, quoted: false } if text == "<<") {
                entries.push((key, value));
            } else if value.items().iter().all(|item| matches!(item.value, Value::Map(_))) {
                merged.extend_from_slice(value.items());
            } else {
                return Err(Fault::new(
                    key.span,
                    "`<<` merges maps only",
                    "give it an alias of a map, or a list of such",
                ));
            }
        }
        for map in &merged {
            let taken: HashSet<&str> = entries.iter().filter_map(|(key, _)| key.text()).collect();
            let is_free = |(key, _): &&(Node<'a>, Node<'a>)| key.text().is_none_or(|key| !taken.contains(key));
            let inherited: Vec<_> = map.entries().iter().filter(is_free).cloned().collect();
            self.grow(Size { nodes: entries.len(), bytes: 0 }, &map.span)?;
            entries.extend(inherited);
        }
        Ok(entries)
    }

    fn repeat(&mut self, anchor: usize, span: Span) -> Result<Node<'a>, Fault> {
        let Some((node, size)) = self.anchors.get(&anchor).cloned() else {
            return Err(Fault::new(span, "this alias lies inside its own anchor", "move it out"));
        };
        self.grow(size, &span)?;
        Ok(node)
    }

    fn grow(&mut self, by: Size, at: &Span) -> Result<(), Fault> {
        self.size = Size { nodes: self.size.nodes + by.nodes, bytes: self.size.bytes + by.bytes };
        if self.size.nodes <= MAX_NODES && self.size.bytes <= MAX_EXPANDED_BYTES {
            return Ok(());
        }
        let limits = format!("{MAX_NODES} values or {} MiB", MAX_EXPANDED_BYTES >> 20);
        let message = format!("the config is past the limit of {limits}, counting what aliases repeat");
        Err(Fault::new(at.clone(), message, "split it into several configs"))
    }

    fn syntax_fault(&self, error: &ScanError) -> Fault {
        let at = self.source.char_indices().nth(error.marker().index()).map_or(self.source.len(), |(at, _)| at);
        let line_start = self.source[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let line = self.source[line_start..].lines().next().unwrap_or_default();
        Fault::new(at..at + 1, format!("not valid YAML: {}", error.info()), syntax_help(line))
    }
}

fn syntax_help(line: &str) -> &'static str {
    let value = line.split_once(": ").map_or("", |(_, value)| value.trim_start());
    if line[..line.len() - line.trim_start().len()].contains('\t') {
        "indent with spaces, not tabs"
    } else if value.starts_with(['*', '@']) {
        "put a value that starts with `*` or `@` in quotes; define an anchor before its alias"
    } else if value.contains(": ") && !value.starts_with(['{', '[']) {
        "put a value that contains `: ` in quotes"
    } else {
        "check the indentation, quotes and brackets here and on the lines above"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text_at(source: &str, path: &[&str]) -> String {
        let root = parse(source).unwrap();
        path.iter().fold(&root, |node, key| node.get(key).unwrap()).text().unwrap().to_owned()
    }

    #[test]
    fn own_keys_beat_merged_ones_and_earlier_merges_beat_later() {
        let source = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 007}\nc:\n  <<: [*a, *b]\n  x: 1.10\n";
        assert_eq!(["x", "y", "z"].map(|key| text_at(source, &["c", key])), ["1.10", "1", "007"]);
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let mut source = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
        for level in 1..20 {
            source += &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
        }
        assert!(parse(&source).unwrap_err().message.contains("past the limit"));
    }

    #[test]
    fn a_leading_bang_is_never_dropped() {
        assert!(parse("command: ! grep -q x file").unwrap_err().help.contains("quotes"));
    }

    #[test]
    fn a_trailing_document_marker_is_harmless() {
        assert_eq!(text_at("---\na: b\n---\n", &["a"]), "b");
        assert!(parse("a: b\n---\nc: d\n").is_err());
    }
}
