//! A crontab, read as Debian's cron reads it and written out as a config that means the same.

mod command;
mod names;
mod settings;
mod timing;
mod writer;

use std::{fmt, mem};

use crate::diagnostic::Severity;
use crate::host;
use settings::Settings;
use timing::Timing;

/// The first and last line of the comment that `crontab -e` starts a new table with.
const STOCK_COMMENT: [&str; 2] = ["# Edit this file to introduce tasks", "# m h  dom mon dow"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    User,
    /// `/etc/crontab` and `/etc/cron.d`, whose lines name a user before the command.
    System,
}

/// Something that is not carried over, or will not work as it did. An error means a line is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub severity: Severity,
    pub line: usize,
    pub message: String,
}

impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "line {}: {}", self.line, self.message)
    }
}

#[derive(Debug, Default)]
pub struct Crontab {
    /// In the order of their lines.
    pub notes: Vec<Note>,
    /// Each set of variables that some job runs under.
    settings: Vec<(Vec<Remark>, Settings)>,
    entries: Vec<Entry>,
    closing_remarks: Vec<Remark>,
}

/// What becomes a comment in the config.
#[derive(Debug)]
enum Remark {
    /// With its `#`.
    Comment(String),
    Note(Note),
}

#[derive(Debug)]
struct Entry {
    remarks: Vec<Remark>,
    timing: Timing,
    user: Option<String>,
    command: String,
    stdin: Option<String>,
    /// An index into `Crontab::settings`.
    settings: usize,
}

impl Crontab {
    /// Never fails: a line that cannot be read becomes a note and a comment.
    pub fn parse(text: &str, kind: Kind) -> Self {
        let mut parser = Parser::default();
        let mut text = text.trim_end_matches(['\r', '\n']).to_owned();
        // Read as one line, such a file would hide all its jobs in the first comment or command.
        if text.contains('\r') && !text.contains('\n') {
            text = text.replace('\r', "\n");
            parser.line = 1;
            let message = "the lines end in carriage returns, which cron does not take for line ends, so these jobs may never have run";
            parser.note(Severity::Warning, message.to_owned());
        }
        for (line, number) in text.lines().zip(1..) {
            parser.line = number;
            parser.read(line.trim_start_matches(is_blank), kind);
        }
        let closing_remarks = parser.about_settings.into_iter().chain(parser.pending).collect();
        Self { closing_remarks, ..parser.crontab }
    }

    pub fn job_count(&self) -> usize {
        self.entries.len()
    }

    pub fn to_yaml(&self) -> String {
        writer::write(self)
    }
}

#[derive(Default)]
struct Parser {
    crontab: Crontab,
    line: usize,
    settings: Settings,
    /// Remarks that stood above variables, since the last job.
    about_settings: Vec<Remark>,
    /// Remarks since the last job or variable.
    pending: Vec<Remark>,
}

impl Parser {
    fn read(&mut self, line: &str, kind: Kind) {
        if line.trim().is_empty() {
            return;
        }
        if line.starts_with('#') {
            self.keep_comment(line.trim_end());
        } else if line.contains(char::REPLACEMENT_CHARACTER) {
            self.leave_out(line, "it is not UTF-8 text; save the file as UTF-8");
        } else if let Some((name, value)) = settings::assignment(line) {
            if let Some(caution) = self.settings.set(name, value) {
                self.note(Severity::Warning, caution);
            }
            self.about_settings.append(&mut self.pending);
        } else if let Err(reason) = self.read_job(line, kind) {
            self.leave_out(line, &reason);
        }
    }

    fn leave_out(&mut self, line: &str, reason: &str) {
        self.note(Severity::Error, format!("left out: {reason}"));
        self.pending.push(Remark::Comment(format!("#   {line}")));
    }

    fn keep_comment(&mut self, line: &str) {
        let [first, last] = STOCK_COMMENT;
        let opens_stock = |remark: &Remark| matches!(remark, Remark::Comment(text) if text.starts_with(first));
        match line.starts_with(last).then(|| self.pending.iter().position(opens_stock)).flatten() {
            Some(start) => self.pending.truncate(start),
            None => self.pending.push(Remark::Comment(line.to_owned())),
        }
    }

    fn read_job(&mut self, line: &str, kind: Kind) -> Result<(), String> {
        // cronie takes a leading dash to mean "do not log this".
        let mut rest = line.strip_prefix('-').unwrap_or(line);
        let field_count = if rest.starts_with('@') { 1 } else { 5 };
        let fields: Vec<&str> = (0..field_count).map_while(|_| take_word(&mut rest)).collect();
        let user = (kind == Kind::System).then(|| take_word(&mut rest)).flatten();
        let mail_flag =
            ["-n ", "-q "].into_iter().find(|flag| rest.starts_with(flag)).and_then(|_| take_word(&mut rest));
        let (command, stdin) = command::split_input(rest);
        if command.trim().is_empty() {
            let user = if kind == Kind::System { ", a user" } else { "" };
            return Err(format!("expected NAME=value, or five time fields{user} and a command"));
        }
        if line.contains('\0') {
            return Err("it holds a NUL character".to_owned());
        }
        let timing = Timing::read(&fields, self.settings.zone()?)?;

        let mut cautions = command::cautions(&command, stdin.is_some());
        if timing.cron.is_none() {
            cautions.push(format!("`{}` never fires, so this pipeline runs only by hand", fields.join(" ")));
        }
        cautions.extend(mail_flag.map(|flag| format!("the flag `{flag}` is dropped: output goes to the journal")));
        match (user, command.split_once(is_blank)) {
            (Some(user), _) if host::find_user(user).is_err() => cautions
                .push(format!("this machine has no user `{user}`, so the config is valid only where that user exists")),
            (None, Some(("root", _))) => {
                cautions.push("the command starts with `root`; if that is a user, import with --system".to_owned());
            }
            _ => {}
        }
        cautions.into_iter().for_each(|caution| self.note(Severity::Warning, caution));

        let entry = Entry {
            settings: self.settings_in_force(),
            remarks: mem::take(&mut self.about_settings).into_iter().chain(self.pending.drain(..)).collect(),
            user: user.map(str::to_owned),
            timing,
            command,
            stdin,
        };
        self.crontab.entries.push(entry);
        Ok(())
    }

    fn settings_in_force(&mut self) -> usize {
        let known = &mut self.crontab.settings;
        if known.last().is_none_or(|(_, last)| *last != self.settings) {
            known.push((mem::take(&mut self.about_settings), self.settings.clone()));
        }
        known.len() - 1
    }

    fn note(&mut self, severity: Severity, message: String) {
        let note = Note { severity, line: self.line, message };
        self.pending.push(Remark::Note(note.clone()));
        self.crontab.notes.push(note);
    }
}

fn is_blank(character: char) -> bool {
    matches!(character, ' ' | '\t')
}

/// Takes the first word, and the blanks after it, off `text`.
fn take_word<'a>(text: &mut &'a str) -> Option<&'a str> {
    let (word, rest) = text.split_once(is_blank).unwrap_or((text, ""));
    *text = rest.trim_start_matches(is_blank);
    (!word.is_empty()).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Config, LoadOptions};
    use crate::time::Zone;

    #[test]
    fn any_text_gives_a_valid_config_with_every_job_in_it() {
        let starts = ["* * * * * ", "0 0 */2 * 1 ", "0 0 1,* * +1 ", "@reboot ", "@every ", "TZ=UTC 1 2 3 4 ", "#", ""];
        let pieces: Vec<&str> =
            "A=|SHELL=|HOME=|CRON_TZ=|\"<<\"=|UTC|root |a|/|-|5| |\t|\r|%|\\|'|\"|#|: |&|$(|)|é|\0|\u{85}|\u{a0}"
                .split('|')
                .collect();
        let folder = tempfile::tempdir().unwrap();
        let host = host::Host { home: folder.path().to_owned(), zone: Zone::UTC, name: "test".to_owned() };
        let (path, mut random) = (folder.path().join("crestic.yaml"), fastrand::Rng::with_seed(7));
        for round in 0..1_000 {
            let mut text = String::new();
            for _ in 0..12 {
                text += starts[random.usize(..starts.len() + 3).min(starts.len() - 1)];
                text.extend((0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).chain(["\n"]));
            }
            let crontab = Crontab::parse(&text, if round % 4 == 0 { Kind::System } else { Kind::User });
            std::fs::write(&path, crontab.to_yaml()).unwrap();
            let config = Config::load(&path, &host, LoadOptions::default());
            assert!(config.is_valid(), "{text:?}: {:?}", config.diagnostics);
            assert_eq!(config.pipelines.len(), crontab.job_count(), "{text:?}");
        }
    }
}
