//! What `restic backup` tells of its work, in JSON or in words.

use serde::Deserialize;

use super::listener::Line;
use crate::log;
use crate::runner::run::Details;

const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Totals {
    /// `None` if nothing had changed and `skip-if-unchanged` is set.
    pub snapshot_id: Option<String>,
    files_new: u64,
    files_changed: u64,
    files_unmodified: u64,
    data_added: u64,
}

#[derive(Default)]
pub struct Summary {
    pub totals: Totals,
    /// Sources that restic passed over, with exit status 0.
    pub missing: Vec<String>,
    pub xattr_errors: usize,
    pub other_errors: usize,
    /// Whether an extended-attribute error has cost the whole file, as it does on 0.14.
    pub has_lost_files: bool,
}

#[derive(Deserialize)]
#[serde(tag = "message_type", rename_all = "snake_case")]
enum Message {
    Summary(Totals),
    Status {
        #[serde(default)]
        seconds_elapsed: u64,
        #[serde(default)]
        percent_done: f64,
        #[serde(default)]
        bytes_done: u64,
    },
}

impl Summary {
    /// Takes in a line, and gives what to show for it.
    pub fn hear(&mut self, line: Line<'_>, is_rehearsal: bool) -> Option<String> {
        if line.is_error {
            self.hear_complaint(line.text);
            return Some(line.text.to_owned());
        }
        match serde_json::from_str(line.text) {
            Ok(Message::Summary(totals)) => {
                self.totals = totals;
                Some(self.totals.describe(is_rehearsal))
            }
            Ok(Message::Status { seconds_elapsed, percent_done, bytes_done }) => (seconds_elapsed >= 10)
                .then(|| format!("{:.0}% done, {} read", percent_done * 100.0, describe_bytes(bytes_done))),
            Err(_) => {
                self.totals.read_words(line.text);
                Some(line.text.to_owned())
            }
        }
    }

    fn hear_complaint(&mut self, line: &str) {
        let unmatched =
            line.strip_prefix("pattern ").and_then(|rest| rest.strip_suffix(" does not match any files, skipping"));
        let missing = [" does not exist, skipping", " cannot be accessed, skipping"]
            .iter()
            .find_map(|end| line.strip_suffix(end))
            .or(unmatched.filter(|pattern| !pattern.contains(['*', '?', '['])));
        if let Some(source) = missing {
            self.missing.extend((self.missing.len() < 10).then(|| source.to_owned()));
        } else if line.starts_with("error: ") || line.starts_with("scan: ") {
            let is_xattr = [": xattr.list ", ": xattr.get "].iter().any(|operation| line.contains(operation));
            self.has_lost_files |= is_xattr && !line.contains("incomplete metadata");
            *(if is_xattr { &mut self.xattr_errors } else { &mut self.other_errors }) += 1;
        }
    }
}

impl Totals {
    fn read_words(&mut self, line: &str) -> Option<()> {
        let words: Vec<&str> = line.split_whitespace().collect();
        match words[..] {
            ["Files:", new, "new,", changed, "changed,", unmodified, "unmodified"] => {
                (self.files_new, self.files_changed) = (new.parse().ok()?, changed.parse().ok()?);
                self.files_unmodified = unmodified.parse().ok()?;
            }
            ["Added", "to", "the", "repository:" | "repo:", amount, unit, ..] => {
                let power = UNITS.iter().position(|known| *known == unit)?;
                self.data_added = (amount.parse::<f64>().ok()? * (1_u64 << (10 * power)) as f64).round() as u64;
            }
            ["snapshot", id, "saved"] => self.snapshot_id = Some(id.to_owned()),
            _ => {}
        }
        Some(())
    }

    fn describe(&self, is_rehearsal: bool) -> String {
        let result = match &self.snapshot_id {
            _ if is_rehearsal => "  would save a snapshot".to_owned(),
            Some(id) => format!("snapshot {} saved", short(id)),
            None => "no snapshot needed".to_owned(),
        };
        let Self { files_new, files_changed, files_unmodified, .. } = self;
        let (new, added) = (log::counted(*files_new as usize, "new file"), describe_bytes(self.data_added));
        format!("{result}: {new}, {files_changed} changed, {files_unmodified} unmodified, {added} added")
    }

    pub fn record(&self, details: &mut Details) {
        details.insert("snapshot_id".to_owned(), self.snapshot_id.clone().into());
        for (name, count) in [
            ("files_new", self.files_new),
            ("files_changed", self.files_changed),
            ("files_unmodified", self.files_unmodified),
            ("bytes_added", self.data_added),
        ] {
            details.insert(name.to_owned(), count.into());
        }
    }
}

/// As restic shows an id, and as 0.14 reports it.
pub fn short(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

fn describe_bytes(bytes: u64) -> String {
    match (bytes.max(1).ilog2() as usize / 10).min(UNITS.len() - 1) {
        0 => format!("{bytes} B"),
        power => format!("{:.1} {}", bytes as f64 / (1_u64 << (10 * power)) as f64, UNITS[power]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heard(lines: &[&str], is_error: bool) -> Summary {
        let mut summary = Summary::default();
        lines.iter().for_each(|text| drop(summary.hear(Line { text, is_error }, false)));
        summary
    }

    #[test]
    fn words_and_json_give_the_same_totals() {
        let words = [
            "Files:           2 new,     1 changed,     7 unmodified",
            "Added to the repository: 1.500 KiB (665 B stored)",
            "snapshot 22346c1c saved",
        ];
        let json = r#"{"message_type":"summary","files_new":2,"files_changed":1,"files_unmodified":7,
            "data_added":1536,"snapshot_id":"22346c1c"}"#;
        assert_eq!(heard(&words, false).totals, heard(&[json], false).totals);
        assert_eq!(heard(&words, false).totals.data_added, 1536);
    }

    #[test]
    fn a_file_named_like_an_xattr_error_is_still_unreadable() {
        let summary = heard(
            &[
                "error: NodeFromFileInfo: xattr.list /a : argument list too long",
                "error: /b/xattr.list x: open /b/xattr.list x: permission denied",
            ],
            true,
        );
        assert_eq!((summary.xattr_errors, summary.other_errors), (1, 1));
    }
}
