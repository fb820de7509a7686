//! The back end that writes unit files.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::Path;

use anyhow::{Context, Result};

use super::Change;
use super::unit::Unit;
use crate::files::{self, if_present};

pub const WANTS: &str = "timers.target.wants";

pub fn write(folder: &Path, changes: &[Change<'_>]) -> Result<()> {
    create_folder(folder)?;
    for change in changes {
        let path = folder.join(&change.name);
        if let Some(unit) = change.new {
            files::replace_durably(&path, unit.text.as_bytes(), 0o644)?;
            continue;
        }
        for path in [folder.join(WANTS).join(&change.name), path] {
            if_present(fs::remove_file(&path)).with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    Ok(())
}

/// Has `timers.target` start these units, as `systemctl enable` would.
pub fn enable(folder: &Path, units: &[Unit]) -> Result<()> {
    let wants = folder.join(WANTS);
    for unit in units.iter().filter(|unit| unit.is_enabled && !wants.join(&unit.name).is_symlink()) {
        create_folder(&wants)?;
        symlink(folder.join(&unit.name), wants.join(&unit.name))
            .with_context(|| format!("cannot enable {}", unit.name))?;
    }
    if_present(files::sync_folder(&wants))?;
    Ok(())
}

fn create_folder(folder: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o755)
        .create(folder)
        .with_context(|| format!("cannot create {}", folder.display()))
}
