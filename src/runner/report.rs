//! Seeing a run through from its seat to its record, and telling the log and the healthcheck.

use std::env;
use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;
use uuid::Uuid;

use super::Runner;
use super::ping::{Event, MOST_BODY_BYTES, Ping};
use super::run::Run;
use crate::config::{PingUrl, Pipeline, Uncovered};
use crate::ledger::{Attempt, OpenBook, Outcome, Record, Seat, Standing};
use crate::log;
use crate::time::{Instant, describe_duration, now, utc_text};

/// The longest that the start ping holds up the first job.
const START_PING_WAIT: Duration = Duration::from_secs(2);

const RECORDED_OUTPUT_BYTES: usize = 2_000;

/// A run whose start is durable.
pub(super) struct Ticket {
    seat: Seat,
    record: Record,
    /// Why the slot is provisional.
    caveat: Option<String>,
    previous: Option<Attempt>,
}

/// What a run is for.
#[derive(Clone, Copy)]
pub(super) enum Occasion {
    Slot(Instant),
    ByHand { run_id: Uuid, makes_up: Option<Instant> },
}

impl Occasion {
    /// The record that stands if the runner dies.
    pub fn record(self, pipeline: &Pipeline, started: Instant) -> Record {
        let (slot, run_id, by_hand) = match self {
            Self::Slot(slot) => (Some(slot), Uuid::new_v4(), false),
            Self::ByHand { run_id, makes_up } => (makes_up, run_id, true),
        };
        Record {
            started: Some(started),
            reason: Some("its runner was killed, or the machine went down".to_owned()),
            run_id: Some(run_id),
            by_hand,
            partial: pipeline.is_partial,
            invocation_id: env::var("INVOCATION_ID").ok().filter(|_| log::to_journal()),
            ..Record::new(&pipeline.name, slot, Outcome::Interrupted)
        }
    }
}

impl Ticket {
    pub fn issue(
        open: &OpenBook<'_, '_>,
        standing: &Standing<'_>,
        pipeline: &Pipeline,
        occasion: Occasion,
    ) -> Result<Self> {
        let record = occasion.record(pipeline, standing.now);
        let caveat = record.slot.map(|slot| standing.schedule.caveat(slot)).transpose()?.flatten();
        Ok(Self { seat: open.begin(&record, standing.now)?, record, caveat, previous: standing.tally.last_attempt })
    }
}

impl Runner<'_> {
    /// Fails only if the run's end could not be recorded.
    pub(super) fn see_through(&self, pipeline: &Pipeline, ticket: Ticket) -> Result<Record> {
        let Ticket { seat, record: begun, caveat, previous } = ticket;
        let name = log::printable(&pipeline.name);
        let occasion =
            begun.slot.map_or_else(|| "by hand".to_owned(), |slot| format!("for the slot {}", utc_text(slot)));
        log::info!("{name}: starting {occasion}");
        caveat.iter().for_each(|caveat| log::warning!("{name}: {caveat}"));
        let unchanged_news = previous.filter(|previous| is_too_soon_to_ping(pipeline, previous, &begun));
        if unchanged_news.is_none() {
            let jobs: String = pipeline.jobs.iter().map(|job| format!("\n\t{}", job.name)).collect();
            let note = caveat.as_ref().map(|caveat| format!("\n{caveat}")).unwrap_or_default();
            self.ping(pipeline, Event::Start, begun.run_id, format!("{}: {jobs}{note}", pipeline.name));
        }

        let mut record = Record { outcome: Outcome::Succeeded, reason: None, ..begun.clone() };
        let veto = caveat.as_deref().filter(|_| pipeline.policy.uncovered == Uncovered::Fail && !begun.by_hand);
        let run = Run::new(*self, pipeline, &begun, Some(seat.groups.clone()));
        match &run {
            Ok(run) => {
                if let Err(failure) = run.perform(veto, &mut record.jobs) {
                    (record.outcome, record.reason) = (failure.outcome, Some(run.explain(&failure)));
                    record.output = Some(run.output.tail(RECORDED_OUTPUT_BYTES)).filter(|tail| !tail.is_empty());
                }
            }
            Err(error) => (record.outcome, record.reason) = (Outcome::Failed, Some(format!("{error:#}"))),
        }
        if let Some(caveat) = caveat.as_ref().filter(|_| veto.is_none()) {
            record.reason = Some(record.reason.map_or_else(|| caveat.clone(), |reason| format!("{reason}; {caveat}")));
        }
        record.finished = Some(now());

        let succeeded = record.outcome == Outcome::Succeeded;
        let headline = headline(&record);
        log::write(if succeeded { log::Level::Info } else { log::Level::Error }, format_args!("{name}: {headline}"));
        let recorded = self.ledger.book(pipeline).open().and_then(|open| open.finish(seat, &record, now()));
        recorded.map_err(|error| error.context(format!("the run {headline}, but that could not be recorded")))?;
        if unchanged_news.is_none_or(|previous| (previous.outcome == Outcome::Succeeded) != succeeded) {
            let mut body = summary(&record, &headline);
            if let Ok(run) = &run {
                body += &run.output.tail(MOST_BODY_BYTES.saturating_sub(body.len()));
            }
            self.ping(pipeline, if succeeded { Event::Success } else { Event::Failure }, record.run_id, body);
        }
        Ok(record)
    }

    /// Records and reports the runs whose runner has died.
    pub(super) fn clear_abandoned(&self, pipeline: &Pipeline, open: &OpenBook<'_, '_>) -> Result<()> {
        for record in open.clear_abandoned(now())? {
            let started = record.started.map(utc_text).unwrap_or_default();
            let news = format!("the run that started at {started} was {}", headline(&record));
            log::warning!("{}: {news}", log::printable(&pipeline.name));
            self.ping(pipeline, Event::Failure, record.run_id, format!("{}: {news}", pipeline.name));
        }
        Ok(())
    }

    /// Reports that a pipeline could not be run at all, to its own address or the last one known.
    pub fn raise_alarm(&self, name: &str, cause: &str) {
        log::error!("{}: {cause}", log::printable(name));
        self.ping_alarm(name, cause);
    }

    pub fn ping_alarm(&self, name: &str, cause: &str) {
        let own = self
            .config
            .all_named()
            .filter(|pipeline| pipeline.name == name)
            .find_map(|pipeline| pipeline.healthcheck.clone());
        if let Some(url) = own.or_else(|| self.ledger.remembered_addresses().remove(name)) {
            self.ping_address(name, url, Event::Failure, None, format!("{name}: {cause}"));
        }
    }

    /// The names of the pipelines that the config's faults keep from running.
    pub fn broken_names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.config.broken.iter().map(|broken| broken.remains.name.clone()).collect();
        if !self.config.general_faults.is_empty() || names.contains(&String::new()) {
            let is_healthy = |name: &String| self.config.pipelines.iter().any(|pipeline| pipeline.name == *name);
            names.extend(self.ledger.remembered_addresses().into_keys().filter(|name| !is_healthy(name)));
        }
        names.retain(|name| !name.is_empty());
        names.sort();
        names.dedup();
        names
    }

    fn ping(&self, pipeline: &Pipeline, event: Event, run_id: Option<Uuid>, body: String) {
        if let Some(url) = &pipeline.healthcheck {
            self.ping_address(&pipeline.name, url.clone(), event, run_id, body);
        }
    }

    fn ping_address(&self, pipeline: &str, url: PingUrl, event: Event, run_id: Option<Uuid>, body: String) {
        let Some(pinger) = self.pinger else { return };
        let run_id = run_id.unwrap_or_else(Uuid::new_v4);
        let sent = pinger.send(Ping { pipeline: pipeline.to_owned(), url, event, run_id, body });
        if event == Event::Start {
            let _ = sent.recv_timeout(START_PING_WAIT);
        }
    }
}

/// The hosted service drops pings above five a minute, and the dropped one could be a failure.
/// So there, only the first run of each half minute pings, and any run whose result differs.
fn is_too_soon_to_ping(pipeline: &Pipeline, previous: &Attempt, begun: &Record) -> bool {
    let half_minute = |at: Instant| at.timestamp() / 30;
    !begun.by_hand
        && begun.started.map(half_minute) == Some(half_minute(previous.started))
        && pipeline.healthcheck.as_ref().is_some_and(|url| url.host() == "hc-ping.com")
}

/// `failed after 3s: job `dump`: exit status 1`.
fn headline(record: &Record) -> String {
    let length = record.duration().map(|length| format!(" after {}", describe_duration(length))).unwrap_or_default();
    let reason = record.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{}{length}{reason}", record.outcome)
}

fn summary(record: &Record, headline: &str) -> String {
    let mut text = format!("{}: {headline}\n", record.pipeline);
    for job in &record.jobs {
        let details: String = job.details.iter().map(|(key, value)| format!(" {key}={value}")).collect();
        let _ = writeln!(text, "  {}: {}{details}", job.name, job.outcome);
    }
    text.truncate(text.floor_char_boundary(MOST_BODY_BYTES / 2));
    text + "\n"
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::*;

    #[test]
    fn only_the_hosted_service_is_spared_frequent_pings() {
        let at = |second| DateTime::from_timestamp(second, 0).unwrap();
        let too_soon = |url: &str, second| {
            let pipeline = Pipeline { healthcheck: PingUrl::parse(url), ..Pipeline::named("p".to_owned()) };
            let previous = Attempt { started: at(60), finished: None, outcome: Outcome::Succeeded };
            is_too_soon_to_ping(&pipeline, &previous, &Occasion::Slot(at(second)).record(&pipeline, at(second)))
        };
        assert!(too_soon("https://hc-ping.com/a", 89));
        assert!(!too_soon("https://hc-ping.com/a", 90));
        assert!(!too_soon("https://hc.test/ping/a", 61));
    }
}
