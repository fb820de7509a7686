//! crestic turns one YAML file into systemd timers that run pipelines of jobs.

pub mod kairos;
pub mod suggest;
pub mod time;
