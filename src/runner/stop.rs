//! A request to stop, which any thread can wait for beside its own work.

use std::fs;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant as Monotonic};

use anyhow::{Context, Result};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use signal_hook::iterator::Signals;

/// Each includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Start no new run.
    Finish,
    /// End running jobs politely, then clean up.
    Interrupt,
    /// Kill what runs, and skip the hooks.
    Abort,
}

pub struct Stop([Flag; 3]);

struct Flag {
    raised: OnceLock<Monotonic>,
    /// Readable for good once raised.
    event: OwnedFd,
}

impl Stop {
    pub fn new() -> Result<Self> {
        let flag = || anyhow::Ok(Flag { raised: OnceLock::new(), event: eventfd(0, EventfdFlags::CLOEXEC)? });
        Ok(Self([flag()?, flag()?, flag()?]))
    }

    /// The first SIGTERM, SIGINT or SIGHUP interrupts, and a later one aborts. SIGUSR1 asks to finish.
    pub fn on_signals() -> Result<Arc<Self>> {
        /// `timeout` and `sudo` pass one signal on twice.
        const ECHO: Duration = Duration::from_millis(500);
        let stop = Arc::new(Self::new()?);
        let hangup = (!is_ignored(SIGHUP)).then_some(SIGHUP);
        let mut signals =
            Signals::new([SIGTERM, SIGINT, SIGUSR1].into_iter().chain(hangup)).context("cannot catch signals")?;
        let raiser = Arc::clone(&stop);
        thread::spawn(move || {
            for signal in &mut signals {
                if signal == SIGUSR1 {
                    raiser.raise(Urgency::Finish);
                    continue;
                }
                let is_second = raiser.since(Urgency::Interrupt).is_some_and(|first| first.elapsed() > ECHO);
                raiser.raise(if is_second { Urgency::Abort } else { Urgency::Interrupt });
            }
        });
        Ok(stop)
    }

    pub fn raise(&self, urgency: Urgency) {
        for flag in &self.0[..=urgency as usize] {
            flag.raised.get_or_init(Monotonic::now);
            // An eventfd refuses a write only when its counter would overflow.
            let _ = rustix::io::write(&flag.event, &1_u64.to_ne_bytes());
        }
    }

    pub fn since(&self, urgency: Urgency) -> Option<Monotonic> {
        self.0[urgency as usize].raised.get().copied()
    }

    pub fn is_raised(&self, urgency: Urgency) -> bool {
        self.since(urgency).is_some()
    }

    pub fn event(&self, urgency: Urgency) -> BorrowedFd<'_> {
        self.0[urgency as usize].event.as_fd()
    }

    /// Sleeps for at most `length`, and says whether `urgency` is raised.
    pub fn wait(&self, urgency: Urgency, length: Duration) -> bool {
        wait_readable(&[self.event(urgency)], Some(length));
        self.is_raised(urgency)
    }
}

/// Which of these can be read. It may return early with none, so callers check their own reason to wait.
pub fn wait_readable(sources: &[BorrowedFd<'_>], longest: Option<Duration>) -> Vec<bool> {
    let mut polled: Vec<PollFd<'_>> = sources.iter().map(|source| PollFd::new(source, PollFlags::IN)).collect();
    let _ = poll(&mut polled, longest.and_then(|length| Timespec::try_from(length).ok()).as_ref());
    polled.iter().map(|source| !source.revents().is_empty()).collect()
}

/// As under `nohup`.
fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
