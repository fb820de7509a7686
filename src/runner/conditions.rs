//! Whether a pipeline's conditions hold.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};

use super::Runner;
use super::report::Occasion;
use super::run::Run;
use super::step::Step;
use crate::config::{Conditions, Pipeline};
use crate::time::{Instant, now};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

impl Runner<'_> {
    /// The first condition that does not hold, in words.
    pub(super) fn unmet_condition(&self, pipeline: &Pipeline, slot: Instant) -> Result<Option<String>> {
        if let Some(unmet) = unmet_by_machine(&pipeline.conditions) {
            return Ok(Some(unmet));
        }
        let Some(line) = &pipeline.conditions.command else { return Ok(None) };
        let record = Occasion::Slot(slot).record(pipeline, now());
        let run = Run::new(*self, pipeline, &record, None)?;
        let (scope, entered) = run.scope();
        let step = Step::new(&run, &scope).limited(Some(COMMAND_TIMEOUT));
        let result = entered.and_then(|()| step.execute(step.command_for(line)?));
        Ok(result.err().map(|failure| run.explain(&failure.within("the condition's command"))))
    }
}

/// The same for the conditions that run nothing.
pub(super) fn unmet_by_machine(conditions: &Conditions) -> Option<String> {
    if let Some(folder) = conditions.mounted.iter().find(|folder| !is_mount_point(folder)) {
        return Some(format!("{} is not mounted", folder.display()));
    }
    (conditions.ac_power && is_on_battery(Path::new("/sys/class/power_supply")))
        .then(|| "the machine is on battery power".to_owned())
}

fn is_mount_point(folder: &Path) -> bool {
    // Looking inside makes an automount happen, or fail.
    statx(CWD, folder.join("."), AtFlags::empty(), StatxFlags::empty())
        .is_ok_and(|found| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// A machine that reports no battery of its own is on mains power.
fn is_on_battery(supplies: &Path) -> bool {
    let supplies: Vec<_> = fs::read_dir(supplies).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    let says = |supply: &Path, key: &str, value: &str| {
        fs::read_to_string(supply.join(key)).is_ok_and(|text| text.trim() == value)
    };
    let (batteries, chargers): (Vec<_>, Vec<_>) = supplies
        .iter()
        .filter(|supply| !says(supply, "scope", "Device"))
        .partition(|supply| says(supply, "type", "Battery"));
    !chargers.iter().any(|charger| says(charger, "online", "1") || says(charger, "online", "2"))
        && batteries.iter().any(|battery| says(battery, "status", "Discharging"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_machines_own_draining_battery_counts() {
        let folder = tempfile::tempdir().unwrap();
        let supply = |name: &str, facts: &[(&str, &str)]| {
            fs::create_dir_all(folder.path().join(name)).unwrap();
            facts
                .iter()
                .for_each(|(key, value)| fs::write(folder.path().join(name).join(key), format!("{value}\n")).unwrap());
            is_on_battery(folder.path())
        };
        assert!(!supply("mouse", &[("type", "Battery"), ("scope", "Device"), ("status", "Discharging")]));
        assert!(!supply("AC", &[("type", "Mains"), ("online", "0")]));
        assert!(supply("BAT0", &[("type", "Battery"), ("status", "Discharging")]));
        assert!(!supply("AC", &[("online", "1")]));
    }

    #[test]
    fn a_plain_folder_is_no_mount_point() {
        assert!(is_mount_point(Path::new("/proc")));
        assert!(!is_mount_point(tempfile::tempdir().unwrap().path()));
        assert!(!is_mount_point(Path::new("/no/such/folder")));
    }
}
