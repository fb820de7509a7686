//! What root runs must be out of other users' reach, or any of them could become root.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};

use super::{CommandLine, Config, Environment, Pipeline};
use crate::host::{self, Host};

const WRITABLE_BY_OTHERS: u32 = 0o022;
const STICKY: u32 = 0o1000;

/// Programs whose first operand is itself a program or a script.
const LAUNCHERS: [&str; 21] = [
    ".", "source", "exec", "env", "nice", "ionice", "nohup", "time", "sh", "bash", "dash", "zsh", "python", "python3",
    "perl", "ruby", "node", "php", "then", "else", "do",
];

/// Checks the config, the files that decide its schedules, and the binary that units will run.
pub fn check_config(config: &Config, binary: &Path) -> Result<()> {
    config.inputs.iter().map(|input| input.path.as_path()).chain([binary]).try_for_each(|path| check(path, 0))
}

/// Checks the environment files and scripts that a pipeline names.
pub fn check_pipeline(pipeline: &Pipeline, config: &Config, host: &Host) -> Result<()> {
    let outer = &pipeline.environment;
    let mut steps: Vec<(&Environment, Vec<&CommandLine>)> =
        vec![(outer, pipeline.hooks.commands().chain(&pipeline.conditions.command).collect())];
    steps.extend(
        pipeline.jobs.iter().map(|job| (&job.environment, job.hooks.commands().chain(job.action.commands()).collect())),
    );
    pipeline.jobs.iter().flat_map(|job| job.action.files()).try_for_each(|file| check(file, 0))?;
    for (environment, commands) in steps {
        // The runner reads these as root, whoever the job runs as.
        environment.variables.files.iter().try_for_each(|file| check(file, 0))?;
        let shell = environment.shell.iter().filter(|shell| shell.contains('/')).cloned();
        for script in commands.into_iter().flat_map(scripts_in).chain(shell) {
            let user = pipeline.user.as_deref().map(host::find_user).transpose()?;
            let home = user.as_ref().map_or(&host.home, |user| &user.dir);
            let workdir = environment.workdir.as_deref().or(outer.workdir.as_deref()).unwrap_or(Path::new(""));
            let workdir = host::expand(workdir, home, config.id.folder());
            check(
                &host::expand(Path::new(&script), home, &workdir),
                user.as_ref().map_or(0, |user| user.uid.as_raw()),
            )?;
        }
    }
    Ok(())
}

/// Checks the scripts of a command that root runs in `folder`.
pub(super) fn check_command(command: &CommandLine, home: &Path, folder: &Path) -> Result<()> {
    scripts_in(command).iter().try_for_each(|script| check(&host::expand(Path::new(script), home, folder), 0))
}

/// The words of a command that name a file to be run. What a script goes on to run is its own affair.
fn scripts_in(command: &CommandLine) -> Vec<String> {
    match command {
        CommandLine::Argv(words) => scripts_among(words),
        CommandLine::Shell(text) => text
            .split(['\n', ';', '&', '|', '(', ')'])
            .filter_map(shlex::split)
            .flat_map(|words| scripts_among(&words))
            .filter(|word| !word.contains(['$', '`', '>', '<']))
            .collect(),
    }
}

fn scripts_among(words: &[String]) -> Vec<String> {
    let mut scripts = Vec::new();
    let mut launched = false;
    for word in words {
        if matches!(word.as_str(), "-c" | "-e" | "-m") && launched {
            break;
        }
        if word.starts_with('-') || word.split_once('=').is_some_and(|(name, _)| !name.contains('/')) {
            continue;
        }
        if word.contains('/') || (launched && word.contains('.')) {
            scripts.push(word.clone());
        }
        launched = LAUNCHERS.contains(&word.rsplit('/').next().unwrap_or(word));
        if !launched {
            break;
        }
    }
    scripts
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
    fn finds_scripts_but_not_data() {
        let scripts = |text: &str| scripts_in(&CommandLine::Shell(text.to_owned()));
        assert_eq!(scripts("A=/x ./run.sh /data > /tmp/out 2>&1 && bash -x other.sh /in"), ["./run.sh", "other.sh"]);
        assert_eq!(
            scripts("cat /tmp/in | /usr/bin/env python3 '/opt/my app/a.py'"),
            ["/usr/bin/env", "/opt/my app/a.py"]
        );
        assert!(scripts("echo 'a; /tmp/b' >> /tmp/log; sh -c 'echo /x'").is_empty());
    }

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
