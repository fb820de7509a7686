//! The commands, run as a user runs them. None of these needs root or systemd.

#[path = "../support/mod.rs"]
mod support;

mod calendar;
mod conditions;
mod coverage;
mod cron_vectors;
mod editors;
mod foreground;
mod import;
mod jobs;
mod ledger;
mod missed;
mod pause;
mod pings;
mod status;
mod stored;
mod unit_files;
mod validate;
