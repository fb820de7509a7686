//! Transient timers that fire once.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use chrono::{Datelike, DurationRound, TimeDelta};

use super::plan::{describe, passed_through};
use super::unit::{Head, Service, Unit};
use super::{Launch, Manager, calendar, escape};
use crate::config::UnitSettings;
use crate::time::{Instant, now, utc_text};

/// Closer than this, the time could pass while the timer is registered, and it would never fire.
const SAFE_LEAD: TimeDelta = TimeDelta::seconds(2);

pub(super) struct OneShot<'a> {
    /// The units' name without their type.
    pub stem: String,
    pub at: Instant,
    pub service: Service<'a>,
}

impl OneShot<'_> {
    pub fn register(&self, manager: &Manager) -> Result<()> {
        ensure!(self.at.year() <= calendar::LAST_YEAR, "systemd cannot wait until {}", utc_text(self.at));
        let left = self.at - now();
        let (key, value) = if left < SAFE_LEAD {
            ("OnActiveSec", format!("{}ms", left.num_milliseconds().max(0) + 1))
        } else {
            ("OnCalendar", calendar::line_for(self.at.duration_round_up(TimeDelta::seconds(1))?))
        };
        let settings = [(key, value.as_str()), ("RemainAfterElapse", "false")];
        let timer = Unit::timer(format!("{}.timer", self.stem), self.service.head, settings);
        manager.start_transient(&timer, Some(&Unit::service(format!("{}.service", self.stem), &self.service)))?;
        // One that is gone has fired.
        let registered = manager.settled_units(&timer.name)?.remove(&timer.name);
        if registered.is_some_and(|unit| unit.is_failed() || (unit.sub_state == "elapsed" && now() < self.at)) {
            manager.stop(&timer.name)?;
            bail!("{} cannot fire; see `{} status {0}`", timer.name, manager.scope.systemctl());
        }
        Ok(())
    }
}

/// A command to run once, in a service of its own.
pub struct Errand<'a> {
    pub stem: String,
    pub at: Instant,
    pub subject: &'a str,
    pub program: &'a Path,
    pub arguments: &'a [OsString],
    pub folder: &'a Path,
    /// The program is crestic, which ends its own jobs. Any other is stopped with all that it started.
    pub is_crestic: bool,
    pub settings: &'a UnitSettings,
}

impl Errand<'_> {
    pub fn register(&self, launch: &Launch, manager: &Manager) -> Result<()> {
        let words = [escape::program(self.program)].into_iter().chain(self.arguments.iter().map(escape::argument));
        let (command, environment) = (words.collect::<Vec<_>>().join(" "), launch.environment());
        let description = describe("crestic once at", self.subject);
        let folder = escape::path(self.folder).with_context(|| format!("systemd cannot work in {:?}", self.folder))?;
        let head = Head { marker: "", description: &description, source: None };
        let mut service = Service::plain(head, &command, &environment, launch.scope);
        service.unit_settings.extend(passed_through(&self.settings.unit));
        service.settings.push(("WorkingDirectory", &folder));
        service.settings.extend((!self.is_crestic).then_some(("KillMode", "control-group")));
        service.settings.extend(passed_through(&self.settings.service));
        OneShot { stem: self.stem.clone(), at: self.at, service }.register(manager)
    }
}
