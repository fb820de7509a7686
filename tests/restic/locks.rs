//! The queue for a repository, and restic's own locks.

use std::process::Child;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::rig::{Rig, with_each_restic};
use crate::support::{eventually, is_running, signal};

/// A backup that lasts until the file `go` exists.
pub const SLOW_JOB: &str =
    "{ type: backup, to: a, stdin_command: 'echo first; until test -e go; do sleep 0.1; done; echo last' }";

pub fn start_slow_backup(rig: &Rig) -> Child {
    let before = rig.locks("a").len();
    let runner = rig.spawn(&["exec-pipeline", "p"], "slow.log");
    eventually("restic has its lock", || rig.locks("a").len() > before);
    runner
}

/// A wrapper that does not `exec`.
const WRAPPER: &str = r#""$REAL" "$@"; exit $?"#;

/// As a power cut would.
pub fn kill_with_its_restic(mut runner: Child) {
    let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", runner.id())).unwrap();
    signal(&runner, Signal::STOP);
    for pid in children.split_whitespace() {
        kill_process_group(Pid::from_raw(pid.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
        eventually("it has died", || !is_running(pid));
    }
    runner.kill().unwrap();
    runner.wait().unwrap();
}

#[test]
#[ignore = "needs restic"]
fn other_configs_and_commands_wait_their_turn() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.configure("", SLOW_JOB);
        std::os::unix::fs::symlink("a", rig.path("b")).unwrap();
        let other = Rig::config("", &["name: q, jobs: [{ type: check, to: b }]"]);
        rig.write("other.yaml", format!("state_dir: elsewhere\n{other}"));

        let first = start_slow_backup(rig);
        let wait = |log: &str, arguments: &[&str]| {
            let runner = rig.spawn(arguments, log);
            eventually("it waits", || rig.read(log).contains("waiting for the repository"));
            runner
        };
        let timed = wait("timed.log", &["-c", "other.yaml", "exec-pipeline", "q"]);
        let by_hand = wait("by-hand.log", &["check", "-r", "a"]);
        let mut impatient = wait("impatient.log", &["exec", "-r", "a", "prune"]);
        signal(&impatient, Signal::INT);
        assert_eq!(impatient.wait().unwrap().code(), Some(1));
        rig.run(&["exec", "-r", "a", "--", "snapshots", "--no-lock"]).succeeds();

        rig.write("go", "");
        assert!([first, timed, by_hand].iter_mut().all(|runner| runner.wait().unwrap().success()));
    });
}

#[test]
#[ignore = "needs restic"]
fn a_stopped_restic_removes_its_lock() {
    with_each_restic(|rig| {
        rig.create("a");
        std::fs::File::create(rig.path("data/huge")).unwrap().set_len(1 << 40).unwrap();
        for job in [SLOW_JOB, "{ type: backup, from: data, to: a }"] {
            rig.configure("", job);
            let mut runner = start_slow_backup(rig);
            // 0.14 arranges for the lock's removal only a moment after taking it.
            std::thread::sleep(std::time::Duration::from_secs(1));
            signal(&runner, Signal::TERM);
            assert_eq!(runner.wait().unwrap().code(), Some(1));
            assert!(rig.read("slow.log").contains("signal interrupt received"), "{}", rig.read("slow.log"));
            assert!(rig.locks("a").is_empty() && rig.snapshots("a").is_empty());
            assert_eq!(rig.last_job()["outcome"], "interrupted");
        }
    });
}

#[test]
#[ignore = "needs restic"]
fn only_the_lock_of_crestics_own_killed_run_is_cleared() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.configure("", SLOW_JOB);
        let strangers = rig.leave_stale_lock("a");
        kill_with_its_restic(start_slow_backup(rig));
        assert_eq!(rig.locks("a").len(), 2);

        rig.write("go", "");
        rig.back_up().fails().says("cleared the lock").says("crestic unlock -r a");
        assert_eq!(rig.locks("a"), [strangers]);
        rig.run(&["unlock", "--all"]).fails().says("repository b");
        rig.back_up().succeeds();
    });
}

#[test]
#[ignore = "needs restic"]
fn a_killed_runner_leaves_no_half_dump_and_the_next_run_succeeds() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.configure("", SLOW_JOB);
        let mut runner = start_slow_backup(rig);
        runner.kill().unwrap();
        runner.wait().unwrap();
        rig.configure("", "{ type: backup, from: data, to: a }");
        rig.back_up().succeeds();
        assert_eq!((rig.snapshots("a").len(), rig.locks("a").len()), (1, 0));
    });
}

#[test]
#[ignore = "needs restic"]
fn a_killed_runs_lock_is_cleared_behind_a_wrapper_too() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.wrap(WRAPPER);
        rig.configure("", SLOW_JOB);
        kill_with_its_restic(start_slow_backup(rig));
        rig.write("go", "");
        rig.back_up().succeeds().says("cleared the lock");
    });
}

#[test]
#[ignore = "needs restic"]
fn a_killed_runner_takes_the_restic_behind_a_wrapper_with_it() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.wrap(r#"sh -c 'echo $$ > pid; exec "$@"' - "$REAL" "$@"; exit $?"#);
        rig.configure("", SLOW_JOB);
        let mut runner = start_slow_backup(rig);
        runner.kill().unwrap();
        runner.wait().unwrap();
        // With no runner, nothing would know whether the dump has ended well.
        std::thread::sleep(std::time::Duration::from_secs(1));
        rig.write("go", "");
        eventually("restic has ended", || !is_running(rig.read("pid").trim()));
        assert!(rig.snapshots("a").is_empty());
        rig.back_up().succeeds();
    });
}

#[test]
#[ignore = "needs restic"]
fn a_run_that_is_stopped_just_as_restic_takes_its_lock_leaves_none() {
    with_each_restic(|rig| {
        rig.create("a");
        rig.configure("", "{ type: check, to: a }");
        let mut runner = start_slow_backup(rig);
        signal(&runner, Signal::TERM);
        assert_eq!(runner.wait().unwrap().code(), Some(1));
        assert!(rig.locks("a").is_empty(), "{}", rig.read("slow.log"));
    });
}
