//! Faults in a file, with their place, shown as a compiler would show them.

use std::fmt;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::log;

/// Byte offsets into a text.
pub type Span = Range<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

/// What is wrong with a piece of text, before it is known which file holds that text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub span: Span,
    pub message: String,
    pub help: String,
}

impl Fault {
    pub fn new(span: Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: help.into() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        if self.help.is_empty() { Ok(()) } else { write!(out, "; {}", self.help) }
    }
}

impl std::error::Error for Fault {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub file: PathBuf,
    pub line: usize,
    pub column: usize,
    /// The offending line. The fault's span counts from its start.
    excerpt: String,
    pub fault: Fault,
}

/// A file's text, able to say where an offset lies.
pub struct Source<'a> {
    file: &'a Path,
    text: &'a str,
    line_starts: std::cell::OnceCell<Vec<usize>>,
}

impl<'a> Source<'a> {
    pub fn new(file: &'a Path, text: &'a str) -> Self {
        Self { file, text, line_starts: std::cell::OnceCell::new() }
    }

    pub fn text(&self) -> &'a str {
        self.text
    }

    pub fn locate(&self, severity: Severity, mut fault: Fault) -> Diagnostic {
        /// Keeps a config written on one line from being copied once per fault.
        const REACH: usize = 200;
        let starts = self
            .line_starts
            .get_or_init(|| [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect());
        let at = self.text.floor_char_boundary(fault.span.start.min(self.text.trim_end().len()));
        let line = starts.partition_point(|&start| start <= at);
        let line_start = starts[line - 1];
        let line_end = starts.get(line).copied().unwrap_or(self.text.len());
        let from = line_start.max(self.text.floor_char_boundary(at.saturating_sub(REACH)));
        let excerpt =
            self.text[from..line_end.min(self.text.floor_char_boundary(at + REACH))].trim_end_matches(['\r', '\n']);
        let within = |offset: usize| excerpt.floor_char_boundary(offset.max(at) - from);
        fault.span = within(at)..within(fault.span.end);
        let column = self.text[line_start..at].chars().count() + 1;
        Diagnostic { severity, file: self.file.to_owned(), line, column, excerpt: hide_url_secrets(excerpt), fault }
    }
}

/// Stars out all of a URL but its scheme and host, byte for byte, so that offsets still hold.
fn hide_url_secrets(line: &str) -> String {
    let hide = |word: &str| {
        let Some((scheme, rest)) = word.split_once("://") else {
            return word.to_owned();
        };
        let url = rest.trim_end_matches(['"', '\'', ',', '}', ']', ' ']);
        let host_start = url.rfind('@').map_or(0, |at| at + 1);
        let host_end = url[host_start..].find(['/', '?']).map_or(url.len(), |at| host_start + at + 1);
        let (before, after) = ("*".repeat(host_start), "*".repeat(url.len() - host_end));
        format!("{scheme}://{before}{}{after}{}", &url[host_start..host_end], &rest[url.len()..])
    };
    line.split_inclusive(' ').map(hide).collect()
}

impl Diagnostic {
    /// A fault of the file as a whole.
    pub fn of_file(file: &Path, message: String, help: &str) -> Self {
        let fault = Fault::new(0..0, message, help);
        Self { severity: Severity::Error, file: file.to_owned(), line: 0, column: 0, excerpt: String::new(), fault }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Shows the fault under its line. The journal gets no line, because that may hold a secret.
    pub fn print(&self) {
        let level = if self.is_error() { log::Level::Error } else { log::Level::Warn };
        if log::to_journal() || self.line == 0 {
            log::write(level, format_args!("{self}"));
        } else if level >= log::settings().level {
            let _ = writeln!(io::stderr(), "{}\n", self.render(log::colour_on(&io::stderr())));
        }
    }

    fn render(&self, colour: bool) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let file = self.file.display().to_string();
        let place = Origin::path(&file).line(self.line).char_column(self.column);
        let line = Snippet::source(&self.excerpt)
            .line_start(self.line)
            .annotation(AnnotationKind::Primary.span(self.fault.span.clone()));
        let mut group = Group::with_title(level.primary_title(&self.fault.message));
        // The renderer counts the column in the excerpt, which on a very long line starts part-way.
        let is_whole = self.excerpt[..self.fault.span.start].chars().count() + 1 == self.column;
        group = if is_whole { group.element(line.path(&file)) } else { group.element(place).element(line) };
        if !self.fault.help.is_empty() {
            group = group.element(Level::HELP.message(log::printable(&self.fault.help)));
        }
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

/// One line, without the offending text.
impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line > 0 {
            write!(out, "{}:{}:{}: ", self.file.display(), self.line, self.column)?;
        }
        self.fault.fmt(out)
    }
}

impl std::error::Error for Diagnostic {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters() {
        let found = Source::new(Path::new("c.yaml"), "a: 1\r\né: x\r\n")
            .locate(Severity::Error, Fault::new(10..11, "bad", "mend"));
        assert_eq!(found.to_string(), "c.yaml:2:4: bad; mend");
    }

    #[test]
    fn an_excerpt_keeps_only_the_host_of_a_url() {
        assert_eq!(hide_url_secrets("url: \"https://u:p@hc.test/key?a\", x"), "url: \"https://****hc.test/*****\", x");
    }
}
