//! The folders whose configs the generator reads, and the watcher that notices new ones.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::Result;

use super::installation::start_triggers;
use super::scope::xdg_folder;
use super::unit::{self, Head, Service, Unit};
use super::{BackEnd, Installation, Launch, Manager, Names, Scope, escape};
use crate::config::ConfigId;
use crate::log;

pub(super) const VARIABLE: &str = "CRESTIC_CONF_PATH";

/// Earlier folders outrank later ones.
fn folders(scope: Scope, home: &Path) -> Vec<PathBuf> {
    match (env::var_os(VARIABLE).filter(|list| !list.is_empty()), scope) {
        (Some(list), _) => env::split_paths(&list).filter_map(|folder| path::absolute(folder).ok()).collect(),
        (None, Scope::System) => vec!["/etc/crestic/conf.d".into(), "/usr/lib/crestic/conf.d".into()],
        (None, Scope::User) => vec![xdg_folder("XDG_CONFIG_HOME", home.join(".config")).join("crestic/conf.d")],
    }
}

/// The configs in force, each once. A link to /dev/null masks its namesakes, and so does an empty file.
pub fn configs(scope: Scope, home: &Path) -> Vec<PathBuf> {
    let mut by_name: BTreeMap<OsString, Vec<PathBuf>> = BTreeMap::new();
    for folder in folders(scope, home) {
        let listed = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
        for path in listed.chain(folder.is_file().then(|| folder.clone())) {
            let name = path.file_name().unwrap_or_default().to_owned();
            let is_yaml = path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
            if is_yaml && !name.as_encoded_bytes().starts_with(b".") && !path.is_dir() {
                by_name.entry(name).or_default().push(path);
            }
        }
    }
    // An empty file that hides nothing is more likely a config that has lost its text.
    let is_mask = |paths: &[PathBuf]| {
        fs::metadata(&paths[0]).is_ok_and(|file| !file.is_file() || (file.len() == 0 && paths.len() > 1))
    };
    let mut seen = HashSet::new();
    let chosen = by_name.into_values().filter(|paths| !is_mask(paths)).map(|mut paths| paths.swap_remove(0));
    chosen.filter(|path| seen.insert(ConfigId::of(path).hash().to_owned())).collect()
}

pub(super) fn watcher_units(launch: &Launch, home: &Path) -> [Unit; 2] {
    let head = Head {
        marker: "# Written by crestic's generator.",
        description: "crestic watcher for new configs",
        source: None,
    };
    let command = format!("{} sync --conf-d --service {}", escape::program(&launch.binary), launch.scope.name());
    let environment = launch.environment();
    let service = Service { needs_network: false, ..Service::plain(head, &command, &environment, launch.scope) };
    let watched: Vec<String> = folders(launch.scope, home).iter().filter_map(|folder| escape::path(folder)).collect();
    [
        Unit::service("crestic-conf.d.service".to_owned(), &service),
        Unit::path("crestic-conf.d.path".to_owned(), head, &watched),
    ]
}

/// Runs the generator again if configs have come or gone, and starts what has not been started.
/// A config that only changed is left to its own sync units, which refuse an invalid one.
pub fn follow(manager: &Manager, home: &Path) -> Result<()> {
    let scope = manager.scope;
    let ids: Vec<ConfigId> = configs(scope, home).iter().map(|path| ConfigId::of(path)).collect();
    let wanted: BTreeSet<String> = ids.iter().map(|id| Names::of(id).sync(".timer")).collect();
    let generated = || BackEnd::Generator.unit_names(scope, home);
    let is_generated =
        |names| Installation::find(scope, names, home).is_none_or(|found| found.back_end == BackEnd::Generator);

    // Someone else's reload may have dropped a config's units while they were active.
    let loaded = manager.units("crestic-????????.timer")?;
    let before = generated();
    let known: BTreeSet<&String> = before.iter().chain(loaded.keys()).filter(|name| !wanted.contains(*name)).collect();
    let gone: Vec<Names<'_>> =
        known.into_iter().filter_map(|name| Names::of_sync_timer(name)).filter(|names| is_generated(*names)).collect();
    for pattern in gone.iter().map(|names| names.pattern()) {
        manager
            .units(&pattern)?
            .keys()
            .filter(|name| unit::is_trigger(name))
            .try_for_each(|name| manager.stop(name))?;
        let stopped = manager.settled_units(&pattern)?;
        stopped.iter().filter(|(_, unit)| unit.is_failed()).try_for_each(|(name, _)| manager.reset_failed(name))?;
    }
    if gone.iter().any(|names| before.contains(&names.sync(".timer"))) || !wanted.is_subset(&before) {
        manager.reload()?;
    }

    let files = generated();
    let mut outcome = Ok(());
    for id in ids.iter().filter(|id| is_generated(Names::of(id))) {
        let names = Names::of(id);
        if loaded.get(&names.sync(".timer")).is_some_and(|timer| timer.is_busy()) {
            continue;
        }
        log::info!("starting the timers of {}", id.path().display());
        let triggers =
            files.iter().map(String::as_str).filter(|name| names.could_be_planned(name) && unit::is_trigger(name));
        let started = start_triggers(manager, &names.pattern(), triggers, &HashSet::new());
        outcome = outcome.and(started).and(manager.start(&names.sync(".service")));
    }
    outcome
}
