//! Both back ends against a real `cargo lambda watch`, by hand, from `crestic run` and from a timer.

use std::process::Command;

use serde_json::Value;

use crate::support::guest::in_guest;
use crate::support::scheduler::Scheduler;
use crate::support::server::Server;
use crate::support::{Ran, Sandbox, eventually};
use crate::watch::{self, EVENT, FUNCTION, Watch};
use crate::{RUN, with_job};

const BACKENDS: [&str; 2] = ["http", "cargo-lambda"];

/// A pipeline for each way that a call can go. A function serves one call at a time, so slow ones get their own.
struct Scenarios {
    config: String,
    _watches: [Watch; 3],
}

impl Scenarios {
    fn new(backend: &str) -> Self {
        let watches = [(); 3].map(|()| Watch::start());
        let [quick, hanging, slow] = &watches;
        let path = watch::search_path();
        let pipeline = |name: &str, policy: &str, watch: &Watch, job: &str| {
            format!(
                "  - {{ name: {name}, catch_up: none, overlap: skip, {policy}, env: {{ PATH: {path:?} }},
      jobs: [{{ type: lambda, function: {FUNCTION}, backend: {backend}, endpoint: '{}', {job} }}] }}\n",
                watch.endpoint()
            )
        };
        let detail = |detail: &str| format!("payload: {{ json: {{ source: a, detail-type: b, detail: {detail} }} }}");
        let every_third = "cron: '*/3 * * * * *'";
        let config = [
            "pipelines:\n".to_owned(),
            pipeline("good", every_third, quick, "payload: { generate_eventbridge_scheduled_event: true }"),
            pipeline("bad", every_third, quick, &detail("{ fail: the books do not balance }")),
            pipeline("hung", every_third, hanging, &format!("timeout: 1s, {}", detail("{ sleep: 600 }"))),
            pipeline("busy", "cron: '* * * * * *', max_concurrent_runs: 2", slow, &detail("{ sleep: 4 }")),
        ]
        .concat();
        Self { config, _watches: watches }
    }
}

/// Waits until each scenario has had its outcome, and checks what history and `log` say of it.
fn check_scenarios(history: impl Fn(&str) -> Vec<Value>, log: impl Fn() -> String) {
    let with_outcome = |name: &str, outcome: &str, count: usize| {
        let mut found = Vec::new();
        eventually(&format!("`{name}` has {outcome} {count} times"), || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            found = history(name);
            found.retain(|record| record["outcome"] == outcome);
            found.len() >= count
        });
        found
    };
    let reason = |record: &Value| record["reason"].as_str().unwrap().to_owned();

    let slot = &with_outcome("good", "succeeded", 1)[0]["slot"];
    let understood = format!(r#":rule/good"],"source":"aws.events","time":{slot}"#);
    eventually("the function's result is in the log", || log().contains(&understood));
    assert!(reason(&with_outcome("bad", "failed", 1)[0]).contains("the books do not balance"));
    assert!(reason(&with_outcome("hung", "timed-out", 1)[0]).contains("timed out after 1s"));

    let runs = with_outcome("busy", "succeeded", 3);
    let time = |run: &Value, key: &str| run[key].as_str().unwrap().parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    let going_at = |at| runs.iter().filter(|run| time(run, "started") <= at && at < time(run, "finished")).count();
    assert_eq!(runs.iter().map(|run| going_at(time(run, "started"))).max(), Some(2));
    assert!(with_outcome("busy", "skipped", 1).iter().any(|record| reason(record).contains("overlap")));
    eventually("the skip is in the log", || log().contains("busy: skipped"));
}

fn in_the_foreground(backend: &str) {
    let scenarios = Scenarios::new(backend);
    let sandbox = Sandbox::new(&scenarios.config);
    let mut scheduler = Scheduler::start_with(&sandbox, &mut sandbox.command(&["run", "--stop-timeout", "0"]));
    check_scenarios(|name| sandbox.history(name), || scheduler.log());
    scheduler.stop();
}

fn from_a_timer(backend: &str) {
    in_guest("", |root| {
        let scenarios = Scenarios::new(backend);
        root.write("crestic.yaml", &scenarios.config);
        root.crestic(&["install-units"]).succeeds();
        check_scenarios(|name| root.history(name), || root.shell("journalctl -o cat").stdout);
        root.crestic(&["uninstall-units"]).succeeds();
    });
}

#[test]
#[ignore = "needs cargo-lambda"]
fn run_calls_a_function_itself() {
    in_the_foreground("http");
}

#[test]
#[ignore = "needs cargo-lambda"]
fn run_calls_a_function_through_cargo_lambda() {
    in_the_foreground("cargo-lambda");
}

#[test]
#[ignore = "needs cargo-lambda, root and systemd"]
fn a_timer_calls_a_function_itself() {
    from_a_timer("http");
}

#[test]
#[ignore = "needs cargo-lambda, root and systemd"]
fn a_timer_calls_a_function_through_cargo_lambda() {
    from_a_timer("cargo-lambda");
}

fn run_with_cargo_lambda(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    sandbox.command(arguments).env("PATH", watch::search_path()).output().unwrap().into()
}

#[test]
#[ignore = "needs cargo-lambda"]
fn what_watch_refuses_fails_the_job_with_the_cause() {
    let watch = Watch::start();
    for backend in BACKENDS {
        for (keys, cause) in [
            ("function: nope".to_owned(), "doesn't exist as a binary in your project"),
            ("function: --remote".to_owned(), "doesn't exist as a binary in your project"),
            (format!("function: {FUNCTION}, payload: {{ json: {{}} }}"), "missing field `detail-type`"),
        ] {
            let sandbox = with_job(&format!("backend: {backend}, endpoint: '{}', {keys}", watch.endpoint()));
            run_with_cargo_lambda(&sandbox, RUN).fails();
            let reason = sandbox.history("p")[0]["reason"].to_string();
            assert!(reason.contains(cause), "{reason}");
        }
    }
}

#[test]
#[ignore = "needs cargo-lambda"]
fn the_request_is_the_one_that_cargo_lambda_sends() {
    let server = Server::ok();
    for backend in BACKENDS {
        let keys = format!("function: f, backend: {backend}, endpoint: '{}', payload: {{ file: in }}", server.url);
        let sandbox = with_job(&keys);
        sandbox.write("in", " not JSON: é\r\n");
        assert_eq!(run_with_cargo_lambda(&sandbox, RUN).succeeds().stdout, "OK\n");
    }
    let seen = server.requests().into_iter().map(|mut request| {
        request.headers.sort();
        format!("{request:?}")
    });
    let [ours, theirs] = <[String; 2]>::try_from(seen.collect::<Vec<_>>()).unwrap();
    assert_eq!(ours, theirs);
}

#[test]
#[ignore = "needs cargo-lambda, root and systemd"]
fn port_9000_is_found_on_either_loopback() {
    // The guest has a network of its own.
    in_guest("", |_| {
        let job =
            |backend| format!("  - {{ name: {backend}, schedule: '0 0 9 * * *', function: _, backend: {backend} }}\n");
        let sandbox = Sandbox::new(&format!("timezone: UTC\njobs:\n{}", BACKENDS.map(job).concat()));
        let call = |backend| run_with_cargo_lambda(&sandbox, &["exec-pipeline", backend]);
        for backend in BACKENDS {
            call(backend).fails().says("start `cargo lambda watch`");
        }
        let has_ipv6 = std::net::TcpListener::bind("[::1]:0").is_ok();
        for address in ["127.0.0.1"].into_iter().chain(has_ipv6.then_some("::1")) {
            let _watch = Watch::start_on(address, 9000);
            for backend in BACKENDS {
                assert!(!call(backend).succeeds().prints("aws.events").stderr.contains("refused"));
            }
        }
    });
}

#[test]
#[ignore = "needs cargo-lambda, root and systemd"]
fn a_pipelines_user_can_send_only_what_that_user_can_read() {
    in_guest("useradd -m worker", |root| {
        let watch = Watch::start();
        Ran::from(Command::new("cp").arg(watch::program()).arg("/usr/bin").output().unwrap()).succeeds();
        root.write("/srv/event.json", EVENT);
        for backend in BACKENDS {
            let job = format!("type: lambda, function: _, backend: {backend}, endpoint: '{}'", watch.endpoint());
            root.write_pipeline(&format!(
                "user: worker, workdir: /, jobs: [{{ {job} }}, {{ {job}, payload: {{ file: /srv/event.json }} }}]"
            ));
            root.shell("chmod 644 /srv/event.json").succeeds();
            root.crestic(RUN).succeeds().prints("aws.events").prints(r#""source":"test""#);
            root.shell("chmod 600 /srv/event.json").succeeds();
            root.crestic(RUN).fails().says("cannot read the payload file").says("Permission denied");
        }
    });
}
