//! A pipeline's book under its lock, which is held to decide and to record, but not during a run.

use std::time::SystemTime;

use anyhow::Result;
use serde::Serialize;

use super::book::{self, Book, Standing};
use super::lock::Lock;
use super::owed::{Hold, Pause};
use super::reconcile::is_believable;
use super::record::Record;
use super::seat::{self, Seat};
use crate::time::Instant;
use crate::{files, log};

pub struct OpenBook<'b, 'a> {
    book: &'b Book<'a>,
    lock: Lock,
}

impl<'a> Book<'a> {
    pub fn open(&self) -> Result<OpenBook<'_, 'a>> {
        super::create_private_folder(&self.folder)?;
        Ok(OpenBook { book: self, lock: Lock::wait(&self.folder.join(book::LOCK))? })
    }

    /// The one place in the queue for a seat. `None` if another runner has it.
    pub fn join_queue(&self) -> Result<Option<Lock>> {
        Lock::try_take(&self.folder.join("queue"))
    }
}

impl<'a> OpenBook<'_, 'a> {
    /// Ends and records the runs whose runner has died, and returns their records.
    pub fn clear_abandoned(&self, now: Instant) -> Result<Vec<Record>> {
        let mut dead = seat::occupants(&self.book.folder)?;
        dead.retain(|seat| !seat.is_alive);
        dead.iter().for_each(|seat| seat.end_leftovers(now));
        let records = self.book.unrecorded(&dead)?;
        records.iter().try_for_each(|record| self.append(record, now))?;
        dead.iter().try_for_each(seat::Occupant::clear)?;
        Ok(records)
    }

    /// Where the pipeline stands. Changes nothing.
    pub fn look(&self, now: Instant) -> Result<Standing<'a>> {
        self.book.standing(&*self.book.ledger.state.read()?, now, None, true)
    }

    /// Where the pipeline stands, once a first run, a changed schedule or a wrong clock is stored.
    pub fn reconcile(&self, now: Instant) -> Result<Standing<'a>> {
        let (ledger, name) = (self.book.ledger, &self.book.pipeline.name);
        let mut standing = self.look(now)?;
        if let Some(lapsed) = standing.lapsed.take() {
            self.append(&lapsed, now)?;
        }
        if let Some(entry) = standing.new_entry.take() {
            ledger.state.update(now, |entries| drop(entries.insert(name.clone(), entry)))?;
        }
        // A later change of schedule cannot date from before this check.
        self.lock.set_modified(SystemTime::from(now))?;
        Ok(standing)
    }

    pub fn last_run(&self) -> Result<Option<Record>> {
        book::last_run_among(|count| self.book.history().last_records(count))
    }

    pub fn append(&self, record: &Record, now: Instant) -> Result<()> {
        let history = self.book.history();
        let mut tally = history.tally()?;
        if record.slot.is_some() && !record.by_hand {
            tally.settled.take_if(|settled| !is_believable(*settled, now));
        }
        tally.add(record, &self.book.pipeline.policy);
        history.append(record, &tally)?;
        self.book.ledger.note_progress(&record.pipeline, tally.settled.filter(|&settled| is_believable(settled, now)));
        if !record.is_run() {
            let level = if record.cause == Some(super::Cause::Paused) { log::Level::Info } else { log::Level::Warn };
            log::write(level, format_args!("{}: {}", log::printable(&record.pipeline), record.describe_unrun()));
        }
        Ok(())
    }

    /// Makes a run's start durable. `record` is what history gets if this process dies.
    pub fn begin(&self, record: &Record, now: Instant) -> Result<Seat> {
        Seat::take(&self.book.folder, record, now)
    }

    pub fn finish(&self, seat: Seat, record: &Record, now: Instant) -> Result<()> {
        self.append(record, now)?;
        seat.leave()
    }

    pub fn set_pause(&self, pause: Pause) -> Result<()> {
        self.write_note(book::PAUSE, &pause)
    }

    pub fn set_hold(&self, hold: &Hold) -> Result<()> {
        self.write_note(book::HOLD, hold)
    }

    fn write_note(&self, name: &str, note: &impl Serialize) -> Result<()> {
        files::replace_durably(&self.book.folder.join(name), &serde_json::to_vec(note)?, 0o600)
    }
}
