//! Starting an installed config's services.

use anyhow::{Context, Result};
use chrono::TimeDelta;

use super::manager::Loaded;
use super::one_shot::OneShot;
use super::plan::describe;
use super::unit::Unit;
use super::{BackEnd, Installation, Manager, Planner};
use crate::config::Pipeline;
use crate::time::{Instant, now};

/// How many failed workers of a pipeline stay in `systemctl --failed`.
const FAILED_WORKERS_KEPT: usize = 5;

#[derive(Clone, Copy)]
pub struct Services<'a> {
    pub manager: &'a Manager,
    pub installation: &'a Installation<'a>,
    pub planner: &'a Planner<'a>,
}

impl Services<'_> {
    /// Does not wait for it.
    pub fn start(&self, pipeline: &Pipeline) -> Result<()> {
        let name = self.planner.names.pipeline(pipeline, ".service");
        if self.installation.back_end == BackEnd::Transient && pipeline.schedule.is_by_hand() {
            self.manager.reset_failed(&name)?;
            if !self.manager.unit(&name)?.is_some_and(|unit| unit.is_busy()) {
                let service = self.planner.pipeline(pipeline).units.into_iter().find(|unit| unit.name == name);
                return self.manager.start_transient(&service.context("a pipeline has no service")?, None);
            }
        }
        self.manager.start(&name)
    }

    /// Starts pipelines that have something owed, except those that an administrator has masked.
    pub fn start_owing(&self, owing: &[&Pipeline]) -> Result<()> {
        let is_masked = |pipeline: &Pipeline| {
            [".timer", ".service"]
                .iter()
                .any(|suffix| self.installation.is_masked(&self.planner.names.pipeline(pipeline, suffix)))
        };
        let started = owing.iter().filter(|pipeline| !is_masked(pipeline)).map(|pipeline| self.start(pipeline));
        started.fold(Ok(()), Result::and)
    }

    /// `false` if the pipeline has no template for workers yet.
    pub fn start_worker(&self, pipeline: &Pipeline) -> Result<bool> {
        let worker: Unit = self.planner.worker(pipeline, &now().format("%Y%m%dT%H%M%S%3fZ").to_string());
        if self.installation.back_end == BackEnd::Transient {
            self.manager.start_transient(&worker, None)?;
        } else if self.installation.folder.join(self.planner.names.pipeline(pipeline, "@.service")).exists() {
            self.manager.start(&worker.name)?;
        } else {
            return Ok(false);
        }
        let workers = self.manager.units(&self.planner.names.pipeline(pipeline, "@*"))?;
        let failed = workers.iter().rev().filter(|(_, unit)| unit.is_failed());
        failed.skip(FAILED_WORKERS_KEPT).try_for_each(|(name, _)| self.manager.reset_failed(name))?;
        Ok(true)
    }

    /// Whether its service or a worker is running or about to.
    pub fn is_busy(&self, pipeline: &Pipeline) -> Result<bool> {
        Ok(self.manager.units(&self.planner.names.pipeline(pipeline, "[.@]*service"))?.values().any(Loaded::is_busy))
    }

    /// For a transient service that could not be replaced while it ran.
    pub fn sync_again_soon(&self) -> Result<()> {
        self.sync_later(None, now() + TimeDelta::seconds(15))
    }

    /// Has `sync` run once more at `at`, in place of any such run arranged earlier for the same reason.
    /// It then starts `held`, whose slot is still owed.
    pub fn sync_later(&self, held: Option<&Pipeline>, at: Instant) -> Result<()> {
        let prefix = self.planner.names.later(held);
        self.manager.units(&format!("{prefix}*.timer"))?.keys().try_for_each(|timer| self.manager.stop(timer))?;
        let description = match held {
            Some(pipeline) => describe("crestic retry of", &pipeline.name),
            None => describe("crestic follow-up for", &self.planner.config.id.path().to_string_lossy()),
        };
        let command = format!("{} --follow-up", self.planner.sync_command());
        let mut service = self.planner.service(&description, &command);
        service.unit_settings.push(("CollectMode", "inactive-or-failed"));
        OneShot { stem: format!("{prefix}{}", now().timestamp_millis()), at, service }.register(self.manager)
    }
}
