//! Leaving no timer that needs this binary.

use std::path::Path;

use anyhow::Result;

use super::{BackEnd, Installation, Manager, Names, Scope, binary};
use crate::log;

/// What could start a timer again, and one-shots. Pipelines' services are left to finish.
const HELPERS: [&str; 4] =
    ["crestic-conf.d.*", "crestic-????????.service", "crestic-once-*.timer", "*crestic-*-later-?????????????.*"];

/// Removes every config's units. Generated ones can only be stopped: they go with the generator.
pub fn retire(scope: Scope, home: &Path, manager: Option<&Manager>) -> Result<()> {
    let own = binary()?;
    for back_end in BackEnd::ALL {
        for names in back_end.unit_names(scope, home).iter().filter_map(|name| Names::of_sync_timer(name)) {
            let installation = Installation::new(back_end, scope, names, home);
            if installation.launch().is_ok_and(|launch| launch.binary == own) {
                installation.remove(manager)?;
                log::info!("removed the timers of {}", names.sync(".service"));
            }
        }
    }
    let Some(manager) = manager else { return Ok(()) };
    for pattern in HELPERS {
        for (name, _) in manager.units(pattern)?.iter().filter(|(_, unit)| unit.is_busy()) {
            manager.stop(name)?;
            log::info!("stopped {name}");
        }
        manager.settled_units(pattern)?.keys().try_for_each(|name| manager.reset_failed(name))?;
    }
    Ok(())
}
