//! Finding the config, and the names that its path gives to state files and units.

use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Result, bail};

use crate::files::digest;

/// A config's resolved path. Ledger and units belong to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigId {
    path: PathBuf,
    hash: String,
}

impl ConfigId {
    /// Works for a config that is gone too, so that what it left behind can be found.
    pub fn of(path: &Path) -> Self {
        let path = resolve_path(path);
        Self { hash: digest(path.as_os_str().as_bytes()), path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn hash(&self) -> &str {
        &self.hash
    }

    pub fn short_hash(&self) -> &str {
        &self.hash[..8]
    }

    /// `BASE-HASH`, as in Go crestic's file names.
    pub fn file_tag(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let base = name.rsplit_once('.').map_or(&*name, |(base, _)| base);
        // Longer, and the state file's name would pass the limit of 255 bytes.
        format!("{}-{}", &base[..base.floor_char_boundary(198)], self.hash)
    }
}

/// Absolute, and with links followed as far as it exists.
pub fn resolve_path(path: &Path) -> PathBuf {
    resolve(&path::absolute(path).unwrap_or_else(|_| path.to_owned()), 0)
}

fn resolve(path: &Path, links_followed: u8) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return path.to_owned();
        };
        match path.read_link() {
            Ok(target) if links_followed < 40 => resolve(&parent.join(target), links_followed + 1),
            _ => resolve(parent, links_followed).join(name),
        }
    })
}

/// Where a config is looked for, in Go crestic's order.
pub fn search_path(home: &Path) -> [PathBuf; 4] {
    [Path::new("."), home, &home.join(".crestic"), &home.join(".config/crestic")]
        .map(|folder| folder.join("crestic.yaml"))
}

pub fn locate(given: Option<&Path>, home: &Path) -> Result<PathBuf> {
    let candidates = search_path(home);
    if let Some(path) = given.or_else(|| candidates.iter().map(PathBuf::as_path).find(|path| path.exists())) {
        return Ok(path.to_owned());
    }
    let tried: Vec<String> = candidates.iter().map(|path| path.display().to_string()).collect();
    bail!("found no config; name one with --config, or create one of: {}", tried.join(", "))
}

/// A pipeline's name as it stands in file and unit names: itself if it is short and plain,
/// else what is plain in it and a hash of the whole.
pub fn pipeline_key(name: &str) -> String {
    const LONGEST: usize = 100;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if name.len() <= LONGEST && name.chars().all(is_plain) && !name.starts_with('.') {
        return name.to_owned();
    }
    let readable: String = name.chars().take(LONGEST).map(|c| if is_plain(c) && c != '.' { c } else { '_' }).collect();
    format!("{readable}_{}", &digest(name.as_bytes())[..8])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_names_match_go_crestic() {
        assert_eq!(
            ConfigId::of(Path::new("/etc/prod/crestic.yaml")).file_tag(),
            "crestic-8dcae43924a9922e1bf7f5f3b06cb73b"
        );
        assert!(ConfigId::of(Path::new("/none/a.b.yaml")).file_tag().starts_with("a.b-"));
        assert!(ConfigId::of(Path::new("/none/.crestic")).file_tag().starts_with('-'));
    }

    #[test]
    fn odd_names_get_distinct_plain_keys() {
        assert_eq!(pipeline_key("nightly-db.v2"), "nightly-db.v2");
        assert_ne!(pipeline_key("a b"), pipeline_key("a/b"));
        assert!(pipeline_key("..").starts_with("___"));
        assert!(pipeline_key(&"é".repeat(900)).len() < 120);
    }
}
