//! Reloading the config.

use std::fs;
use std::os::unix::fs::symlink;

use rustix::process::Signal;

use super::{EACH_SECOND, HELD_JOB, NOTE_SLOT, assert_no_repeats, wait_for_lines};
use crate::support::Sandbox;
use crate::support::scheduler::Scheduler;

/// A config that adds a line to the file `mark` every second.
fn marking(mark: &str) -> String {
    format!("pipelines: [{{ name: p, {EACH_SECOND}, jobs: [{{ type: command, command: echo >> ~/{mark} }}] }}]")
}

#[test]
fn every_way_of_saving_is_noticed() {
    let sandbox = Sandbox::new(&marking("first"));
    let _scheduler = Scheduler::start(&sandbox);
    let put_in_place = |from: &str, to: &str| fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
    let link = |name: &str, target: &str| {
        symlink(target, sandbox.path("new-link")).unwrap();
        put_in_place("new-link", name);
    };
    let saves: [&dyn Fn(String); 6] = [
        &|text| sandbox.write("crestic.yaml", text),
        &|text| {
            sandbox.write("new", text);
            put_in_place("new", "crestic.yaml");
        },
        &|text| {
            fs::remove_file(sandbox.path("crestic.yaml")).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(400));
            sandbox.write("crestic.yaml", text);
        },
        &|text| {
            sandbox.write("one/jobs.yaml", text);
            link("current", "one");
            link("crestic.yaml", "current/jobs.yaml");
        },
        &|text| sandbox.write("one/jobs.yaml", text),
        &|text| {
            sandbox.write("two/jobs.yaml", text);
            link("current", "two");
        },
    ];
    for (index, save) in saves.iter().enumerate() {
        let mark = format!("mark-{index}");
        save(marking(&mark));
        wait_for_lines(&sandbox, &mark, 1);
    }
}

#[test]
fn an_invalid_config_leaves_the_old_one_running() {
    let sandbox = Sandbox::new(&marking("old"));
    let scheduler = Scheduler::start(&sandbox);
    sandbox.write("crestic.yaml", marking("new").replace("cron", "corn"));
    scheduler.wait_for("keeping the previous config", 1);
    assert!(scheduler.log().contains("did you mean `cron`?"));
    wait_for_lines(&sandbox, "old", sandbox.lines("old").len() + 2);
    sandbox.write("crestic.yaml", marking("new"));
    wait_for_lines(&sandbox, "new", 1);
}

#[test]
fn reloads_on_sighup_neither_lose_nor_repeat_a_slot() {
    let sandbox = Sandbox::with_pipeline(&format!("{EACH_SECOND}, catch_up: all, {NOTE_SLOT}"));
    let mut scheduler = Scheduler::start(&sandbox);
    let mut reloads = 0;
    while sandbox.lines("slots").len() < 4 {
        scheduler.signal(Signal::HUP);
        reloads += 1;
        scheduler.wait_for("reloaded", reloads);
    }
    scheduler.stop();
    assert_no_repeats(&sandbox.lines("slots"));
    assert!(sandbox.outcomes("p").iter().all(|outcome| outcome == "succeeded"));
}

#[test]
fn a_running_job_outlives_its_schedule_and_does_not_bring_it_back() {
    let sandbox = Sandbox::with_pipeline(&format!("{EACH_SECOND}, {HELD_JOB}"));
    let mut scheduler = Scheduler::start(&sandbox);
    scheduler.wait_for("the next one waits", 1);
    sandbox.write("crestic.yaml", format!("pipelines: [{{ name: p, cron: '0 0 29 2 *', {NOTE_SLOT} }}]"));
    scheduler.wait_for("reloaded", 1);
    sandbox.write("go", "");
    scheduler.wait_for("p: succeeded", 1);
    std::thread::sleep(std::time::Duration::from_secs(2));
    scheduler.stop();
    assert_eq!((sandbox.lines("pids").len(), sandbox.lines("slots").len()), (1, 0));
    assert!(fs::read_to_string(sandbox.state_file()).unwrap().contains("29 2"));
    assert!(scheduler.log().contains("the schedule changed before it could run"));
}
