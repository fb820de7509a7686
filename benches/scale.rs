//! Each command at 10, 1,000 and 10,000 pipelines.

use chrono::Utc;

use crate::measure::{self, race};
use crate::support::Sandbox;

const COMMANDS: [&str; 12] = [
    "validate",
    "next",
    "list p7",
    "cron",
    "exec-pipeline p7 --if-due",
    "exec-pipeline p7",
    "history",
    "missed",
    "status --json",
    "calendar p7",
    "pause p8",
    "install-units --user --unit-dir units",
];

pub fn commands() {
    let sandboxes = [10, 1_000, 10_000].map(|count| {
        // No slot comes during the benchmark, so each call does the same work.
        let month = (Utc::now() + chrono::TimeDelta::days(100)).format("%-m");
        let far_off = |line: &str| {
            line.rsplit_once(" * ")
                .filter(|_| line.contains("cron:"))
                .map_or(line.to_owned(), |(start, end)| format!("{start} {month} {end}"))
        };
        let sandbox = Sandbox::new(&measure::config(count).lines().map(far_off).collect::<Vec<_>>().join("\n"));
        sandbox.run(&["cron"]).succeeds();
        (count, sandbox)
    });
    for line in COMMANDS {
        let words: Vec<&str> = line.split(' ').collect();
        let sizes =
            sandboxes.each_ref().map(|(count, sandbox)| (format!("{line}, {count}"), || sandbox.command(&words)));
        race(5, sizes.each_ref().map(|(label, command)| (label.as_str(), command as _)));
    }
}
