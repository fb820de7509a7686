//! ryacron's form keeps its checks and its meaning.

use std::os::unix::fs::symlink;

use crate::support::scheduler::Scheduler;
use crate::support::server::Server;
use crate::support::{Sandbox, daily_at, eventually, hours_ago};

const JOB: &str = "name: p, schedule: '0 0 9 * * *', function: f";

fn config(job: &str) -> String {
    format!("timezone: UTC\njobs:\n  - {{ {job} }}\n")
}

fn scheduled(schedule: &str) -> String {
    config(&format!("name: p, schedule: '{schedule}', function: f"))
}

#[test]
fn a_bad_file_keeps_the_scheduler_from_starting() {
    let with = |keys: &str| config(&format!("{JOB}, {keys}"));
    for (text, message) in [
        ("timezone: UTC\njobs: [".to_owned(), "not valid YAML"),
        (config(JOB).replace("UTC", "Mars/Olympus"), "Mars/Olympus"),
        (config(JOB).replace("timezone: UTC\n", ""), "`timezone` is missing"),
        (config(JOB).replace("jobs", "job"), "did you mean `jobs`?"),
        (config(JOB).replace("schedule", "shedule").replace("function", "fuction"), "did you mean `function`?"),
        (config("name: p, schedule: '0 0 9 * * *'"), "`function` is missing"),
        (config("name: p, function: f"), "`schedule` is missing"),
        (config("name: p"), "`schedule` is missing"),
        (config(JOB).replace("name: p", "name: ''"), "must not be blank"),
        (format!("{}  - {{ {JOB} }}\n", config(JOB)), "two pipelines are named `p`"),
        (scheduled("0 9 * * *"), "exactly six fields"),
        (scheduled("0 0 9 * * * 2030"), "exactly six fields"),
        (scheduled("@daily"), "exactly six fields"),
        (scheduled(""), "exactly six fields"),
        (scheduled("60 0 9 * * *"), "not a valid second"),
        (scheduled("0 0 22-2 * * *"), "not a valid hour"),
        (scheduled("0 0 9 * * FRI-MON"), "not a valid weekday"),
        (scheduled("/20 0 9 * * *"), "a step needs a start"),
        (scheduled("0 0 9 LW * *"), "no `LW`"),
        (scheduled("0 0 9 30 2 *"), "never fires"),
        (with("payload: {}"), "exactly one of"),
        (with("payload: { file: crestic.yaml, generate_eventbridge_scheduled_event: true }"), "exactly one of"),
        (with("payload: { file: none.json }"), "cannot read the payload file"),
        (with("max_concurrent_runs: 0"), "must be above zero"),
        (with("timeout_seconds: 0"), "must be above zero"),
        (with("timeout_seconds: -1"), "not a count"),
        (with("timeout_second: 5"), "did you mean `timeout_seconds`?"),
    ] {
        let sandbox = Sandbox::new(&text);
        sandbox.run(&["validate"]).fails().says(message).says("crestic.yaml:");
        sandbox.run(&["run", "--config", "crestic.yaml"]).fails().says(message);
    }
}

#[test]
fn what_ryacron_accepts_is_valid() {
    let file_and_false = "payload: { file: crestic.yaml, generate_eventbridge_scheduled_event: false }";
    let nulls = "payload: null, timeout_seconds: ~";
    for text in [
        "timezone: UTC\njobs: []".to_owned(),
        config(&format!("{JOB}, {file_and_false}")),
        config(&format!("{JOB}, {nulls}")),
    ] {
        Sandbox::new(&text).run(&["validate"]).succeeds();
    }
}

#[test]
fn go_crestics_flat_form_is_not_taken_for_it() {
    let flat = |job: &str| Sandbox::new(&format!("timezone: UTC\njobs: [{{ name: p, cron: '0 9 * * *', {job} }}]"));
    flat("type: lambda, function: f").run(&["validate"]).succeeds();
    flat("tpye: command, command: sync").run(&["validate"]).fails().says("did you mean `type`?");
    flat("from: [/srv], to: local").run(&["validate"]).fails().says("`type` is missing");
}

#[test]
fn schedules_mean_what_they_mean_to_ryacron() {
    for (schedule, first) in [
        ("0 0 9 13 * 5", "2026-02-13T09:00"),
        ("0 0 9 1-7 * MON", "2026-01-05T09:00"),
        ("0 0 9 */2 * 2", "2026-01-13T09:00"),
        ("0 0 9 ? * 7", "2026-01-04T09:00"),
        ("0 0 9 4-31 * fri-sun", "2026-01-04T09:00"),
        ("0 0 9 L * *", "2026-01-31T09:00"),
        ("0 0 9 17W * *", "2026-01-16T09:00"),
        ("0 0 9 * * 5L", "2026-01-30T09:00"),
        ("0 0 9 * * 5#L", "2026-01-30T09:00"),
        ("0 0 9 * * 1#2", "2026-01-12T09:00"),
        ("0 0 9 8-14 * +MON", "2026-01-12T09:00"),
        ("5/20 0 9 * * *", "2026-01-01T09:00:05"),
    ] {
        let sandbox = Sandbox::new(&scheduled(schedule).replace("UTC", "Asia/Tokyo"));
        sandbox.run(&["next", "p", "-n", "1", "--from", "2026-01-01", "--tz", "Asia/Tokyo"]).succeeds().prints(first);
    }
}

#[test]
fn a_slot_that_was_slept_through_is_not_caught_up() {
    let server = Server::ok();
    let job = format!("name: p, schedule: '{}', function: f, endpoint: '{}'", daily_at(hours_ago(1)), server.url);
    let sandbox = Sandbox::new(&config(&job));
    sandbox.set_last_run(&["p"], hours_ago(2));
    Scheduler::start(&sandbox).wait_for("p: skipped", 1);
    assert!(server.requests().is_empty());
}

#[test]
fn a_tick_at_the_limit_is_skipped_and_logged() {
    let server = Server::answering(|_| None);
    let job = format!("name: p, schedule: '* * * * * *', function: f, endpoint: '{}'", server.url);
    let sandbox = Sandbox::new(&config(&format!("{job}, max_concurrent_runs: 2")));
    let scheduler = Scheduler::start(&sandbox);
    scheduler.wait_for("overlap: an earlier run was still going", 2);
    eventually("both calls have arrived", || server.requests().len() >= 2);
    assert_eq!(server.requests().len(), 2);

    let sandbox = Sandbox::new(&config(&format!("{job}, timeout_seconds: 1")));
    Scheduler::start(&sandbox).wait_for("timed out after 1s", 1);
}

#[test]
fn a_payload_file_is_found_beside_a_link_to_the_config() {
    let (server, sandbox) = (Server::ok(), Sandbox::empty());
    sandbox.write("real/jobs.yaml", config(&format!("{JOB}, endpoint: '{}', payload: {{ file: in }}", server.url)));
    symlink("real/jobs.yaml", sandbox.path("crestic.yaml")).unwrap();
    sandbox.write("real/in", "beside the config");
    sandbox.run(&["exec-pipeline", "p"]).succeeds();
    sandbox.write("in", "beside the link");
    sandbox.run(&["exec-pipeline", "p"]).succeeds();
    sandbox.run(&["validate"]).succeeds().says("timers look beside the config itself");
    let bodies: Vec<String> = server.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(bodies, ["beside the config", "beside the link"]);
}
