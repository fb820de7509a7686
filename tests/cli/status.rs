//! `crestic status`, and what all the looking commands have in common.

use std::fs::{self, File};
use std::process::Command;

use crate::support::{Ran, Sandbox, daily_at, eventually, hours_ago};

const JOB: &str = "jobs: [{ type: command, name: work, command: '. ./job' }]";
const LOOKING: [&[&str]; 8] = [
    &["logs", "p"],
    &["status"],
    &["status", "p"],
    &["history"],
    &["missed"],
    &["calendar"],
    &["status", "--json"],
    &["status", "--prometheus"],
];

fn owing(days: i64, job: &str) -> Sandbox {
    let (sandbox, _) = Sandbox::after_outage(days, JOB);
    sandbox.write("job", job);
    sandbox
}

#[test]
fn a_failure_moves_the_last_attempt_and_shows_its_last_lines() {
    let sandbox = owing(1, "true");
    sandbox.run(&["cron"]).succeeds();
    sandbox.has_status(true, &[]);
    let before = sandbox.status();
    assert!(before["next"].is_string() && before["last_success"].is_string());
    assert_eq!(before["last_attempt"], before["last_success"]);

    sandbox.write("job", "seq 100 150; exit 3");
    sandbox.run(&["exec-pipeline", "p"]).fails();
    sandbox.has_status(false, &["failed: job `work`: exit status 3"]);
    let after = sandbox.status();
    assert_eq!(after["last_success"], before["last_success"]);
    assert_ne!(after["last_attempt"], before["last_attempt"]);
    sandbox.run(&["status"]).fails().prints("p         failed").prints("+F\n");
    sandbox.run(&["status", "p"]).fails().prints("the job `work`").prints("    149\n    150\n");
    sandbox.run(&["logs", "p"]).succeeds().says("did not run under systemd").prints("149\n150\n");
}

#[test]
fn a_slot_that_nothing_woke_it_for_is_overdue() {
    let sandbox = owing(3, "true");
    sandbox.run(&["exec-pipeline", "p"]).succeeds();
    sandbox.has_status(false, &["overdue: nothing has woken it"]);
    sandbox.run(&["cron"]).succeeds();
    sandbox.has_status(true, &[]);
}

#[test]
fn a_pipeline_that_nothing_has_ever_woken_is_overdue_once_a_slot_has_passed() {
    let sandbox = Sandbox::with_pipeline(&format!("cron: '{}', {JOB}", daily_at(hours_ago(2))));
    File::open(sandbox.path("crestic.yaml")).unwrap().set_modified(hours_ago(3).into()).unwrap();
    sandbox.run(&["status"]).fails().prints("overdue: nothing has ever woken it");
    sandbox.run(&["cron"]).succeeds();
    sandbox.has_status(true, &[]);
}

#[test]
fn a_run_shows_as_running_and_then_as_interrupted_if_its_runner_is_killed() {
    let sandbox = owing(1, "touch started; while test -e job; do sleep 0.1; done");
    let mut runner = sandbox.spawn(&["cron"]);
    eventually("the job starts", || sandbox.path("started").exists());
    sandbox.run(&["status"]).succeeds().prints("running");
    runner.kill().unwrap();
    runner.wait().unwrap();
    sandbox.has_status(false, &["interrupted"]);
    assert!(sandbox.missed(&[])[0].ends_with("interrupted"));
}

#[test]
fn a_slot_lost_to_catch_up_within_is_unhealthy_and_one_skipped_by_choice_is_not() {
    for (policy, problems) in [("catch_up_within: 1h", &["missed"][..]), ("catch_up: none", &[])] {
        let (sandbox, _) = Sandbox::after_outage(1, &format!("{policy}, {JOB}"));
        sandbox.run(&["cron"]).succeeds();
        sandbox.has_status(problems.is_empty(), problems);
    }
}

#[test]
fn whatever_cannot_be_read_is_unhealthy() {
    let sandbox = Sandbox::new(&format!("pipelines: [{{ name: p, cron: '0 25 * * *', {JOB} }}, {{ name: q, {JOB} }}]"));
    sandbox.run(&["status"]).fails().prints("q         ok").prints("p         broken  ?").prints("crestic.yaml:1:33:");
    sandbox.run(&["status", "q"]).succeeds();
    for config in ["pipelines: [", "pipelines: [{ jobs: [] }]"] {
        sandbox.write("crestic.yaml", config);
        sandbox.has_status(false, &["broken config"]);
        sandbox.run(&["status", "--prometheus"]).fails().prints("crestic.yaml\"} 0\n");
    }
    sandbox.run(&["status", "p", "-c", "gone.yaml"]).fails().fits_the_screen().prints("cannot read");

    let sandbox = owing(1, "true");
    sandbox.run(&["cron"]).succeeds();
    fs::write(sandbox.state_file(), "{\"pipel").unwrap();
    sandbox.has_status(false, &["unreadable"]);
}

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let sandbox = owing(3, "false");
    sandbox.run(&["cron"]).fails();
    for arguments in LOOKING.into_iter().chain([&["schema"][..], &["completion", "bash"]]) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::from(sandbox.command(arguments).stdout(writer).output().unwrap());
        assert!(!ran.exits(i32::from(arguments[0] == "status")).stderr.contains("pipe:"), "{arguments:?}");
    }
}

#[test]
fn looking_changes_nothing_on_disk() {
    let sandbox = owing(3, "false");
    let files = || Command::new("find").arg(sandbox.root()).args(["-printf", "%p %s %T@\n"]).output().unwrap().stdout;
    for _before_and_after_a_run in 0..2 {
        let before = files();
        LOOKING.iter().for_each(|arguments| assert!(sandbox.run(arguments).code < Some(2)));
        assert_eq!(String::from_utf8(files()), String::from_utf8(before));
        sandbox.run(&["cron"]);
    }
}

#[test]
fn long_and_hostile_text_is_made_harmless_and_fits_80_columns() {
    let name = format!("a\"b\\c\n\u{1b}[2J{}", "x".repeat(90));
    let quoted = serde_json::to_string(&name).unwrap();
    let schedule = format!("['{}', '1,2,3,4,5,6,7,8,9,10,11,12,13,14 0 29 2 *']", daily_at(hours_ago(2)));
    let sandbox = Sandbox::new(&format!("pipelines: [{{ name: {quoted}, cron: {schedule}, {JOB} }}]"));
    sandbox.write("job", r"printf '\033]0;title\007\033[31mred\r\302\233 %0200d\n' 7; false");
    sandbox.set_last_run(&[&name], hours_ago(60));
    sandbox.run(&["cron"]).fails();
    for command in ["history", "missed", "calendar"] {
        sandbox.run(&[command]).succeeds().fits_the_screen().prints(r"c\n\u{1b}[2Jxxx");
    }
    sandbox.run(&["status"]).fails().fits_the_screen();
    sandbox.run(&["status", &name]).fails().fits_the_screen().prints("red");
    assert!(!sandbox.run(&["history", "--json"]).prints(r"\u009b").stdout.contains('\u{9b}'));
    let metrics = sandbox.run(&["status", "--prometheus"]).fails();
    assert!(metrics.stdout.lines().all(|line| line.starts_with("# ") || line.starts_with("crestic_")));
    metrics.prints(r#"crestic_pipeline_healthy{pipeline="a\"b\\c\n\\u{1b}[2Jxxx"#).prints("problem=\"failed\"} 1");
}

#[test]
#[ignore = "needs script"]
fn colour_shows_only_on_a_terminal_that_wants_it() {
    let sandbox = owing(1, "true");
    let has_colour = |prefix: &str, flag: &str| {
        let line = format!("HOME=$PWD TERM=xterm {prefix} '{}' status {flag}", crate::support::BINARY);
        let mut script = Command::new("script");
        let shown = Ran::from(
            script
                .args(["-qc", &line, "/dev/null"])
                .env_remove("NO_COLOR")
                .current_dir(sandbox.root())
                .output()
                .unwrap(),
        );
        shown.prints("overdue").stdout.contains('\u{1b}')
    };
    assert_eq!([has_colour("", ""), has_colour("NO_COLOR=1", ""), has_colour("", "--ci")], [true, false, false]);
}
