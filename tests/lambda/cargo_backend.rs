//! How `backend: cargo-lambda` runs its command, seen by a script that stands in for cargo.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::{Ran, Sandbox, is_running};
use crate::{RUN, with_job};

/// Runs a job with these keys. Each call's arguments are a line of `calls`.
fn run(keys: &str, script: &str) -> (Sandbox, Ran) {
    let sandbox = with_job(&format!("backend: cargo-lambda, {keys}"));
    sandbox.write("in.json", "{}");
    sandbox.write("bin/cargo", format!("#!/bin/sh\necho \"$*\" >> calls\n{script}\n"));
    fs::set_permissions(sandbox.path("bin/cargo"), Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", sandbox.path("bin").display());
    let ran = sandbox.command(RUN).env("PATH", path).output().unwrap().into();
    (sandbox, ran)
}

#[test]
fn the_arguments_are_ryacrons_and_then_the_users() {
    let (sandbox, ran) = run("function: f, payload: { file: in.json }, args: [--remote, -a, live]", "echo result");
    assert_eq!(ran.succeeds().stdout, "result\n");
    let file = sandbox.path("in.json").canonicalize().unwrap();
    assert_eq!(sandbox.lines("calls"), [format!("lambda invoke f --data-file {} --remote -a live", file.display())]);
}

#[test]
fn a_generated_event_lies_in_a_file_only_during_the_call() {
    let (sandbox, ran) = run("function: f, endpoint: 'http://[::1]:9001'", r#"echo "$5" > path; cat "$5""#);
    ran.succeeds().prints(r#""source":"aws.events""#);
    assert!(sandbox.read("calls").ends_with(" --invoke-address ::1 --invoke-port 9001\n"));
    assert!(!Path::new(sandbox.read("path").trim()).exists());
}

#[test]
fn an_error_fails_the_job_even_if_the_command_exits_0() {
    for (printed, message) in [
        (r#"{"errorType":"Kind","errorMessage":"no luck"}"#, "the function failed: no luck"),
        ("Task timed out after 3.00 seconds", "the function failed: Task timed out"),
    ] {
        run("function: f", &format!("echo '{printed}'")).1.fails().says(message);
    }
}

#[test]
fn a_function_that_itself_cannot_connect_is_not_called_twice() {
    let script = r"printf 'Error: Db\n\n  × tcp connect error: Connection\n  │ refused\n' >&2; exit 1";
    let (sandbox, ran) = run("function: f", script);
    ran.fails().says("exit status 1: Db: tcp connect error: Connection refused");
    assert_eq!(sandbox.lines("calls").len(), 1);
}

#[test]
fn a_timeout_ends_the_command() {
    let (sandbox, ran) = run("function: f, timeout: 2s", "echo $$ > pid; exec sleep 600");
    ran.fails().says("timed out after 2s");
    assert!(!is_running(&sandbox.lines("pid")[0]));
}

#[test]
fn a_missing_command_is_reported_before_and_at_the_run() {
    let sandbox = with_job("function: f, backend: cargo-lambda");
    let without_path = |arguments| Ran::from(sandbox.command(arguments).env("PATH", "").output().unwrap());
    without_path(&["validate"]).says("found no program `cargo-lambda`");
    without_path(RUN).fails().says("found neither `cargo` nor `cargo-lambda`");
}
