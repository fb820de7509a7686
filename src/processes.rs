//! Other processes as `/proc` shows them: when the machine started, and who is left in a group.

use std::fs;
use std::thread;
use std::time::{Duration, Instant as Monotonic};

use chrono::{SubsecRound, TimeDelta};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use rustix::time::{ClockId, clock_gettime};

use crate::time::Instant;

/// How long a job may take to end by itself before it is killed.
pub const GRACE: Duration = Duration::from_secs(10);

pub struct Status {
    pub pid: i32,
    pub group: i32,
    pub session: i32,
    /// Seconds since the kernel started.
    pub started: u64,
    pub is_zombie: bool,
}

pub fn status(pid: i32) -> Option<Status> {
    let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name comes first, in brackets, and may hold anything.
    let after_name = line.rsplit(|&byte| byte == b')').next()?;
    let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_whitespace().collect();
    Some(Status {
        pid,
        is_zombie: *fields.first()? == "Z",
        group: fields.get(2)?.parse().ok()?,
        session: fields.get(3)?.parse().ok()?,
        started: fields.get(19)?.parse::<u64>().ok()? / rustix::param::clock_ticks_per_second(),
    })
}

/// Its group and session are 0 if their leader is outside this container.
pub fn own_status() -> Option<Status> {
    status(std::process::id().cast_signed())
}

/// The processes of a group that still run. Zombies do not count: in a container no one may reap them.
pub fn members(group: Pid) -> Vec<Status> {
    if test_kill_process_group(group) == Err(rustix::io::Errno::SRCH) {
        return Vec::new();
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| status(entry.file_name().to_str()?.parse().ok()?))
        .filter(|process| process.group == group.as_raw_nonzero().get() && !process.is_zombie)
        .collect()
}

/// Sends `polite` to a whole group, and kills whatever is left after `grace` or once `hurry` says so.
pub fn end_group(group: Pid, polite: Signal, grace: Duration, hurry: impl Fn() -> bool) {
    let wait = |longest: Duration, give_up: &dyn Fn() -> bool| {
        let (start, mut pause) = (Monotonic::now(), Duration::from_millis(1));
        while !members(group).is_empty() && start.elapsed() < longest && !give_up() {
            thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(50));
        }
    };
    // Failing to signal means that the group is gone, or has put itself out of reach.
    let _ = kill_process_group(group, polite);
    let _ = kill_process_group(group, Signal::CONT);
    wait(grace, &hurry);
    if !members(group).is_empty() {
        let _ = kill_process_group(group, Signal::KILL);
        wait(Duration::from_secs(5), &|| false);
    }
}

/// Safe to call between fork and exec.
pub fn seconds_since_kernel_start() -> u64 {
    clock_gettime(ClockId::Boottime).tv_sec.cast_unsigned()
}

/// One life of this machine or container.
#[derive(Clone, Debug)]
pub struct Boot {
    pub id: String,
    pub at: Instant,
}

impl Boot {
    /// A container shares the kernel's boot id, so the start of its first process counts too.
    pub fn current(now: Instant) -> Self {
        let kernel = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let init_started = status(1).map_or(0, |init| init.started);
        let age = TimeDelta::seconds(seconds_since_kernel_start().saturating_sub(init_started).cast_signed());
        Self { id: format!("{}+{init_started}", kernel.trim()), at: (now - age).trunc_subsecs(0) }
    }
}
