//! A state folder that cannot be written, and history that a crash has torn.

use std::fs;

use chrono::{TimeDelta, Utc};

use crate::support::guest::in_guest;
use crate::support::server::Server;
use crate::support::{Ran, Sandbox, daily_at, hours_ago};

const WAKES: [&[&str]; 2] = [&["exec-pipeline", "p", "--if-due"], &["cron", "--healthcheck"]];
const FILL: &str = "cat /dev/zero >> .crestic/filler || true";

/// A pipeline with one slot owed, and its state folder on a small disk of its own.
fn owing(server: &Server, job: &str) -> (Sandbox, impl Fn(&str)) {
    let sandbox = Sandbox::with_pipeline(&format!(
        "cron: '{}', healthcheck_url: '{}/a', jobs: [{{ type: command, command: 'echo ran >> log; {job}' }}]",
        daily_at(hours_ago(1)),
        server.url
    ));
    let folder = sandbox.root().to_owned();
    let shell = move |text: &str| {
        drop(
            Ran::from(std::process::Command::new("sh").args(["-ec", text]).current_dir(&folder).output().unwrap())
                .succeeds(),
        )
    };
    shell("mkdir .crestic; mount -t tmpfs -o size=256k tmpfs .crestic");
    sandbox.set_last_run(&["p"], hours_ago(2));
    (sandbox, shell)
}

#[test]
#[ignore = "needs root and systemd"]
fn with_a_full_or_read_only_disk_the_alarm_goes_out_and_the_slot_stays_owed() {
    in_guest("", |_| {
        let troubles = [
            (FILL, "rm .crestic/filler", "No space"),
            ("mount -o remount,ro .crestic", "mount -o remount,rw .crestic", "Read-only"),
        ];
        for ((spoil, mend, cause), wake) in troubles.into_iter().flat_map(|trouble| WAKES.map(|wake| (trouble, wake))) {
            let server = Server::ok();
            let (sandbox, shell) = owing(&server, "true");
            shell(spoil);
            sandbox.run(wake).fails().says(cause);
            sandbox.run(&["exec-pipeline", "p"]).fails().says(cause);
            assert_eq!(server.paths(), ["/a/fail"; 2], "{spoil}, {wake:?}");
            assert!(sandbox.lines("log").is_empty());
            shell(mend);
            sandbox.run(wake).succeeds();
            assert_eq!((sandbox.lines("log").len(), sandbox.outcomes("p")), (1, vec!["succeeded".to_owned()]));
        }
    });
}

#[test]
#[ignore = "needs root and systemd"]
fn a_disk_that_fills_during_a_run_fails_it_and_the_slot_does_not_run_again() {
    in_guest("", |_| {
        for wake in WAKES {
            let server = Server::ok();
            let (sandbox, shell) = owing(&server, FILL);
            sandbox.run(wake).fails().says("could not be recorded");
            assert_eq!(server.paths()[..2], ["/a/start", "/a/fail"]);
            shell(FILL);
            sandbox.run(wake).fails();
            shell("rm .crestic/filler");
            sandbox.run(wake).succeeds();
            assert_eq!((sandbox.lines("log").len(), sandbox.outcomes("p")), (1, vec!["interrupted".to_owned()]));
        }
    });
}

#[test]
fn history_torn_at_any_byte_still_loads_and_repeats_no_slot() {
    let mut random = fastrand::Rng::with_seed(crate::support::seed());
    for _ in 0..12 {
        let job = "jobs: [{ type: command, command: 'echo ${CRESTIC_SLOT-hand} >> log' }]";
        let sandbox = Sandbox::with_pipeline(&format!("cron: '{}', catch_up: all, {job}", daily_at(hours_ago(1))));
        sandbox.set_last_run(&["p"], Utc::now() - TimeDelta::days(3));
        sandbox.run(&["cron"]).succeeds();
        let path = sandbox.book_folder("p").join("history.jsonl");
        let mut bytes = fs::read(&path).unwrap();
        bytes.truncate(random.usize(..bytes.len() - 1));
        let whole_lines = bytes.iter().filter(|byte| **byte == b'\n').count();
        bytes.extend(vec![0; random.usize(1..600)]);
        fs::write(&path, bytes).unwrap();

        sandbox.run(&["cron"]).succeeds();
        sandbox.run(&["exec-pipeline", "p"]).succeeds();
        assert_eq!(sandbox.lines("log")[3..], ["hand"]);
        assert_eq!(sandbox.history("p").len(), whole_lines + 1);
    }
}
