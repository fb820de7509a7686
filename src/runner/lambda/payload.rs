//! The text that a call sends.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use chrono::SecondsFormat;
use serde_json::json;
use uuid::{Builder, Uuid};

use super::MOST_BODY_BYTES;
use crate::config::{Job, Payload};
use crate::files;
use crate::runner::account::Account;
use crate::runner::capture::Capture;
use crate::runner::failure::Failure;
use crate::runner::step::Step;
use crate::time::now;

/// The account of AWS's own examples.
const ACCOUNT: &str = "123456789012";
const LONGEST_RULE_NAME: usize = 64;

pub fn text(step: Step<'_>, job: &Job, payload: &Payload) -> Result<String, Failure> {
    match payload {
        Payload::ScheduledEvent => Ok(scheduled_event(step, job)),
        Payload::Json(text) => Ok(text.clone()),
        Payload::File(path) => read_file(step, path)
            .map_err(|failure| failure.within(format_args!("cannot read the payload file {}", path.display()))),
    }
}

/// For a rehearsal, in which an earlier job has not made the file yet.
pub fn describe(step: Step<'_>, job: &Job, payload: &Payload) -> String {
    match payload {
        Payload::ScheduledEvent => format!("the event {}", scheduled_event(step, job)),
        Payload::Json(text) => text.trim().to_owned(),
        Payload::File(path) => format!("the contents of {}", path.display()),
    }
}

fn read_file(step: Step<'_>, path: &Path) -> Result<String, Failure> {
    if !step.run.account.as_ref().is_some_and(Account::is_other_user) {
        return Ok(read_utf8(Payload::open(path).map_err(anyhow::Error::from)?)?);
    }
    // Root must not read it on behalf of a user who could swap it for a link.
    let mut command = step.command("head")?;
    command.arg("-c").arg((MOST_BODY_BYTES + 1).to_string()).arg(path);
    let copy = Capture::stdout_of(&mut command)?;
    step.execute(command)?;
    Ok(read_utf8(copy.bytes()?.as_slice())?)
}

fn read_utf8(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(MOST_BODY_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MOST_BODY_BYTES, "it is larger than the limit of {} MiB", MOST_BODY_BYTES >> 20);
    String::from_utf8(bytes).ok().context("it is not UTF-8 text")
}

/// As a scheduled rule sends it. A retry repeats the event, id and all, so that a function can tell.
fn scheduled_event(step: Step<'_>, job: &Job) -> String {
    let (record, key) = (step.run.record, &step.run.pipeline.key);
    let seed = files::digest(format!("{}/{}", record.run_id.unwrap_or_default(), job.name).as_bytes());
    let id = Builder::from_random_bytes(Uuid::try_parse(&seed).unwrap_or_default().into_bytes()).into_uuid();
    let region = ["AWS_REGION", "AWS_DEFAULT_REGION"]
        .into_iter()
        .find_map(|name| step.scope.variable(name)?.into_string().ok().filter(|region| !region.is_empty()))
        .unwrap_or_else(|| "us-east-1".to_owned());
    let rule = &key[..key.floor_char_boundary(LONGEST_RULE_NAME)];
    let event = json!({
        "version": "0",
        "id": id,
        "detail-type": "Scheduled Event",
        "source": "aws.events",
        "account": ACCOUNT,
        "time": record.slot.or(record.started).unwrap_or_else(now).to_rfc3339_opts(SecondsFormat::Secs, true),
        "region": region,
        "resources": [format!("arn:aws:events:{region}:{ACCOUNT}:rule/{rule}")],
        "detail": {},
    });
    event.to_string()
}
