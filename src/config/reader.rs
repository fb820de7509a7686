//! The surroundings of one pass over a config, and the faults that it finds.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Input;
use super::calendars::Calendars;
use super::fields::At;
use super::restic::Repositories;
use crate::diagnostic::{Diagnostic, Fault, Severity, Source, Span};
use crate::host::{self, Host};
use crate::schedule::KairosRule;
use crate::time::{self, Instant};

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
    pub schedule_inputs: Vec<Input>,
    pub calendars: Calendars,
    /// By their text and their pipeline's zone, since many pipelines may share one.
    pub flawless_programs: HashMap<(String, Option<&'static str>), KairosRule>,
    pub now: Instant,
    /// Read ahead of the jobs that name them.
    pub repositories: Repositories,
    source: &'a Source<'a>,
    errors: usize,
    /// Where errors start.
    faulty_places: HashSet<usize>,
}

impl<'a> Reader<'a> {
    /// No one reads more, and finding a suggestion for each takes time.
    const MOST_PLACES: usize = 1_000;
    /// A broken anchor repeats its fault for each alias.
    const MOST_ERRORS: usize = 30_000;

    pub fn new(source: &'a Source<'a>, host: &'a Host, folder: &'a Path, check_host: bool) -> Self {
        Self {
            host,
            folder,
            typed_folder: folder,
            check_host,
            diagnostics: Vec::new(),
            schedule_inputs: Vec::new(),
            calendars: Calendars::default(),
            flawless_programs: HashMap::new(),
            now: time::now(),
            repositories: Repositories::default(),
            source,
            errors: 0,
            faulty_places: HashSet::new(),
        }
    }

    pub fn error(&mut self, span: &Span, message: impl Into<String>, help: impl Into<String>) {
        self.report(Severity::Error, Fault::new(span.clone(), message, help));
    }

    pub fn warning(&mut self, span: &Span, message: impl Into<String>, help: impl Into<String>) {
        self.report(Severity::Warning, Fault::new(span.clone(), message, help));
    }

    pub fn report(&mut self, severity: Severity, fault: Fault) {
        match severity {
            _ if self.is_overwhelmed() => return,
            Severity::Warning if self.diagnostics.len() >= self.errors + Self::MOST_PLACES => return,
            Severity::Warning => {}
            Severity::Error => {
                self.errors += 1;
                self.faulty_places.insert(fault.span.start);
            }
        }
        self.diagnostics.push(self.source.locate(severity, fault));
    }

    /// Whether errors may have gone unreported, so that no pipeline can be trusted.
    pub fn is_overwhelmed(&self) -> bool {
        self.faulty_places.len() >= Self::MOST_PLACES || self.errors >= Self::MOST_ERRORS
    }

    /// The fault that ends a pass which is overwhelmed.
    pub fn give_up(&mut self) -> Diagnostic {
        let fault =
            Fault::new(0..0, "the config is past the limit of faults, so the rest is not read", "mend these first");
        self.diagnostics.push(self.source.locate(Severity::Error, fault));
        self.diagnostics[self.diagnostics.len() - 1].clone()
    }

    /// Reports a fault whose span counts from the start of a scalar's text.
    pub fn report_inside(&mut self, scalar: &At<String>, severity: Severity, mut fault: Fault) {
        fault.span = self.find_inside(scalar, &fault.span).unwrap_or(scalar.span.clone());
        self.report(severity, fault);
    }

    /// Pairs the text's visible characters with the source's, since quoting, indenting and folding change the rest.
    fn find_inside(&self, scalar: &At<String>, inner: &Span) -> Option<Span> {
        let raw = self.source.text().get(scalar.span.clone())?;
        let has_escapes = raw.starts_with('"');
        let header =
            if raw.starts_with(['|', '>']) && !scalar.value.starts_with(['|', '>']) { raw.find('\n')? } else { 0 };
        let mut written = raw.char_indices().skip_while(|&(at, _)| at < header.max(has_escapes.into())).filter({
            let mut is_escaped = false;
            move |&(_, c)| {
                let stands_for_space = is_escaped && matches!(c, 'n' | 't' | 'r');
                is_escaped = has_escapes && c == '\\' && !is_escaped;
                !is_escaped && !stands_for_space
            }
        });
        let (mut start, mut end) = (None, scalar.span.start);
        for (at, wanted) in scalar.value.char_indices().filter(|(_, c)| !c.is_whitespace()) {
            if at >= inner.end && start.is_some() {
                break;
            }
            let found = scalar.span.start + written.find(|&(_, c)| c == wanted)?.0;
            start = start.or((at >= inner.start).then_some(found));
            end = found + wanted.len_utf8();
        }
        Some(start.unwrap_or(end)..end)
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
