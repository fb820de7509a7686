//! Lending the terminal to a job that asks for a passphrase.
//!
//! A job has its own process group, so the kernel stops it when it reads from the terminal.

use std::fs::File;

use nix::sys::signal::{SigSet, SigmaskHow, Signal::SIGTTOU};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

use crate::processes;

/// Dropping it takes the terminal back.
pub struct Terminal {
    device: File,
    own_group: Pid,
    is_lent: bool,
}

impl Terminal {
    pub fn if_in_foreground() -> Option<Self> {
        let device = File::open("/dev/tty").ok()?;
        let own_group = Pid::from_raw(processes::own_status()?.group)?;
        (tcgetpgrp(&device) == Ok(own_group)).then_some(Self { device, own_group, is_lent: false })
    }

    pub fn is_lent(&self) -> bool {
        self.is_lent
    }

    pub fn lend_if_wanted(&mut self, job: Pid) {
        // restic takes it unasked when it starts ssh or rclone.
        self.is_lent |= tcgetpgrp(&self.device) == Ok(job);
        let stopped = waitid(WaitId::Pid(job), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
        let by_terminal = [Signal::TTIN, Signal::TTOU, Signal::TSTP].map(|signal| Some(signal.as_raw()));
        if stopped.is_ok_and(|status| status.is_some_and(|status| by_terminal.contains(&status.stopping_signal()))) {
            self.give_to(job);
            self.is_lent = true;
            let _ = kill_process_group(job, Signal::CONT);
        }
    }

    fn give_to(&self, group: Pid) {
        // From the background, the call would stop this process unless the signal is blocked.
        if let Ok(before) = SigSet::from(SIGTTOU).thread_swap_mask(SigmaskHow::SIG_BLOCK) {
            let _ = tcsetpgrp(&self.device, group);
            let _ = before.thread_set_mask();
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.is_lent {
            self.give_to(self.own_group);
        }
    }
}
