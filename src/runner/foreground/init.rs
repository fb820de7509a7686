//! PID 1 of a container. It must reap every orphan, which in the scheduler's own process would take
//! the exit status of jobs from under their runs. So it is a tiny init, with the scheduler as its child.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

pub fn is_needed() -> bool {
    std::process::id() == 1
}

/// Runs this same command as a child, and ends as that does.
pub fn run() -> Result<ExitCode> {
    let mut signals = Signals::new([SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT]).context("cannot catch signals")?;
    let mut arguments = env::args_os();
    let name = arguments.next().unwrap_or_default();
    let program = env::current_exe().unwrap_or_else(|_| name.clone().into());
    // In a group of its own it gets a terminal's Ctrl-C once, from here.
    let child = Command::new(program).arg0(name).args(arguments).process_group(0).spawn();
    let scheduler = Pid::from_child(&child.context("cannot start the scheduler")?);
    loop {
        for signal in signals.wait().filter(|&signal| signal != SIGCHLD).filter_map(Signal::from_named_raw) {
            // If it is gone, its status is about to be read.
            let _ = kill_process(scheduler, signal);
        }
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == scheduler {
                let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                return Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from));
            }
        }
    }
}
