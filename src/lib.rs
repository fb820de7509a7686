//! crestic turns one YAML file into systemd timers that run pipelines of jobs.

pub mod cli;
pub mod config;
pub mod diagnostic;
pub mod files;
pub mod host;
pub mod kairos;
pub mod ledger;
pub mod log;
pub mod processes;
pub mod runner;
pub mod schedule;
pub mod suggest;
pub mod systemd;
pub mod time;
