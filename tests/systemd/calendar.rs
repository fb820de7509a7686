//! Calendar lines, judged by systemd's own evaluator.

use std::collections::BTreeSet;
use std::process::Command;

use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};
use crestic::schedule::{CronRule, Days, Schedule};
use crestic::systemd::calendar::Calendar;
use crestic::time::Zone;

use crate::support::Ran;
use crate::support::guest::in_guest;

const ZONES: [&str; 10] = [
    "UTC",
    "Europe/Berlin",
    "America/New_York",
    "America/Santiago",
    "Africa/Cairo",
    "Australia/Lord_Howe",
    "Europe/Dublin",
    "Asia/Kathmandu",
    "Pacific/Chatham",
    "Antarctica/Troll",
];

/// How many firings of each line are asked for.
const ITERATIONS: usize = 60;

fn expression(random: &mut fastrand::Rng) -> String {
    let mut pick = |choices: &[&str]| choices[random.usize(..choices.len())].to_owned();
    if pick(&["", "", "", "", "", "", "", "every"]) == "every" {
        return format!("@every {}", pick(&["7m", "90s", "5h", "25h", "20m", "7s", "45m", "3d"]));
    }
    let fields = [
        pick(&["0", "0", "0", "0", "30", "*/20"]),
        pick(&["0", "30", "15,45", "*/30", "*/7", "*/20", "5-10", "59", "10/25"]),
        pick(&["0", "1", "2", "3", "2,3", "*", "*", "*/2", "0-4", "23", "1-23/2", "*/5"]),
        pick(&["*", "*", "*", "*", "*", "*", "L", "1,15", "25-31", "*/2", "15W", "LW", "8-14,L"]),
        pick(&["*", "*", "*", "*", "3,4,9-11", "*/3"]),
        pick(&["*", "*", "*", "*", "0", "1-5", "FRI-SUN", "0L", "0#2", "6,0#1"]),
    ];
    fields.join(" ")
}

/// The first firings of the lines after `base`, and the time up to which that list is whole.
fn firings(lines: &[String], base: DateTime<Utc>, host_zone: &str) -> (BTreeSet<DateTime<Utc>>, DateTime<Utc>) {
    let mut command = Command::new("systemd-analyze");
    command.args(["calendar", &format!("--iterations={ITERATIONS}"), &format!("--base-time=@{}", base.timestamp())]);
    let ran = Ran::from(command.args(lines).env("TZ", host_zone).output().unwrap()).succeeds();
    let (mut all, mut whole_until) = (BTreeSet::new(), base + TimeDelta::days(400));
    for answer in ran.stdout.split("Normalized form").skip(1) {
        let in_utc =
            answer.lines().filter(|line| !line.contains("Original form")).filter_map(|line| line.split_once(": "));
        let times: BTreeSet<_> = in_utc
            .skip(1)
            .filter_map(|(_, time)| NaiveDateTime::parse_from_str(time, "%a %F %T UTC").ok())
            .map(|time| time.and_utc())
            .collect();
        if times.len() == ITERATIONS {
            whole_until = whole_until.min(*times.last().unwrap());
        }
        all.extend(times);
    }
    (all, whole_until)
}

#[test]
#[ignore = "needs root and systemd"]
fn timers_wake_at_every_slot_across_clock_changes() {
    in_guest("", |_| {
        let mut random = fastrand::Rng::with_seed(crate::support::seed());
        let (mut slots_checked, mut true_next) = (0, 0);
        for case in 0..200 {
            let (text, name) = (expression(&mut random), ZONES[random.usize(..ZONES.len())]);
            let zone = Zone::named(name).unwrap();
            let days = if random.bool() { Days::AsCron } else { Days::Both };
            let Ok(rule) = CronRule::parse(&text, days, Some(zone), zone) else { continue };
            let schedule = Schedule::Cron(vec![rule]);
            let written = DateTime::from_timestamp(random.i64(1_790_000_000..1_830_000_000), 0).unwrap();
            let lines = Calendar::at(written).wakes(&schedule).lines;
            assert!(lines.len() < 100, "{text} in {name} has {} lines", lines.len());
            // Every other case leaves the zone to the host.
            let (lines, host_zone) = match case % 2 {
                0 => (lines, "UTC"),
                _ => (
                    lines
                        .iter()
                        .map(|line| {
                            if name == "UTC" { line.clone() } else { line.trim_end_matches(name).trim_end().to_owned() }
                        })
                        .collect(),
                    name,
                ),
            };
            let changes: Vec<_> =
                zone.changes(written, written + TimeDelta::days(366)).map(|change| change.at).collect();
            let before_changes = changes.into_iter().flat_map(|at| {
                [
                    at - TimeDelta::minutes(random.i64(0..200)),
                    at - TimeDelta::seconds(1),
                    at + TimeDelta::minutes(random.i64(0..90)),
                ]
            });
            for base in [written].into_iter().chain(before_changes.collect::<Vec<_>>()) {
                let (wakes, whole_until) = firings(&lines, base, host_zone);
                for slot in schedule.slots(base, whole_until).take(200) {
                    assert!(
                        wakes.contains(slot.as_ref().unwrap()),
                        "{text} in {name} loses {slot:?} after {base}: {lines:#?}"
                    );
                    slots_checked += 1;
                }
                if base == written && text != "@every 7s" {
                    assert_eq!(
                        wakes.first().copied(),
                        schedule.next_after(base).unwrap(),
                        "{text} in {name} after {base}: {lines:#?}"
                    );
                    true_next += 1;
                }
            }
        }
        assert!(slots_checked > 10_000 && true_next > 160, "{slots_checked} slots, {true_next} schedules");
    });
}
