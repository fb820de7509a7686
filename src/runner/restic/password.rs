//! A repository's password, and how restic gets it: through its environment, never its arguments.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::process::Command;

use anyhow::Context;

use crate::config::CommandLine;
use crate::config::restic::Repository;
use crate::host;
use crate::runner::capture::Capture;
use crate::runner::failure::Failure;
use crate::runner::step::Step;

/// restic's variables, after `RESTIC_` or `RESTIC_FROM_`, from the one that it prefers.
pub const FORMS: [&str; 3] = ["PASSWORD_COMMAND", "PASSWORD_FILE", "PASSWORD"];

/// The text of a command may be the password itself, as in `echo hunter2`, so it is no argument either.
const TEXT_VARIABLE: &str = "CRESTIC_PASSWORD_COMMAND";

pub enum Password {
    /// One of [`FORMS`], and its value.
    Variable(&'static str, OsString),
    /// The output holds a NUL, which no variable can carry, so restic runs the command again.
    FromShell(String),
    /// restic says what is missing, or needs none.
    Unknown,
}

impl Password {
    /// `step` has the repository's variables in its scope.
    pub fn find(repository: &Repository, step: Step<'_>) -> Result<Self, Failure> {
        let scope = step.scope;
        if let Some(line) = &repository.password_command {
            let output = output_of(line, step).map_err(|failure| failure.within("password_command"))?;
            return Ok(match line {
                CommandLine::Shell(text) if output.contains(&0) => Self::FromShell(text.clone()),
                _ => Self::known(output, step)?,
            });
        }
        if let Some(file) = &repository.password_file {
            let contents = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            return Self::known(contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&contents).to_vec(), step);
        }
        let set =
            |form: &'static str| Some((form, scope.variable(&format!("RESTIC_{form}")).filter(|it| !it.is_empty())?));
        Ok(match FORMS.into_iter().find_map(set) {
            Some((form @ "PASSWORD_FILE", file)) => {
                Self::Variable(form, host::expand(file.as_ref(), &scope.home, &scope.workdir).into())
            }
            Some((form, value)) => Self::Variable(form, value),
            None => Self::Unknown,
        })
    }

    /// Trims it as restic would.
    fn known(bytes: Vec<u8>, step: Step<'_>) -> Result<Self, Failure> {
        let bytes = str::from_utf8(&bytes).map_or(bytes.trim_ascii(), |text| text.trim().as_bytes());
        if bytes.is_empty() || bytes.contains(&0) {
            return Err(Failure::new("the password is empty or holds a NUL character"));
        }
        // Stars in place of a short plain word in restic's own messages would only give it away.
        if bytes.len() > "password".len() || !bytes.iter().all(u8::is_ascii_lowercase) {
            step.run.secrets.add(&String::from_utf8_lossy(bytes));
        }
        Ok(Self::Variable("PASSWORD", OsString::from_vec(bytes.to_vec())))
    }

    /// Clears the other forms, since restic refuses two at once.
    pub fn hand_to(&self, restic: &mut Command, prefix: &str) {
        for form in FORMS {
            restic.env_remove(format!("{prefix}{form}"));
        }
        match self {
            Self::Variable(form, value) => drop(restic.env(format!("{prefix}{form}"), value)),
            Self::FromShell(text) => {
                let variable = format!("{prefix}{TEXT_VARIABLE}");
                restic.env(format!("{prefix}PASSWORD_COMMAND"), format!("sh -c 'eval \"${variable}\"'"));
                restic.env(variable, text);
            }
            Self::Unknown => {}
        }
    }
}

fn output_of(line: &CommandLine, step: Step<'_>) -> Result<Vec<u8>, Failure> {
    let mut command = match line {
        CommandLine::Shell(text) => {
            let mut shell = step.command_for(&CommandLine::Shell(format!("eval \"${TEXT_VARIABLE}\"")))?;
            shell.env(TEXT_VARIABLE, text);
            shell
        }
        CommandLine::Argv(_) => step.command_for(line)?,
    };
    let output = Capture::stdout_of(&mut command)?;
    step.execute(command)?;
    Ok(output.bytes()?)
}
