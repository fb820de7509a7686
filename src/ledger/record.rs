//! What history holds: one record for a run, or for a stretch of slots that did not run.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::schedule::Definition;
use crate::time::{Instant, utc_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Succeeded,
    Failed,
    TimedOut,
    Interrupted,
    Skipped,
    Missed,
}

impl Outcome {
    pub const ALL: [Self; 6] =
        [Self::Succeeded, Self::Failed, Self::TimedOut, Self::Interrupted, Self::Skipped, Self::Missed];
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::TimedOut => "timed-out",
            Self::Interrupted => "interrupted",
            Self::Skipped => "skipped",
            Self::Missed => "missed",
        })
    }
}

/// Why slots did not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Superseded,
    TooOld,
    ScheduleChanged,
    Late,
    Overlap,
    Paused,
    Condition,
    Uncovered,
}

impl Cause {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Superseded | Self::TooOld | Self::ScheduleChanged => Outcome::Missed,
            Self::Late | Self::Overlap | Self::Paused | Self::Condition | Self::Uncovered => Outcome::Skipped,
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Superseded => "nothing ran it before a later slot came",
            Self::TooOld => "older than catch_up_within",
            Self::ScheduleChanged => "the schedule changed before it could run",
            Self::Late => "woken too late, and catch_up is none",
            Self::Overlap => "overlap: an earlier run was still going",
            Self::Paused => "paused",
            Self::Condition => "a condition was not met",
            Self::Uncovered => "uncovered by the calendar",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub pipeline: String,
    /// The first slot of a stretch. `None` for a run by hand.
    pub slot: Option<Instant>,
    /// Set if the record stands for several slots.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_slot: Option<Instant>,
    /// How many slots a stretch has, unless they were too many to count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slots: Option<usize>,
    /// A stretch's cron rules, so that its slots can be listed after the schedule has changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Definition>,
    pub started: Option<Instant>,
    /// `None` if nothing ran, or if the runner died and no one knows when.
    pub finished: Option<Instant>,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<Uuid>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_hand: bool,
    /// Only some of the jobs were asked for, so a success says nothing of the pipeline's health.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// systemd's id for the service's run, which finds its journal lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invocation_id: Option<String>,
    /// The last lines that a failed run printed, with known secrets masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    pub jobs: Vec<JobRecord>,
}

/// A job that started. Those after a failure have no record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRecord {
    pub name: String,
    pub outcome: Outcome,
    pub started: Instant,
    pub finished: Instant,
    pub attempts: u32,
    pub exit_code: i32,
    /// What the job's type has to tell, such as a snapshot's id.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub details: Map<String, Value>,
}

impl Record {
    pub fn new(pipeline: &str, slot: Option<Instant>, outcome: Outcome) -> Self {
        Self {
            pipeline: pipeline.to_owned(),
            slot,
            last_slot: None,
            slots: None,
            schedule: None,
            started: None,
            finished: None,
            outcome,
            reason: None,
            cause: None,
            run_id: None,
            by_hand: false,
            partial: false,
            invocation_id: None,
            output: None,
            jobs: Vec::new(),
        }
    }

    /// The latest slot that the record stands for.
    pub fn through(&self) -> Option<Instant> {
        self.last_slot.or(self.slot)
    }

    pub fn is_run(&self) -> bool {
        self.started.is_some()
    }

    /// `skipped 3 slots from A to B: why`, for a record that is no run.
    pub fn describe_unrun(&self) -> String {
        let first = self.slot.map(utc_text).unwrap_or_default();
        let slots = match (self.last_slot.map(utc_text), self.slots) {
            (None, _) => format!("the slot {first}"),
            (Some(last), Some(count)) => format!("{count} slots from {first} to {last}"),
            (Some(last), None) => format!("the slots from {first} to {last}"),
        };
        format!("{} {slots}: {}", self.outcome, self.reason.as_deref().unwrap_or_default())
    }

    pub fn duration(&self) -> Option<std::time::Duration> {
        (self.finished? - self.started?).to_std().ok()
    }
}
