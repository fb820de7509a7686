//! Clearing the locks that crestic's own killed runs left in a repository, and no others.
//!
//! restic never clears a dead process's lock by itself, and `check` and `forget` fail until it is gone.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant as Monotonic};
use std::{fs, thread};

use anyhow::Context;
use chrono::TimeDelta;
use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};

use super::memory::Memory;
use super::place::is_id;
use super::session::Session;
use super::trouble::Trouble;
use crate::config::restic::Flags;
use crate::files::if_present;
use crate::log;
use crate::processes::{self, Boot};
use crate::runner::failure::Failure;
use crate::runner::process::Process;
use crate::time::{Instant, now};

const PREFIX: &str = "process-";

/// `restic unlock` takes any lock of 30 minutes for stale. The margin covers the time until it runs.
const SURELY_FRESH: TimeDelta = TimeDelta::minutes(25);

/// restic derives its key for longer than this before it takes a lock.
const FIRST_GLANCE: Duration = Duration::from_millis(100);
const LONGEST_GLANCE: Duration = Duration::from_secs(10);

/// A restic that crestic started. The note stays if it does not end in good order.
#[derive(Serialize, Deserialize)]
pub struct Started {
    /// It leads a process group.
    pid: i32,
    /// Others seen in that group, and when each started. If `restic` is a wrapper script, the lock names one of these.
    #[serde(default)]
    members: BTreeMap<i32, u64>,
    runner: i32,
    at: Instant,
    boot: String,
    /// Seconds since the kernel started. A later process with the same number is a stranger.
    uptime: u64,
}

#[derive(Deserialize)]
struct Lock {
    time: Instant,
    hostname: String,
    pid: i32,
}

impl Started {
    pub fn now(process: &Process<'_>) -> Self {
        let (at, uptime) = (now(), processes::seconds_since_kernel_start());
        Self {
            pid: process.child.id().cast_signed(),
            members: BTreeMap::new(),
            runner: std::process::id().cast_signed(),
            at,
            boot: Boot::current(at).id,
            uptime,
        }
    }

    fn file_name(&self) -> String {
        format!("{PREFIX}{}", self.pid)
    }

    /// Keeps the note up to date in each of `memories` for as long as `wait` takes.
    pub fn noted_in<T>(&mut self, memories: &[&Memory], wait: impl FnOnce() -> T) -> T {
        let note = |started: &Self| memories.iter().for_each(|memory| memory.write(&started.file_name(), started));
        note(self);
        let ((ender, is_over), start) = (mpsc::channel::<()>(), Monotonic::now());
        let glance = move || (start.elapsed() / 20).clamp(FIRST_GLANCE, LONGEST_GLANCE);
        thread::scope(|threads| {
            threads.spawn(move || {
                while is_over.recv_timeout(glance()) == Err(RecvTimeoutError::Timeout) && self.is_wrapper() {
                    if self.find_members() {
                        note(self);
                    }
                }
            });
            let _ender = ender;
            wait()
        })
    }

    fn is_wrapper(&self) -> bool {
        !fs::read_link(format!("/proc/{}/exe", self.pid)).is_ok_and(|program| program.ends_with("restic"))
    }

    /// Says whether there are new ones.
    fn find_members(&mut self) -> bool {
        let known = self.members.len();
        let members = Pid::from_raw(self.pid).map(processes::members).unwrap_or_default();
        self.members.extend(members.iter().filter(|it| it.pid != self.pid).map(|it| (it.pid, it.started)));
        self.members.len() > known
    }

    pub fn forget(&self, memory: &Memory) {
        memory.remove(&self.file_name());
    }

    fn is_alive(&self, pid: i32) -> bool {
        self.boot == Boot::current(now()).id
            && processes::status(pid).is_some_and(|process| !process.is_zombie && process.started <= self.uptime)
    }

    fn end_if_alive(&self) {
        let Some(group) = Pid::from_raw(self.pid) else { return };
        let has_known_member = || {
            self.boot == Boot::current(now()).id
                && processes::members(group).iter().any(|it| self.members.get(&it.pid) == Some(&it.started))
        };
        if self.is_alive(self.pid) || has_known_member() {
            processes::end_group(group, Signal::INT, processes::GRACE, || false);
        }
    }

    /// A lock that is younger than a live process with the same number is that process's.
    fn has_left(&self, lock: &Lock) -> bool {
        let age = |started: u64| processes::seconds_since_kernel_start().saturating_sub(started) + 2;
        let namesake = processes::status(lock.pid).filter(|process| !process.is_zombie);
        (lock.pid == self.pid || self.members.contains_key(&lock.pid))
            && lock.time >= self.at - TimeDelta::seconds(2)
            && namesake.is_none_or(|process| lock.time < now() - TimeDelta::seconds(age(process.started).cast_signed()))
    }
}

pub fn clear(session: &Session<'_>) -> Result<(), Failure> {
    let (memory, host) = (&session.place.memory, &session.step().run.runner.host.name);
    let mut killed: Vec<Started> =
        memory.names_starting_with(PREFIX).iter().filter_map(|name| memory.read(name)).collect();
    // A run in another network namespace is not in the queue.
    killed.retain(|process| !process.is_alive(process.pid) || !process.is_alive(process.runner));
    // The notes stay for when a missing disk is back.
    if killed.is_empty() || session.place.exists() == Some(false) {
        return Ok(());
    }
    killed.iter().for_each(Started::end_if_alive);
    let is_own = |lock: &Lock| lock.hostname == *host && killed.iter().any(|process| process.has_left(lock));
    let (own, others): (Vec<_>, Vec<_>) = read_locks(session)?.into_iter().partition(|(_, lock)| is_own(lock));
    if own.is_empty() {
        killed.iter().for_each(|process| process.forget(memory));
        return Ok(());
    }
    let name = log::printable(session.name());
    let is_live = |lock: &Lock| {
        now() - lock.time < SURELY_FRESH && (lock.hostname != *host || processes::status(lock.pid).is_some())
    };
    if let Some(folder) = &session.place.folder {
        for path in own.iter().map(|(id, _)| folder.join("locks").join(id)) {
            if_present(fs::remove_file(&path)).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        killed.iter().for_each(|process| process.forget(memory));
    } else if others.iter().all(|(_, lock)| is_live(lock)) {
        // It spares a lock whose number a new process has, so the notes stay until the next look.
        session.call("unlock", &Flags::default()).without_lock().run()?;
    } else {
        log::warning!("a killed run left a lock in {name}, which stays: restic would clear another's stale lock too");
        return Ok(());
    }
    log::warning!("cleared the lock that a killed or stopped restic left in the repository {name}");
    Ok(())
}

fn read_locks(session: &Session<'_>) -> Result<Vec<(String, Lock)>, Failure> {
    let call = |verb| session.call(verb, &Flags::default()).without_lock();
    let ids = match session.place.list("locks") {
        Some(ids) => ids,
        None => {
            let (ended, listing) = call("list").operands(["locks"]).capture_quietly()?;
            if ended.trouble() != Some(Trouble::NoRepository) {
                ended.judge()?;
            }
            listing.lines().filter(|line| is_id(line)).map(str::to_owned).collect()
        }
    };
    let mut locks = Vec::new();
    for id in ids {
        match call("cat").operands(["lock", &id]).json() {
            Ok(lock) => locks.extend(lock.map(|lock| (id, lock))),
            Err(failure) if failure.is_final => return Err(failure),
            // A live lock is replaced every few minutes. One that cannot be read counts as another's stale lock.
            Err(_) => locks.push((id, Lock { time: Instant::UNIX_EPOCH, hostname: String::new(), pid: 0 })),
        }
    }
    Ok(locks)
}
