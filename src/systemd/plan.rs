//! The units that a config needs.

use std::collections::HashSet;
use std::path::Path;

use super::calendar::Calendar;
use super::unit::{Head, Service, Setting, Unit};
use super::{Launch, Names, Scope, escape};
use crate::config::{CatchUp, Config, Pipeline, UnitSettings};
use crate::schedule::Schedule;
use crate::time::Instant;

pub struct Planner<'a> {
    pub config: &'a Config,
    pub launch: &'a Launch,
    pub names: Names<'a>,
    calendar: Calendar,
    marker: String,
    source: Option<String>,
    program: String,
    environment: String,
    /// What every command in these units is told.
    options: String,
}

/// One pipeline's units.
#[derive(Default)]
pub struct Planned {
    pub units: Vec<Unit>,
    pub needs_hourly_refresh: bool,
}

impl<'a> Planner<'a> {
    pub fn new(config: &'a Config, launch: &'a Launch, now: Instant) -> Self {
        let names = Names::of(&config.id);
        let (path, state) = (escape::argument(config.id.path()), escape::argument(&config.state_dir));
        Self {
            config,
            launch,
            names,
            calendar: Calendar::at(now),
            marker: names.marker(),
            source: escape::path(config.id.path()),
            program: escape::program(&launch.binary),
            environment: launch.environment(),
            options: format!("--config {path} --state-dir {state} --service {}", launch.scope.name()),
        }
    }

    /// For a valid config.
    pub fn all(&self) -> Vec<Unit> {
        let planned: Vec<Planned> = self.config.pipelines.iter().map(|pipeline| self.pipeline(pipeline)).collect();
        let sync = self.sync(planned.iter().any(|pipeline| pipeline.needs_hourly_refresh));
        planned.into_iter().flat_map(|pipeline| pipeline.units).chain(sync).collect()
    }

    /// What is left of the broken pipelines, so that each fails at its slots for all to see.
    pub fn stand_ins(&self) -> Vec<Pipeline> {
        let mut taken: HashSet<&str> = self.config.pipelines.iter().map(|pipeline| pipeline.key.as_str()).collect();
        let remains = self.config.broken.iter().map(|broken| &broken.remains);
        let named = remains.filter(|pipeline| !pipeline.name.is_empty() && taken.insert(&pipeline.key));
        named
            .map(|broken| Pipeline { schedule: broken.schedule.clone(), ..Pipeline::named(broken.name.clone()) })
            .collect()
    }

    pub fn pipeline(&self, pipeline: &Pipeline) -> Planned {
        let name = |suffix| self.names.pipeline(pipeline, suffix);
        let mut planned = Planned::default();
        // A service never runs twice at once, so there it only starts workers.
        if pipeline.policy.max_concurrent_runs > 1 {
            planned.units.push(self.runner(name(".service"), pipeline, "", &UnitSettings::default()));
            planned.units.push(self.worker(pipeline, ""));
        } else {
            planned.units.push(self.runner(name(".service"), pipeline, "", &pipeline.units));
        }
        let wakes = match &pipeline.schedule {
            Schedule::ByHand => return planned,
            Schedule::Cron(rules) if rules.is_empty() => return planned,
            Schedule::AtBoot(_) => None,
            schedule => Some(self.calendar.wakes(schedule)),
        };
        planned.needs_hourly_refresh = wakes.as_ref().is_some_and(|wakes| wakes.needs_hourly_refresh);
        let mut settings: Vec<Setting<'_>> = match &wakes {
            None => vec![("OnStartupSec", "1s")],
            // A timer must have a time, even if its schedule has ended.
            Some(wakes) if wakes.lines.is_empty() => vec![("OnCalendar", "1970-01-02 UTC")],
            Some(wakes) => wakes.lines.iter().map(|line| ("OnCalendar", line.as_str())).collect(),
        };
        settings.push(("Persistent", if pipeline.policy.catch_up == CatchUp::None { "false" } else { "true" }));
        settings.extend(passed_through(&pipeline.units.timer));
        let description = describe("crestic timer for", &pipeline.name);
        planned.units.push(Unit::timer(name(".timer"), self.head(&description), settings));
        planned
    }

    /// The service for one of several concurrent runs. With no `instance`, their template.
    pub fn worker(&self, pipeline: &Pipeline, instance: &str) -> Unit {
        // The slice that systemd would make up for a template could have too long a name.
        let slice = if self.launch.scope == Scope::System { "system.slice" } else { "app.slice" };
        let mut settings = pipeline.units.clone();
        settings.service.insert(0, ("Slice".to_owned(), slice.to_owned()));
        self.runner(
            self.names.pipeline(pipeline, &format!("@{instance}.service")),
            pipeline,
            " --role worker",
            &settings,
        )
    }

    fn runner(&self, unit: String, pipeline: &Pipeline, role: &str, settings: &UnitSettings) -> Unit {
        let (program, options, name) = (&self.program, &self.options, escape::argument(&pipeline.name));
        let command = if pipeline.name.starts_with('-') {
            format!("{program} exec-pipeline --if-due {options}{role} -- {name}")
        } else {
            format!("{program} exec-pipeline {name} --if-due {options}{role}")
        };
        let description = describe("crestic pipeline", &pipeline.name);
        let service = Service {
            unit_settings: passed_through(&settings.unit).collect(),
            settings: passed_through(&settings.service).collect(),
            ..self.service(&description, &command)
        };
        Unit::service(unit, &service)
    }

    /// The units that run `crestic sync` at boot, daily or hourly, and when an input changes.
    pub fn sync(&self, hourly: bool) -> Vec<Unit> {
        let description = describe("crestic sync for", &self.config.id.path().to_string_lossy());
        let head = self.head(&description);
        let command = self.sync_command();
        let service = Service {
            starts_with_timers: true,
            settings: vec![("TimeoutStartSec", "15min")],
            ..self.service(&description, &command)
        };
        // Off the full hour, when most jobs start.
        let times = [("OnCalendar", if hourly { "*-*-* *:07:07 UTC" } else { "*-*-* 00:07:07 UTC" })];
        let mut units = vec![
            Unit::service(self.names.sync(".service"), &service),
            Unit::timer(self.names.sync(".timer"), head, times),
        ];
        let mut watched: Vec<String> = self.config.inputs.iter().flat_map(|input| watched_for(&input.path)).collect();
        watched.sort();
        watched.dedup();
        if !watched.is_empty() {
            units.push(Unit::path(self.names.sync(".path"), head, &watched));
        }
        units
    }

    pub(super) fn sync_command(&self) -> String {
        format!("{} sync {}", self.program, self.options)
    }

    pub(super) fn service<'s>(&'s self, description: &'s str, command: &'s str) -> Service<'s> {
        Service::plain(self.head(description), command, &self.environment, self.launch.scope)
    }

    fn head<'s>(&'s self, description: &'s str) -> Head<'s> {
        Head { marker: &self.marker, description, source: self.source.as_deref() }
    }
}

pub(super) fn describe(kind: &str, subject: &str) -> String {
    format!("{kind} {}", escape::description(subject))
}

pub(super) fn passed_through(directives: &[(String, String)]) -> impl Iterator<Item = Setting<'_>> {
    directives.iter().map(|(key, value)| (key.as_str(), value.as_str()))
}

/// The file, and its folder too if only that shows a link being pointed elsewhere, or can be written down.
fn watched_for(input: &Path) -> impl Iterator<Item = String> {
    let file = escape::path(input);
    let folder = input.parent().filter(|_| file.is_none() || input.is_symlink()).and_then(escape::path);
    file.into_iter().chain(folder)
}
