//! Where a repository is for one job, and the names that tell it from others.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::memory::Memory;
use crate::config::resolve_path;
use crate::config::restic::{Location, Repository};
use crate::files::digest;
use crate::host;
use crate::runner::step::Step;

pub struct Place<'a> {
    pub repository: &'a Repository,
    /// For restic's environment. It may hold credentials.
    pub address: OsString,
    /// Set for a local repository.
    pub folder: Option<PathBuf>,
    /// The same in every config, however the path is spelt.
    pub identity: String,
    pub memory: Memory,
}

impl<'a> Place<'a> {
    pub fn of(repository: &'a Repository, step: Step<'_>) -> Self {
        let config = step.run.runner.config;
        let (address, folder, spelling, identity) = match &repository.location {
            Location::Local(written) => {
                let folder = host::expand(written, &step.scope.home, config.id.folder());
                let name = |path: &Path| digest(path.as_os_str().as_bytes());
                (folder.clone().into(), Some(folder.clone()), name(&folder), name(&resolve_path(&folder)))
            }
            Location::Remote(address) => {
                let (public, credentials) = split_credentials(address);
                if let Some(credentials) = credentials {
                    // restic stars out a password, but leaves the user, which may be a key as well.
                    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
                    for secret in [credentials, password, &format!("{user}:***")] {
                        step.run.secrets.add(secret);
                    }
                }
                let identity = digest(public.trim_end_matches('/').as_bytes());
                (address.into(), None, identity.clone(), identity)
            }
        };
        let memory = Memory::new(&config.state_dir, &identity, &spelling, step.run.is_rehearsal);
        Self { repository, address, folder, identity, memory }
    }

    /// Whether a local repository is there. `None` if only restic can tell.
    pub fn exists(&self) -> Option<bool> {
        self.folder.as_ref()?.join("config").try_exists().ok()
    }

    /// The ids of a local repository's `snapshots` or `locks`, which are the names of their files.
    pub fn list(&self, kind: &str) -> Option<Vec<String>> {
        let entries = fs::read_dir(self.folder.as_ref()?.join(kind)).ok()?;
        let mut names: Vec<String> =
            entries.map(|entry| entry.ok()?.file_name().into_string().ok()).collect::<Option<_>>()?;
        names.retain(|name| is_id(name));
        Some(names)
    }
}

pub fn is_id(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The address without its credentials, and those. An SSH user is none: it decides what a relative path means.
fn split_credentials(address: &str) -> (String, Option<&str>) {
    let parts = address.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?)));
    match parts {
        Some((scheme, (credentials, rest))) if scheme != "sftp" || credentials.contains(':') => {
            (format!("{scheme}://{rest}"), Some(credentials))
        }
        _ => (address.to_owned(), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_no_part_of_a_repositorys_identity() {
        assert_eq!(
            split_credentials("rest:https://me:p@ss@host/a"),
            ("rest:https://host/a".to_owned(), Some("me:p@ss"))
        );
        for address in ["sftp:me@host:backup", "sftp://me@host/backup", "s3:host/bucket"] {
            assert_eq!(split_credentials(address), (address.to_owned(), None));
        }
    }
}
