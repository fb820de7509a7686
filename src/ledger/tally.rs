//! The sum of a pipeline's history. Every history line carries it, so the last line is all that a
//! wake must read, and trimming or a crash can never set the two at odds.

use serde::{Deserialize, Serialize};

use super::record::{Outcome, Record};
use crate::config::{CatchUp, Policy};
use crate::time::Instant;

/// A job that takes its runner down each time must not be tried for ever.
const MOST_RERUNS: u32 = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// The latest slot in an unbroken row of outcomes.
    pub settled: Option<Instant>,
    pub last_attempt: Option<Attempt>,
    /// When the last successful run finished.
    pub last_success: Option<Instant>,
    /// Interrupted slots that are owed again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reruns: Vec<Rerun>,
    /// Slots after `settled` that were made up by hand.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub made_up: Vec<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub started: Instant,
    pub finished: Option<Instant>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rerun {
    pub slot: Instant,
    pub interruptions: u32,
}

impl Tally {
    pub fn add(&mut self, record: &Record, policy: &Policy) {
        if record.by_hand {
            self.made_up.extend(record.slot);
        } else {
            self.settled = self.settled.max(record.through());
        }
        self.made_up.retain(|&slot| Some(slot) > self.settled);

        let Some(started) = record.started else { return };
        if record.partial && record.outcome == Outcome::Succeeded {
            return;
        }
        self.last_attempt = Some(Attempt { started, finished: record.finished, outcome: record.outcome });
        if record.outcome == Outcome::Succeeded {
            self.last_success = record.finished;
        }
        let Some(slot) = record.slot else { return };
        let earlier = self.reruns.iter().find(|rerun| rerun.slot == slot).map_or(0, |rerun| rerun.interruptions);
        self.reruns.retain(|rerun| rerun.slot > slot || (rerun.slot < slot && policy.catch_up == CatchUp::All));
        if record.outcome == Outcome::Interrupted
            && policy.rerun_interrupted
            && !record.by_hand
            && earlier < MOST_RERUNS
        {
            self.reruns.push(Rerun { slot, interruptions: earlier + 1 });
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::*;

    fn run(slot: i64, outcome: Outcome) -> Record {
        let at = DateTime::from_timestamp(slot, 0);
        Record { started: at, finished: at, ..Record::new("p", at, outcome) }
    }

    #[test]
    fn a_slot_is_rerun_three_times_at_most() {
        let (mut tally, policy) = (Tally::default(), Policy { rerun_interrupted: true, ..Policy::default() });
        let owed = [(); 4].map(|()| {
            tally.add(&run(60, Outcome::Interrupted), &policy);
            tally.reruns.len()
        });
        assert_eq!(owed, [1, 1, 1, 0]);
    }

    #[test]
    fn a_later_run_replaces_a_rerun_unless_every_slot_counts() {
        for (catch_up, left) in [(CatchUp::Once, 0), (CatchUp::All, 1)] {
            let (mut tally, policy) =
                (Tally::default(), Policy { rerun_interrupted: true, catch_up, ..Policy::default() });
            tally.add(&run(60, Outcome::Interrupted), &policy);
            tally.add(&run(120, Outcome::Succeeded), &policy);
            assert_eq!(tally.reruns.len(), left);
        }
    }

    #[test]
    fn a_failure_moves_the_last_attempt_but_not_the_last_success() {
        let mut tally = Tally::default();
        tally.add(&run(60, Outcome::Succeeded), &Policy::default());
        tally.add(&run(120, Outcome::Failed), &Policy::default());
        assert_eq!(tally.last_success.unwrap().timestamp(), 60);
        assert_eq!(tally.last_attempt.unwrap().started.timestamp(), 120);
        assert_eq!(tally.settled.unwrap().timestamp(), 120);
    }
}
