//! The commands that look at the ledger, with histories as long as they get.

use std::fs;
use std::path::PathBuf;

use chrono::{SubsecRound, TimeDelta, Utc};
use crestic::config::{Config, LoadOptions};
use crestic::host::Host;
use crestic::ledger::{JobRecord, Ledger, Outcome, RECORDS_KEPT, Record};
use crestic::time::Zone;

use crate::measure::{self, millis, print_ratio, race};
use crate::support::{Sandbox, hours_ago};

/// The most that a history holds.
const FULL: usize = 2 * RECORDS_KEPT - 1;

/// Gives each pipeline `count` runs, of which the first and every `failing_every`th after it failed.
fn with_histories(pipelines: usize, count: usize, failing_every: usize) -> Sandbox {
    let sandbox = Sandbox::new(&measure::config(pipelines));
    let host = Host { home: sandbox.root().to_owned(), zone: Zone::UTC, name: "bench".to_owned() };
    let config = Config::load(&sandbox.path("crestic.yaml"), &host, LoadOptions::default());
    let (ledger, now) = (Ledger::of(&config, &host), Utc::now().trunc_subsecs(0));
    ledger.enrol(&config.pipelines, now, Some(now)).unwrap();
    let first = ledger.book(&config.pipelines[0]);
    let open = first.open().unwrap();
    for index in 0..count {
        let started = now - TimeDelta::minutes((count - index) as i64);
        let finished = started + TimeDelta::milliseconds(1_234);
        let outcome = if index % failing_every == 0 { Outcome::Failed } else { Outcome::Succeeded };
        let (name, details) = ("command-1".to_owned(), serde_json::Map::new());
        let record = Record {
            started: Some(started),
            finished: Some(finished),
            run_id: Some(uuid::Uuid::new_v4()),
            invocation_id: Some("0".repeat(32)),
            jobs: vec![JobRecord { name, outcome, started, finished, attempts: 1, exit_code: 0, details }],
            ..Record::new("p0", Some(started), outcome)
        };
        open.append(&record, now).unwrap();
    }
    // Links stand in for copies, which would take a gigabyte.
    let files: Vec<PathBuf> = first.folder().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    for book in config.pipelines[1..].iter().map(|pipeline| ledger.book(pipeline)) {
        fs::create_dir(book.folder()).unwrap();
        files.iter().for_each(|file| fs::hard_link(file, book.folder().join(file.file_name().unwrap())).unwrap());
    }
    sandbox
}

pub fn overview() {
    let sandbox = with_histories(1_000, FULL, 100);
    let [text, ..] = race(
        15,
        [
            ("status, 1,000 pipelines, full histories", &|| sandbox.command(&["status"])),
            ("status --json", &|| sandbox.command(&["status", "--json"])),
            ("status --prometheus", &|| sandbox.command(&["status", "--prometheus"])),
        ],
    );
    println!("=> status: {:.0} ms (target: under 200 ms)", millis(text.wall));
}

pub fn listings() {
    let (short, full) = (with_histories(100, 20, FULL), with_histories(100, FULL, FULL));
    for (what, arguments) in [("history -n 20", &["history", "-n", "20"][..]), ("missed", &["missed"])] {
        let labels = ["20 records each", "full histories"].map(|size| format!("{what}, 100 pipelines, {size}"));
        let [few, many] =
            race(15, [(&labels[0], &|| short.command(arguments)), (&labels[1], &|| full.command(arguments))]);
        print_ratio("for the same output from 100 times the history", many.wall, few.wall, "about 1");
    }

    let outage = |days: i64| {
        let sandbox = Sandbox::with_pipeline("cron: '*/5 * * * *'");
        sandbox.set_last_run(&["p"], hours_ago(24 * days));
        sandbox
    };
    let (brief, long, ten) = (outage(3), outage(30), with_histories(10, FULL, FULL));
    let [brief, long, fewer, more] = race(
        5,
        [
            ("missed, an outage of 864 slots", &|| brief.command(&["missed"])),
            ("missed, an outage of 8,640 slots", &|| long.command(&["missed"])),
            ("history, 20,000 records", &|| ten.command(&["history"])),
            ("history, 200,000 records", &|| full.command(&["history"])),
        ],
    );
    print_ratio("missed, for 10 times the output", long.wall, brief.wall, "about 10 at most");
    print_ratio("history, for 10 times the output", more.wall, fewer.wall, "about 10 at most");
}
