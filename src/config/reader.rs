//! The surroundings of one pass over a config, and the faults that it finds.

use std::path::{Path, PathBuf};

use super::fields::At;
use super::restic::Repositories;
use crate::diagnostic::{Diagnostic, Fault, Severity, Source, Span};
use crate::host::{self, Host};

pub struct Reader<'a> {
    pub host: &'a Host,
    /// Where relative paths start.
    pub folder: &'a Path,
    /// The same, unless the config was named by a link to it.
    pub typed_folder: &'a Path,
    /// Whether to look for the users, files and programs that the config names.
    pub check_host: bool,
    pub diagnostics: Vec<Diagnostic>,
    /// Files besides the config whose contents decide when timers fire.
    pub schedule_inputs: Vec<PathBuf>,
    /// Read ahead of the jobs that name them.
    pub repositories: Repositories,
    source: &'a Source<'a>,
}

impl<'a> Reader<'a> {
    /// No one reads more, and a broken anchor can repeat a fault without end.
    const MAX_DIAGNOSTICS: usize = 100_000;

    pub fn new(source: &'a Source<'a>, host: &'a Host, folder: &'a Path, check_host: bool) -> Self {
        Self {
            host,
            folder,
            typed_folder: folder,
            check_host,
            diagnostics: Vec::new(),
            schedule_inputs: Vec::new(),
            repositories: Repositories::default(),
            source,
        }
    }

    pub fn error(&mut self, span: &Span, message: impl Into<String>, help: impl Into<String>) {
        self.report(Severity::Error, Fault::new(span.clone(), message, help));
    }

    pub fn warning(&mut self, span: &Span, message: impl Into<String>, help: impl Into<String>) {
        self.report(Severity::Warning, Fault::new(span.clone(), message, help));
    }

    pub fn report(&mut self, severity: Severity, fault: Fault) {
        if !self.is_overwhelmed() {
            self.diagnostics.push(self.source.locate(severity, fault));
        }
    }

    /// Whether faults have gone unreported, so that no pipeline can be trusted.
    pub fn is_overwhelmed(&self) -> bool {
        self.diagnostics.len() >= Self::MAX_DIAGNOSTICS
    }

    /// Reports a fault whose span counts from the start of a scalar's text.
    pub fn report_inside(&mut self, scalar: &At<String>, severity: Severity, mut fault: Fault) {
        fault.span = self.find_inside(scalar, &fault.span).unwrap_or(scalar.span.clone());
        self.report(severity, fault);
    }

    /// Follows the text line by line, because a block scalar's lines are indented in the source.
    fn find_inside(&self, scalar: &At<String>, inner: &Span) -> Option<Span> {
        let raw = self.source.text().get(scalar.span.clone())?;
        let (mut raw_at, mut text_at) = (0, 0);
        for line in scalar.value.split('\n') {
            raw_at += raw[raw_at..].find(line)?;
            if inner.start <= text_at + line.len() {
                let start = scalar.span.start + raw_at + inner.start - text_at;
                return Some(start..start + inner.len());
            }
            raw_at += line.len();
            text_at += line.len() + 1;
        }
        None
    }

    /// The errors that `read` reports, beside its result.
    pub fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> (T, Vec<Diagnostic>) {
        let start = self.diagnostics.len();
        let value = read(self);
        (value, self.diagnostics[start..].iter().filter(|found| found.is_error()).cloned().collect())
    }

    pub fn path(&self, written: &str) -> PathBuf {
        host::expand(Path::new(written), &self.host.home, self.folder)
    }
}
