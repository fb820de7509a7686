//! A pipeline's history file: a JSON object on each line, appended durably and kept bounded.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::record::{Outcome, Record};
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
    /// Set on a plain success, to the bytes of those in a row before it, so that readers can jump over them.
    #[serde(skip_serializing_if = "Option::is_none")]
    plain_before: Option<u64>,
}

#[derive(Deserialize)]
struct RecordOnly {
    record: Record,
    plain_before: Option<u64>,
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

    /// Newest first, the records that are no success, or that make good an earlier one. The cost
    /// follows their number, however many successes lie between them.
    pub fn notable_records(&self) -> Result<impl Iterator<Item = Result<Record>>> {
        let unreadable = || format!("cannot read {}", self.path.display());
        let file = if_present(File::open(&self.path)).with_context(unreadable)?;
        let mut end = file.as_ref().map_or(Ok(0), |file| file.metadata().map(|file| file.len()))?;
        let mut next = move || -> io::Result<Option<Record>> {
            while let Some(file) = file.as_ref().filter(|_| end > 0) {
                let line = line_ending_at(file, end)?;
                end -= line.len() as u64;
                match serde_json::from_slice(&line) {
                    Ok(RecordOnly { plain_before: Some(bytes), .. }) => end = end.saturating_sub(bytes),
                    Ok(RecordOnly { record, .. }) => return Ok(Some(record)),
                    Err(_) => {}
                }
            }
            Ok(None)
        };
        Ok(std::iter::from_fn(move || next().with_context(unreadable).transpose()))
    }

    /// The bytes of the plain successes in a row that the file ends with.
    fn plain_ending(&self) -> io::Result<u64> {
        let Some(file) = if_present(File::open(&self.path))? else { return Ok(0) };
        let line = line_ending_at(&file, file.metadata()?.len())?;
        let last = serde_json::from_slice::<RecordOnly>(&line).ok().filter(|_| line.ends_with(b"\n"));
        Ok(last.and_then(|last| last.plain_before).map_or(0, |before| before + line.len() as u64))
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
        let before = self.ending()?;
        let number = before.number + 1;
        let is_second_go = |slot| record.by_hand || before.tally.reruns.iter().any(|rerun| rerun.slot == slot);
        let is_plain = record.outcome == Outcome::Succeeded && !record.slot.is_some_and(is_second_go);
        let plain_before = is_plain.then(|| self.plain_ending().unwrap_or(0));
        let mut line = serde_json::to_vec(&Line { record, tally, number, plain_before })?;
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

/// The line that ends at this offset, with its newline if it has one.
fn line_ending_at(file: &File, end: u64) -> io::Result<Vec<u8>> {
    let mut size = 1_024;
    loop {
        let mut bytes = vec![0; end.min(size) as usize];
        file.read_exact_at(&mut bytes, end.saturating_sub(size))?;
        match bytes.iter().rev().skip(1).position(|&byte| byte == b'\n') {
            Some(length) => return Ok(bytes.split_off(bytes.len() - 1 - length)),
            None if size >= end => return Ok(bytes),
            None => size *= 4,
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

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
    fn jumping_over_successes_loses_no_other_record_to_trimming_or_torn_lines() {
        let folder = tempfile::tempdir().unwrap();
        let history = History { path: folder.path().join("h") };
        let mut random = fastrand::Rng::with_seed(7);
        for second in 1..=2_100 {
            let success = Record::new("p", DateTime::from_timestamp(second, 0), Outcome::Succeeded);
            match random.u8(..40) {
                0 => add(&history, second, random.usize(..6_000)),
                1 => OpenOptions::new().append(true).open(&history.path).unwrap().write_all(b"{\"rec").unwrap(),
                _ => history.append(&success, &Tally::default()).unwrap(),
            }
        }
        let mut expected = history.records().unwrap();
        expected.retain(|record| record.outcome != Outcome::Succeeded);
        expected.reverse();
        assert!(expected.len() > 10);
        assert_eq!(history.notable_records().unwrap().collect::<Result<Vec<_>>>().unwrap(), expected);
    }

    #[test]
    fn the_file_stays_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let history = History { path: folder.path().join("h") };
        (1..=2_005).for_each(|second| add(&history, second, 0));
        assert_eq!(seconds(history.records().unwrap()), (1_001..=2_005).collect::<Vec<_>>());
    }
}
