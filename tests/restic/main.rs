//! restic jobs and commands, against two versions of the real program. `tests/run` provides them.

#[path = "../support/mod.rs"]
mod support;

mod backup;
mod commands;
mod config;
mod copy;
mod dump;
mod locks;
mod remote;
mod retention;
mod rig;
mod timers;
