//! How units start crestic: which binary, and with what environment.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::{Scope, escape, unit};
use crate::config::trust;
use crate::host::Host;
use crate::log;
use crate::time::Zone;

const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Debug)]
pub struct Launch {
    pub scope: Scope,
    pub binary: PathBuf,
    /// `NAME=value`
    variables: Vec<OsString>,
}

/// The running program's path, also after an upgrade has replaced its file.
pub fn binary() -> Result<PathBuf> {
    let path = env::current_exe().context("cannot find crestic's own path")?;
    let bytes = path.as_os_str().as_bytes();
    Ok(OsStr::from_bytes(bytes.strip_suffix(b" (deleted)").unwrap_or(bytes)).into())
}

impl Launch {
    /// With the caller's home, zone and `PATH`, so that jobs find what the caller finds.
    pub fn like_caller(scope: Scope, host: &Host) -> Result<Self> {
        let own = env::var_os("PATH").unwrap_or_default();
        let mut folders: Vec<PathBuf> = Vec::new();
        for folder in env::split_paths(&own).chain(env::split_paths(USUAL_PATH)) {
            if !folder.is_absolute() || folder.to_str().is_none() || folders.contains(&folder) {
                continue;
            }
            let is_usual = env::split_paths(USUAL_PATH).any(|usual| usual == folder);
            if scope == Scope::System && !is_usual && trust::check(&folder, 0).is_err() {
                log::warning!(
                    "{} is left out of the jobs' PATH, because another user can write to it",
                    folder.display()
                );
                continue;
            }
            folders.push(folder);
        }
        let mut launch = Self { scope, binary: binary()?, variables: Vec::new() };
        launch.set("HOME", host.home.as_os_str());
        launch.set("PATH", &env::join_paths(folders)?);
        launch.pass_on("TZ");
        Ok(launch)
    }

    /// As in this service of an earlier installation, whoever calls now.
    pub(super) fn like_service(scope: Scope, text: &str) -> Result<Self> {
        let mut variables = Vec::new();
        for (_, value) in unit::settings_in(text).filter(|(key, _)| *key == "Environment") {
            variables.extend(escape::split_words(&value.replace("%%", "%"))?.into_iter().map(OsString::from));
        }
        let command = unit::settings_in(text).filter(|(key, value)| *key == "ExecStart" && !value.is_empty()).last();
        let words =
            command.and_then(|(_, line)| escape::split_words(&line.replace("%%", "%")).ok()).unwrap_or_default();
        let installed = words.into_iter().next().filter(|program| program != "/bin/sh").map(PathBuf::from);
        Ok(Self { scope, binary: installed.filter(|path| path.exists()).map_or_else(binary, Ok)?, variables })
    }

    fn set(&mut self, name: &str, value: &OsStr) {
        self.variables.push([name.as_ref(), value].join("=".as_ref()));
    }

    /// Gives units this variable too, if it is set.
    pub(super) fn pass_on(&mut self, name: &str) {
        env::var_os(name).inspect(|value| self.set(name, value));
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().find_map(|variable| variable.to_str()?.strip_prefix(name)?.strip_prefix('='))
    }

    /// `host` as the units see it.
    pub fn host(&self, host: &Host) -> Result<Host> {
        Ok(Host {
            home: self.variable("HOME").map_or(host.home.as_path(), Path::new).to_owned(),
            zone: Zone::host(self.variable("TZ")).map_err(|message| anyhow!(message))?,
            name: host.name.clone(),
        })
    }

    /// The value of `Environment=`.
    pub(super) fn environment(&self) -> String {
        self.variables.iter().map(|variable| escape::word(variable)).collect::<Vec<_>>().join(" ")
    }
}
