//! The keys of a Lambda job.

use crate::support::Sandbox;
use crate::with_job;

#[test]
fn each_fault_has_its_place_and_cause() {
    for (keys, message) in [
        ("name: x", "`function` is missing"),
        ("function: ' '", "not a function's name"),
        ("function: ..", "not a function's name"),
        ("function: f, payload: {}", "exactly one of"),
        ("function: f, payload: { generate_eventbridge_scheduled_event: false }", "exactly one of"),
        ("function: f, payload: { json: {}, generate_eventbridge_scheduled_event: true }", "exactly one of"),
        ("function: f, payload: { json: {}, file: crestic.yaml }", "exactly one of"),
        ("function: f, payload: { flie: crestic.yaml }", "did you mean `file`?"),
        ("function: f, payload: { file: none.json }", "none.json: No such file"),
        ("function: f, payload: { file: . }", "not a regular file"),
        ("function: f, payload: { json: '{\"a\":' }", "this text is not JSON"),
        ("function: f, payload: { json: { a: 1, a: 2 } }", "given twice"),
        ("function: f, endpoint: 9000", "not an http or https address"),
        ("function: f, backend: cargo_lambda", "did you mean `cargo-lambda`?"),
        ("function: f, args: [--remote]", "add `backend: cargo-lambda`"),
        ("function: f, backend: cargo-lambda, args: [--data-ascii=x]", "under `payload`"),
        ("function: f, backend: cargo-lambda, args: [--remote], endpoint: '127.0.0.1:1'", "calls AWS"),
        ("function: f, backend: cargo-lambda, args: [--invoke-port, 2], endpoint: '127.0.0.1:1'", "both say where"),
        ("function: f, backend: cargo-lambda, endpoint: 'https://h.test'", "only an IP address and a port"),
        ("function: f, timeout: 0", "must be above zero"),
    ] {
        with_job(keys).run(&["validate"]).fails().says(message).says("crestic.yaml:2:");
    }
}

#[test]
fn the_example_is_valid() {
    Sandbox::new(include_str!("../../examples/lambda.yaml")).run(&["validate"]).succeeds().says("3 pipelines");
}
