//! The user that a pipeline's jobs and hooks run as.

use std::ffi::CString;
use std::io;

use anyhow::{Context, Result, ensure};
use nix::unistd::{self, Gid, User};

use crate::host;

#[derive(Clone, Debug)]
pub struct Account {
    pub user: User,
    /// `None` if the runner is this user already.
    groups: Option<Vec<Gid>>,
}

impl Account {
    pub fn named(name: &str) -> Result<Self> {
        let user = host::find_user(name)?;
        if user.uid == unistd::geteuid() {
            return Ok(Self { user, groups: None });
        }
        ensure!(host::is_root(), "only root can run jobs as user `{name}`");
        let groups = unistd::getgrouplist(&CString::new(user.name.as_str())?, user.gid);
        Ok(Self { groups: Some(groups.with_context(|| format!("cannot look up the groups of `{name}`"))?), user })
    }

    pub fn is_other_user(&self) -> bool {
        self.groups.is_some()
    }

    /// Safe to call between fork and exec.
    pub fn assume(&self) -> io::Result<()> {
        if let Some(groups) = &self.groups {
            unistd::setgroups(groups)?;
            unistd::setgid(self.user.gid)?;
            unistd::setuid(self.user.uid)?;
        }
        Ok(())
    }
}
