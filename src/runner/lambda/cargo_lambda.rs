//! `backend: cargo-lambda`: the real `cargo lambda invoke`.

use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::os::unix::fs::fchown;
use std::path::Path;
use std::process::Command;

use anyhow::Context;
use tempfile::NamedTempFile;

use super::reply::Reply;
use super::{foretell, nobody_listens, payload};
use crate::config::{Job, Lambda, Payload, find_cargo_program};
use crate::runner::capture::Capture;
use crate::runner::failure::Failure;
use crate::runner::process::shown;
use crate::runner::step::Step;

/// How the command's message starts when its request failed. A function's error starts with its type.
const NOT_SENT: &str = "error sending request to the runtime emulator";

struct Finished {
    result: Result<(), Failure>,
    stdout: String,
    stderr: String,
}

pub fn invoke(step: Step<'_>, job: &Job, lambda: &Lambda) -> Result<(), Failure> {
    let mut targets = targets(lambda).into_iter();
    let first_target = targets.next().unwrap_or_default();
    if step.run.is_rehearsal {
        let command = command(step, lambda, Path::new("PAYLOAD"), &first_target)?;
        foretell(step, job, lambda, &format!("run {}", shown(&command)));
        return Ok(());
    }
    let text = payload::text(step, job, &lambda.payload)?;
    let temporary;
    let data_file = if let Payload::File(path) = &lambda.payload {
        path
    } else {
        temporary = temporary_file(step, &text).context("cannot write the payload to a temporary file")?;
        temporary.path()
    };

    let mut finished = capture(step, command(step, lambda, data_file, &first_target)?)?;
    if let Some(target) = targets.next().filter(|_| finished.is_unconnected()) {
        finished = capture(step, command(step, lambda, data_file, &target)?)?;
    }
    step.run.output.print(&finished.stdout);
    step.run.output.print_error(&finished.stderr);
    finished.judge(lambda)
}

/// The arguments for each address to try. The command's own default is IPv6 loopback alone.
fn targets(lambda: &Lambda) -> Vec<Vec<String>> {
    let address = |ip: String| vec!["--invoke-address".to_owned(), ip];
    match &lambda.endpoint {
        Some(endpoint) => endpoint
            .socket_addresses()
            .iter()
            .map(|at| [address(at.ip().to_string()), vec!["--invoke-port".to_owned(), at.port().to_string()]].concat())
            .collect(),
        None if lambda.args_name_host() => vec![Vec::new()],
        None => vec![Vec::new(), address(Ipv4Addr::LOCALHOST.to_string())],
    }
}

fn command(step: Step<'_>, lambda: &Lambda, data_file: &Path, target: &[String]) -> Result<Command, Failure> {
    // cargo only passes the same arguments on to cargo-lambda, and takes as long again to start.
    let search_path = step.scope.variable("PATH").unwrap_or_default();
    let program = find_cargo_program(&["cargo-lambda", "cargo"], &search_path, &step.scope.home).ok_or_else(|| {
        let help = "install Cargo Lambda, set PATH under `env`, or remove `backend`";
        Failure { exit_code: 127, ..Failure::new(format!("found neither `cargo` nor `cargo-lambda`; {help}")) }
    })?;
    let looks_like_flag = lambda.function.starts_with('-');
    let mut command = step.command(program)?;
    command.args(["lambda", "invoke"]).args((!looks_like_flag).then_some(&lambda.function));
    command.arg("--data-file").arg(data_file).args(target).args(&lambda.args);
    if looks_like_flag {
        command.args(["--", &lambda.function]);
    }
    Ok(command)
}

fn temporary_file(step: Step<'_>, text: &str) -> io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new().prefix("crestic-payload-").suffix(".json").tempfile()?;
    file.write_all(text.as_bytes())?;
    fchown(&file, step.run.account.as_ref().map(|account| account.user.uid.as_raw()), None)?;
    Ok(file)
}

fn capture(step: Step<'_>, mut command: Command) -> Result<Finished, Failure> {
    let (stdout, stderr) = (Capture::stdout_of(&mut command)?, Capture::stderr_of(&mut command)?);
    let result = step.execute(command);
    let text = |output: Capture| output.bytes().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Finished { result, stdout: text(stdout)?, stderr: text(stderr)? })
}

impl Finished {
    /// The error on one line, without the frame that the command draws around it.
    fn message(&self) -> String {
        let report = self.stderr.split("Was this behavior unexpected?").next().unwrap_or_default();
        let report = report.split_once("Error: ").map_or(report, |(_, error)| error);
        let mut message = String::new();
        for line in report.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if !message.is_empty() {
                message += if line.starts_with(['×', '├', '╰']) { ": " } else { " " };
            }
            message += line.trim_start_matches(['×', '├', '╰', '─', '▶', '│', ' ']);
        }
        message
    }

    fn is_unconnected(&self) -> bool {
        let message = self.message();
        self.result.is_err() && message.starts_with(NOT_SENT) && message.contains("tcp connect error")
    }

    fn judge(self, lambda: &Lambda) -> Result<(), Failure> {
        let message = self.message();
        if self.is_unconnected() {
            let place = lambda.endpoint.as_ref().map_or_else(|| "the function".to_owned(), ToString::to_string);
            return Err(nobody_listens(place, message.rsplit(": ").next().unwrap_or_default()));
        }
        match self.result {
            // The command exits 0 for any reply with status 200, even one that reports an error.
            Ok(()) => Reply { status: 200, has_error_header: false, body: self.stdout }.judge(),
            Err(failure) if message.is_empty() => Err(failure.within("`cargo lambda invoke`")),
            Err(failure) => {
                Err(Failure { message: format!("`cargo lambda invoke`: {}: {message}", failure.message), ..failure })
            }
        }
    }
}
