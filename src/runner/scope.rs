//! The variables, working folder and shell in force for a pipeline or one of its jobs.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use nix::unistd::{User, geteuid};

use super::account::Account;
use super::secrets::Secrets;
use crate::config::{Environment, Variables, env_file};
use crate::host;

#[derive(Clone, Debug)]
pub struct Scope {
    /// Later ones win. `None` takes an inherited variable away.
    variables: Vec<(String, Option<OsString>)>,
    config_folder: PathBuf,
    pub home: PathBuf,
    pub workdir: PathBuf,
    pub shell: String,
}

impl Scope {
    pub fn new(config_folder: PathBuf, home: PathBuf) -> Self {
        Self { variables: Vec::new(), workdir: config_folder.clone(), config_folder, home, shell: "/bin/sh".to_owned() }
    }

    /// cron sets `LOGNAME`, and systemd does not for root's services.
    pub fn name_own_user(&mut self) {
        if env::var_os("LOGNAME").is_none()
            && let Ok(Some(user)) = User::from_uid(geteuid())
        {
            self.set("LOGNAME", Some(user.name));
        }
    }

    pub fn become_user(&mut self, account: &Account) {
        let user = &account.user;
        self.home.clone_from(&user.dir);
        self.set("HOME", Some(&user.dir));
        for name in ["USER", "LOGNAME"] {
            self.set(name, Some(&user.name));
        }
        if account.is_other_user() {
            // They lead to the runner's own folders.
            for name in ["CACHE_HOME", "CONFIG_HOME", "DATA_HOME", "STATE_HOME", "RUNTIME_DIR"] {
                self.set(&format!("XDG_{name}"), None::<&str>);
            }
        }
    }

    /// On an error all else is still in force, for the hooks that must report it.
    pub fn enter(&mut self, environment: &Environment, secrets: &Secrets) -> Result<()> {
        if let Some(folder) = &environment.workdir {
            self.workdir = host::expand(folder, &self.home, &self.config_folder);
        }
        if let Some(shell) = &environment.shell {
            self.shell.clone_from(shell);
        }
        self.add(&environment.variables, secrets)
    }

    pub fn add(&mut self, variables: &Variables, secrets: &Secrets) -> Result<()> {
        let files: Vec<_> = variables.files.iter().map(|file| env_file::read(file)).collect();
        for (name, value) in files.iter().flatten().flatten().chain(&variables.values) {
            secrets.add_variable(name, value);
            self.set(name, Some(value));
        }
        files.into_iter().try_for_each(|file| file.map(drop))
    }

    pub fn set(&mut self, name: &str, value: Option<impl Into<OsString>>) {
        self.variables.push((name.to_owned(), value.map(Into::into)));
    }

    /// The value that a job would see.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let own = self.variables.iter().rfind(|(other, _)| other == name);
        own.map_or_else(|| std::env::var_os(name), |(_, value)| value.clone())
    }

    /// Those set so far, oldest first.
    pub fn variables(&self) -> &[(String, Option<OsString>)] {
        &self.variables
    }

    pub fn apply_to(&self, command: &mut Command) {
        command.current_dir(&self.workdir).env("PWD", &self.workdir);
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}
