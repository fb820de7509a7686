//! Lambda jobs and ryacron's form, against stand-in servers and a real `cargo lambda watch`.

#[path = "../support/mod.rs"]
mod support;

mod cargo_backend;
mod config;
mod real;
mod requests;
mod ryacron;
mod watch;

use support::Sandbox;

const RUN: &[&str] = &["exec-pipeline", "p"];

/// A config whose pipeline `p` has one Lambda job with these keys.
fn with_job(keys: &str) -> Sandbox {
    Sandbox::with_pipeline(&format!("jobs: [{{ type: lambda, {keys} }}]"))
}
