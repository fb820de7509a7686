//! The scheduler's loop: sleep until a slot, a signal, a save or the end of a wake, and act on it.

use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use chrono::TimeDelta;

use super::agenda::{Agenda, Reason};
use super::alarm::Alarm;
use super::generation::Generation;
use super::memory;
use super::requests::{Request, Requests};
use super::source::Source;
use super::wakes::{Ended, Surroundings, Wakes};
use crate::host::Host;
use crate::log;
use crate::runner::stop::wait_readable;
use crate::runner::{Pinger, Stop, Urgency};
use crate::schedule::Schedule;
use crate::time::{Instant, describe_duration, now, utc_text};

/// When to try again after the ledger or a schedule has failed.
const RETRY: TimeDelta = TimeDelta::minutes(1);

#[derive(Clone, Copy)]
pub struct Options {
    /// How long running jobs may go on after the first request to stop.
    pub stop_timeout: Duration,
    pub sends_pings: bool,
}

struct Scheduler<'scope, 'env> {
    surroundings: Surroundings<'env>,
    source: Source,
    requests: Requests,
    alarm: Alarm,
    wakes: Wakes<'scope, 'env>,
    current: Arc<Generation>,
    agenda: Agenda,
    /// Slots from before this came while no one kept the time.
    since: Instant,
}

/// Returns once it has been asked to stop and every run has ended.
pub fn run(config_path: &Path, host: &Host, options: Options) -> Result<()> {
    memory::use_one_heap();
    let (requests, stop, pinger) = (Requests::listen()?, Stop::new()?, Pinger::default());
    let surroundings = Surroundings { host, stop: &stop, pinger: options.sends_pings.then_some(&pinger) };
    let mut source = Source::new(config_path)?;
    let current = Arc::new(Generation::new(source.load(host)?, host));
    let since = now();
    let owed = current.enrol(since, true)?;
    thread::scope(|threads| {
        let (alarm, wakes, agenda) = (Alarm::new()?, Wakes::new(threads, surroundings)?, Agenda::default());
        let mut scheduler = Scheduler { surroundings, source, requests, alarm, wakes, current, agenda, since };
        scheduler.plan(since, owed);
        scheduler.announce("scheduling");
        let served = scheduler.serve();
        scheduler.wind_down(options.stop_timeout);
        served
    })?;
    log::info!("stopped");
    Ok(())
}

impl Scheduler<'_, '_> {
    /// Returns at the first request to stop.
    fn serve(&mut self) -> Result<()> {
        let mut last_reading = self.since;
        loop {
            let requests = self.requests.take();
            if let Some(stops) = requests.iter().filter(|&&request| request == Request::Stop).count().checked_sub(1) {
                if stops > 0 {
                    self.surroundings.stop.raise(Urgency::Interrupt);
                }
                return Ok(());
            }
            if self.source.take_change() | requests.contains(&Request::Reload) {
                self.reload();
            }
            let now = now();
            if self.alarm.take_clock_change() || now < last_reading {
                log::info!("the clock was set or the machine has resumed; it is now {}", utc_text(now));
                self.since = self.since.min(now);
                self.survey(now);
            }
            last_reading = now;
            self.wakes.take_ended().into_iter().for_each(|ended| self.follow_up(&ended, now));
            self.wake_due(now);

            self.alarm.set(self.agenda.next_due())?;
            let (saves, settling) = self.source.next_news();
            let own = [self.alarm.as_fd(), self.requests.as_fd(), self.wakes.as_fd()];
            wait_readable(&own.into_iter().chain(saves).collect::<Vec<_>>(), settling);
        }
    }

    fn wake_due(&mut self, now: Instant) {
        let mut to_plan = Vec::new();
        while let Some((position, reason)) = self.agenda.take_due(now) {
            self.wakes.want(position);
            to_plan.extend((reason == Reason::Slot).then_some(position));
        }
        // Finding the next slot can take a while, and no job should wait for that.
        self.wakes.start_wanted(&self.current, self.since);
        to_plan.into_iter().for_each(|position| self.plan_slot(position, now));
    }

    fn follow_up(&mut self, ended: &Ended, now: Instant) {
        let woken = &ended.woken;
        // A failure that is no run's is the ledger's, and the slot may still be owed.
        let retry_at = (woken.failed && woken.runs == 0).then(|| now + RETRY);
        let again_at = woken.is_stale.then_some(now).or(woken.again_at).or(retry_at);
        if let Some(due) = again_at
            && let Some(position) = self.current.position_of(&ended.pipeline)
        {
            self.agenda.ask_again(due, position);
        }
    }

    fn reload(&mut self) {
        let host = self.surroundings.host;
        match self.source.load(host) {
            Ok(config) => {
                self.current.ledger.retire();
                self.current = Arc::new(Generation::new(config, host));
                self.survey(now());
                self.announce("reloaded:");
            }
            Err(error) => log::error!("not reloaded, keeping the previous config: {error:#}"),
        }
    }

    /// Starts afresh from what the ledger says.
    fn survey(&mut self, now: Instant) {
        let owed = self.current.enrol(now, false).unwrap_or_else(|error| {
            log::error!("{error:#}");
            (0..self.current.config.pipelines.len()).collect()
        });
        self.plan(now, owed);
    }

    fn plan(&mut self, now: Instant, owed: Vec<usize>) {
        self.agenda = Agenda::default();
        self.wakes.forget_wanted();
        owed.into_iter().for_each(|position| self.wakes.want(position));
        (0..self.current.config.pipelines.len()).for_each(|position| self.plan_slot(position, now));
        memory::release();
    }

    fn plan_slot(&mut self, position: usize, after: Instant) {
        let pipeline = &self.current.config.pipelines[position];
        match pipeline.schedule.next_after(after) {
            Ok(Some(slot)) => self.agenda.add(slot, position, Reason::Slot),
            Ok(None) if matches!(pipeline.schedule, Schedule::ByHand | Schedule::AtBoot(_)) => {}
            Ok(None) => log::warning!("{}: its schedule has no further slot", log::printable(&pipeline.name)),
            Err(error) => {
                let cause = format!("cannot tell its next slot: {error:#}");
                self.surroundings.runner(&self.current).raise_alarm(&pipeline.name, &cause);
                self.agenda.add(after + RETRY, position, Reason::Slot);
            }
        }
    }

    fn announce(&self, deed: &str) {
        let config = &self.current.config;
        let next = self.agenda.next_due().map_or_else(|| "none".to_owned(), utc_text);
        let count = log::counted(config.pipelines.len(), "pipeline");
        log::info!("{deed} {count} from {}; next slot: {next}", config.id.path().display());
    }

    /// Lets runs finish for `timeout`. That, or another request, interrupts them; one more kills them.
    fn wind_down(&mut self, timeout: Duration) {
        let stop = self.surroundings.stop;
        stop.raise(Urgency::Finish);
        self.wakes.take_ended();
        if !self.wakes.is_idle() && !stop.is_raised(Urgency::Interrupt) {
            let (length, busy) = (describe_duration(timeout), self.wakes.busy().join(", "));
            log::info!("stopping: waiting up to {length} for {}; signal again to end it now", log::printable(&busy));
        }
        while !self.wakes.is_idle() {
            let waited = stop.since(Urgency::Finish).map(|since| since.elapsed()).unwrap_or_default();
            let left = (!stop.is_raised(Urgency::Interrupt)).then(|| timeout.saturating_sub(waited));
            wait_readable(&[self.requests.as_fd(), self.wakes.as_fd()], left);
            self.wakes.take_ended();
            if self.requests.take().contains(&Request::Stop) || left == Some(Duration::ZERO) {
                let (urgency, deed) =
                    if left.is_some() { (Urgency::Interrupt, "ending") } else { (Urgency::Abort, "killing") };
                log::warning!("stopping: {deed} what still runs");
                stop.raise(urgency);
            }
        }
    }
}
