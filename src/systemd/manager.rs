//! A running systemd, over D-Bus.

use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant as Monotonic};

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use zbus::wire::{DynamicType, OwnedObjectPath, OwnedVariant};
use zbus::{Connection, Message, block_on};

use super::unit::Unit;
use super::{Scope, properties};

const DESTINATION: &str = "org.freedesktop.systemd1";

/// A reload with thousands of units is slow.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Manager {
    connection: Connection,
    pub scope: Scope,
}

/// A unit that the manager has in memory.
#[derive(Clone, Debug)]
pub struct Loaded {
    active_state: String,
    pub sub_state: String,
    has_job: bool,
    path: OwnedObjectPath,
}

impl Loaded {
    pub fn is_failed(&self) -> bool {
        self.active_state == "failed"
    }

    /// Active, or on its way to or from that.
    pub fn is_busy(&self) -> bool {
        self.has_job || !matches!(self.active_state.as_str(), "inactive" | "failed")
    }
}

pub type Units = BTreeMap<String, Loaded>;

impl Manager {
    /// `None` if systemd is not running in this scope.
    pub fn connect(scope: Scope) -> Result<Option<Self>> {
        if !scope.is_running() {
            return Ok(None);
        }
        // Not `$DBUS_SESSION_BUS_ADDRESS`: a desktop's own bus may have no systemd on it.
        let (socket, package) = match scope {
            Scope::System => ("dbus/system_bus_socket", "dbus"),
            Scope::User => ("bus", "dbus-user-session"),
        };
        let socket = scope.runtime_folder().join(socket);
        let connect = || -> Result<Connection> {
            Ok(block_on(
                zbus::connection::Builder::unix_stream(UnixStream::connect(&socket)?).method_timeout(PATIENCE).build(),
            )?)
        };
        let connection = connect()
            .with_context(|| format!("cannot reach systemd at {} (is {package} installed?)", socket.display()))?;
        Ok(Some(Self { connection, scope }))
    }

    pub fn require(scope: Scope) -> Result<Self> {
        Self::connect(scope)?.with_context(|| format!("systemd's {} manager is not running", scope.name()))
    }

    fn call_on(
        &self,
        path: &str,
        interface: &str,
        method: &str,
        body: &(impl Serialize + DynamicType),
    ) -> Result<Message> {
        block_on(self.connection.call_method(Some(DESTINATION), path, Some(interface), method, body)).map_err(|error| {
            match error {
                zbus::Error::MethodError(_, Some(message), _) => anyhow!("{}", message.trim_end_matches('.')),
                other => other.into(),
            }
        })
    }

    fn call(&self, method: &str, body: &(impl Serialize + DynamicType)) -> Result<Message> {
        self.call_on("/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", method, body)
    }

    pub fn units(&self, pattern: &str) -> Result<Units> {
        type Row = (String, String, String, String, String, String, OwnedObjectPath, u32, String, OwnedObjectPath);
        let reply =
            self.call("ListUnitsByPatterns", &(Vec::<&str>::new(), vec![pattern])).context("cannot list units")?;
        let rows: Vec<Row> = reply.body().deserialize()?;
        let unit = |(name, _, _, active_state, sub_state, _, path, job, ..): Row| {
            (name, Loaded { active_state, sub_state, has_job: job != 0, path })
        };
        Ok(rows.into_iter().map(unit).collect())
    }

    pub fn unit(&self, name: &str) -> Result<Option<Loaded>> {
        Ok(self.units(name)?.remove(name))
    }

    pub fn needs_reload(&self, unit: &Loaded) -> Result<bool> {
        let property = ("org.freedesktop.systemd1.Unit", "NeedDaemonReload");
        let reply = self.call_on(unit.path.as_str(), "org.freedesktop.DBus.Properties", "Get", &property)?;
        Ok(reply.body().deserialize::<OwnedVariant>()?.try_into()?)
    }

    /// Returns once generators have run and all units are read anew.
    pub fn reload(&self) -> Result<()> {
        self.call("Reload", &()).map(drop).context("cannot reload systemd")
    }

    /// Like the next two, it only queues a job.
    pub fn start(&self, unit: &str) -> Result<()> {
        self.call("StartUnit", &(unit, "replace")).map(drop).with_context(|| format!("cannot start {unit}"))
    }

    pub fn restart(&self, unit: &str) -> Result<()> {
        self.call("RestartUnit", &(unit, "replace")).map(drop).with_context(|| format!("cannot restart {unit}"))
    }

    pub fn stop(&self, unit: &str) -> Result<()> {
        self.unless_gone(unit, self.call("StopUnit", &(unit, "replace"))).with_context(|| format!("cannot stop {unit}"))
    }

    pub fn reset_failed(&self, unit: &str) -> Result<()> {
        self.unless_gone(unit, self.call("ResetFailedUnit", &(unit,))).with_context(|| format!("cannot reset {unit}"))
    }

    /// Has a running `exec-pipeline` start no further run. It fails only if that has no process just now.
    pub fn ask_to_finish(&self, service: &str) {
        let _ = self.call("KillUnit", &(service, "main", signal_hook::consts::SIGUSR1));
    }

    /// systemd forgets an idle unit at any moment.
    fn unless_gone(&self, unit: &str, reply: Result<Message>) -> Result<()> {
        match reply {
            Err(error) if self.unit(unit)?.is_some_and(|unit| unit.is_busy() || unit.is_failed()) => Err(error),
            _ => Ok(()),
        }
    }

    /// Keeps a unit in memory until it is released or this process ends. `false` if there is none.
    pub fn hold(&self, unit: &str) -> bool {
        self.call("RefUnit", &(unit,)).is_ok()
    }

    pub fn release(&self, unit: &str) -> Result<()> {
        self.call("UnrefUnit", &(unit,)).map(drop)
    }

    /// Registers and starts `unit`, and registers the service that it triggers.
    pub fn start_transient(&self, unit: &Unit, service: Option<&Unit>) -> Result<()> {
        let auxiliary =
            service.map(|service| anyhow::Ok((service.name.as_str(), properties::of(service)?))).transpose()?;
        let body = (unit.name.as_str(), "fail", properties::of(unit)?, Vec::from_iter(auxiliary));
        self.call("StartTransientUnit", &body).map(drop).with_context(|| format!("cannot register {}", unit.name))
    }

    /// The units that match, once no timer or path among them has a job left. Services are never waited for.
    pub fn settled_units(&self, pattern: &str) -> Result<Units> {
        let start = Monotonic::now();
        loop {
            let units = self.units(pattern)?;
            let is_pending = units.iter().any(|(name, unit)| unit.has_job && super::unit::is_trigger(name));
            if !is_pending || start.elapsed() > Duration::from_secs(30) {
                return Ok(units);
            }
            thread::sleep(Duration::from_millis(2) + start.elapsed() / 8);
        }
    }
}
