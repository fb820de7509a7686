//! Jobs, hooks and their surroundings.

use std::io::Read;
use std::process::Stdio;

use rustix::process::Signal;

use crate::support::{Sandbox, eventually, is_running, signal};

const RUN: &[&str] = &["exec-pipeline", "p"];

const ALL_HOOKS: &str = r#"hooks: { before: echo before >> log, success: echo success >> log,
    failure: 'echo "failure $CRESTIC_EXIT_CODE $CRESTIC_ERROR" >> log', always: echo always >> log }"#;

#[test]
fn jobs_run_in_order_until_one_fails() {
    let sandbox = Sandbox::with_pipeline(&format!(
        "{ALL_HOOKS}, jobs: [{{ type: command, command: echo one >> log }},
            {{ type: command, name: two, command: exit 3, hooks: {{ failure: echo own >> log }} }},
            {{ type: command, command: echo three >> log }}]"
    ));
    sandbox.run(RUN).fails().says("job `two`: exit status 3");
    assert_eq!(sandbox.lines("log"), ["before", "one", "own", "failure 3 job `two`: exit status 3", "always"]);
    let record = &sandbox.history("p")[0];
    assert_eq!(record["outcome"], "failed");
    assert!(record["slot"].is_null());
    assert_eq!(record["jobs"].as_array().unwrap().len(), 2);
}

#[test]
fn any_hook_but_failure_can_fail_a_run() {
    for (hook, log) in [("before", vec!["failure"]), ("success", vec!["job"]), ("always", vec!["job"])] {
        let sandbox = Sandbox::with_pipeline(&format!(
            "hooks: {{ {hook}: ['false', echo later >> log], failure: echo failure >> log }},
             jobs: [{{ type: command, command: echo job >> log }}]"
        ));
        sandbox.run(RUN).fails().says(&format!("{hook} hook 1: exit status 1"));
        assert_eq!(sandbox.lines("log"), log);
    }
}

#[test]
fn the_nearest_setting_of_a_variable_wins() {
    let sandbox = Sandbox::with_pipeline(
        r#"env_file: outer.env, env: { B: pipeline, C: pipeline }, jobs: [{ type: command, name: j, workdir: ~/sub,
           env_file: inner.env, env: { D: $job }, command: 'echo $A $B $C $D $CRESTIC_JOB_NAME ${CRESTIC_SLOT-none} > out' }]"#,
    );
    sandbox.write("outer.env", "A=file\nB=file\n");
    sandbox.write("inner.env", "\u{feff}export C=\"inner\"\r\nD=inner\r\n");
    sandbox.write("sub/out", "");
    assert!(sandbox.command(RUN).env("CRESTIC_SLOT", "inherited").output().unwrap().status.success());
    assert_eq!(sandbox.read("sub/out"), "file pipeline inner $job p/j none\n");
}

#[test]
fn a_list_is_run_without_a_shell_and_output_keeps_its_stream() {
    let sandbox = Sandbox::with_pipeline(
        "jobs: [{ type: command, command: [echo, '$HOME; *'] }, { type: command, command: cat >&2, stdin: typed }]",
    );
    assert_eq!(sandbox.run(RUN).succeeds().says("typed").stdout, "$HOME; *\n");
}

#[test]
fn what_cannot_start_is_named() {
    Sandbox::with_pipeline("jobs: [{ type: command, command: [no-such-program] }]")
        .run(RUN)
        .fails()
        .says("`no-such-program`");
    Sandbox::with_pipeline("workdir: gone, jobs: [{ type: command, command: 'true' }]")
        .run(RUN)
        .fails()
        .says("no working folder");
    let sandbox = Sandbox::with_pipeline(&format!("env_file: gone.env, {ALL_HOOKS}"));
    sandbox.run(RUN).fails().says("gone.env");
    assert!(sandbox.lines("log")[0].starts_with("failure 1 cannot read"));
}

#[test]
fn a_timeout_ends_the_whole_group_politely_first() {
    for (outer, inner) in [("timeout: 1s,", ""), ("", "timeout: 1s,")] {
        let sandbox = Sandbox::with_pipeline(&format!(
            "{outer} {ALL_HOOKS}, jobs: [{{ {inner} type: command, name: j,
                command: 'trap \"echo asked >> log; exit 0\" TERM; sleep 999 & echo $! > pid; wait' }}]"
        ));
        sandbox.run(RUN).fails();
        assert!(!is_running(&sandbox.read("pid")));
        assert_eq!(sandbox.lines("log"), ["before", "asked", "failure 124 job `j`: timed out after 1s", "always"]);
        assert_eq!(sandbox.outcomes("p"), ["timed-out"]);
    }
}

#[test]
fn a_job_that_ignores_the_polite_signal_is_killed() {
    let sandbox = Sandbox::with_pipeline(
        "timeout: 1s, jobs: [{ type: command, command: 'trap \"\" TERM; sleep 999 & echo $! > pid; wait' }]",
    );
    sandbox.run(RUN).fails();
    assert!(!is_running(&sandbox.read("pid")));
}

#[test]
fn only_the_failed_job_is_retried_with_doubling_waits() {
    let sandbox = Sandbox::with_pipeline(
        "jobs: [{ type: command, command: echo first >> log }, { type: command, retries: 5, retry_delay: 20ms,
            command: 'echo try >> log; test $(wc -l < log) = 4' }]",
    );
    sandbox.run(RUN).succeeds().says("retry 1 of 5 in 20ms").says("retry 2 of 5 in 40ms");
    assert_eq!(sandbox.lines("log"), ["first", "try", "try", "try"]);
    assert_eq!(sandbox.history("p")[0]["jobs"][1]["attempts"], 3);
}

#[test]
fn sigterm_stops_the_job_and_cleans_up() {
    let sandbox = Sandbox::with_pipeline(&format!(
        "{ALL_HOOKS}, jobs: [{{ type: command, name: j, retries: 3, command: 'sleep 999 & echo $! > pid; wait' }}]"
    ));
    let mut runner = sandbox.spawn(RUN);
    eventually("the job runs", || !sandbox.read("pid").is_empty());
    signal(&runner, Signal::TERM);
    assert_eq!(runner.wait().unwrap().code(), Some(1));
    assert!(!is_running(&sandbox.read("pid")));
    assert_eq!(sandbox.lines("log"), ["before", "failure 143 job `j`: interrupted by a signal", "always"]);
    assert_eq!(sandbox.outcomes("p"), ["interrupted"]);
}

#[test]
fn a_child_that_keeps_the_output_open_holds_nothing_up() {
    let sandbox = Sandbox::with_pipeline("jobs: [{ type: command, command: 'sleep 60 & echo $! > pid' }]");
    sandbox.run(RUN).succeeds();
    let pid = sandbox.read("pid");
    assert!(is_running(&pid));
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), Signal::TERM)
        .unwrap();
}

#[test]
fn a_gigabyte_of_output_passes_with_flat_memory() {
    let sandbox = Sandbox::with_pipeline(
        "jobs: [{ type: command, command: 'head -c 1073741824 /dev/zero; grep VmHWM /proc/$PPID/status > peak' }]",
    );
    let mut runner = sandbox.command(RUN).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    assert_eq!(std::io::copy(runner.stdout.as_mut().unwrap(), &mut std::io::sink()).unwrap(), 1 << 30);
    assert!(runner.wait().unwrap().success());
    let kibibytes: u32 = sandbox.read("peak").split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(kibibytes < 40_000, "{kibibytes} KiB");
}

#[test]
fn a_reader_that_leaves_does_not_fail_the_job() {
    let sandbox = Sandbox::with_pipeline("jobs: [{ type: command, command: 'seq 200000 && touch done' }]");
    let mut runner = sandbox.command(RUN).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    runner.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    assert!(runner.wait().unwrap().success());
    assert!(sandbox.path("done").exists());
}

#[test]
fn a_dry_run_changes_nothing() {
    let sandbox = Sandbox::with_pipeline(&format!(
        "cron: '* * * * *', {ALL_HOOKS}, jobs: [{{ type: command, command: touch log }}]"
    ));
    for command in [&["exec-pipeline", "p"][..], &["exec-pipeline", "p", "--if-due"], &["cron"]] {
        sandbox.run(&[command, &["--dry-run"]].concat()).succeeds().prints("touch log");
    }
    assert_eq!(std::fs::read_dir(sandbox.root()).unwrap().count(), 1);
}
