//! A run's lines in the journal.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::ledger::Record;
use crate::log;
use crate::time::Instant;

/// The journal takes a moment to store a line.
const LAG: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "__CURSOR")]
    cursor: String,
    #[serde(rename = "MESSAGE")]
    message: Option<Message>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Message {
    Text(String),
    Bytes(Vec<u8>),
}

/// Reads on from where it last stopped.
pub struct Journal {
    /// Alternatives.
    matches: Vec<String>,
    position: String,
    end: Option<String>,
    pub lines_shown: usize,
}

impl Journal {
    /// `None` for a run that was not made under systemd.
    pub fn of_run(record: &Record) -> Option<Self> {
        Some(Self::since(record.started?, vec![format!("_SYSTEMD_INVOCATION_ID={}", record.invocation_id.as_ref()?)]))
    }

    /// What the unit printed, and what systemd said of it.
    pub fn of_unit(unit: &str, since: Instant) -> Self {
        Self::since(
            since,
            ["_SYSTEMD_UNIT", "_SYSTEMD_USER_UNIT", "UNIT", "USER_UNIT"].map(|field| format!("{field}={unit}")).into(),
        )
    }

    fn since(start: Instant, matches: Vec<String>) -> Self {
        Self { matches, position: format!("--since=@{}", start.format("%s%.3f")), end: None, lines_shown: 0 }
    }

    /// Leaves out the lines after `end`.
    pub fn end_at(&mut self, end: Instant) {
        self.end = Some(format!("--until=@{}", end.format("%s%.3f")));
    }

    /// Prints the lines that have come since the last call, with control characters spelled out.
    pub fn show_new(&mut self, out: &mut impl Write) -> Result<()> {
        let mut command = Command::new("journalctl");
        command.args(["--quiet", "--no-pager", "--all", "--output=json", "--output-fields=MESSAGE", &self.position]);
        command.args(&self.end).args(self.matches.iter().flat_map(|field| ["+", field]).skip(1));
        let mut child =
            command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().context("cannot run journalctl")?;
        for line in BufReader::new(child.stdout.take().context("journalctl has no output")?).lines() {
            let Ok(entry) = serde_json::from_str::<Entry>(&line?) else { continue };
            let text = match entry.message {
                Some(Message::Text(text)) => text,
                Some(Message::Bytes(bytes)) => String::from_utf8_lossy(&bytes).into_owned(),
                None => String::new(),
            };
            writeln!(out, "{}", text.split('\t').map(log::printable).collect::<Vec<_>>().join("\t"))?;
            self.position = format!("--after-cursor={}", entry.cursor);
            self.lines_shown += 1;
        }
        // It fails if the caller may read no journal, which `lines_shown` tells as well.
        child.wait().context("cannot run journalctl")?;
        Ok(out.flush()?)
    }

    /// Prints lines as they come, until `is_over`.
    pub fn follow(&mut self, out: &mut impl Write, mut is_over: impl FnMut() -> Result<bool>) -> Result<()> {
        loop {
            let is_last = is_over()?;
            thread::sleep(LAG);
            self.show_new(out)?;
            if is_last {
                return Ok(());
            }
        }
    }
}
