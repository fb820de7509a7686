//! What a wake does: ask the ledger what is owed, run that, and ask again.

use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::TimeDelta;

use super::report::{Occasion, Ticket};
use super::{Runner, Urgency};
use crate::config::Pipeline;
use crate::ledger::{Book, FIRST_RUN_WINDOW, Hold, Lock, OpenBook, Outcome, Standing, Step};
use crate::log;
use crate::time::{Instant, now, utc_text};

/// How late a timer may be, for `catch_up: none`.
const TIMER_SLACK: TimeDelta = TimeDelta::seconds(60);

/// How often a waiting runner looks for a free seat.
pub(super) const SEAT_GLANCE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waking {
    /// `exec-pipeline --if-due`. It waits for jitter and for a seat.
    Timer,
    /// The same under systemd, where it also takes requests from `crestic start`.
    Service,
    /// A unit for one of several concurrent runs.
    Worker,
    /// `crestic once`. It leaves later slots alone.
    OneShot,
    /// It waits for nothing, and leaves slots that come meanwhile to the next call.
    Cron { invoked: Instant },
    /// `crestic run`, which keeps the time itself. Slots from before `since` are late.
    Foreground { since: Instant },
}

impl Waking {
    fn on_time_from(self, now: Instant) -> Instant {
        match self {
            Self::Timer | Self::Service | Self::Worker | Self::OneShot => now - TIMER_SLACK,
            Self::Cron { invoked } => invoked - FIRST_RUN_WINDOW,
            Self::Foreground { since } => since.max(now - TIMER_SLACK),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Woken {
    pub runs: usize,
    /// Whether one of those runs did not succeed, or the ledger failed. That has been reported.
    pub failed: bool,
    pub has_ledger_fault: bool,
    /// Later slots have not been looked at.
    pub last_asked: Instant,
    /// Whether the pipeline's latest run, whoever made it, did not succeed.
    pub stands_failed: bool,
    /// When to wake again for a slot that jitter or a condition holds back.
    pub again_at: Option<Instant>,
    /// A slot is still owed, for want of a seat or of a condition. That has been logged.
    pub is_waiting: bool,
    /// The config was saved meanwhile. Load it and wake again.
    pub is_stale: bool,
}

enum Answer {
    Nothing,
    NotBefore(Instant),
    NoSeat,
    /// The slot can run if the pipeline's conditions hold.
    Check(Instant),
    Run(Box<Ticket>),
}

struct Wake<'a> {
    runner: Runner<'a>,
    pipeline: &'a Pipeline,
    book: Book<'a>,
    waking: Waking,
    began: Instant,
    /// Set if the conditions have just been checked, to the one that did not hold.
    checked: Option<Option<String>>,
    /// Runs of slots that came after the wake began.
    late_runs: usize,
    woken: Woken,
}

impl Runner<'_> {
    pub fn wake(&self, pipeline: &Pipeline, waking: Waking) -> Woken {
        let book = self.ledger.book(pipeline);
        let mut wake = Wake {
            runner: *self,
            pipeline,
            book,
            waking,
            began: now(),
            checked: None,
            late_runs: 0,
            woken: Woken::default(),
        };
        if let Err(error) = wake.work() {
            self.raise_alarm(&pipeline.name, &format!("{error:#}"));
            (wake.woken.failed, wake.woken.has_ledger_fault, wake.woken.last_asked) = (true, true, now());
        }
        wake.woken
    }

    /// What a wake would do now. Changes nothing.
    pub fn outlook(&self, pipeline: &Pipeline, waking: Waking, most: usize) -> Result<Vec<Step>> {
        let standing = self.ledger.book(pipeline).peek(now())?;
        standing.question(waking.on_time_from(standing.now)).outlook(standing.position.clone()).take(most).collect()
    }
}

impl Wake<'_> {
    fn work(&mut self) -> Result<()> {
        let (runner, name) = (self.runner, log::printable(&self.pipeline.name));
        let is_cron = matches!(self.waking, Waking::Cron { .. });
        let (mut place_in_queue, mut announced): (Option<Lock>, _) = (None, None);
        while !runner.stop.is_raised(Urgency::Finish) {
            match self.ask()? {
                Answer::Nothing => break,
                Answer::NotBefore(due) if is_cron || matches!(self.waking, Waking::Foreground { .. }) => {
                    self.woken.again_at = Some(due);
                    break;
                }
                Answer::NotBefore(due) if self.leaves_waiting_to_next_wake(due)? => {
                    self.woken.is_waiting = true;
                    break;
                }
                Answer::NotBefore(due) => {
                    if announced.replace(due) != Some(due) {
                        log::info!("{name}: waiting until {}, for jitter", utc_text(due));
                    }
                    // In short naps, because the machine may sleep and `crestic start` may call.
                    let left = (due - now()).to_std().unwrap_or_default();
                    runner.stop.wait(Urgency::Finish, left.min(Duration::from_secs(1)));
                }
                Answer::NoSeat => {
                    if place_in_queue.is_none() {
                        place_in_queue = if is_cron { None } else { self.book.join_queue()? };
                        log::info!("{name}: an earlier run is still going, so the next one waits");
                        if place_in_queue.is_none() {
                            self.woken.is_waiting = true;
                            break;
                        }
                    }
                    runner.stop.wait(Urgency::Finish, SEAT_GLANCE);
                }
                Answer::Check(slot) => self.checked = Some(runner.unmet_condition(self.pipeline, slot)?),
                Answer::Run(ticket) => {
                    place_in_queue = None;
                    let record = runner.see_through(self.pipeline, *ticket)?;
                    self.woken.runs += 1;
                    self.woken.stands_failed = record.outcome != Outcome::Succeeded;
                    self.woken.failed |= self.woken.stands_failed;
                    self.late_runs += usize::from(record.slot > Some(self.began));
                    if self.waking == Waking::Worker {
                        break;
                    }
                }
            }
            // Going on with an old schedule would store that as a change.
            // `crestic run` keeps the old one while the new is invalid, and retires its ledger otherwise.
            self.woken.is_stale = !matches!(self.waking, Waking::Foreground { .. }) && runner.config.is_stale();
            if self.woken.is_stale {
                break;
            }
        }
        Ok(())
    }

    /// Settles the slots that will not run, and takes a seat for one that will.
    fn ask(&mut self) -> Result<Answer> {
        let (open, pipeline) = (self.book.open()?, self.pipeline);
        if self.runner.ledger.is_retired() {
            self.woken.is_stale = true;
            return Ok(Answer::Nothing);
        }
        self.runner.clear_abandoned(pipeline, &open)?;
        let checked = self.checked.take();
        loop {
            let standing = open.reconcile(now())?;
            self.woken.last_asked = standing.now;
            self.woken.stands_failed = standing.tally.last_attempt.is_some_and(|run| run.outcome != Outcome::Succeeded);
            if let Some(warning) =
                standing.clock_warning.as_ref().filter(|_| !matches!(self.waking, Waking::Cron { .. }))
            {
                log::warning!("{}: {warning}", log::printable(&pipeline.name));
            }
            let step = standing.question(self.waking.on_time_from(standing.now)).next_step(&standing.position)?;
            let takes_requests = matches!(self.waking, Waking::Service | Waking::Worker);
            let request = if takes_requests { self.book.pending_request()? } else { None };
            // A slot goes first, lest it become late, but not again and again.
            let slot_goes_first = self.woken.runs == 0 && !matches!(checked, Some(Some(_)));
            let occasion = match (step, request) {
                (Step::Settle(stretch), _) => {
                    open.append(&stretch.record(&pipeline.name, &standing.schedule), standing.now)?;
                    continue;
                }
                (Step::Run(slot), None) if self.leaves_for_next_wake(&standing, slot)? => return Ok(Answer::Nothing),
                (Step::Run(slot), _) if request.is_none() || slot_goes_first => Occasion::Slot(slot),
                (_, Some(run_id)) => Occasion::ByHand { run_id, makes_up: None },
                (Step::WaitUntil(due), None) => return Ok(Answer::NotBefore(due)),
                (Step::Idle | Step::Run(_), None) => return Ok(Answer::Nothing),
            };
            if !standing.has_free_seat() {
                return Ok(Answer::NoSeat);
            }
            match (occasion, checked) {
                (Occasion::Slot(_), _) if pipeline.conditions.is_empty() => {}
                (Occasion::Slot(slot), Some(Some(reason))) => {
                    let hold = Hold { slot, tried: standing.now, reason };
                    open.set_hold(&hold)?;
                    log::info!(
                        "{}: the slot {} stays owed: {}",
                        log::printable(&pipeline.name),
                        utc_text(slot),
                        hold.reason
                    );
                    (self.woken.again_at, self.woken.is_waiting) = (Some(hold.retry_at()), true);
                    return Ok(Answer::Nothing);
                }
                (Occasion::Slot(_), Some(None)) | (Occasion::ByHand { .. }, _) => {}
                (Occasion::Slot(slot), None) => return Ok(Answer::Check(slot)),
            }
            self.check_jobs_are_not_lost(&open)?;
            let ticket = Ticket::issue(&open, &standing, pipeline, occasion)?;
            if matches!(occasion, Occasion::ByHand { .. }) {
                self.book.take_request()?;
            }
            return Ok(Answer::Run(Box::new(ticket)));
        }
    }

    /// With an offset longer than the period, some slot is always waiting.
    fn leaves_waiting_to_next_wake(&self, due: Instant) -> Result<bool> {
        Ok(match self.waking {
            Waking::OneShot => self.woken.runs > 0,
            _ if self.woken.runs > 0 || self.waking == Waking::Worker => {
                self.pipeline.schedule.first_in(now(), due)?.is_some()
            }
            _ => false,
        })
    }

    /// A config that is saved only part-way can be valid, and a run of nothing would use up the slot as a success.
    fn check_jobs_are_not_lost(&self, open: &OpenBook<'_, '_>) -> Result<()> {
        let had_jobs = self.pipeline.omits_jobs && open.last_run()?.is_some_and(|run| !run.jobs.is_empty());
        ensure!(!had_jobs, "it has lost its `jobs:`, so the config may be cut off; to run no jobs, write `jobs: []`");
        Ok(())
    }

    /// A job that outlasts its period would keep one wake going, and its failures out of sight, for ever.
    fn leaves_for_next_wake(&self, standing: &Standing<'_>, slot: Instant) -> Result<bool> {
        if slot <= self.began || self.woken.runs == 0 {
            return Ok(false);
        }
        Ok(match self.waking {
            Waking::Cron { .. } | Waking::OneShot => true,
            Waking::Foreground { .. } | Waking::Worker => false,
            Waking::Timer | Waking::Service => {
                let last = standing.tally.last_attempt.and_then(|run| Some(run.finished? - run.started));
                let soon = standing.now + last.unwrap_or_default() + TimeDelta::seconds(1);
                self.late_runs > 0 && standing.schedule.first_in(standing.now, soon)?.is_some()
            }
        })
    }
}
