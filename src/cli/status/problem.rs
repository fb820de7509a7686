//! What can be wrong with a pipeline, and how each thing is told from where it stands.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use chrono::{SubsecRound, TimeDelta};

use crate::cli::screen::{BAD, DOUBTFUL, Span};
use crate::config::Pipeline;
use crate::kairos::SourceFailure;
use crate::ledger::{Cause, FIRST_RUN_WINDOW, Outcome, Record, Standing, Unsettled};
use crate::schedule::{CALENDAR_NOTICE, TICK};
use crate::time::{Instant, Zone, describe_duration, local_text};

/// A slot may wait this long for a wake: `crestic cron` is often called only every five minutes.
const GRACE: TimeDelta = FIRST_RUN_WINDOW;

/// A run with no timeout of its own that keeps slots waiting for longer than this counts as hung.
const LONGEST_RUN: Duration = Duration::from_secs(86_400);

const CALENDAR_ALARM: TimeDelta = TimeDelta::days(30);

/// A calendar's command may fail for this long, as on a machine that is offline for a while.
const REFRESH_ALARM: TimeDelta = TimeDelta::days(7);

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Broken,
    Unreadable,
    Failed,
    TimedOut,
    Interrupted,
    Overdue,
    Skipped,
    Missed,
    TimerMissing,
    TimerInactive,
    TimerOutOfStep,
    NoLingering,
    CalendarRunningOut,
    CalendarNotRefreshed,
    CalendarChanged,
    Clock,
    Paused,
    Held,
    Ended,
}

impl Kind {
    pub fn words(self) -> &'static str {
        match self {
            Self::Broken => "broken config",
            Self::Unreadable => "unreadable",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::Interrupted => "interrupted",
            Self::Overdue => "overdue",
            Self::Skipped => "skipped",
            Self::Missed => "missed",
            Self::TimerMissing => "timer missing",
            Self::TimerInactive => "timer inactive",
            Self::TimerOutOfStep => "timer out of step",
            Self::NoLingering => "no lingering",
            Self::CalendarRunningOut => "calendar running out",
            Self::CalendarNotRefreshed => "calendar not refreshed",
            Self::CalendarChanged => "calendar changed",
            Self::Clock => "wrong clock",
            Self::Paused => "paused",
            Self::Held => "held back",
            Self::Ended => "ended",
        }
    }

    /// For a narrow column.
    pub fn word(self) -> &'static str {
        match self {
            Self::TimedOut => "timed-out",
            Self::TimerMissing | Self::TimerInactive => "no timer",
            Self::TimerOutOfStep => "stale",
            Self::NoLingering => "at risk",
            Self::Clock => "clock",
            _ => self.words().split(' ').next().unwrap_or_default(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub kind: Kind,
    /// If not, it is only worth knowing.
    pub is_unhealthy: bool,
    detail: String,
}

impl Problem {
    pub fn fault(kind: Kind, detail: impl Into<String>) -> Self {
        Self { kind, is_unhealthy: true, detail: detail.into() }
    }

    pub fn notice(kind: Kind, detail: impl Into<String>) -> Self {
        Self { kind, is_unhealthy: false, detail: detail.into() }
    }

    pub fn of_pause(standing: &Standing<'_>, zone: Zone) -> Option<Self> {
        let pause = standing.position.pause.filter(|_| standing.is_paused())?;
        let end = pause.until.map_or_else(|| "`crestic resume`".to_owned(), |until| time(until, zone));
        Some(Self::notice(Kind::Paused, format!("since {}, until {end}", time(pause.since, zone))))
    }

    pub fn styled(&self, text: impl Into<String>) -> Span {
        Span::new(text, if self.is_unhealthy { BAD } else { DOUBTFUL })
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.kind.words(), self.detail)
    }
}

fn time(instant: Instant, zone: Zone) -> String {
    local_text(instant.trunc_subsecs(0), zone)
}

/// What the ledger knows of one pipeline.
pub struct Evidence<'a> {
    pub pipeline: &'a Pipeline,
    pub standing: &'a Standing<'a>,
    pub unsettled: &'a Unsettled,
    /// Oldest first, and without `unsettled`.
    pub recent: &'a [Record],
    /// The last run, if it did not succeed.
    pub failure: Option<&'a Record>,
    pub next: Option<Instant>,
    pub config_modified: Option<Instant>,
    pub zone: Zone,
}

impl Evidence<'_> {
    pub fn problems(&self) -> Result<Vec<Problem>> {
        let standing = self.standing;
        let has_ended = self.next.is_none() && self.pipeline.schedule.zone().is_some();
        let found = [
            self.failed_run(),
            self.lost_slot(),
            self.overdue(),
            self.never_woken()?,
            self.calendar(),
            self.failing_calendar(),
            self.withdrawn_slot()?,
            standing.clock_warning.as_ref().map(|warning| Problem::notice(Kind::Clock, warning)),
            self.hold(),
            has_ended.then(|| Problem::notice(Kind::Ended, "its schedule names no further slot")),
        ];
        Ok(found.into_iter().flatten().collect())
    }

    fn time(&self, instant: Instant) -> String {
        time(instant, self.zone)
    }

    fn failed_run(&self) -> Option<Problem> {
        let kind = match self.standing.tally.last_attempt?.outcome {
            Outcome::Failed => Kind::Failed,
            Outcome::TimedOut => Kind::TimedOut,
            Outcome::Interrupted => Kind::Interrupted,
            Outcome::Succeeded | Outcome::Skipped | Outcome::Missed => return None,
        };
        Some(Problem::fault(kind, self.failure.and_then(|run| run.reason.as_deref()).unwrap_or("its last run")))
    }

    /// A slot since the last run that was given up against the user's wishes.
    fn lost_slot(&self) -> Option<Problem> {
        let since_last_run = self.recent.iter().rev().take_while(|record| !record.is_run());
        let is_loss = |record: &&Record| match record.cause {
            Some(Cause::Condition) => true,
            Some(Cause::TooOld | Cause::ScheduleChanged) => self.standing.running.is_empty(),
            _ => false,
        };
        let lost = self.unsettled.records.iter().rev().chain(since_last_run).find(is_loss)?;
        let kind = if lost.outcome == Outcome::Skipped { Kind::Skipped } else { Kind::Missed };
        Some(Problem::fault(kind, format!("the slot {}: {}", self.time(lost.through()?), lost.reason.as_deref()?)))
    }

    /// A wake should have run or settled a slot by now.
    fn overdue(&self) -> Option<Problem> {
        let standing = self.standing;
        let unrun = self.unsettled.records.iter().filter(|record| record.cause != Some(Cause::Paused));
        let slot = unrun.filter_map(|record| record.slot).chain(self.unsettled.owed.iter().map(|owed| owed.0)).min()?;
        let due = slot + standing.offset;
        let excuses = [
            Some(due),
            standing.held().map(|hold| hold.retry_at()),
            standing.tally.last_attempt.filter(|run| run.started <= due).and_then(|run| run.finished),
            standing.position.pause.and_then(|pause| pause.until),
        ];
        if standing.is_paused() || standing.now - excuses.into_iter().flatten().max()? <= GRACE {
            return None;
        }
        let detail =
            match standing.running.iter().filter_map(|run| run.started).max().filter(|_| !standing.has_free_seat()) {
                None => format!("nothing has woken it for the slot {}", self.time(slot)),
                Some(started) => {
                    let length = (standing.now - started).to_std().ok()?;
                    (length > self.pipeline.timeout.unwrap_or(LONGEST_RUN) + GRACE.to_std().ok()?).then_some(())?;
                    format!(
                        "the slot {} waits for a run that has gone on for {}",
                        self.time(slot),
                        describe_duration(length)
                    )
                }
            };
        Some(Problem::fault(Kind::Overdue, detail))
    }

    /// The ledger owes nothing to a pipeline that it has never met, so only the config's age can tell.
    fn never_woken(&self) -> Result<Option<Problem>> {
        let standing = self.standing;
        let Some(written) = self.config_modified.filter(|_| standing.is_new()) else { return Ok(None) };
        Ok(self.pipeline.schedule.first_in(written, standing.now - standing.offset - GRACE)?.map(|slot| {
            let advice = "use `crestic install-units`, `crestic cron` or `crestic run`";
            Problem::fault(
                Kind::Overdue,
                format!("nothing has ever woken it, not even at {}; {advice}", self.time(slot)),
            )
        }))
    }

    fn calendar(&self) -> Option<Problem> {
        let (name, end) = self.pipeline.schedule.coverage_end(self.standing.now)?;
        let left = end - self.standing.now;
        let detail = format!("`{name}` covers no day from {} on", self.time(end));
        (left <= CALENDAR_NOTICE).then(|| Problem {
            kind: Kind::CalendarRunningOut,
            is_unhealthy: left <= CALENDAR_ALARM,
            detail,
        })
    }

    fn failing_calendar(&self) -> Option<Problem> {
        let SourceFailure { source, since, reason } = self.pipeline.schedule.kairos()?.script.failing_source()?;
        Some(Problem {
            kind: Kind::CalendarNotRefreshed,
            is_unhealthy: self.standing.now - since > REFRESH_ALARM,
            detail: format!("`{source}`, since {}: {reason}; its last good copy serves", self.time(*since)),
        })
    }

    /// Nothing tells a slot that was moved from one that was dropped, so the user must judge the next.
    fn withdrawn_slot(&self) -> Result<Option<Problem>> {
        let schedule = &self.pipeline.schedule;
        let has_data = schedule.kairos().is_some_and(|rule| rule.script.has_externals());
        // A change of schedule would have moved the cursor on.
        let slot = self.standing.position.cursor;
        let has_run = self.recent.iter().any(|record| record.is_run() && record.slot == Some(slot));
        if !has_data || !has_run || schedule.first_in(slot - TICK, slot)?.is_some() {
            return Ok(None);
        }
        Ok(schedule.next_after(slot)?.map(|next| {
            let (slot, next) = (self.time(slot), self.time(next));
            let advice = "if that would do its work twice, use `crestic pause`";
            let detail = format!("the slot {slot} has run but is no longer one, and {next} runs too; {advice}");
            Problem::notice(Kind::CalendarChanged, detail)
        }))
    }

    fn hold(&self) -> Option<Problem> {
        let is_owed = |slot| self.unsettled.owed.iter().any(|owed| owed.0 == slot);
        let hold = self.standing.held().filter(|hold| is_owed(hold.slot))?;
        let (slot, retry) = (self.time(hold.slot), self.time(hold.retry_at()));
        Some(Problem::notice(Kind::Held, format!("{}; the slot {slot} is tried again by {retry}", hold.reason)))
    }
}
