//! A pipeline's history file: a JSON object on each line, appended durably and kept bounded.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::record::Record;
use super::tally::Tally;
use crate::files::{self, if_present};

/// At twice this many records, the file is cut back to this many.
pub const RECORDS_KEPT: usize = 1_000;

#[derive(Serialize)]
struct Line<'a> {
    record: &'a Record,
    tally: &'a Tally,
    /// Counts on through trimming.
    number: usize,
}

#[derive(Deserialize)]
struct RecordOnly {
    record: Record,
}

#[derive(Default, Deserialize)]
struct Ending {
    tally: Tally,
    number: usize,
}

pub struct History {
    pub(super) path: PathBuf,
}

impl History {
    pub fn tally(&self) -> Result<Tally> {
        Ok(self.ending()?.tally)
    }

    /// The last `count` records, oldest first.
    pub fn last_records(&self, count: usize) -> Result<Vec<Record>> {
        Ok(self.last_lines::<RecordOnly>(count)?.into_iter().map(|line| line.record).collect())
    }

    pub fn records(&self) -> Result<Vec<Record>> {
        self.last_records(usize::MAX)
    }

    fn ending(&self) -> Result<Ending> {
        Ok(self.last_lines(1)?.pop().unwrap_or_default())
    }

    /// Reads from the end, so that the cost follows `count`. Passes over lines that a crash tore.
    fn last_lines<T: DeserializeOwned>(&self, count: usize) -> Result<Vec<T>> {
        let read = || -> io::Result<Vec<T>> {
            let Some(file) = if_present(File::open(&self.path))? else { return Ok(Vec::new()) };
            let mut unread = file.metadata()?.len();
            let mut chunk_size = (count as u64).saturating_add(1).saturating_mul(768);
            let (mut lines, mut partial) = (Vec::new(), Vec::new());
            while unread > 0 && lines.len() < count {
                let mut chunk = vec![0; chunk_size.min(unread) as usize];
                unread -= chunk.len() as u64;
                file.read_exact_at(&mut chunk, unread)?;
                chunk.append(&mut partial);
                let first_whole =
                    if unread == 0 { 0 } else { chunk.iter().position(|&byte| byte == b'\n').unwrap_or(chunk.len()) };
                let parsed = chunk[first_whole..]
                    .rsplit(|&byte| byte == b'\n')
                    .filter_map(|line| serde_json::from_slice(line).ok());
                lines.extend(parsed.take(count - lines.len()));
                chunk.truncate(first_whole);
                partial = chunk;
                chunk_size = chunk_size.saturating_mul(2);
            }
            lines.reverse();
            Ok(lines)
        };
        read().with_context(|| format!("cannot read {}", self.path.display()))
    }

    /// The caller holds the pipeline's lock.
    pub(super) fn append(&self, record: &Record, tally: &Tally) -> Result<()> {
        let number = self.ending()?.number + 1;
        let mut line = serde_json::to_vec(&Line { record, tally, number })?;
        line.push(b'\n');
        self.append_line(line).with_context(|| format!("cannot write {}", self.path.display()))?;
        if number > RECORDS_KEPT && number.is_multiple_of(RECORDS_KEPT) {
            self.trim()?;
        }
        Ok(())
    }

    fn append_line(&self, mut line: Vec<u8>) -> io::Result<()> {
        let mut file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(&self.path)?;
        let length = file.metadata()?.len();
        let mut last_byte = [b'\n'];
        file.read_at(&mut last_byte, length.saturating_sub(1))?;
        if last_byte != [b'\n'] {
            line.insert(0, b'\n');
        }
        file.write_all(&line)?;
        file.sync_data()?;
        match self.path.parent() {
            Some(folder) if length == 0 => files::sync_folder(folder),
            _ => Ok(()),
        }
    }

    fn trim(&self) -> Result<()> {
        let text = std::fs::read(&self.path).with_context(|| format!("cannot read {}", self.path.display()))?;
        let kept: usize = text.split_inclusive(|&byte| byte == b'\n').rev().take(RECORDS_KEPT).map(<[u8]>::len).sum();
        files::replace_durably(&self.path, &text[text.len() - kept..], 0o600)
    }
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::super::record::Outcome;
    use super::*;

    fn add(history: &History, second: i64, padding: usize) {
        let slot = DateTime::from_timestamp(second, 0);
        let record = Record { reason: Some("x".repeat(padding)), ..Record::new("p", slot, Outcome::Missed) };
        history.append(&record, &Tally { settled: slot, ..Tally::default() }).unwrap();
    }

    fn seconds(records: Vec<Record>) -> Vec<i64> {
        records.iter().map(|record| record.slot.unwrap().timestamp()).collect()
    }

    #[test]
    fn a_torn_line_costs_no_other_record() {
        let folder = tempfile::tempdir().unwrap();
        let history = History { path: folder.path().join("h") };
        add(&history, 1, 9_000);
        OpenOptions::new().append(true).open(&history.path).unwrap().write_all(b"{\"record\":{\"pipe\0\0").unwrap();
        assert_eq!(history.tally().unwrap().settled.unwrap().timestamp(), 1);
        add(&history, 2, 0);
        add(&history, 3, 5_000);
        assert_eq!(seconds(history.records().unwrap()), [1, 2, 3]);
        assert_eq!(seconds(history.last_records(2).unwrap()), [2, 3]);
    }

    #[test]
    fn the_file_stays_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let history = History { path: folder.path().join("h") };
        (1..=2_005).for_each(|second| add(&history, second, 0));
        assert_eq!(seconds(history.records().unwrap()), (1_001..=2_005).collect::<Vec<_>>());
    }
}
