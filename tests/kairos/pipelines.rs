//! `kairos:` and `kairos_file:` as a pipeline's schedule.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};

use crate::support::scheduler::Scheduler;
use crate::support::server::Server;
use crate::support::{Sandbox, eventually, hours_ago};
use crate::{OFFICE, ZONE};

const LOG_SLOT: &str = "jobs: [{ type: command, command: 'echo $CRESTIC_SLOT >> log' }]";

fn with_program(program: &str, keys: &str) -> Sandbox {
    let sandbox = Sandbox::with_pipeline(&format!("kairos_file: s.kairos, {LOG_SLOT}, {keys}"));
    sandbox.write("s.kairos", program);
    sandbox
}

/// Every day at the time of day of `slot`, by a table whose coverage ends `days` from now.
fn daily(slot: DateTime<Utc>, days: i64) -> String {
    let last = (Utc::now() + TimeDelta::days(days)).date_naive();
    format!("closed = [] covering: 2020..{last}\n(everyDay \\ closed) |> at(T{})\n", slot.format("%T"))
}

#[test]
fn a_pipeline_shows_provisional_slots_with_the_annotation() {
    let sandbox = with_program(&format!("{OFFICE}bizDay |> at(T09:00)"), "");
    let report =
        sandbox.run(&["next", "p", "-n", "2", "--from", "2027-12-31", "--tz", ZONE, "--json"]).succeeds().json();
    assert_eq!(report["results"][0]["dates"], serde_json::json!(["2027-12-31T09:00", "2028-01-03T09:00"]));
    assert_eq!(report["results"][0]["annotations"][0]["from"], "2028-01-01");
    sandbox
        .run(&["list", "--from", "2028-01-03", "--to", "2028-01-04"])
        .succeeds()
        .prints("2028-01-03T14:00\n#")
        .prints("provisional");
}

#[test]
fn uncovered_decides_what_becomes_of_a_provisional_slot() {
    for (setting, outcome, runs) in [("run", "succeeded", 1), ("skip", "skipped", 0), ("fail", "failed", 0)] {
        let server = Server::ok();
        let sandbox = with_program(
            &daily(hours_ago(2), -5),
            &format!("uncovered: {setting}, healthcheck_url: '{}/a'", server.url),
        );
        sandbox.set_last_run(&["p"], hours_ago(3));
        sandbox.run(&["exec-pipeline", "p", "--if-due"]).exits((setting == "fail").into()).says("provisional");
        let record = &sandbox.history("p")[0];
        assert!(
            record["outcome"] == outcome && record["reason"].as_str().unwrap().contains("closed covering 2020-01-01"),
            "{record}"
        );
        assert_eq!(sandbox.lines("log").len(), runs);
        assert!(setting == "skip" || server.requests().last().unwrap().body.contains("provisional"));
    }
}

#[test]
fn a_covered_slot_runs_once_under_cron_and_says_nothing_of_coverage() {
    let sandbox = with_program(&daily(hours_ago(2), 400), "uncovered: fail");
    sandbox.set_last_run(&["p"], hours_ago(3));
    for _ in 0..2 {
        sandbox.run(&["cron"]).succeeds();
    }
    assert_eq!(sandbox.lines("log").len(), 1);
    assert!(sandbox.history("p")[0]["reason"].is_null());
}

#[test]
fn warnings_start_60_days_before_coverage_ends() {
    let validate = |days| with_program(&daily(hours_ago(2), days), "").run(&["validate"]).succeeds();
    assert!(!validate(62).stderr.contains("coverage"));
    validate(58).says("the coverage of `closed`").says("runs out in 58 days");
    validate(-3).says("has run out");
    with_program(&daily(hours_ago(2), 10), "")
        .run(&["install-units", "--user", "--unit-dir", "units"])
        .succeeds()
        .says("runs out in");
}

#[test]
fn a_comment_is_no_change_of_schedule_and_a_new_time_is() {
    for (edited, expected) in
        [(format!("# pay\n{}", daily(hours_ago(2), 400)), "succeeded"), (daily(hours_ago(1), 400), "missed")]
    {
        let original = if expected == "missed" { daily(hours_ago(2), 400) } else { edited.replace("# pay\n", "") };
        let sandbox = with_program(&original, "");
        sandbox.run(&["cron"]).succeeds();
        let mut state: serde_json::Value =
            serde_json::from_slice(&std::fs::read(sandbox.state_file()).unwrap()).unwrap();
        state["pipelines"]["p"]["last_run"] = serde_json::json!(hours_ago(3));
        std::fs::write(sandbox.state_file(), state.to_string()).unwrap();
        sandbox.write("s.kairos", edited);
        sandbox.run(&["cron"]).succeeds();
        assert_eq!(sandbox.outcomes("p"), [expected]);
        assert!(sandbox.history("p")[0]["last_slot"].is_null(), "the old program names its one slot");
    }
}

#[test]
fn faults_of_an_inline_program_point_into_the_yaml() {
    for (scalar, place) in [
        ("|\n      # a note\n      monthEnd\n        |> shfit(1)", "6:12"),
        (">-\n      monthEnd\n      |> shfit(1)", "5:10"),
        ("monthEnd |> shfit(1)", "3:25"),
        ("'monthEnd\n      |> shfit(1)'", "4:10"),
        (r#""premise { tz: \"UTC\" }\nn = monthEnd \\ yearStart\nn |> shfit(1)""#, "3:71"),
    ] {
        let sandbox = Sandbox::new(&format!("pipelines:\n  - name: p\n    kairos: {scalar}\n"));
        sandbox
            .run(&["validate"])
            .fails()
            .says(&format!("crestic.yaml:{place}"))
            .says("^^^^^\n")
            .says("did you mean `shift`?");
    }
}

#[test]
fn the_configs_zone_serves_where_the_program_names_none() {
    let next = |top: &str, keys: &str| {
        let sandbox = Sandbox::new(&format!("{top}\npipelines: [{{ name: p, {keys}, {LOG_SLOT} }}]"));
        sandbox.run(&["next", "p", "--from", "2027-01-01", "--format", "on-calendar"])
    };
    let (plain, own) =
        ("kairos: 'monthEnd |> at(T09:00)'", "kairos: 'premise { tz: \"Asia/Tokyo\" }; monthEnd |> at(T09:00)'");
    next("", plain).prints("2027-01-31 09:00:00 UTC");
    next("timezone: Europe/Berlin", plain).prints("2027-01-31 08:00:00 UTC");
    next("timezone: Europe/Berlin", own).prints("2027-01-31 00:00:00 UTC");
    next("", &format!("{own}, timezone: Europe/Berlin")).fails().says("the program says Asia/Tokyo");
}

#[test]
fn what_cannot_be_a_schedule_is_refused() {
    for (keys, message) in [
        ("kairos: 'everyDay |> filter(d => dayNo(d) == 32)'", "never fires"),
        ("kairos: 'monthEnd; monthStart'", "second body expression"),
        ("kairos: ''", "no body expression"),
        ("kairos: monthEnd, cron: '0 2 * * *'", "two schedules"),
        ("kairos: payday.kairos", "write `kairos_file:`"),
        ("kairos_file: gone.kairos", "cannot read"),
    ] {
        Sandbox::with_pipeline(keys).run(&["validate"]).fails().says(message);
    }
    with_program("[2020-01-01] covering: ..", "").run(&["validate"]).succeeds().says("no slot to come");
}

#[test]
fn points_between_seconds_run_at_the_next_one() {
    let sandbox = with_program("everyInstant |> strideBy(0.4s, from: 2020-01-01)", "");
    sandbox.run(&["validate"]).succeeds().says("between whole seconds");
    let ran = sandbox.run(&["next", "p", "-n", "3", "--from", "2027-01-01"]).succeeds();
    assert_eq!(ran.stdout, "2027-01-01\n2027-01-01T00:00:01\n2027-01-01T00:00:02\n");
}

#[test]
fn run_follows_an_edit_of_the_program_file() {
    let sandbox = with_program("[2020-01-01] covering: ..", "");
    let mut scheduler = Scheduler::start(&sandbox);
    let slot = Utc::now().trunc_subsecs(0) + TimeDelta::seconds(4);
    sandbox.write("s.kairos", daily(slot, 400));
    eventually("the slot has run", || sandbox.lines("log") == [crestic::time::utc_text(slot)]);
    scheduler.stop();
}
