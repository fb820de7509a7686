//! What root runs must be out of other users' reach, or any of them could become root.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};

use super::scripts::{self, Place};
use super::{CommandLine, Config, Directives, Environment, Pipeline};
use crate::host::{self, Host};

const WRITABLE_BY_OTHERS: u32 = 0o022;
const STICKY: u32 = 0o1000;

/// Checks all that root needs to run these pipelines.
pub fn check_all(config: &Config, pipelines: &[Pipeline], binary: &Path, host: &Host) -> Result<()> {
    check_config(config, binary)?;
    pipelines.iter().try_for_each(|pipeline| check_pipeline(pipeline, config, host))
}

/// Checks the config, the files that decide its schedules, and the binary that units will run.
pub fn check_config(config: &Config, binary: &Path) -> Result<()> {
    config.inputs.iter().map(|input| input.path.as_path()).chain([binary]).try_for_each(|path| check(path, 0))
}

/// Checks the environment files and scripts that a pipeline names.
fn check_pipeline(pipeline: &Pipeline, config: &Config, host: &Host) -> Result<()> {
    let outer = &pipeline.environment;
    let mut steps: Vec<(&Environment, Vec<&CommandLine>)> =
        vec![(outer, pipeline.hooks.commands().chain(&pipeline.conditions.command).collect())];
    steps.extend(
        pipeline.jobs.iter().map(|job| (&job.environment, job.hooks.commands().chain(job.action.commands()).collect())),
    );
    pipeline.jobs.iter().flat_map(|job| job.action.files()).try_for_each(|file| check(file, 0))?;
    check_unit_settings(&pipeline.units.service, &host.home)?;
    let user = pipeline.user.as_deref().map(host::find_user).transpose()?;
    let (home, uid) = user.as_ref().map_or((&host.home, 0), |user| (&user.dir, user.uid.as_raw()));
    for (environment, commands) in steps {
        // The runner reads these as root, whoever the job runs as.
        environment.variables.files.iter().try_for_each(|file| check(file, 0))?;
        let workdir = environment.workdir.as_deref().or(outer.workdir.as_deref()).unwrap_or(Path::new(""));
        let folder = host::expand(workdir, home, config.id.folder());
        let variables = outer.variables.values.iter().chain(&environment.variables.values);
        let search_path = variables.rev().find(|(name, _)| name == "PATH").map(|(_, value)| value.as_str());
        let shell = environment.shell.clone().map(|shell| CommandLine::Argv(vec![shell]));
        let place = Place { home, folder: &folder, search_path };
        commands
            .into_iter()
            .chain(&shell)
            .flat_map(|line| scripts::named_by(line, place))
            .try_for_each(|script| check(&script, uid))?;
    }
    Ok(())
}

/// Checks the scripts of a command that root runs in `folder`.
pub(super) fn check_command(command: &CommandLine, home: &Path, folder: &Path) -> Result<()> {
    scripts::named_by(command, Place { home, folder, search_path: None }).iter().try_for_each(|script| check(script, 0))
}

/// systemd reads these files, and runs these commands, as root.
fn check_unit_settings(settings: &Directives, home: &Path) -> Result<()> {
    settings.iter().try_for_each(|(key, value)| match value.trim_start_matches(['-', '+', '!', ':', '@']) {
        file if key == "EnvironmentFile" => check(Path::new(file), 0),
        line if key.starts_with("Exec") => check_command(&CommandLine::Shell(line.to_owned()), home, Path::new("/")),
        _ => Ok(()),
    })
}

/// Fails if a user other than root and `trusted_uid` could change or replace what `path` leads to.
pub fn check(path: &Path, trusted_uid: u32) -> Result<()> {
    let mut pending: Vec<PathBuf> = components_reversed(path);
    let mut reached = PathBuf::new();
    let mut links_followed = 0;
    while let Some(part) = pending.pop() {
        match part.components().next() {
            Some(Component::ParentDir) => drop(reached.pop()),
            Some(Component::CurDir) | None => continue,
            Some(_) => reached.push(part),
        }
        // What does not exist cannot run, and the check is made again before each run.
        let Ok(file) = fs::symlink_metadata(&reached) else { return Ok(()) };
        let quoted = || shlex::try_quote(&reached.to_string_lossy()).unwrap_or_default().into_owned();
        let refusal = || format!("root will not run {}, because another user can change it", path.display());
        if file.uid() != 0 && file.uid() != trusted_uid {
            bail!(
                "{}: {} belongs to user {}.\nMove it to a folder of root's, or run: chown -h root {1}",
                refusal(),
                quoted(),
                file.uid()
            );
        }
        if file.is_symlink() && links_followed < 40 {
            links_followed += 1;
            pending.extend(components_reversed(&reached.read_link()?));
            reached.pop();
            continue;
        }
        // In a sticky folder only an entry's owner can replace it.
        let guards_entries = file.is_dir() && file.mode() & STICKY != 0 && !pending.is_empty();
        let holds_code = file.is_dir() || file.is_file();
        if holds_code && file.mode() & WRITABLE_BY_OTHERS != 0 && !guards_entries {
            bail!("{}: {} is writable by its group or by all.\nTo mend that, run: chmod go-w {1}", refusal(), quoted());
        }
    }
    Ok(())
}

fn components_reversed(path: &Path) -> Vec<PathBuf> {
    path.components().rev().map(|part| PathBuf::from(part.as_os_str())).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_writable_folder_behind_a_link_is_found() {
        let folder = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().unwrap();
        let (open, link) = (folder.path().join("open"), folder.path().join("link"));
        let set_mode = |path: &Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        fs::create_dir(&open).unwrap();
        fs::write(open.join("file"), "").unwrap();
        symlink("open/file", &link).unwrap();
        set_mode(&open.join("file"), 0o644);
        let me = rustix::process::geteuid().as_raw();

        set_mode(&open, 0o755);
        check(&link, me).unwrap();
        set_mode(&open, 0o777);
        assert!(check(&link, me).unwrap_err().to_string().ends_with(&format!("chmod go-w {}", open.display())));
        set_mode(&open, 0o1777);
        check(&link, me).unwrap();
    }
}
