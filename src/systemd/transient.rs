//! The back end that registers units over D-Bus.
//!
//! A transient unit cannot be changed, only let go and registered anew, and a service lives only
//! while it runs, is failed, or has a trigger.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::unit::{self, Unit};
use super::{Change, Manager};

/// Returns whether a running service has had to keep its old settings.
pub fn register(manager: &Manager, plan: &[Unit], changes: &[Change<'_>], pattern: &str) -> Result<bool> {
    let changed: HashSet<&str> = changes.iter().map(|change| change.name.as_str()).collect();
    let mut families: BTreeMap<&str, Vec<&Unit>> = BTreeMap::new();
    plan.iter().for_each(|unit| families.entry(unit::stem(&unit.name)).or_default().push(unit));
    families.retain(|_, units| units.iter().any(|unit| changed.contains(unit.name.as_str())));

    let before = manager.units(pattern)?;
    let mut replacements = Vec::new();
    for units in families.values() {
        let Some(service) = units.iter().find(|unit| !unit.is_trigger()) else { continue };
        let is_outdated = changed.contains(service.name.as_str());
        // It goes only when no trigger holds it.
        let is_going = is_outdated && !before.get(&service.name).is_some_and(|service| service.is_busy());
        let mut triggers = units.clone();
        triggers.retain(|unit| unit.is_trigger() && (is_going || changed.contains(unit.name.as_str())));
        let is_held = before.contains_key(&service.name) && manager.hold(&service.name);
        for trigger in triggers.iter().filter(|trigger| before.contains_key(&trigger.name)) {
            manager.stop(&trigger.name)?;
            manager.reset_failed(&trigger.name)?;
        }
        replacements.push((*service, triggers, is_outdated, is_going, is_held));
    }

    // With their triggers stopped, services that are idle now stay so.
    let stopped = manager.settled_units(pattern)?;
    let (mut is_pending, mut outcome) = (false, Ok(()));
    for (service, triggers, is_outdated, is_going, is_held) in replacements {
        let is_kept = is_held && (!is_going || stopped.get(&service.name).is_some_and(|service| service.is_busy()));
        is_pending |= is_kept && is_outdated;
        if is_held && !is_kept {
            manager.reset_failed(&service.name)?;
            manager.release(&service.name)?;
        }
        let mut unregistered = (!is_kept).then_some(service);
        // systemd may refuse one pipeline's settings, and the others' timers are already stopped.
        outcome = outcome
            .and(triggers.into_iter().try_for_each(|trigger| manager.start_transient(trigger, unregistered.take())));
        if is_kept {
            manager.release(&service.name)?;
        }
    }
    outcome.map(|()| is_pending)
}
