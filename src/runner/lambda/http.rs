//! The default back end: the request that `cargo lambda invoke` would send, sent from here.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::thread;

use anyhow::Context;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::Agent;

use super::reply::Reply;
use super::{MOST_BODY_BYTES, foretell, nobody_listens, payload, whole_request};
use crate::config::{Endpoint, Job, Lambda};
use crate::log;
use crate::runner::failure::Failure;
use crate::runner::run::Details;
use crate::runner::step::Step;
use crate::runner::web;

/// All but what the names and ARNs of functions are made of.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':').remove(b'$');

pub fn invoke(step: Step<'_>, job: &Job, lambda: &Lambda, details: &mut Details) -> Result<(), Failure> {
    let endpoint = lambda.endpoint.clone().unwrap_or_else(Endpoint::of_watch);
    if step.run.is_rehearsal {
        foretell(step, job, lambda, &format!("call the function {} at {endpoint}", lambda.function));
        return Ok(());
    }
    let body = payload::text(step, job, &lambda.payload)?;
    let path = format!("/2015-03-31/functions/{}/invocations", utf8_percent_encode(&lambda.function, ESCAPED));
    if log::settings().print_commands {
        log::info!("+ POST {endpoint}{path}");
    }
    let urls = endpoint.bases().into_iter().map(|base| base + &path).collect();
    details.remove("status");
    let agent = whole_request::agent(web::settings(endpoint.host(), None));
    let reply = exchange(step, agent, urls, body)?.map_err(|error| match error {
        ureq::Error::Io(cause) if is_unconnected(&cause) => nobody_listens(&endpoint, cause),
        error => Failure::new(format!("the call to {endpoint} failed: {error}")),
    })?;
    details.insert("status".to_owned(), reply.status.into());
    step.run.output.print(&reply.body);
    reply.judge()
}

/// Sends on a thread of its own, so that a timeout or an interruption ends the wait at once.
fn exchange(
    step: Step<'_>,
    agent: Agent,
    urls: Vec<String>,
    body: String,
) -> Result<Result<Reply, ureq::Error>, Failure> {
    step.check()?;
    let (ended, open_while_sending) = io::pipe().context("cannot open a pipe")?;
    let sender = agent.clone();
    let sending = thread::Builder::new().spawn(move || {
        let _open = open_while_sending;
        post_to_first_listening(&sender, &urls, &body)
    });
    let sending = sending.context("cannot start a thread")?;
    step.wait_for(Some(ended.as_fd()), None).inspect_err(|_| agent.shutdown())?;
    sending.join().map_err(|_| Failure::new("the request ended unexpectedly"))
}

/// Goes on to the next address only if nothing was sent, or the function could run twice.
fn post_to_first_listening(agent: &Agent, urls: &[String], body: &str) -> Result<Reply, ureq::Error> {
    let mut result = Err(ureq::Error::ConnectionFailed);
    for url in urls {
        result = post(agent, url, body);
        if !matches!(&result, Err(ureq::Error::Io(cause)) if is_unconnected(cause)) {
            break;
        }
    }
    result
}

fn post(agent: &Agent, url: &str, body: &str) -> Result<Reply, ureq::Error> {
    let mut response = agent.post(url).config().user_agent("").max_redirects(0).build().send(body)?;
    let body = response.body_mut().with_config().limit(MOST_BODY_BYTES).read_to_vec()?;
    Ok(Reply {
        status: response.status().as_u16(),
        has_error_header: response.headers().contains_key("x-amz-function-error"),
        body: String::from_utf8_lossy(&body).into_owned(),
    })
}

/// Refused, or IPv6 on a machine without it.
fn is_unconnected(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::ConnectionRefused | ErrorKind::AddrNotAvailable | ErrorKind::NetworkUnreachable)
        || rustix::io::Errno::from_io_error(cause) == Some(rustix::io::Errno::AFNOSUPPORT)
}
