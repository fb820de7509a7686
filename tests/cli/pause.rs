//! `crestic pause` and `crestic resume`

use std::thread::sleep;
use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::support::{Sandbox, eventually};

const JOB: &str = "jobs: [{ type: command, command: 'echo $CRESTIC_SLOT >> log' }]";

#[test]
fn a_paused_slot_is_a_recorded_skip_and_no_failure() {
    let (sandbox, _) = Sandbox::after_outage(1, JOB);
    sandbox.run(&["pause", "p"]).succeeds().says("paused until `crestic resume`");
    sandbox.run(&["cron"]).succeeds();
    assert_eq!(sandbox.outcomes("p"), ["skipped"]);
    assert_eq!(sandbox.history("p")[0]["reason"], "paused");
    sandbox.has_status(true, &["paused"]);

    sandbox.run(&["exec-pipeline", "p"]).succeeds();
    sandbox.run(&["resume", "p"]).succeeds().says("resumed; the next slot is");
    sandbox.run(&["cron"]).succeeds();
    assert_eq!(sandbox.lines("log"), [""], "only the run by hand");
    sandbox.has_status(true, &[]);
    sandbox.run(&["resume", "p"]).succeeds().says("is not paused");
}

#[test]
fn slots_that_nothing_settled_during_two_pauses_never_run() {
    let sandbox = Sandbox::with_pipeline(&format!("cron: '* * * * * *', catch_up: all, {JOB}"));
    let pauses = [(); 2].map(|()| {
        sandbox.run(&["pause", "p"]).succeeds();
        let since = Utc::now();
        sleep(Duration::from_millis(1_200));
        let until = Utc::now();
        sandbox.run(&["resume", "p"]).succeeds();
        since..until
    });
    eventually("a slot after the pauses has run", || {
        sandbox.run(&["cron"]).succeeds();
        sandbox.lines("log").iter().any(|slot| slot.parse::<DateTime<Utc>>().unwrap() > pauses[1].end)
    });
    for slot in sandbox.lines("log") {
        assert!(pauses.iter().all(|pause| !pause.contains(&slot.parse::<DateTime<Utc>>().unwrap())), "{slot} ran");
    }
    assert!(sandbox.outcomes("p").contains(&"skipped".to_owned()));
}

#[test]
fn a_pause_with_an_end_lifts_itself() {
    let sandbox = Sandbox::with_pipeline(&format!("cron: '* * * * * *', {JOB}"));
    sandbox.run(&["pause", "p", "--until", "2999-01-01"]).succeeds();
    assert!(sandbox.status()["problems"][0].as_str().unwrap().ends_with("until 2999-01-01"));
    sandbox.run(&["pause", "p", "--until", "2s"]).succeeds();
    eventually("it runs again", || sandbox.run(&["cron"]).succeeds().stderr.contains("succeeded"));
    assert_eq!(sandbox.status()["paused"], false);
}

#[test]
fn bad_requests_change_nothing() {
    let sandbox = Sandbox::with_pipeline(&format!("cron: '@daily', {JOB}"));
    sandbox.run(&["pause", "p", "--until", "2001-01-01"]).fails().says("is in the past");
    sandbox.run(&["pause", "p", "--until", "soon"]).exits(2).says("not a real date or time");
    sandbox.run(&["pause", "q"]).fails().says("no pipeline named `q`");
    sandbox.run(&["resume", "p"]).succeeds();
    assert!(!sandbox.path(".crestic").exists());
}

#[test]
fn a_broken_pipeline_can_be_paused_and_resumed_and_loses_no_slot() {
    for (resumes, outcome) in [(false, "skipped"), (true, "succeeded")] {
        let (sandbox, _) = Sandbox::after_outage(1, JOB);
        let sound = sandbox.read("crestic.yaml");
        sandbox.write("crestic.yaml", sound.replace("cron: '", "cron: '99"));
        sandbox.run(&["pause", "p"]).succeeds().says("its config is broken");
        sandbox.has_status(false, &["broken config", "paused"]);
        if resumes {
            sandbox.run(&["resume", "p"]).succeeds().says("cannot run while its config is broken");
        }
        sandbox.write("crestic.yaml", sound);
        sandbox.run(&["cron"]).succeeds();
        assert_eq!(sandbox.outcomes("p"), [outcome]);
    }
}
