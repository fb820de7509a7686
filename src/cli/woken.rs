//! `exec-pipeline --if-due`: a wake, and what a service must do so that it swallows no other.

use anyhow::{Context as _, Result};

use super::units;
use crate::config::Pipeline;
use crate::log;
use crate::runner::{Pinger, Runner, Urgency, Waking, Woken};
use crate::systemd::Scope;
use crate::time::now;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Role {
    /// One of several units that may run at once
    Worker,
    /// A unit of `crestic once`
    OneShot,
}

/// What lasts while the config is loaded anew.
pub struct Wakeful {
    scope: Option<Scope>,
    waking: Waking,
    runs: usize,
    pub has_woken: bool,
    pub has_failed: bool,
}

impl Wakeful {
    pub fn new(scope: Option<Scope>, role: Option<Role>) -> Self {
        let waking = match (role, scope) {
            (Some(Role::Worker), _) => Waking::Worker,
            (Some(Role::OneShot), _) => Waking::OneShot,
            (None, Some(_)) => Waking::Service,
            (None, None) => Waking::Timer,
        };
        Self { scope, waking, runs: 0, has_woken: false, has_failed: false }
    }

    /// Whether all went well. `None` asks for another round, with the config loaded again.
    pub fn round(&mut self, runner: &Runner<'_>, pipeline: &Pipeline, pings: &Pinger) -> Result<Option<bool>> {
        if self.hands_over_to_worker(runner, pipeline)? {
            return Ok(Some(!self.has_failed));
        }
        let woken = runner.wake(pipeline, self.waking);
        self.runs += woken.runs;
        (self.has_woken, self.has_failed) = (true, self.has_failed || woken.failed);
        runner.ledger.save_progress(now())?;
        let goes_on = || !runner.stop.is_raised(Urgency::Finish);
        let is_done_anyway = matches!(self.waking, Waking::Worker | Waking::OneShot) && woken.runs > 0;
        if woken.is_stale && goes_on() && !is_done_anyway {
            return Ok(None);
        }
        if let Some(scope) = self.scope.filter(|_| goes_on()) {
            self.arrange_next_wake(runner, pipeline, scope, &woken)?;
        }
        let namesake = runner.config.faults_of(&pipeline.name).filter(|_| woken.runs > 0);
        if let Some(faults) = namesake {
            runner.raise_alarm(&pipeline.name, &format!("its namesake cannot run: {faults}"));
            self.has_failed = true;
        }

        // systemd sends no wake to a service that a slow ping server keeps alive.
        let has_news = || {
            let has_slot = pipeline.schedule.first_in(woken.last_asked, now()).is_ok_and(|slot| slot.is_some());
            let is_asked =
                !woken.is_waiting && runner.ledger.book(pipeline).pending_request().is_ok_and(|id| id.is_some());
            goes_on() && (has_slot || runner.config.is_stale() || (is_asked && !woken.has_ledger_fault))
        };
        if self.waking == Waking::Service && pings.wait_unless(has_news) {
            return Ok(None);
        }

        // A start that exits 0 would clear the unit's failure.
        let stays_failed = woken.stands_failed && self.waking == Waking::Service;
        if self.runs == 0 && !self.has_failed && !woken.is_waiting && goes_on() {
            say_idle(pipeline, stays_failed);
        }
        Ok(Some(!self.has_failed && !stays_failed))
    }

    /// A service never runs twice at once, so concurrent runs get units of their own.
    fn hands_over_to_worker(&self, runner: &Runner<'_>, pipeline: &Pipeline) -> Result<bool> {
        let is_dispatcher = self.waking == Waking::Service && pipeline.policy.max_concurrent_runs > 1;
        let Some(scope) = self.scope.filter(|_| is_dispatcher) else { return Ok(false) };
        if !has_work(runner, pipeline)? {
            say_idle(pipeline, false);
            return Ok(true);
        }
        start_worker(runner, pipeline, scope)
    }

    /// For what no slot will bring a wake for.
    fn arrange_next_wake(&self, runner: &Runner<'_>, pipeline: &Pipeline, scope: Scope, woken: &Woken) -> Result<()> {
        if let Some(at) = woken.again_at {
            units::with_services(runner.config, runner.host, scope, |services| {
                services.sync_later(Some(pipeline), at)
            })?
            .context("a condition holds the slot back, and with no installed units nothing will try again")?;
        } else if self.waking == Waking::Worker && woken.runs > 0 && has_work(runner, pipeline)? {
            start_worker(runner, pipeline, scope)?;
        }
        Ok(())
    }
}

fn start_worker(runner: &Runner<'_>, pipeline: &Pipeline, scope: Scope) -> Result<bool> {
    Ok(units::with_services(runner.config, runner.host, scope, |services| services.start_worker(pipeline))?
        .unwrap_or(false))
}

fn has_work(runner: &Runner<'_>, pipeline: &Pipeline) -> Result<bool> {
    let book = runner.ledger.book(pipeline);
    Ok(book.pending_request()?.is_some() || book.peek(now())?.needs_wake()?)
}

fn say_idle(pipeline: &Pipeline, stays_failed: bool) {
    let name = log::printable(&pipeline.name);
    let state = if stays_failed { ", and its last run did not succeed" } else { "" };
    log::info!(
        "{name}: nothing is owed{state}; to run it now: crestic start {}",
        shlex::try_quote(&name).unwrap_or_default()
    );
}
