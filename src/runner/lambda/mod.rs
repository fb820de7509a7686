//! Jobs of type `lambda`.

mod cargo_lambda;
mod http;
mod payload;
mod reply;
mod whole_request;

use std::time::Duration;

use super::failure::Failure;
use super::run::Details;
use super::step::Step;
use crate::config::{Backend, Job, Lambda};
use crate::time::describe_duration;

/// Lambda's own limit. `cargo lambda watch` never answers for a function that has crashed.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Above the 6 MB that Lambda takes or returns.
const MOST_BODY_BYTES: u64 = 16 << 20;

pub fn attempt(step: Step<'_>, job: &Job, lambda: &Lambda, details: &mut Details) -> Result<(), Failure> {
    let step = step.limited(Some(timeout(job)));
    details.insert("function".to_owned(), lambda.function.as_str().into());
    match lambda.backend {
        Backend::Http => http::invoke(step, job, lambda, details),
        Backend::CargoLambda => cargo_lambda::invoke(step, job, lambda),
    }
}

fn timeout(job: &Job) -> Duration {
    job.timeout.unwrap_or(DEFAULT_TIMEOUT)
}

/// Says how the call would be made, in a rehearsal.
fn foretell(step: Step<'_>, job: &Job, lambda: &Lambda, deed: &str) {
    let payload = payload::describe(step, job, &lambda.payload);
    step.run.foretell(&format!("{deed}, for up to {}, with {payload}", describe_duration(timeout(job))));
}

fn nobody_listens(place: impl std::fmt::Display, cause: impl std::fmt::Display) -> Failure {
    Failure::new(format!("cannot connect to {place}: {cause}; start `cargo lambda watch` in the function's project"))
}
