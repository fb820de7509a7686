//! `crestic sync`

use std::path::Path;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use chrono::TimeDelta;

use super::Context;
use super::units::{self, FromUnit, ScopeFlags, Update};
use crate::config::{Config, ConfigId, Input, LoadOptions, summarise, trust};
use crate::host::Host;
use crate::ledger::Ledger;
use crate::log;
use crate::runner::{Pinger, Runner, Stop};
use crate::schedule::calendar_data::Refresh;
use crate::systemd::{BackEnd, Installation, Launch, Manager, Names, Planner, Scope, Services, conf_d};
use crate::time::{Instant, now};

/// How long a file must rest before it counts as saved.
const SETTLE: Duration = Duration::from_millis(250);

/// A path unit misses a save made while its service runs, so a sync after a save is followed by another.
const RECENT_SAVE: TimeDelta = TimeDelta::seconds(20);
const FOLLOW_UP_AFTER: TimeDelta = TimeDelta::seconds(1);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    unit: FromUnit,
    /// An earlier sync or a held slot arranged this one
    #[arg(long, hide = true)]
    follow_up: bool,
    /// Follow the generator's folders, not one config
    #[arg(long, hide = true)]
    conf_d: bool,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let home = &context.host.home;
    if arguments.conf_d {
        thread::sleep(SETTLE);
        let manager = Manager::require(arguments.unit.service.unwrap_or_else(|| arguments.scope.scope()))?;
        let _lock = units::lock(&manager)?;
        return conf_d::follow(&manager, home).map(|()| ExitCode::SUCCESS);
    }
    let id = ConfigId::of(&context.config_path()?);
    let names = Names::of(&id);
    let scope = arguments.unit.service.or(arguments.scope.given());
    let scope = scope
        .or_else(|| Installation::of_caller(names, home).map(|found| found.scope))
        .unwrap_or_else(Scope::of_caller);
    units::check_rights(scope)?;
    let is_service = arguments.unit.service.is_some();
    let manager = Manager::connect(scope)?;
    let pinger = Pinger::default();
    loop {
        if is_service {
            wait_until_saved(id.path());
        }
        let lock = manager.as_ref().map(units::lock).transpose()?;
        if is_service
            && let Some(manager) =
                manager.as_ref().filter(|_| Installation::new(BackEnd::Generator, scope, names, home).exists())
        {
            conf_d::follow(manager, home)?;
        }
        let Some(installation) = Installation::find(scope, names, home) else {
            if is_service {
                return Ok(ExitCode::SUCCESS);
            }
            bail!(
                "{} has no {} units to bring in step; run `crestic install-units`",
                id.path().display(),
                scope.name()
            );
        };
        let launch = installation.launch()?;
        let host = launch.host(&context.host)?;
        let sync =
            Sync { arguments, installation: &installation, launch: &launch, host: &host, manager: manager.as_ref() };
        let config = sync.load(id.path());
        let outcome = sync.bring_in_step(&config, &pinger);
        drop(lock);
        if !pinger.wait_unless(|| config.is_stale()) {
            sync.leave_word(&config, outcome.is_ok())?;
            return outcome.map(|()| ExitCode::SUCCESS);
        }
    }
}

/// New pipelines owe nothing from before this. A renamed or copied file keeps its old modification time.
fn arrival(config: &Config) -> Option<Instant> {
    config.inputs.first()?.last_touched().map(|touched| touched.min(now()))
}

fn wait_until_saved(path: &Path) {
    let mut seen = Input::of(path.to_owned());
    if seen.last_touched().is_some_and(|touched| now() > touched + SETTLE) {
        return;
    }
    loop {
        thread::sleep(SETTLE);
        if !seen.has_changed() {
            return;
        }
        seen = Input::of(path.to_owned());
    }
}

struct Sync<'a> {
    arguments: &'a Arguments,
    installation: &'a Installation<'a>,
    launch: &'a Launch,
    host: &'a Host,
    manager: Option<&'a Manager>,
}

impl Sync<'_> {
    fn load(&self, path: &Path) -> Config {
        // A unit's sync follows each new copy of a calendar, so it must not make another at once.
        let calendar_commands = if self.arguments.unit.service.is_some() { Refresh::IfStale } else { Refresh::Always };
        let options = LoadOptions {
            calendar_commands,
            for_root: self.launch.scope == Scope::System,
            ..self.arguments.unit.load_options()
        };
        // The units' state folder must not outlive its removal from a valid config.
        let config = Config::load(path, self.host, LoadOptions { fallback_state_dir: None, ..options });
        if config.is_valid() { config } else { Config::load(path, self.host, options) }
    }

    fn bring_in_step(&self, config: &Config, pinger: &Pinger) -> Result<()> {
        let (planner, ledger) = (Planner::new(config, self.launch, now()), Ledger::of(config, self.host));
        let checked = config.report().and_then(|()| match self.launch.scope {
            Scope::System => trust::check_all(config, &config.pipelines, &self.launch.binary, self.host),
            Scope::User => Ok(()),
        });
        if let Err(fault) = checked {
            if let Some(manager) = self.manager {
                let services = Services { manager, installation: self.installation, planner: &planner };
                self.look_after_the_rest(services, &ledger, pinger).unwrap_or_else(|error| log::error!("{error:#}"));
            }
            return Err(fault.context("the units stay as they are"));
        }
        let plan = planner.all();
        let changes = self.installation.changes(&plan)?;
        let update = Update { installation: self.installation, planner: &planner, plan: &plan, changes: &changes };
        update.apply(self.manager, &ledger, arrival(config))?;
        if self.manager.is_none() {
            log::warning!("systemd is not running, so nothing was started");
        } else if changes.is_empty() {
            log::info!("the units are up to date");
        }
        Ok(())
    }

    /// One pipeline's fault costs the others nothing. A broken one that no timer will wake is reported now.
    fn look_after_the_rest(&self, services: Services<'_>, ledger: &Ledger, pinger: &Pinger) -> Result<()> {
        let (config, stop) = (services.planner.config, Stop::new()?);
        let runner = Runner { config, host: self.host, ledger, stop: &stop, pinger: Some(pinger) };
        let is_orphan =
            |name: &String| self.installation.back_end == BackEnd::Generator && !self.installation.has_timer_for(name);
        for name in runner.broken_names().into_iter().filter(is_orphan) {
            runner.raise_alarm(&name, &format!("has no timer: {}", summarise(&config.diagnostics)));
        }
        if config.pipelines.is_empty() {
            return Ok(());
        }
        ledger.remember_addresses(config)?;
        let mut owing = ledger.enrol(&config.pipelines, now(), arrival(config))?;
        owing.retain(|pipeline| self.installation.has_timer_for(&pipeline.name));
        services.start_owing(&owing)
    }

    /// The sync service's state shows whether the config is in order, whoever looked last.
    fn leave_word(&self, config: &Config, succeeded: bool) -> Result<()> {
        let Some(manager) = self.manager else { return Ok(()) };
        let service = self.installation.names.sync(".service");
        let is_the_service = self.arguments.unit.service.is_some() && !self.arguments.follow_up;
        let was_just_saved =
            config.inputs.iter().filter_map(Input::last_touched).any(|touched| now() < touched + RECENT_SAVE);
        if is_the_service && was_just_saved {
            let planner = Planner::new(config, self.launch, now());
            Services { manager, installation: self.installation, planner: &planner }
                .sync_later(None, now() + FOLLOW_UP_AFTER)
        } else if !is_the_service && succeeded {
            manager.reset_failed(&service)
        } else if self.arguments.follow_up
            && !manager.unit(&service)?.is_some_and(|unit| unit.is_failed() || unit.is_busy())
        {
            manager.start(&service)
        } else {
            Ok(())
        }
    }
}
