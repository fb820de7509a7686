//! Healthcheck pings.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::server::{Server, response};
use crate::support::{Sandbox, daily_at};

const RUN: &[&str] = &["exec-pipeline", "p"];
const KEY: &str = "0f8e1c52-7b0a-4c3d-9a55-6f2d8e4b1a90";

fn pinging(server: &Server, command: &str) -> Sandbox {
    Sandbox::with_pipeline(&format!(
        "cron: '* * * * *', healthcheck_url: '{}/ping/{KEY}/?create=1', env: {{ DB_PASSWORD: hunter2 }},
         jobs: [{{ type: command, name: j, command: {command:?} }}]",
        server.url
    ))
}

#[test]
fn start_and_result_carry_one_run_id() {
    for (command, code, suffix) in [("echo $CRESTIC_RUN_ID", 0, ""), ("echo $CRESTIC_RUN_ID; false", 1, "/fail")] {
        let server = Server::ok();
        let ran = pinging(&server, command).run(RUN).exits(code);
        assert_eq!(server.paths(), [format!("/ping/{KEY}/start"), format!("/ping/{KEY}{suffix}")]);
        for request in server.requests() {
            assert_eq!(
                (request.method.as_str(), request.query),
                ("POST", format!("create=1&rid={}", ran.stdout.trim()))
            );
        }
    }
}

#[test]
fn the_body_is_the_bounded_end_of_the_log_without_secrets() {
    let server = Server::ok();
    let sandbox = pinging(
        &server,
        "seq 100000; printf 'é\\377\\n'; echo $DB_PASSWORD https://u:pw9@h.test; cat crestic.yaml; echo last >&2; exit 7",
    );
    sandbox.run(RUN).fails();
    let body = &server.requests()[1].body;
    assert!(
        body.len() <= 10_000 && body.contains("exit status 7") && body.contains("100000\n") && body.contains("last"),
        "{body}"
    );
    let history = sandbox.run(&["history", "--json"]).stdout;
    assert!(["hunter2", KEY, "pw9"].iter().all(|secret| !body.contains(secret) && !history.contains(secret)), "{body}");
}

#[test]
fn cron_pings_only_when_asked_and_the_others_unless_told_not_to() {
    for (command, pings) in [
        (&["cron"][..], 0),
        (&["cron", "--healthcheck"], 2),
        (&["cron", "--healthcheck", "--dry-run"], 0),
        (&["exec-pipeline", "p", "--if-due"], 2),
        (&["exec-pipeline", "p", "--no-healthcheck"], 0),
    ] {
        let server = Server::ok();
        let sandbox = pinging(&server, "true");
        sandbox.write("crestic.yaml", sandbox.read("crestic.yaml").replace("* * * * *", &daily_at(chrono::Utc::now())));
        sandbox.run(command).succeeds();
        assert_eq!(server.requests().len(), pings, "{command:?}");
    }
}

#[test]
fn only_passing_trouble_is_retried_and_none_changes_the_result() {
    for (status, body, tries, warning) in [
        (201, "Created", 1, None),
        (200, "OK (not found)", 1, Some("not found")),
        (404, "not found", 1, Some("404")),
        (200, "OK (rate limited)", 3, Some("rate limited")),
        (503, "", 3, Some("503")),
    ] {
        let server = Server::answering(move |_| Some(response(status, "", body)));
        let ran = pinging(&server, "true").run(RUN).succeeds();
        assert_eq!(server.paths().iter().filter(|path| path.ends_with(KEY)).count(), tries, "{status} {body}");
        assert_eq!(ran.stderr.contains("warning"), warning.is_some());
        assert!(!ran.says(warning.unwrap_or_default()).stderr.contains(KEY));
    }
}

#[test]
fn a_server_that_hangs_does_not_keep_the_job_waiting_for_its_answer() {
    let count = AtomicUsize::new(0);
    let server =
        Server::answering(move |_| (count.fetch_add(1, Ordering::Relaxed) > 1).then(|| response(200, "", "OK")));
    let ran = pinging(&server, "echo job >&2").run(RUN).succeeds();
    assert!(ran.stderr.find("job\n").unwrap() < ran.stderr.find("start ping was not recorded").unwrap());
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_config_that_no_longer_parses_alerts_at_the_remembered_address() {
    let server = Server::ok();
    let sandbox = pinging(&server, "true");
    sandbox.run(RUN).succeeds();
    sandbox.write("crestic.yaml", "pipelines: [");
    sandbox.run(&["exec-pipeline", "p", "--if-due"]).fails();
    sandbox.run(&["cron", "--healthcheck"]).fails();
    assert_eq!(server.paths()[2..], [format!("/ping/{KEY}/fail"), format!("/ping/{KEY}/fail")]);
}
