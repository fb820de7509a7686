//! `crestic run`: keeping the time, and stopping.

mod clock;
mod reload;

use std::collections::HashSet;
use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::scheduler::Scheduler;
use crate::support::server::Server;
use crate::support::{BINARY, Sandbox, daily_at, eventually, hours_ago, is_running};

const EACH_SECOND: &str = "cron: '* * * * * *'";
const NOTE_SLOT: &str = "jobs: [{ type: command, command: echo $CRESTIC_SLOT >> slots }]";

/// Runs until the file `go` exists, or its folder is gone.
const HELD_JOB: &str = "jobs: [{ type: command, command:
    'echo $$ >> pids; while [ ! -e go -a -e crestic.yaml ]; do sleep 0.1; done' }]";

#[track_caller]
fn wait_for_lines(sandbox: &Sandbox, name: &str, count: usize) -> Vec<String> {
    eventually(&format!("`{name}` has {count} lines"), || sandbox.lines(name).len() >= count);
    sandbox.lines(name)
}

#[track_caller]
fn assert_no_repeats(slots: &[String]) {
    assert_eq!(slots.iter().collect::<HashSet<_>>().len(), slots.len(), "{slots:?}");
}

#[test]
fn it_logs_each_outcome_and_exits_0_whatever_the_jobs_did() {
    let server = Server::ok();
    let sandbox = Sandbox::new(&format!(
        "pipelines:
  - {{ name: good, {EACH_SECOND}, healthcheck_url: '{}/check', {NOTE_SLOT} }}
  - {{ name: bad, {EACH_SECOND}, jobs: [{{ type: command, command: exit 3 }}] }}
  - {{ name: slow, {EACH_SECOND}, overlap: skip, timeout: 2s, {HELD_JOB} }}
  - {{ name: by-hand, jobs: [{{ type: command, command: touch never }}] }}",
        server.url
    ));
    let mut scheduler = Scheduler::start(&sandbox);
    for line in ["good: starting for the slot", "good: succeeded", "bad: failed", "slow: timed-out", "slow: skipped"] {
        scheduler.wait_for(line, 1);
    }
    scheduler.signal(Signal::INT);
    scheduler.wait_for_clean_exit();
    assert!(!sandbox.path("never").exists());
    assert_eq!(server.paths()[..2], ["/check/start", "/check"]);
    let state: serde_json::Value = serde_json::from_slice(&fs::read(sandbox.state_file()).unwrap()).unwrap();
    assert!(state["pipelines"]["good"]["last_run"].as_str() >= sandbox.lines("slots").last().map(String::as_str));
}

#[test]
fn two_schedulers_and_cron_together_run_each_slot_once() {
    let sandbox = Sandbox::with_pipeline(&format!("{EACH_SECOND}, catch_up: all, {NOTE_SLOT}"));
    let (mut first, mut second) = (Scheduler::start(&sandbox), Scheduler::start(&sandbox));
    eventually("five slots have run", || sandbox.run(&["cron"]).code == Some(0) && sandbox.lines("slots").len() >= 5);
    first.stop();
    second.stop();
    let seconds = sandbox.lines("slots").into_iter().map(|slot| chrono::DateTime::parse_from_rfc3339(&slot).unwrap());
    assert!(seconds.map(|slot| slot.timestamp()).collect::<Vec<_>>().windows(2).all(|pair| pair[1] == pair[0] + 1));
}

#[test]
fn it_catches_up_at_the_start_and_then_sleeps() {
    let sandbox = Sandbox::with_pipeline(&format!("cron: '{}', {NOTE_SLOT}", daily_at(hours_ago(1))));
    sandbox.set_last_run(&["p"], hours_ago(72));
    let scheduler = Scheduler::start(&sandbox);
    scheduler.wait_for("p: succeeded", 1);
    assert_eq!(sandbox.outcomes("p"), ["missed", "succeeded"]);

    let switches = || -> Vec<String> {
        let threads = fs::read_dir(format!("/proc/{}/task", scheduler.child.id())).unwrap().flatten();
        let statuses: String =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok()).collect();
        statuses.lines().filter(|line| line.contains("ctxt_switches")).map(str::to_owned).collect()
    };
    eventually("no thread wakes for three seconds", || {
        let before = switches();
        sleep(Duration::from_secs(3));
        switches() == before
    });
}

#[test]
fn a_slot_waits_for_its_jitter() {
    let sandbox = Sandbox::with_pipeline("");
    let name = (0..).map(|number| format!("p{number}")).find(|name| {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        crestic::ledger::jitter_offset(Duration::from_secs(3), &host, name).num_seconds() == 2
    });
    let (name, slot) = (name.unwrap(), chrono::Utc::now() + Duration::from_secs(2));
    let pipeline = format!("{{ name: {name}, cron: '{}', jitter: 3s, {NOTE_SLOT} }}", daily_at(slot));
    sandbox.write("crestic.yaml", format!("pipelines: [{pipeline}]"));
    Scheduler::start(&sandbox).wait_for("succeeded", 1);
    let started: chrono::DateTime<chrono::Utc> =
        sandbox.history(&name)[0]["started"].as_str().unwrap().parse().unwrap();
    assert!(started.timestamp() >= slot.timestamp() + 2);
}

#[test]
fn more_pipelines_than_there_is_room_for_all_get_their_turn() {
    let cron = daily_at(chrono::Utc::now());
    let pipelines: String = (0..40).map(|n| format!("  - {{ name: p{n}, cron: '{cron}', {NOTE_SLOT} }}\n")).collect();
    let sandbox = Sandbox::new(&format!("pipelines:\n{pipelines}"));
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -n 100; exec "$0" run"#, BINARY]).current_dir(sandbox.root());
    let scheduler = Scheduler::start_with(&sandbox, command.env("HOME", sandbox.root()).env("TZ", "UTC"));
    scheduler.wait_for("succeeded", 40);
    assert_eq!(sandbox.lines("slots").len(), 40);
}

#[test]
fn the_first_signal_lets_a_job_finish_and_starts_no_other() {
    let sandbox = Sandbox::with_pipeline(&format!("{EACH_SECOND}, {HELD_JOB}"));
    let mut scheduler = Scheduler::start(&sandbox);
    scheduler.wait_for("the next one waits", 1);
    scheduler.signal(Signal::TERM);
    scheduler.wait_for("stopping: waiting up to 30s for p", 1);
    sandbox.write("go", "");
    scheduler.wait_for_clean_exit();
    assert_eq!(sandbox.lines("pids").len(), 1);
    assert_eq!(sandbox.outcomes("p").last().unwrap(), "succeeded");
}

#[test]
fn a_second_signal_or_the_time_limit_ends_the_job() {
    for (limit, second_signal) in [("1h", Some(Signal::INT)), ("500ms", None)] {
        let sandbox = Sandbox::with_pipeline(&format!("{EACH_SECOND}, hooks: {{ always: touch clean }}, {HELD_JOB}"));
        let mut scheduler = Scheduler::start_with(&sandbox, &mut sandbox.command(&["run", "--stop-timeout", limit]));
        let job = wait_for_lines(&sandbox, "pids", 1).remove(0);
        scheduler.signal(Signal::INT);
        scheduler.wait_for("stopping: waiting", 1);
        sleep(Duration::from_millis(200));
        second_signal.into_iter().for_each(|signal| scheduler.signal(signal));
        scheduler.wait_for_clean_exit();
        assert!(!is_running(&job) && sandbox.path("clean").exists());
        assert_eq!(sandbox.outcomes("p").last().unwrap(), "interrupted");
    }
}

#[test]
#[ignore = "needs root"]
fn as_pid_1_it_reaps_orphans_keeps_exit_statuses_and_heeds_signals() {
    let job = "'(sleep 0.1 &); ps -eo stat= | grep -c Z >> zombies; exit 7'";
    let sandbox = Sandbox::with_pipeline(&format!("{EACH_SECOND}, jobs: [{{ type: command, command: {job} }}]"));
    let mut command = Command::new("unshare");
    command.args(["--pid", "--mount-proc", "--kill-child", BINARY, "run"]).current_dir(sandbox.root());
    let mut scheduler = Scheduler::start_with(&sandbox, command.env("HOME", sandbox.root()));
    scheduler.wait_for("exit status 7", 4);
    eventually("a job sees no zombie", || sandbox.lines("zombies")[3..].contains(&"0".to_owned()));

    let init = Command::new("pgrep").args(["-P", &scheduler.child.id().to_string()]).output().unwrap().stdout;
    let init = Pid::from_raw(String::from_utf8(init).unwrap().trim().parse().unwrap()).unwrap();
    kill_process(init, Signal::HUP).unwrap();
    scheduler.wait_for("reloaded", 1);
    kill_process(init, Signal::TERM).unwrap();
    scheduler.wait_for_clean_exit();
}
