//! Whether systemd has a config's timers as the config wants them. Changes nothing.

use std::collections::HashMap;

use anyhow::Result;
use chrono::TimeDelta;

use super::manager::Loaded;
use super::{BackEnd, Installation, Manager, Names, Planner, Scope};
use crate::config::{Config, Pipeline};
use crate::host::Host;
use crate::time::Instant;

/// Dated lines move on with the hour, day or month, and the next `sync` follows within these hours.
const REFRESH_LAGS: [i64; 5] = [0, 1, 2, 24, 48];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimerProblem {
    Missing,
    /// It is stopped, failed or masked, or systemd is not running.
    Inactive,
    /// Its units are not what the config says.
    OutOfStep,
}

#[derive(Debug)]
pub struct Inspection {
    pub scope: Scope,
    pub back_end: BackEnd,
    /// By pipeline. Those that are fine are left out.
    pub problems: HashMap<String, TimerProblem>,
    /// The user whose timers stop at logout.
    pub user_without_lingering: Option<String>,
}

/// `None` if the config has no units in the caller's scopes.
pub fn inspect(config: &Config, host: &Host, now: Instant) -> Result<Option<Inspection>> {
    let names = Names::of(&config.id);
    let Some(installation) = Installation::of_caller(names, &host.home) else { return Ok(None) };
    let (scope, launch) = (installation.scope, installation.launch()?);
    let loaded =
        Manager::connect(scope)?.map(|manager| manager.units(&names.any_timer())).transpose()?.unwrap_or_default();
    let planners = REFRESH_LAGS.map(|hours| Planner::new(config, &launch, now - TimeDelta::hours(hours)));
    let problem = |pipeline: &Pipeline| {
        if pipeline.schedule.is_by_hand() {
            return None;
        }
        let timer = names.pipeline(pipeline, ".timer");
        let is_in_step = |planner: &Planner<'_>| {
            let units = planner.pipeline(pipeline).units;
            units.iter().all(|unit| !installation.keeps(unit, !unit.name.contains('@')) || installation.has(unit))
        };
        if !installation.has_timer_for(&pipeline.name) {
            Some(TimerProblem::Missing)
        } else if !loaded.get(&timer).is_some_and(Loaded::is_busy) {
            Some(TimerProblem::Inactive)
        } else {
            (!planners.iter().any(is_in_step)).then_some(TimerProblem::OutOfStep)
        }
    };
    Ok(Some(Inspection {
        scope,
        back_end: installation.back_end,
        problems: config
            .pipelines
            .iter()
            .filter_map(|pipeline| Some((pipeline.name.clone(), problem(pipeline)?)))
            .collect(),
        user_without_lingering: scope.user_without_lingering(),
    }))
}
