//! A crontab as YAML. It is written by hand because serialisers keep no comments.

use super::settings::{DEFAULT_SHELL, Settings};
use super::{Crontab, Entry, Remark, names};
use crate::diagnostic::Severity;

const WIDTH: usize = 80;

const HEADING: &str = "\
# Imported from a crontab. Once these pipelines are installed, take their lines
# out of it, or each job runs twice.
#
# As under cron, a slot that passes while the machine is off is not run later.
# Remove `catch_up: none` to have it caught up. Unlike cron, a run that is due
# while the one before is still going waits for it; see `max_concurrent_runs`.
";

pub fn write(crontab: &Crontab) -> String {
    let mut yaml = Yaml(HEADING.to_owned());
    for (index, (remarks, settings)) in crontab.settings.iter().enumerate() {
        yaml.line(0, "");
        yaml.remarks(0, remarks);
        yaml.settings(&anchor(index), settings);
    }
    yaml.line(0, if crontab.entries.is_empty() { "\npipelines: []" } else { "\npipelines:" });
    let commands: Vec<&str> = crontab.entries.iter().map(|entry| entry.command.as_str()).collect();
    for (index, (entry, name)) in crontab.entries.iter().zip(names::choose(&commands)).enumerate() {
        if index > 0 {
            yaml.line(0, "");
        }
        yaml.pipeline(&name, entry);
    }
    if !crontab.closing_remarks.is_empty() {
        yaml.line(0, "");
        yaml.remarks(0, &crontab.closing_remarks);
    }
    yaml.0
}

fn anchor(index: usize) -> String {
    if index == 0 { "cron".to_owned() } else { format!("cron-{}", index + 1) }
}

struct Yaml(String);

impl Yaml {
    fn settings(&mut self, anchor: &str, settings: &Settings) {
        self.line(0, &format!("x-{anchor}: &{anchor}"));
        self.field(1, "catch_up", Some("none"));
        self.field(1, "timezone", settings.zone().ok().flatten().map(|zone| zone.name()));
        self.field(1, "workdir", settings.home().or(Some("~")));
        self.field(1, "shell", settings.get("SHELL").filter(|shell| *shell != DEFAULT_SHELL));
        self.line(1, "env:");
        settings.variables.iter().for_each(|(name, value)| self.field(2, &scalar(name), Some(value)));
    }

    fn pipeline(&mut self, name: &str, entry: &Entry) {
        self.remarks(1, &entry.remarks);
        self.field(1, "- name", Some(name));
        self.line(2, &format!("<<: *{}", anchor(entry.settings)));
        self.field(2, "cron", entry.timing.cron.as_deref());
        self.field(2, "days", entry.timing.needs_both_days.then_some("both"));
        self.field(2, "user", entry.user.as_deref());
        self.line(2, "jobs:");
        self.line(3, "- type: command");
        self.field(4, "name", Some(name));
        self.field(4, "command", Some(&entry.command));
        self.field(4, "stdin", entry.stdin.as_deref());
    }

    fn remarks(&mut self, depth: usize, remarks: &[Remark]) {
        for remark in remarks {
            let lines = match remark {
                Remark::Comment(text) => vec![text.clone()],
                Remark::Note(note) => {
                    let label = if note.severity == Severity::Error { "ERROR" } else { "CHECK" };
                    let text = format!("{label}, crontab {note}");
                    textwrap::wrap(&text, WIDTH - 2 * depth - 2).iter().map(|line| format!("# {line}")).collect()
                }
            };
            lines.iter().for_each(|line| self.line(depth, &line.replace(needs_escape, " ")));
        }
    }

    fn field(&mut self, depth: usize, key: &str, value: Option<&str>) {
        if let Some(value) = value {
            self.line(depth, &format!("{key}: {}", scalar(value)));
        }
    }

    fn line(&mut self, depth: usize, text: &str) {
        self.0.extend(["  ".repeat(depth).as_str(), text, "\n"]);
    }
}

/// Characters that YAML forbids, or that some reader takes for the end of a line.
fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` with the lightest quoting under which every YAML reader sees that same text.
fn scalar(text: &str) -> String {
    let is_keyword = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"]
        .iter()
        .any(|keyword| text.eq_ignore_ascii_case(keyword));
    let can_be_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || "/$_".contains(c))
        && !text.ends_with(|c: char| c == ':' || c.is_whitespace())
        && !text.contains(": ")
        && !text.contains(" #")
        && !is_keyword;
    if text.contains(needs_escape) {
        let escape = |character| match character {
            '\n' | '\t' | '"' | '\\' => char::escape_default(character).to_string(),
            _ if needs_escape(character) => format!("\\u{:04x}", u32::from(character)),
            _ => character.to_string(),
        };
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    } else if can_be_plain {
        text.to_owned()
    } else if text.contains(['"', '\\']) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        format!("\"{text}\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::yaml;

    #[test]
    fn any_text_reads_back_as_itself() {
        let pieces: Vec<&str> =
            "a|no|~|1| |\t|\n|\r|:|#|'|\"|\\|-|*|&|!|{|[|,|%|é|\u{85}|\u{a0}|\u{2028}|\u{1b}|<<".split('|').collect();
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(0..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let source = format!("{0}: {0}\n", scalar(&text));
            let root = yaml::parse(&source).unwrap_or_else(|fault| panic!("{source:?}: {fault}"));
            assert_eq!(root.get(&text).and_then(yaml::Node::text), Some(text.as_str()), "{source:?}");
        }
    }
}
