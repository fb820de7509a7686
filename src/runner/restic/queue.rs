//! Taking turns at a repository, because restic's `check` and `forget` fail beside a backup.
//!
//! A turn is a name in the abstract socket namespace. Unlike a lock file it needs no folder that all
//! configs and users agree on and can write to, and the kernel frees it when its holder dies.

use std::io::ErrorKind;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::time::{Duration, Instant as Monotonic};

use anyhow::Context;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType, UCred};

use super::place::Place;
use crate::log;
use crate::runner::failure::Failure;
use crate::runner::step::Step;

const GLANCE: Duration = Duration::from_millis(50);

/// Any user can take a name, and must not be able to hold up another's backups for good.
const PATIENCE_WITH_OTHER_USERS: Duration = Duration::from_secs(3_600);

/// Dropping it lets the next one in.
pub struct Turn {
    _name: Option<UnixListener>,
}

impl Turn {
    /// For work that takes no lock in the repository.
    pub const NONE: Self = Self { _name: None };

    pub fn wait(place: &Place<'_>, step: Step<'_>) -> Result<Self, Failure> {
        if step.run.is_rehearsal {
            return Ok(Self::NONE);
        }
        let (name, repository) = (format!("crestic-repository-{}", place.identity), &place.repository.name);
        let address = SocketAddr::from_abstract_name(&name).context("cannot name the repository's queue")?;
        let mut asked: Option<Monotonic> = None;
        loop {
            match UnixListener::bind_addr(&address) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                bound => return Ok(Self { _name: Some(bound.context("cannot join the repository's queue")?) }),
            }
            if asked.is_none() {
                let pid = holder(&name).map(|holder| format!(" (process {})", holder.pid)).unwrap_or_default();
                log::info!(
                    "waiting for the repository {}, which another run is using{pid}",
                    log::printable(repository)
                );
                asked = Some(Monotonic::now());
            } else if asked.is_some_and(|asked| asked.elapsed() > PATIENCE_WITH_OTHER_USERS) {
                if !holder(&name).is_some_and(|holder| holder.uid.is_root() || holder.uid == rustix::process::geteuid())
                {
                    log::warning!("no longer waiting for another user's run on {}", log::printable(repository));
                    return Ok(Self::NONE);
                }
                asked = Some(Monotonic::now());
            }
            step.sleep(GLANCE)
                .map_err(|ended| ended.within(format_args!("waiting for the repository {repository}")))?;
        }
    }

    /// Always in one order, so that copies in opposite directions cannot wait for each other.
    pub fn wait_for_both(a: &Place<'_>, b: &Place<'_>, step: Step<'_>) -> Result<(Self, Self), Failure> {
        if a.identity > b.identity {
            return Self::wait_for_both(b, a, step).map(|(b, a)| (a, b));
        }
        Ok((Self::wait(a, step)?, Self::wait(b, step)?))
    }
}

fn holder(name: &str) -> Option<UCred> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None).ok()?;
    net::connect(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes()).ok()?).ok()?;
    net::sockopt::socket_peercred(&socket).ok()
}
