//! `crestic missed`, and making slots up with `exec-pipeline --slot`.

use crate::support::{Sandbox, hours_ago};

const JOB: &str = "jobs: [{ type: command, command: 'echo $CRESTIC_SLOT >> log; test ! -e fail' }]";

fn listed(slots: &[String], outcomes: &[(usize, &str)]) -> Vec<String> {
    outcomes.iter().map(|(index, outcome)| format!("{} {outcome}", slots[*index])).collect()
}

#[test]
fn an_outage_is_listed_before_and_after_a_wake_settles_it() {
    let (sandbox, slots) = Sandbox::after_outage(3, JOB);
    assert_eq!(sandbox.missed(&[]), listed(&slots, &[(0, "missed"), (1, "missed"), (2, "owed")]));
    sandbox.run(&["cron"]).succeeds();
    assert_eq!(sandbox.missed(&["p"]), listed(&slots, &[(0, "missed"), (1, "missed")]));
    sandbox.run(&["missed"]).succeeds().fits_the_screen().prints("nothing ran it before a later slot came");
    assert_eq!(sandbox.missed(&["--from", &slots[1]]), listed(&slots, &[(1, "missed")]));
    assert_eq!(sandbox.missed(&["--to", &slots[1]]), listed(&slots, &[(0, "missed")]));
    sandbox.run(&["missed", "--from", &slots[1], "--to", &slots[0]]).fails().says("--to is before --from");
}

#[test]
fn a_slot_that_is_made_up_leaves_the_middle_of_its_stretch() {
    let (sandbox, slots) = Sandbox::after_outage(4, JOB);
    sandbox.run(&["cron"]).succeeds();
    let make_up = ["exec-pipeline", "p", "--slot", &slots[1]];
    sandbox.write("fail", "");
    sandbox.run(&make_up).fails();
    assert_eq!(sandbox.missed(&[]), listed(&slots, &[(0, "missed"), (1, "failed"), (2, "missed")]));
    std::fs::remove_file(sandbox.path("fail")).unwrap();
    sandbox.run(&make_up).succeeds();
    assert_eq!(sandbox.missed(&[]), listed(&slots, &[(0, "missed"), (2, "missed")]));
    sandbox.run(&make_up).fails().says("has succeeded already");
    assert_eq!(sandbox.lines("log"), [3, 1, 1].map(|index| slots[index].clone()));
}

#[test]
fn a_slot_that_is_made_up_while_it_is_owed_does_not_run_again() {
    let (sandbox, slots) = Sandbox::after_outage(3, &format!("catch_up: all, {JOB}"));
    sandbox.run(&["exec-pipeline", "p", "--slot", &slots[1]]).succeeds();
    assert_eq!(sandbox.missed(&[]), listed(&slots, &[(0, "owed"), (2, "owed")]));
    sandbox.run(&["cron"]).succeeds();
    assert_eq!(sandbox.lines("log"), [1, 0, 2].map(|index| slots[index].clone()));
    assert_eq!(sandbox.missed(&[]), [""; 0]);
}

#[test]
fn slots_can_be_listed_and_made_up_after_the_schedule_has_changed() {
    let (sandbox, slots) = Sandbox::after_outage(4, JOB);
    sandbox.run(&["cron"]).succeeds();
    sandbox.write("crestic.yaml", format!("pipelines: [{{ name: p, cron: '0 0 29 2 *', {JOB} }}]"));
    sandbox.run(&["exec-pipeline", "p", "--slot", &slots[1]]).succeeds();
    assert_eq!(sandbox.missed(&[]), listed(&slots, &[(0, "missed"), (2, "missed")]));
}

#[test]
fn a_pipeline_that_nothing_has_woken_yet_has_missed_nothing() {
    assert_eq!(Sandbox::with_pipeline(&format!("cron: '* * * * *', {JOB}")).missed(&[]), [""; 0]);
}

#[test]
fn only_a_past_slot_can_be_made_up_even_in_a_dry_run() {
    let (sandbox, slots) = Sandbox::after_outage(3, JOB);
    let no_slot = hours_ago(40).to_rfc3339();
    for flags in [&[][..], &["--dry-run"]] {
        let make_up = |slot: &str| sandbox.run(&[&["exec-pipeline", "p", "--slot", slot], flags].concat());
        make_up(&no_slot).fails().says("is not one of this pipeline's slots");
        make_up("2999-01-01").fails().says("has not come yet");
    }
    sandbox.run(&["exec-pipeline", "p", "--dry-run", "--slot", &slots[0]]).succeeds().prints("would make up the slot");
    assert_eq!(sandbox.read("log"), "");
}

#[test]
fn a_year_of_seconds_is_one_entry_until_a_window_opens_it() {
    for catch_up in ["once", "all"] {
        let sandbox = Sandbox::with_pipeline(&format!("cron: '* * * * * *', catch_up: {catch_up}, {JOB}"));
        sandbox.set_last_run(&["p"], hours_ago(24 * 365));
        assert!(sandbox.missed(&[]).len() <= 2);
        sandbox.run(&["missed"]).succeeds().prints("and every slot up to");
        let start = hours_ago(100);
        let window = [start, start + chrono::TimeDelta::minutes(1)].map(|end| end.to_rfc3339());
        assert_eq!(sandbox.missed(&["--from", &window[0], "--to", &window[1]]).len(), 60);
    }
}
