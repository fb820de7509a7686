//! `crestic run`: keeping the time in this process, where there is no systemd to do it.
//!
//! The scheduler only decides when to wake a pipeline. What a wake runs is up to the ledger, as ever.

mod agenda;
mod alarm;
mod generation;
mod init;
mod memory;
mod requests;
mod scheduler;
mod source;
mod wakes;
mod watch;

pub use init::{is_needed as needs_init, run as run_as_init};
pub use scheduler::{Options, run};
