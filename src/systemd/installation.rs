//! A config's units as systemd has them, and bringing them in step with a plan.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::manager::Loaded;
use super::unit::{self, Unit};
use super::{Launch, Manager, Names, Scope, properties, transient, unit_files};
use crate::config::Pipeline;
use crate::files::if_present;
use crate::log;

/// In the order in which systemd prefers units of one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackEnd {
    Transient,
    Files,
    Generator,
}

impl BackEnd {
    pub const ALL: [Self; 3] = [Self::Transient, Self::Files, Self::Generator];

    pub fn folder(self, scope: Scope, home: &Path) -> PathBuf {
        match self {
            Self::Transient => scope.runtime_folder().join("systemd/transient"),
            Self::Files => scope.unit_folder(home),
            Self::Generator => scope.runtime_folder().join("systemd/generator"),
        }
    }

    /// The names of all units in its folder, whoever wrote them.
    pub fn unit_names(self, scope: Scope, home: &Path) -> BTreeSet<String> {
        let entries = fs::read_dir(self.folder(scope, home)).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }
}

#[derive(Clone)]
pub struct Installation<'a> {
    pub back_end: BackEnd,
    pub scope: Scope,
    pub names: Names<'a>,
    /// Where its units stand as files. systemd keeps such a copy of transient ones too.
    pub folder: PathBuf,
    home: PathBuf,
}

pub struct Change<'a> {
    pub name: String,
    pub old: Option<String>,
    /// `None` if the unit is to go.
    pub new: Option<&'a Unit>,
}

impl<'a> Installation<'a> {
    pub fn new(back_end: BackEnd, scope: Scope, names: Names<'a>, home: &Path) -> Self {
        let folder = back_end.folder(scope, home);
        Self { back_end, scope, names, folder, home: home.to_owned() }
    }

    /// The one that is in force.
    pub fn find(scope: Scope, names: Names<'a>, home: &Path) -> Option<Self> {
        BackEnd::ALL.into_iter().map(|back_end| Self::new(back_end, scope, names, home)).find(Self::exists)
    }

    /// In the caller's usual scope, or else in root's own user manager.
    pub fn of_caller(names: Names<'a>, home: &Path) -> Option<Self> {
        [Scope::of_caller(), Scope::User].into_iter().find_map(|scope| Self::find(scope, names, home))
    }

    pub fn exists(&self) -> bool {
        [".timer", ".path"].iter().any(|suffix| self.folder.join(self.names.sync(suffix)).is_file())
    }

    pub fn has_timer_for(&self, pipeline: &str) -> bool {
        self.folder.join(self.names.pipeline(&Pipeline::named(pipeline.to_owned()), ".timer")).exists()
    }

    pub fn is_masked(&self, unit: &str) -> bool {
        self.scope.unit_folder(&self.home).join(unit).read_link().is_ok_and(|target| target == Path::new("/dev/null"))
    }

    pub fn launch(&self) -> Result<Launch> {
        let path = self.folder.join(self.names.sync(".service"));
        let text = fs::read_to_string(&path)
            .with_context(|| format!("cannot read {}; install the units again", path.display()))?;
        Launch::like_service(self.scope, &text)
    }

    /// Whether `unit` is there as planned.
    pub fn has(&self, unit: &Unit) -> bool {
        fs::read_to_string(self.folder.join(&unit.name)).is_ok_and(|text| self.is_same(&text, unit))
    }

    fn is_same(&self, text: &str, unit: &Unit) -> bool {
        if self.back_end == BackEnd::Transient {
            text.contains(&properties::fingerprint(unit))
        } else {
            text == unit.text
        }
    }

    /// A transient service with no trigger would vanish, so it is registered only when it is started.
    pub fn keeps(&self, unit: &Unit, has_trigger: bool) -> bool {
        self.back_end != BackEnd::Transient || unit.is_trigger() || has_trigger
    }

    /// What differs from `plan`. Fails if the plan cannot be applied whole.
    pub fn changes<'p>(&self, plan: &'p [Unit]) -> Result<Vec<Change<'p>>> {
        let mut present = self.read()?;
        let triggered: HashSet<&str> =
            plan.iter().filter(|unit| unit.is_trigger()).map(|unit| unit::stem(&unit.name)).collect();
        let mut changes = Vec::new();
        for unit in plan {
            if self.back_end == BackEnd::Transient {
                properties::of(unit)?;
            }
            match present.remove(&unit.name) {
                _ if !self.keeps(unit, triggered.contains(unit::stem(&unit.name))) => {}
                Some(None) if self.is_masked(&unit.name) => {}
                Some(None) => bail!(
                    "crestic did not write {}, and will not replace it; move it away",
                    self.folder.join(&unit.name).display()
                ),
                Some(Some(text)) if self.is_same(&text, unit) => {}
                old => changes.push(Change { name: unit.name.clone(), old: old.flatten(), new: Some(unit) }),
            }
        }
        changes.extend(present.into_iter().filter(|(_, old)| old.is_some()).map(|(name, old)| Change {
            name,
            old,
            new: None,
        }));
        Ok(changes)
    }

    /// The files with this config's names, each with its text if crestic wrote it.
    fn read(&self) -> Result<BTreeMap<String, Option<String>>> {
        let unreadable = || format!("cannot read {}", self.folder.display());
        let marker = self.names.marker();
        let mut found = BTreeMap::new();
        for entry in if_present(fs::read_dir(&self.folder)).with_context(unreadable)?.into_iter().flatten() {
            let entry = entry.with_context(unreadable)?;
            let Some(name) = entry.file_name().into_string().ok().filter(|name| self.names.could_be_planned(name))
            else {
                continue;
            };
            let text = entry.file_type()?.is_file().then(|| fs::read_to_string(entry.path()).ok()).flatten();
            let is_ours = |text: &String| match self.back_end {
                BackEnd::Transient => text.contains(properties::FINGERPRINT_PREFIX),
                BackEnd::Files | BackEnd::Generator => text.starts_with(&marker),
            };
            found.insert(name, text.filter(is_ours));
        }
        Ok(found)
    }

    /// Writes the files and nothing else.
    pub fn write(&self, changes: &[Change<'_>]) -> Result<()> {
        unit_files::write(&self.folder, changes)
    }

    /// Disturbs no running service. Returns whether one must be updated later for that reason.
    pub fn apply(&self, plan: &[Unit], changes: &[Change<'_>], manager: Option<&Manager>) -> Result<bool> {
        let pattern = self.names.pattern();
        let removed = || changes.iter().filter(|change| change.new.is_none()).map(|change| change.name.as_str());
        if let Some(manager) = manager {
            removed().filter(|name| unit::is_trigger(name)).try_for_each(|name| manager.stop(name))?;
            manager.settled_units(&pattern)?;
        }
        if self.back_end == BackEnd::Files {
            self.write(changes)?;
            unit_files::enable(&self.folder, plan)?;
        }
        for name in removed() {
            // One that is left would only cause a wake with nothing to do.
            let _ = fs::remove_file(self.scope.stamp_folder(&self.home).join(format!("stamp-{name}")));
        }
        let Some(manager) = manager else { return Ok(false) };

        let is_pending = self.back_end == BackEnd::Transient && transient::register(manager, plan, changes, &pattern)?;
        let sync_units = manager.units(&self.names.sync(".*"))?;
        let mut needs_reload = self.back_end != BackEnd::Transient && !changes.is_empty();
        for unit in sync_units.values() {
            needs_reload = needs_reload || manager.needs_reload(unit)?;
        }
        if needs_reload {
            manager.reload()?;
        }
        let removed: HashSet<&str> = removed().collect();
        for (name, unit) in manager.units(&pattern)? {
            let service = name.split_once('@').map_or_else(|| name.clone(), |(stem, _)| format!("{stem}.service"));
            if removed.contains(service.as_str()) && unit.is_failed() {
                manager.reset_failed(&name)?;
            } else if removed.contains(service.as_str()) && unit.is_busy() && name != self.names.sync(".service") {
                manager.ask_to_finish(&name);
            }
        }
        let changed = changes.iter().map(|change| change.name.as_str()).collect();
        start_triggers(
            manager,
            &pattern,
            plan.iter().filter(|unit| unit.is_trigger()).map(|unit| unit.name.as_str()),
            &changed,
        )?;
        Ok(is_pending)
    }

    /// Removes transient units, so that files can take their names.
    pub fn give_way(&self, manager: &Manager) -> Result<()> {
        let present = self.back_end.unit_names(self.scope, &self.home);
        for (name, unit) in manager.units(&self.names.pattern())? {
            // While it runs it cannot go, and afterwards the new timer would hold on to it.
            let is_in_the_way =
                unit.is_busy() && name.ends_with(".service") && !name.contains('@') && present.contains(&name);
            ensure!(!is_in_the_way, "the transient unit {name} is running; install the files once it has ended");
        }
        self.remove(Some(manager)).map(drop)
    }

    /// Removes all its units, and says how many there were. Running jobs go on to their end.
    pub fn remove(&self, manager: Option<&Manager>) -> Result<usize> {
        let changes = self.changes(&[])?;
        if !changes.is_empty() {
            self.apply(&[], &changes, manager)?;
        }
        Ok(changes.len())
    }
}

/// Starts those of `triggers` that are not active, and fails unless all are then.
pub(super) fn start_triggers<'t>(
    manager: &Manager,
    pattern: &str,
    triggers: impl Iterator<Item = &'t str>,
    changed: &HashSet<&str>,
) -> Result<()> {
    let units = manager.units(pattern)?;
    let mut started = Vec::new();
    for name in triggers {
        let outcome = match units.get(name) {
            // A timer that has run out of times does not look at new ones.
            Some(unit) if unit.sub_state == "elapsed" && changed.contains(name) => manager.restart(name),
            Some(unit) if unit.is_busy() => continue,
            _ => manager.start(name),
        };
        match outcome {
            Err(error) if format!("{error:#}").ends_with("is masked") => {
                log::warning!("{name} is masked, so it stays off")
            }
            outcome => started.push(outcome.map(|()| name)?),
        }
    }
    let units = if started.is_empty() { units } else { manager.settled_units(pattern)? };
    for name in started {
        let systemctl = manager.scope.systemctl();
        ensure!(units.get(name).is_some_and(Loaded::is_busy), "{name} did not start; see `{systemctl} status {name}`");
    }
    Ok(())
}
