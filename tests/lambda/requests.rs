//! The requests that crestic sends itself, and what it makes of the replies.

use chrono::SubsecRound;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::server::{Server, response};
use crate::support::{Ran, Sandbox, daily_at, eventually, hours_ago, signal};
use crate::watch::free_port;
use crate::{RUN, with_job};

fn calling(server: &Server, keys: &str) -> Sandbox {
    with_job(&format!("function: f, endpoint: '{}', {keys}", server.url))
}

fn events(server: &Server) -> Vec<Value> {
    server.requests().iter().map(|request| serde_json::from_str(&request.body).unwrap()).collect()
}

#[test]
fn the_default_event_is_a_scheduled_rules_with_the_slot_as_its_time() {
    let (server, slot) = (Server::ok(), hours_ago(3).trunc_subsecs(0));
    let sandbox = Sandbox::with_pipeline(&format!(
        "cron: '{}', jobs: [{{ type: lambda, function: f, endpoint: '{}', env: {{ AWS_REGION: eu-west-1 }} }}]",
        daily_at(slot),
        server.url
    ));
    sandbox.set_last_run(&["p"], hours_ago(5));
    sandbox.run(&["cron"]).succeeds();
    let event = &events(&server)[0];
    assert_eq!(uuid::Uuid::parse_str(event["id"].as_str().unwrap()).unwrap().get_version_num(), 4);
    let expected = json!({
        "version": "0", "id": event["id"], "detail-type": "Scheduled Event", "source": "aws.events",
        "account": "123456789012", "time": slot.format("%FT%TZ").to_string(), "region": "eu-west-1",
        "resources": ["arn:aws:events:eu-west-1:123456789012:rule/p"], "detail": {},
    });
    assert_eq!(*event, expected);
}

#[test]
fn a_retry_repeats_the_event_and_another_run_has_its_own() {
    let server = Server::answering(|_| Some(response(502, "", "")));
    let sandbox = calling(&server, "retries: 1, retry_delay: 10ms");
    for _ in 0..2 {
        sandbox.run(RUN).fails();
    }
    let events = events(&server);
    assert_eq!(events[0], events[1]);
    assert_ne!(events[1]["id"], events[2]["id"]);
}

#[test]
fn inline_json_keeps_its_order_types_and_digits() {
    for (written, sent) in [
        (
            "{ z: 1.10, a: [true, null, '5', no, 007], 3: { é: \"x\\n\" } }",
            r#"{"z":1.10,"a":[true,null,"5","no","007"],"3":{"é":"x\n"}}"#,
        ),
        (r#"'{ "kept": "as it is" }'"#, r#"{ "kept": "as it is" }"#),
        ("{}", "{}"),
    ] {
        let server = Server::ok();
        calling(&server, &format!("payload: {{ json: {written} }}")).run(RUN).succeeds();
        assert_eq!(server.requests()[0].body, sent);
    }
}

#[test]
fn a_payload_file_is_read_when_the_job_runs() {
    let server = Server::ok();
    let sandbox = Sandbox::with_pipeline(&format!(
        "jobs: [{{ type: command, command: 'cp next in || rm in' }},
                {{ type: lambda, function: f, endpoint: '{}', payload: {{ file: in }} }}]",
        server.url
    ));
    sandbox.run(&["validate"]).succeeds().says("warning: cannot read the payload file");
    sandbox.write("next", "one");
    sandbox.run(RUN).succeeds();
    sandbox.write("next", b"\xff");
    sandbox.run(RUN).fails().says("in: it is not UTF-8 text");
    std::fs::remove_file(sandbox.path("next")).unwrap();
    sandbox.run(RUN).fails().says("cannot read the payload file");
    assert_eq!(server.requests().iter().map(|request| &request.body).collect::<Vec<_>>(), ["one"]);
}

#[test]
fn a_large_payload_and_a_large_result_arrive_whole() {
    let server = Server::answering(|request| Some(response(200, "", &request.body)));
    let (sandbox, payload) = (calling(&server, "payload: { file: in }"), json!((0..400_000).collect::<Vec<_>>()));
    sandbox.write("in", payload.to_string());
    assert!(sandbox.run(RUN).succeeds().json() == payload);
}

#[test]
fn a_name_cannot_leave_its_place_in_the_path() {
    let server = Server::ok();
    with_job(&format!("function: '../a b?c:live', endpoint: '{}/base/'", server.url)).run(RUN).succeeds();
    assert_eq!(server.paths(), ["/base/2015-03-31/functions/..%2Fa%20b%3Fc:live/invocations"]);
}

#[test]
fn a_functions_error_fails_the_job_however_it_comes() {
    let error = r#"{"errorType":"Kind","errorMessage":"no luck"}"#;
    for (reply, message) in [
        (response(500, "", error), "no luck (Kind)"),
        (response(200, "X-Amz-Function-Error: Unhandled\r\n", r#"{"errorMessage":"no luck"}"#), "no luck"),
        (response(200, "", "Task timed out after 3.00 seconds"), "Task timed out after 3.00 seconds"),
        (response(307, "Location: /elsewhere\r\n", ""), "answered 307"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{".to_owned(), "the call to 127.0.0.1"),
        (String::new(), "the call to 127.0.0.1"),
    ] {
        let server = Server::answering(move |_| Some(reply.clone()));
        let sandbox = calling(&server, "");
        sandbox.run(RUN).fails().says(message);
        assert_eq!(sandbox.outcomes("p"), ["failed"]);
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn a_refused_connection_says_what_to_start() {
    let port = free_port();
    let ran = with_job(&format!("function: f, endpoint: '127.0.0.1:{port}'")).run(RUN);
    ran.fails().says(&format!("cannot connect to 127.0.0.1:{port}")).says("start `cargo lambda watch`");
}

#[test]
fn a_local_call_needs_no_path_and_takes_no_proxy() {
    let (server, proxy) = (Server::ok(), Server::ok());
    let sandbox = calling(&server, "");
    let mut command = sandbox.command(RUN);
    command.env("PATH", "").env("ALL_PROXY", &proxy.url);
    assert_eq!(Ran::from(command.output().unwrap()).succeeds().stdout, "OK\n");
    assert_eq!((server.requests().len(), proxy.requests().len()), (1, 0));
    assert_eq!(sandbox.history("p")[0]["jobs"][0]["details"], json!({ "function": "f", "status": 200 }));
}

#[test]
fn a_hung_call_ends_at_the_timeout_or_at_a_signal() {
    let server = Server::answering(|_| None);
    let sandbox = calling(&server, "");
    let mut runner = sandbox.spawn(RUN);
    eventually("the call arrives", || server.requests().len() == 1);
    signal(&runner, Signal::TERM);
    assert_eq!(runner.wait().unwrap().code(), Some(1));
    assert_eq!(sandbox.outcomes("p"), ["interrupted"]);

    let sandbox = calling(&server, "timeout: 300ms");
    sandbox.run(RUN).fails().says("timed out after 300ms");
    assert_eq!(sandbox.outcomes("p"), ["timed-out"]);
}

#[test]
fn a_dry_run_shows_the_call_and_makes_none() {
    let server = Server::ok();
    let ran = calling(&server, "payload: { json: [1] }").run(&["exec-pipeline", "p", "--dry-run"]);
    ran.succeeds().prints("would call the function f at 127.0.0.1").prints("for up to 15m, with [1]");
    assert!(server.requests().is_empty());
}
