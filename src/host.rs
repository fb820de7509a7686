//! What crestic takes from its surroundings, read once and passed in.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use nix::unistd::{Uid, User};

use crate::time::Zone;

#[derive(Clone, Debug)]
pub struct Host {
    pub home: PathBuf,
    pub zone: Zone,
    pub name: String,
}

impl Host {
    pub fn detect() -> Result<Self> {
        Ok(Self {
            home: home_folder().filter(|home| home.is_absolute()).context("no home folder is known; set $HOME")?,
            zone: Zone::host(env::var("TZ").ok().as_deref()).map_err(|message| anyhow!(message))?,
            name: rustix::system::uname().nodename().to_string_lossy().into_owned(),
        })
    }
}

/// A system generator gets no `$HOME`, and may not use the C library's look-up, which talks to daemons.
fn home_folder() -> Option<PathBuf> {
    if env::var_os("HOME").is_some() || !is_root() {
        return env::home_dir();
    }
    let accounts = fs::read_to_string("/etc/passwd").unwrap_or_default();
    Some(accounts.lines().find_map(|line| line.strip_prefix("root:")?.split(':').nth(4)).unwrap_or("/root").into())
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// The account with this name or number.
pub fn find_user(name: &str) -> Result<User> {
    let by_number = || name.parse().map_or(Ok(None), |uid| User::from_uid(Uid::from_raw(uid)));
    let found = User::from_name(name).and_then(|user| user.map_or_else(by_number, |user| Ok(Some(user))));
    found
        .with_context(|| format!("cannot look up user `{name}`"))?
        .with_context(|| format!("there is no user `{name}`"))
}

/// Where a shell with this `PATH` would find `program`.
pub fn find_program(program: &str, search_path: &OsStr) -> Option<PathBuf> {
    env::split_paths(search_path).map(|folder| folder.join(program)).find(|path| is_executable(path))
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// `path` with a leading `~` replaced by `home`, and starting from `folder` if it is relative.
pub fn expand(path: &Path, home: &Path, folder: &Path) -> PathBuf {
    let full = path.strip_prefix("~").map_or_else(|_| folder.join(path), |rest| home.join(rest));
    full.components().collect()
}
