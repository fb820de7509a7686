//! crestic on a real systemd. `tests/run` runs these; they need root.

#[path = "../support/mod.rs"]
mod support;

mod calendar;
mod install;
mod jobs;
mod kairos;
mod living;
mod once;
mod sync;
mod timers;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};

use support::guest::Guest;

const LOG_SLOT: &str = "jobs: [{ type: command, command: 'echo $CRESTIC_SLOT >> log' }]";

/// A schedule that will not fire during a test.
const NEVER: &str = "cron: '7 4 4 29 2 *'";

fn install(guest: &Guest) {
    guest.crestic(&["install-units"]).succeeds();
}

fn seconds_ahead(seconds: i64) -> DateTime<Utc> {
    Utc::now().trunc_subsecs(0) + TimeDelta::seconds(seconds)
}

fn slot_text(slot: DateTime<Utc>) -> String {
    crestic::time::utc_text(slot)
}

fn wait_until(time: DateTime<Utc>) {
    std::thread::sleep((time - Utc::now()).to_std().unwrap_or_default());
}
