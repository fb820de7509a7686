//! The system's manager or a user's, and where each keeps things.

use std::env;
use std::path::{Path, PathBuf};

use crate::host;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Scope {
    System,
    User,
}

impl Scope {
    pub fn of_caller() -> Self {
        if host::is_root() { Self::System } else { Self::User }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
        }
    }

    /// The command by which a person addresses this manager.
    pub fn systemctl(self) -> &'static str {
        match self {
            Self::System => "systemctl",
            Self::User => "systemctl --user",
        }
    }

    pub fn unit_folder(self, home: &Path) -> PathBuf {
        match self {
            Self::System => "/etc/systemd/system".into(),
            Self::User => xdg_folder("XDG_CONFIG_HOME", home.join(".config")).join("systemd/user"),
        }
    }

    /// Where `Persistent=` timers note their last firing.
    pub fn stamp_folder(self, home: &Path) -> PathBuf {
        match self {
            Self::System => "/var/lib/systemd/timers".into(),
            Self::User => xdg_folder("XDG_DATA_HOME", home.join(".local/share")).join("systemd/timers"),
        }
    }

    pub fn runtime_folder(self) -> PathBuf {
        match self {
            Self::System => "/run".into(),
            Self::User => {
                xdg_folder("XDG_RUNTIME_DIR", format!("/run/user/{}", rustix::process::geteuid().as_raw()).into())
            }
        }
    }

    pub fn is_running(self) -> bool {
        self.runtime_folder().join(if self == Self::System { "systemd/system" } else { "systemd/private" }).exists()
    }

    /// The user whose timers stop at logout, if they do.
    pub fn user_without_lingering(self) -> Option<String> {
        let user =
            (self == Self::User).then(|| host::find_user(&rustix::process::geteuid().as_raw().to_string()))?.ok()?;
        (!Path::new("/var/lib/systemd/linger").join(&user.name).exists()).then_some(user.name)
    }
}

pub(super) fn xdg_folder(variable: &str, default: PathBuf) -> PathBuf {
    env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute()).unwrap_or(default)
}
