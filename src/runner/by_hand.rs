//! Runs that a person asks for. They take a seat like any other, and settle no slot.

use std::io;

use anyhow::{Result, anyhow, ensure};
use uuid::Uuid;

use super::report::{Occasion, Ticket};
use super::run::Run;
use super::wake::SEAT_GLANCE;
use super::{Runner, Urgency, conditions};
use crate::config::Pipeline;
use crate::ledger::{Book, Outcome, Standing};
use crate::log;
use crate::schedule::TICK;
use crate::time::{Instant, now, utc_text};

impl Runner<'_> {
    /// Waits for a seat, runs, and says whether that succeeded. `makes_up` is a past slot to run for.
    pub fn run_by_hand(&self, pipeline: &Pipeline, makes_up: Option<Instant>) -> Result<bool> {
        self.wait_and_run(pipeline, makes_up).inspect_err(|error| {
            // A crontab line runs "by hand" too, and no one may be there to read that the disk is full.
            if error.root_cause().is::<io::Error>() {
                self.ping_alarm(&pipeline.name, &format!("{error:#}"));
            }
        })
    }

    fn wait_and_run(&self, pipeline: &Pipeline, makes_up: Option<Instant>) -> Result<bool> {
        let book = self.ledger.book(pipeline);
        if let Some(unmet) = conditions::unmet_by_machine(&pipeline.conditions) {
            log::warning!("{}: {unmet}, but a run by hand ignores conditions", log::printable(&pipeline.name));
        }
        let mut has_waited = false;
        let ticket = loop {
            let open = book.open()?;
            self.clear_abandoned(pipeline, &open)?;
            let standing = open.look(now())?;
            makes_up.map(|slot| check_can_make_up(&book, &standing, slot)).transpose()?;
            if standing.has_free_seat() {
                break Ticket::issue(
                    &open,
                    &standing,
                    pipeline,
                    Occasion::ByHand { run_id: Uuid::new_v4(), makes_up },
                )?;
            }
            drop(open);
            if !std::mem::replace(&mut has_waited, true) {
                log::info!("{}: waiting for an earlier run to end", log::printable(&pipeline.name));
            }
            ensure!(!self.stop.wait(Urgency::Finish, SEAT_GLANCE), "stopped before `{}` could start", pipeline.name);
        };
        Ok(self.see_through(pipeline, ticket)?.outcome == Outcome::Succeeded)
    }

    /// Fails if `slot` could not be made up now. Changes nothing.
    pub fn check_slot(&self, pipeline: &Pipeline, slot: Instant) -> Result<()> {
        let book = self.ledger.book(pipeline);
        check_can_make_up(&book, &book.peek(now())?, slot)
    }

    /// Has each job say what it would do. Runs no hook and records nothing.
    pub fn rehearse(&self, pipeline: &Pipeline) -> Result<()> {
        let record = Occasion::ByHand { run_id: Uuid::new_v4(), makes_up: None }.record(pipeline, now());
        let mut run = Run::new(*self, pipeline, &record, None)?;
        run.is_rehearsal = true;
        run.perform(None, &mut Vec::new()).map_err(|failure| anyhow!("{}: {}", pipeline.name, run.explain(&failure)))
    }
}

fn check_can_make_up(book: &Book<'_>, standing: &Standing<'_>, slot: Instant) -> Result<()> {
    let text = utc_text(slot);
    ensure!(slot <= standing.now, "the slot {text} has not come yet");
    ensure!(standing.running.iter().all(|run| run.slot != Some(slot)), "the slot {text} is running now");
    let mut records = book.history().records()?;
    records.retain(|record| record.slot == Some(slot));
    ensure!(
        records.iter().all(|record| record.outcome != Outcome::Succeeded),
        "the slot {text} has succeeded already; leave out --slot to run the pipeline again"
    );
    // A slot of an earlier schedule is known only from its gap.
    let is_listed = book.gaps_at(standing, &(slot..slot + TICK))?.iter().any(|gap| gap.is_certain_of(slot));
    ensure!(
        is_listed || standing.schedule.first_in(slot - TICK, slot)?.is_some(),
        "{text} is not one of this pipeline's slots; `crestic missed` lists those that can be made up"
    );
    Ok(())
}
