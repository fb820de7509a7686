//! The commands, run as a user runs them. None of these needs root or systemd.

#[path = "../support/mod.rs"]
mod support;

mod calendar;
mod conditions;
mod editors;
mod foreground;
mod import;
mod jobs;
mod missed;
mod pause;
mod status;
