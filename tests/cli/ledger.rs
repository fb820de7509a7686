//! Which slots run, and what becomes of the others.

use std::fs::{self, File};

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use crestic::time::utc_text;
use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Sandbox, daily_at, eventually, hours_ago, is_running, signal};

const WAKE: &[&str] = &["exec-pipeline", "p", "--if-due"];
const LOG_SLOT: &str = "jobs: [{ type: command, command: 'echo $CRESTIC_SLOT >> log' }]";
const WAITS: &str = "jobs: [{ type: command, command: 'echo $$ > pid; echo $CRESTIC_SLOT >> log; until test -e go; do sleep 0.05; done' }]";

/// A daily pipeline whose last three slots, the latest two hours old, are owed.
fn three_days_behind(keys: &str) -> (Sandbox, [String; 3]) {
    let latest = hours_ago(2).trunc_subsecs(0);
    let sandbox = Sandbox::with_pipeline(&format!("cron: '{}', {keys}", daily_at(latest)));
    sandbox.set_last_run(&["p"], hours_ago(60));
    (sandbox, [2, 1, 0].map(|days| utc_text(latest - TimeDelta::days(days))))
}

fn last_run(sandbox: &Sandbox) -> DateTime<Utc> {
    let state: Value = serde_json::from_slice(&fs::read(sandbox.state_file()).unwrap()).unwrap();
    state["pipelines"]["p"]["last_run"].as_str().unwrap().parse().unwrap()
}

#[test]
fn downtime_is_caught_up_as_the_policy_says_by_either_way_of_waking() {
    for wake in [WAKE, &["cron"]] {
        for (policy, ran, outcomes) in [
            ("catch_up: once", 2.., vec!["missed", "succeeded"]),
            ("catch_up: all", 0.., vec!["succeeded"; 3]),
            ("catch_up: all, catch_up_within: 30h", 1.., vec!["missed", "succeeded", "succeeded"]),
            ("catch_up_within: 1h", 3.., vec!["missed"]),
            ("catch_up: none", 3.., vec!["missed", "skipped"]),
        ] {
            let (sandbox, slots) = three_days_behind(&format!("{policy}, {LOG_SLOT}"));
            for again in [wake, WAKE, &["cron"]] {
                sandbox.run(again).succeeds();
            }
            assert_eq!(sandbox.lines("log"), slots[ran], "{policy}");
            assert_eq!(sandbox.outcomes("p"), outcomes, "{policy}");
            assert_eq!(utc_text(last_run(&sandbox)), slots[2]);
        }
    }
}

#[test]
fn a_dry_run_foresees_the_skip_of_an_uncovered_slot() {
    let program = "premise C { nonWorking = [2020-01-01] covering: 2020..2020 }\npremise { calendar: C }\nbizDay";
    let sandbox = Sandbox::with_pipeline(&format!("kairos: {program:?}, uncovered: skip, {LOG_SLOT}"));
    sandbox.set_last_run(&["p"], hours_ago(48));
    assert!(!sandbox.run(&["cron", "--dry-run"]).succeeds().prints("uncovered").stdout.contains("would run"));
    sandbox.run(&["cron"]).succeeds();
    assert_eq!(sandbox.outcomes("p"), ["missed", "skipped"]);
}

#[test]
fn with_no_state_only_a_recent_slot_runs() {
    for (minutes, runs) in [(3, 1), (7, 0)] {
        let sandbox = Sandbox::with_pipeline(&format!(
            "cron: '{}', {LOG_SLOT}",
            daily_at(Utc::now() - TimeDelta::minutes(minutes))
        ));
        sandbox.run(&["cron"]).succeeds();
        sandbox.run(WAKE).succeeds().says("crestic start p");
        assert_eq!(sandbox.history("p").len(), runs);
        assert!(last_run(&sandbox) > Utc::now() - TimeDelta::minutes(5));
    }
}

#[test]
fn a_year_of_seconds_is_one_missed_record() {
    let sandbox = Sandbox::with_pipeline(&format!("cron: '* * * * * *', {LOG_SLOT}"));
    sandbox.set_last_run(&["p"], hours_ago(24 * 365));
    sandbox.run(&["cron"]).succeeds();
    assert_eq!(sandbox.outcomes("p")[..2], ["missed", "succeeded"]);
    assert_eq!(sandbox.lines("log").len(), 1);
}

#[test]
fn a_failed_run_settles_its_slot_and_a_run_by_hand_does_not() {
    let (sandbox, slots) =
        three_days_behind("jobs: [{ type: command, command: 'echo ${CRESTIC_SLOT-hand} >> log; false' }]");
    sandbox.run(&["exec-pipeline", "p"]).fails();
    sandbox.run(WAKE).fails();
    sandbox.run(WAKE).succeeds();
    assert_eq!(sandbox.lines("log"), ["hand", &slots[2]]);
}

#[test]
fn a_changed_schedule_owes_nothing_from_before() {
    let (sandbox, _) = three_days_behind(LOG_SLOT);
    sandbox.run(WAKE).succeeds();
    sandbox
        .write("crestic.yaml", format!("pipelines: [{{ name: p, cron: '{}', {LOG_SLOT} }}]", daily_at(hours_ago(1))));
    sandbox.run(WAKE).succeeds();
    assert_eq!(sandbox.lines("log").len(), 1);
}

#[test]
fn a_last_run_in_the_future_is_reported_and_stops_nothing() {
    let sandbox = Sandbox::with_pipeline(&format!("cron: '* * * * * *', {LOG_SLOT}"));
    sandbox.set_last_run(&["p"], "2098-01-01T00:00:00Z".parse().unwrap());
    sandbox.run(&["cron"]).succeeds().says("in the future");
    eventually("it runs again", || sandbox.run(&["cron"]).code == Some(0) && sandbox.lines("log").len() >= 2);
    assert!(last_run(&sandbox) <= Utc::now());
}

#[test]
fn a_killed_runners_job_is_ended_and_its_slot_follows_rerun_interrupted() {
    for (rerun, outcomes) in [(false, &["missed", "interrupted"][..]), (true, &["missed", "interrupted", "succeeded"])]
    {
        let (sandbox, _) = three_days_behind(&format!(
            "rerun_interrupted: {rerun}, {}",
            WAITS.replace("test -e go", "test $(wc -l < log) = 2")
        ));
        let mut runner = sandbox.spawn(WAKE);
        eventually("the job runs", || !sandbox.lines("log").is_empty());
        let pid = sandbox.read("pid");
        signal(&runner, Signal::KILL);
        runner.wait().unwrap();
        assert_eq!(sandbox.outcomes("p"), outcomes[..2]);
        sandbox.run(WAKE).succeeds().says("interrupted");
        assert!(!is_running(&pid));
        assert_eq!(sandbox.outcomes("p"), outcomes);
    }
}

#[test]
fn a_slot_during_a_run_follows_overlap() {
    for (overlap, outcomes) in [("skip", &["skipped", "succeeded"]), ("queue", &["succeeded", "succeeded"])] {
        let slot = Utc::now().trunc_subsecs(0) + TimeDelta::seconds(4);
        let sandbox = Sandbox::with_pipeline(&format!("cron: '{}', overlap: {overlap}, {WAITS}", daily_at(slot)));
        sandbox.set_last_run(&["p"], hours_ago(1));
        let mut by_hand = sandbox.spawn(&["exec-pipeline", "p"]);
        eventually("the slot has come during the run", || !sandbox.lines("log").is_empty() && Utc::now() > slot);
        sandbox.run(&["cron"]).succeeds();
        let mut wakes = [sandbox.spawn(WAKE), sandbox.spawn(WAKE)];
        eventually("one wake at most is waiting", || wakes.iter_mut().any(|wake| wake.try_wait().unwrap().is_some()));
        assert_eq!(sandbox.lines("log").len(), 1);
        sandbox.write("go", "");
        assert!(wakes.iter_mut().chain([&mut by_hand]).all(|child| child.wait().unwrap().success()));
        assert_eq!(sandbox.outcomes("p"), outcomes);
    }
}

#[test]
fn cron_goes_on_past_failed_and_broken_pipelines_in_order() {
    let job = |name: &str, more: &str| {
        format!(
            "- {{ name: {name}, cron: '* * * * *', {more} jobs: [{{ type: command, command: 'echo {name} >> log; test {name} != z' }}] }}\n"
        )
    };
    let sandbox =
        Sandbox::new(&["pipelines:\n".to_owned(), job("z", ""), job("broken", "retry: 1,"), job("a", "")].concat());
    sandbox.run(&["cron"]).fails().says("unknown key `retry`");
    assert_eq!(sandbox.lines("log"), ["z", "a"]);
}

#[test]
fn cron_fails_while_its_lock_is_held() {
    let sandbox = Sandbox::with_pipeline(LOG_SLOT);
    sandbox.run(&["cron"]).succeeds();
    let name = sandbox.state_file().to_str().unwrap().replace("cron-state-", "cron-").replace(".json", ".lock");
    let lock = File::open(name).unwrap();
    lock.lock().unwrap();
    sandbox.run(&["cron"]).fails().says("lock");
    lock.unlock().unwrap();
    sandbox.run(&["cron"]).succeeds();
}

#[test]
fn damaged_state_is_set_aside_and_rebuilt_from_history() {
    let (sandbox, slots) = three_days_behind(LOG_SLOT);
    sandbox.run(WAKE).succeeds();
    for (damage, wake) in [("{\"pipelines\":{\"p\"", WAKE), ("", &["cron"]), ("[1]", WAKE)] {
        fs::write(sandbox.state_file(), damage).unwrap();
        sandbox.run(wake).succeeds().says("damaged");
        assert_eq!(utc_text(last_run(&sandbox)), slots[2]);
    }
    assert_eq!(sandbox.lines("log").len(), 1);
    let names = fs::read_dir(sandbox.path(".crestic")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().contains(".damaged-")).count(), 3);
}

#[test]
fn with_jitter_cron_leaves_the_slot_and_a_timer_waits_for_it() {
    let host = crestic::host::Host::detect().unwrap().name;
    let offset = crestic::ledger::jitter_offset(std::time::Duration::from_secs(36_000), &host, "p");
    let slot = (Utc::now() - offset + TimeDelta::seconds(5)).trunc_subsecs(0);
    let sandbox =
        Sandbox::with_pipeline(&format!("cron: '{}', jitter: 10h, catch_up: none, {LOG_SLOT}", daily_at(slot)));
    sandbox.set_last_run(&["p"], slot - TimeDelta::hours(1));
    sandbox.run(&["cron"]).succeeds();
    assert!(sandbox.history("p").is_empty());
    eventually("the slot has run", || sandbox.run(WAKE).code == Some(0) && !sandbox.history("p").is_empty());
    let record = &sandbox.history("p")[0];
    assert_eq!(record["outcome"], "succeeded");
    assert!(record["started"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap() >= slot + offset);
}

#[test]
fn cron_fails_for_a_pipeline_that_breaks_while_an_earlier_one_runs() {
    let pipeline = |name: &str, command: &str| {
        format!("- {{ name: {name}, cron: '* * * * *', jobs: [{{ type: command, command: {command:?} }}] }}\n")
    };
    let sandbox =
        Sandbox::new(&format!("pipelines:\n{}{}", pipeline("a", "echo '- [' >> crestic.yaml"), pipeline("b", "true")));
    sandbox.run(&["cron"]).fails().says("b: cannot run");
}

#[test]
fn a_config_cut_off_before_its_jobs_does_not_use_up_the_slot() {
    let (sandbox, slots) = three_days_behind(LOG_SLOT);
    sandbox.run(&["exec-pipeline", "p"]).succeeds();
    let whole = sandbox.read("crestic.yaml");
    sandbox.write("crestic.yaml", whole.replace(LOG_SLOT, ""));
    sandbox.run(WAKE).fails().says("lost its `jobs:`");
    sandbox.write("crestic.yaml", whole);
    sandbox.run(WAKE).succeeds();
    assert_eq!(sandbox.lines("log"), ["", &slots[2]]);
}
