//! How a call ended. Before 0.17 most failures have exit status 1, so restic's words count too.

use std::collections::VecDeque;
use std::process::ExitStatus;

use super::session::Session;
use crate::runner::failure::Failure;

const LINES_KEPT: usize = 6;
const LONGEST_LINE: usize = 400;

/// Someone has stopped restic itself, and does not want it started again.
const INTERRUPTED: i32 = 130;

/// How the back ends say that the `config` file is not there.
const NOT_THERE: [&str; 5] = ["no such file or directory", "not exist", "doesn't exist", "not found", ": 404"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    NoRepository,
    Unreachable,
    WrongPassword,
    Locked,
    /// A flag or a policy that restic does not accept.
    Refused,
}

impl Trouble {
    fn told_by(line: &str) -> Option<Self> {
        let line = line.to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| line.contains(word));
        Some(if has(&["wrong password or no key found", "an empty password is not"]) {
            Self::WrongPassword
        } else if has(&["unable to open config file"]) {
            if has(&NOT_THERE) { Self::NoRepository } else { Self::Unreachable }
        } else if has(&["repository is already locked"]) {
            Self::Locked
        } else if has(&["unknown flag", "unknown shorthand flag", "invalid argument \"", "refusing to delete"]) {
            Self::Refused
        } else {
            return None;
        })
    }
}

/// The end of what restic said on standard error.
#[derive(Default)]
pub struct Complaints {
    last_lines: VecDeque<String>,
    trouble: Option<Trouble>,
}

impl Complaints {
    pub fn add(&mut self, text: &str) {
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            self.trouble = Trouble::told_by(line).or(self.trouble);
            self.last_lines.push_back(line.to_owned());
            self.last_lines.drain(..self.last_lines.len().saturating_sub(LINES_KEPT));
        }
    }
}

pub struct Ended<'a> {
    pub session: &'a Session<'a>,
    pub source: Option<&'a Session<'a>>,
    pub verb: &'a str,
    pub status: ExitStatus,
    pub complaints: Complaints,
}

impl Ended<'_> {
    pub fn trouble(&self) -> Option<Trouble> {
        match self.status.code()? {
            1 => self.complaints.trouble,
            10 => Some(Trouble::NoRepository),
            11 => Some(Trouble::Locked),
            12 => Some(Trouble::WrongPassword),
            _ => None,
        }
    }

    /// Any trouble that has a name comes before the lock is taken, or ends in an orderly way.
    pub fn may_have_left_lock(&self) -> bool {
        !matches!(self.status.code(), Some(0 | 3)) && self.trouble().is_none()
    }

    pub fn judge(&self) -> Result<(), Failure> {
        let Err(failure) = Failure::unless_success(self.status) else { return Ok(()) };
        let secrets = &self.session.step().run.secrets;
        // Masked before it is cut, since half a secret would not be recognised.
        let shorten = |line: &String| {
            let line = secrets.mask(line);
            line[..line.floor_char_boundary(LONGEST_LINE)].to_owned()
        };
        let mut words: Vec<String> = self.complaints.last_lines.iter().map(shorten).collect();
        if self.status.code().is_none() {
            words.push(failure.message.clone());
        }
        words.extend(self.advice());
        let from = self.source.map(|source| format!(" from {}", source.name())).unwrap_or_default();
        let message = format!(
            "repository {}: restic {}{from} failed [exit code {}]: {}",
            self.session.name(),
            self.verb,
            failure.exit_code,
            words.join("; ")
        );
        let is_final = failure.exit_code == INTERRUPTED
            || matches!(self.trouble(), Some(Trouble::WrongPassword | Trouble::Refused));
        Err(Failure { message, is_final, ..failure })
    }

    fn advice(&self) -> Option<String> {
        let name = shlex::try_quote(self.session.name()).unwrap_or_default();
        match self.trouble()? {
            Trouble::NoRepository if self.source.is_some_and(|source| source.place.exists() != Some(true)) => {
                Some("crestic creates neither the source of a copy nor a repository that has existed before".to_owned())
            }
            Trouble::NoRepository if self.session.place.memory.has_seen() => Some(format!(
                "it has existed before, so it is not created again: mount its disk, or run `crestic exec -r {name} init`"
            )),
            Trouble::Locked => Some(format!("if that process is gone, run `crestic unlock -r {name}`")),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_config_file_means_that_there_is_no_repository() {
        for (cause, trouble) in [
            ("stat /r/config: no such file or directory", Trouble::NoRepository),
            ("<config/> does not exist", Trouble::NoRepository),
            ("stat /r/config: permission denied", Trouble::Unreachable),
            ("dial tcp: lookup backup.test: no such host", Trouble::Unreachable),
            ("dial tcp 127.0.0.1:40400: connect: connection refused", Trouble::Unreachable),
        ] {
            assert_eq!(Trouble::told_by(&format!("Fatal: unable to open config file: {cause}")), Some(trouble));
        }
    }
}
