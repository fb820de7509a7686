//! When to wake which pipeline next. Pipelines go by their position in the config.

use std::collections::BTreeSet;

use crate::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// Its next slot has come, so the one after must be planned.
    Slot,
    /// Something is owed already, but was held back.
    Owed,
}

#[derive(Default)]
pub struct Agenda(BTreeSet<(Instant, usize, Reason)>);

impl Agenda {
    pub fn add(&mut self, due: Instant, pipeline: usize, reason: Reason) {
        self.0.insert((due, pipeline, reason));
    }

    /// Keeps only a pipeline's soonest such time. That wake names the next.
    pub fn ask_again(&mut self, due: Instant, pipeline: usize) {
        let planned = self.0.extract_if(.., |&(_, other, reason)| (other, reason) == (pipeline, Reason::Owed));
        let soonest = planned.map(|(planned, ..)| planned).fold(due, Instant::min);
        self.add(soonest, pipeline, Reason::Owed);
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.0.first().map(|&(due, ..)| due)
    }

    pub fn take_due(&mut self, now: Instant) -> Option<(usize, Reason)> {
        self.next_due().filter(|&due| due <= now)?;
        self.0.pop_first().map(|(_, pipeline, reason)| (pipeline, reason))
    }
}
