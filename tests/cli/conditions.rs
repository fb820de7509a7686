//! Slots that `conditions` hold back.

use chrono::{TimeDelta, Utc};

use crate::support::{Sandbox, daily_at, eventually, hours_ago};

const JOB: &str = "jobs: [{ type: command, command: 'echo $CRESTIC_SLOT >> log' }]";

#[test]
fn a_held_slot_stays_owed_and_runs_once_its_condition_holds() {
    let keys = format!("conditions: {{ command: test -e ready }}, hooks: {{ always: touch hooked }}, {JOB}");
    let (sandbox, slots) = Sandbox::after_outage(1, &keys);
    sandbox.run(&["cron"]).succeeds().says("stays owed");
    assert!(sandbox.history("p").is_empty() && !sandbox.path("hooked").exists());
    sandbox.has_status(true, &["held back: the condition's command: exit status 1"]);
    sandbox.run(&["missed"]).succeeds().prints("owed").prints("held back");

    sandbox.write("ready", "");
    for _ in 0..2 {
        sandbox.run(&["exec-pipeline", "p", "--if-due"]).succeeds();
    }
    assert_eq!(sandbox.lines("log"), slots);
    sandbox.has_status(true, &[]);
}

#[test]
fn a_held_slot_is_skipped_at_the_next_one_and_that_is_unhealthy_until_a_run() {
    let sandbox =
        Sandbox::with_pipeline(&format!("cron: '* * * * * *', conditions: {{ command: test -e ready }}, {JOB}"));
    eventually("a slot is skipped", || {
        sandbox.run(&["cron"]).succeeds();
        sandbox.outcomes("p").contains(&"skipped".to_owned())
    });
    let status = sandbox.status();
    assert_eq!(status["healthy"], false);
    assert!(status["problems"][0].as_str().unwrap().contains("a condition was not met"), "{status}");
    sandbox.write("ready", "");
    sandbox.run(&["cron"]).succeeds();
    sandbox.has_status(true, &[]);
}

#[test]
fn a_held_slot_is_skipped_at_catch_up_within_even_before_a_wake_says_so() {
    let slot = daily_at(Utc::now() - TimeDelta::minutes(2));
    let config = |within| {
        format!(
            "pipelines: [{{ name: p, cron: '{slot}', catch_up_within: {within}, conditions: {{ mounted: disk }}, {JOB} }}]"
        )
    };
    let sandbox = Sandbox::new(&config("1h"));
    sandbox.write("disk/file", "");
    sandbox.set_last_run(&["p"], hours_ago(1));
    sandbox.run(&["cron"]).succeeds().says("disk is not mounted");
    sandbox.write("crestic.yaml", config("1m"));
    sandbox.has_status(false, &["skipped"]);
    sandbox.run(&["cron"]).succeeds();
    assert_eq!(sandbox.outcomes("p"), ["skipped"]);
    sandbox.has_status(false, &["skipped"]);
    assert_eq!(sandbox.read("log"), "");
}

#[test]
fn a_run_by_hand_only_warns_and_can_make_up_the_held_slot() {
    let (sandbox, slots) = Sandbox::after_outage(1, &format!("conditions: {{ mounted: [/proc, /no/disk] }}, {JOB}"));
    sandbox.run(&["cron"]).succeeds();
    sandbox.run(&["exec-pipeline", "p", "--slot", &slots[0]]).succeeds().says("/no/disk is not mounted, but");
    sandbox.has_status(true, &[]);
    assert_eq!(sandbox.missed(&[]), [""; 0]);
}
