//! A `crestic run` in the background, with all that it prints kept in `run.log`.

use std::fs::File;
use std::process::{Child, Command};

use rustix::process::Signal;

use super::{Sandbox, eventually, signal};

pub struct Scheduler<'a> {
    pub child: Child,
    sandbox: &'a Sandbox,
}

impl<'a> Scheduler<'a> {
    pub fn start(sandbox: &'a Sandbox) -> Self {
        Self::start_with(sandbox, &mut sandbox.command(&["run", "--config", "crestic.yaml"]))
    }

    /// Returns once it keeps the time.
    pub fn start_with(sandbox: &'a Sandbox, command: &mut Command) -> Self {
        let log = File::create(sandbox.path("run.log")).unwrap();
        let child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let scheduler = Self { child, sandbox };
        scheduler.wait_for("scheduling ", 1);
        scheduler
    }

    pub fn log(&self) -> String {
        self.sandbox.read("run.log")
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str, times: usize) {
        eventually(&format!("the log has {text:?} {times} times"), || self.log().matches(text).count() >= times);
    }

    pub fn signal(&self, which: Signal) {
        signal(&self.child, which);
    }

    #[track_caller]
    pub fn wait_for_clean_exit(&mut self) {
        eventually("the scheduler exits", || self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
    }

    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        self.wait_for_clean_exit();
    }
}

impl Drop for Scheduler<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the scheduler's log:\n{}", self.log());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
