//! Clock changes, clock jumps and suspend. Only the scheduler's own clock is moved.

use std::fs;
use std::process::Command;

use chrono::{DateTime, Utc};
use rustix::process::Signal;

use super::{EACH_SECOND, NOTE_SLOT, assert_no_repeats, wait_for_lines};
use crate::support::scheduler::Scheduler;
use crate::support::{Sandbox, eventually};

fn shift_clock(sandbox: &Sandbox, seconds: i64) {
    sandbox.write("next-shift", format!("{seconds:+}\n"));
    fs::rename(sandbox.path("next-shift"), sandbox.path("shift")).unwrap();
}

fn start_shifted(sandbox: &Sandbox, seconds: i64) -> Scheduler<'_> {
    shift_clock(sandbox, seconds);
    let library = Command::new("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]).output().unwrap().stdout;
    let mut command = sandbox.command(&["run"]);
    command.env("LD_PRELOAD", String::from_utf8(library).unwrap().trim());
    command.env("FAKETIME_TIMESTAMP_FILE", sandbox.path("shift"));
    command.envs(["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"].map(|name| (name, "1")));
    Scheduler::start_with(sandbox, &mut command)
}

#[test]
fn it_sleeps_on_the_wall_clock_and_asks_to_hear_when_that_is_set() {
    let sandbox = Sandbox::with_pipeline(&format!("cron: '0 0 29 2 *', {NOTE_SLOT}"));
    let scheduler = Scheduler::start(&sandbox);
    eventually("an absolute, cancel-on-set timer runs on CLOCK_REALTIME", || {
        let files = fs::read_dir(format!("/proc/{}/fdinfo", scheduler.child.id())).unwrap().flatten();
        let mut facts = files.filter_map(|file| fs::read_to_string(file.path()).ok());
        facts.any(|facts| facts.contains("clockid: 0") && facts.contains("settime flags: 03"))
    });
}

#[test]
fn after_being_frozen_it_runs_the_latest_slot_and_records_the_rest() {
    let sandbox = Sandbox::with_pipeline(&format!("{EACH_SECOND}, {NOTE_SLOT}"));
    let scheduler = Scheduler::start(&sandbox);
    scheduler.wait_for("p: succeeded", 1);
    scheduler.signal(Signal::STOP);
    std::thread::sleep(std::time::Duration::from_millis(3_500));
    scheduler.signal(Signal::CONT);
    eventually("the gap has a record", || {
        sandbox.history("p").iter().any(|record| record["slots"].as_u64() >= Some(2))
    });
    assert_no_repeats(&wait_for_lines(&sandbox, "slots", sandbox.lines("slots").len() + 1));
}

#[test]
#[ignore = "needs faketime"]
fn a_time_that_the_clock_change_skips_runs_when_the_gap_ends() {
    let sandbox = Sandbox::with_pipeline(&format!("cron: '30 2 * * *', timezone: America/New_York, {NOTE_SLOT}"));
    let change: DateTime<Utc> = "2026-03-08T07:00:00Z".parse().unwrap();
    let _scheduler = start_shifted(&sandbox, (change - Utc::now()).num_seconds() - 3);
    assert_eq!(wait_for_lines(&sandbox, "slots", 1), ["2026-03-08T07:00:00Z"]);
}

#[test]
#[ignore = "needs faketime"]
fn a_clock_that_jumps_repeats_no_slot_and_stalls_none() {
    let sandbox = Sandbox::with_pipeline(&format!("{EACH_SECOND}, catch_up: none, {NOTE_SLOT}"));
    let mut scheduler = start_shifted(&sandbox, 0);
    wait_for_lines(&sandbox, "slots", 2);
    let week = 7 * 86_400;
    for shift in [-4, 3_600, -week] {
        shift_clock(&sandbox, shift);
        let slots = wait_for_lines(&sandbox, "slots", sandbox.lines("slots").len() + 3);
        let latest: DateTime<Utc> = slots.last().unwrap().parse().unwrap();
        assert!(((latest - Utc::now()).num_seconds() - shift).abs() < 60, "{slots:?}");
    }
    scheduler.stop();
    assert_no_repeats(&sandbox.lines("slots"));
    assert!(scheduler.log().contains("the clock was set") && scheduler.log().contains("p: missed"));
}
