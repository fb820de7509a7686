//! One reading of the config. A wake keeps its own to the end, so a reload disturbs no run.

use anyhow::Result;

use crate::config::{CatchUp, Config, Pipeline};
use crate::host::Host;
use crate::ledger::{Ledger, Waker};
use crate::log;
use crate::schedule::Schedule;
use crate::time::{Instant, now};

pub struct Generation {
    pub config: Config,
    pub ledger: Ledger,
}

impl Generation {
    pub fn new(config: Config, host: &Host) -> Self {
        Self { ledger: Ledger::of(&config, host), config }
    }

    /// Stores what is new, and returns the positions of the pipelines that are owed a wake.
    ///
    /// At the start, a new pipeline's slot of the last five minutes is owed, as under `crestic cron`,
    /// unless it would only be skipped as late. One that a reload brings is owed nothing from before.
    pub fn enrol(&self, now: Instant, is_start: bool) -> Result<Vec<usize>> {
        let pipelines = &self.config.pipelines;
        let looks_back = |pipeline: &&Pipeline| {
            is_start && (pipeline.policy.catch_up != CatchUp::None || matches!(pipeline.schedule, Schedule::AtBoot(_)))
        };
        self.ledger.remember_addresses(&self.config)?;
        self.ledger.note_waker(Waker::Other)?;
        let mut owed = self.ledger.enrol(pipelines.iter().filter(looks_back), now, None)?;
        owed.extend(self.ledger.enrol(pipelines.iter().filter(|pipeline| !looks_back(pipeline)), now, Some(now))?);
        Ok(owed.into_iter().filter_map(|pipeline| pipelines.element_offset(pipeline)).collect())
    }

    pub fn position_of(&self, name: &str) -> Option<usize> {
        self.config.pipelines.iter().position(|pipeline| pipeline.name == name)
    }

    /// History has every outcome already, so a failure here loses nothing.
    pub fn save_progress(&self) {
        if let Err(error) = self.ledger.save_progress(now()) {
            log::error!("{error:#}");
        }
    }
}
