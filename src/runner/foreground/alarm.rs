//! An alarm on the wall clock, which holds across suspend and tells when the clock is set.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::{Context, Result};
use chrono::Utc;
use rustix::io::Errno;
use rustix::time::{
    ClockId, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, clock_gettime, timerfd_create,
    timerfd_settime,
};

use crate::schedule::SEARCH_HORIZON;
use crate::time::Instant;

pub struct Alarm {
    timer: OwnedFd,
    was_clock_set: bool,
}

impl Alarm {
    pub fn new() -> Result<Self> {
        let timer = timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK);
        Ok(Self { timer: timer.context("cannot create a timer")?, was_clock_set: false })
    }

    /// Becomes readable at `due`, or sooner if the clock is set or the machine resumes.
    pub fn set(&mut self, due: Option<Instant>) -> Result<()> {
        // Going by the time left keeps it right for a process whose clock is shifted, as by faketime.
        let left = due.map_or(SEARCH_HORIZON, |due| due - Utc::now()).to_std().unwrap_or_default();
        let at = clock_gettime(ClockId::Realtime) + Timespec::try_from(left)?;
        let flags = TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET;
        match timerfd_settime(&self.timer, flags, &Itimerspec { it_interval: Timespec::default(), it_value: at }) {
            Err(Errno::CANCELED) => {
                self.was_clock_set = true;
                self.set(Some(Utc::now()))
            }
            result => result.map(drop).context("cannot set a timer"),
        }
    }

    /// Whether the clock was set since the last call.
    pub fn take_clock_change(&mut self) -> bool {
        let is_cancelled = rustix::io::read(&self.timer, &mut [0; 8]) == Err(Errno::CANCELED);
        std::mem::take(&mut self.was_clock_set) || is_cancelled
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.timer.as_fd()
    }
}
