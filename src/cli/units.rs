//! What the commands that deal with systemd share.

use anyhow::{Result, ensure};

use crate::config::{Config, LoadOptions};
use crate::host::{self, Host};
use crate::ledger::{Ledger, Lock, Waker};
use crate::log;
use crate::schedule::calendar_data::Refresh;
use crate::systemd::{Change, Installation, Manager, Names, Planner, Scope, Services, Unit};
use crate::time::{Instant, now};

#[derive(clap::Args)]
pub struct ScopeFlags {
    /// Use the caller's own systemd manager [default, except for root]
    #[arg(long, conflicts_with = "system")]
    user: bool,
    /// Use the system's manager [default for root]
    #[arg(long)]
    system: bool,
}

impl ScopeFlags {
    pub fn given(&self) -> Option<Scope> {
        self.user.then_some(Scope::User).or(self.system.then_some(Scope::System))
    }

    pub fn scope(&self) -> Scope {
        self.given().unwrap_or_else(Scope::of_caller)
    }
}

/// What a unit tells the crestic that it starts.
#[derive(clap::Args)]
pub struct FromUnit {
    /// The scope of the unit that runs this
    #[arg(long, hide = true)]
    pub service: Option<Scope>,
    /// The state folder, for a config that names none or cannot be read
    #[arg(long, hide = true)]
    pub state_dir: Option<std::path::PathBuf>,
}

impl FromUnit {
    pub fn load_options(&self) -> LoadOptions<'_> {
        let for_root = self.service == Some(Scope::System);
        LoadOptions {
            for_root,
            calendar_commands: Refresh::IfStale,
            fallback_state_dir: self.state_dir.as_deref(),
            ..LoadOptions::default()
        }
    }
}

pub fn check_rights(scope: Scope) -> Result<()> {
    ensure!(scope == Scope::User || host::is_root(), "only root can change system units; use sudo, or --user");
    Ok(())
}

/// Keeps two crestics from changing one manager's units at once.
pub fn lock(manager: &Manager) -> Result<Lock> {
    Lock::wait(&manager.scope.runtime_folder().join("crestic-units.lock"))
}

/// Calls `act` if the config has units in this scope.
pub fn with_services<T>(
    config: &Config,
    host: &Host,
    scope: Scope,
    act: impl FnOnce(Services<'_>) -> Result<T>,
) -> Result<Option<T>> {
    let Some(installation) = Installation::find(scope, Names::of(&config.id), &host.home) else { return Ok(None) };
    let (launch, manager) = (installation.launch()?, Manager::require(scope)?);
    let planner = Planner::new(config, &launch, now());
    act(Services { manager: &manager, installation: &installation, planner: &planner }).map(Some)
}

/// A plan, and what it takes to apply it.
pub struct Update<'a> {
    pub installation: &'a Installation<'a>,
    pub planner: &'a Planner<'a>,
    pub plan: &'a [Unit],
    pub changes: &'a [Change<'a>],
}

impl Update<'_> {
    /// New pipelines are owed no slot up to `first_run_after`.
    pub fn apply(&self, manager: Option<&Manager>, ledger: &Ledger, first_run_after: Option<Instant>) -> Result<()> {
        let Self { installation, planner, .. } = *self;
        ledger.remember_addresses(planner.config)?;
        ledger.note_waker(Waker::Timers)?;
        let owing = ledger.enrol(&planner.config.pipelines, now(), first_run_after)?;
        let is_pending = installation.apply(self.plan, self.changes, manager)?;
        for change in self.changes {
            let deed = change.new.map_or("removed", |_| if change.old.is_some() { "updated" } else { "added" });
            log::write(
                if self.changes.len() > 40 { log::Level::Debug } else { log::Level::Info },
                format_args!("{deed} {}", change.name),
            );
        }
        let Some(manager) = manager else { return Ok(()) };
        let services = Services { manager, installation, planner };
        if is_pending {
            log::info!("a running service keeps its old settings until it has ended");
            services.sync_again_soon()?;
        }
        services.start_owing(&owing)
    }
}

pub fn warn_without_lingering(scope: Scope) {
    if let Some(user) = scope.user_without_lingering() {
        log::warning!(
            "{user}'s timers run only while {user} is logged in; to change that, run: loginctl enable-linger {user}"
        );
    }
}
