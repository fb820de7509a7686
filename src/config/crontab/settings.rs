//! The variables in force at one line of a crontab.

use super::is_blank;
use crate::time::Zone;

pub const DEFAULT_SHELL: &str = "/bin/sh";
const DEFAULT_PATH: &str = "/usr/bin:/bin";

/// YAML takes no longer key on one line, once it is escaped.
const LONGEST_NAME: usize = 150;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// In the order in which they were first set.
    pub variables: Vec<(String, String)>,
}

impl Default for Settings {
    fn default() -> Self {
        let defaults = [("SHELL", DEFAULT_SHELL), ("PATH", DEFAULT_PATH)];
        Self { variables: defaults.map(|(name, value)| (name.to_owned(), value.to_owned())).into() }
    }
}

impl Settings {
    /// Returns a caution if the variable has an effect under cron that it will not have here.
    pub fn set(&mut self, name: &str, value: &str) -> Option<String> {
        if name == "LOGNAME" {
            return Some("LOGNAME is dropped: cron does not let a crontab set it either".to_owned());
        }
        if name.len() > LONGEST_NAME || name.contains('\0') || value.contains('\0') {
            return Some("this variable is dropped: its name is too long, or it holds a NUL character".to_owned());
        }
        match self.variables.iter_mut().find(|(known, _)| known == name) {
            Some((_, old)) => value.clone_into(old),
            None => self.variables.push((name.to_owned(), value.to_owned())),
        }
        let loss = match name {
            "MAILTO" | "MAILFROM" | "CONTENT_TYPE" | "CONTENT_TRANSFER_ENCODING" => {
                "no mail is sent. Output goes to the journal; for alerts use `healthcheck_url` or a `failure` hook"
            }
            "RANDOM_DELAY" => "jobs start on time. To spread them, use `jitter`",
            "HOME" if self.home().is_none() => "it is no absolute path, so jobs start in the user's own home",
            "CRON_TZ" => return self.zone().err(),
            _ => return None,
        };
        Some(format!("{name} is only a variable now: {loss}"))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Where jobs start, if not in their user's home.
    pub fn home(&self) -> Option<&str> {
        self.get("HOME").filter(|home| home.starts_with('/'))
    }

    /// `None` is the host's zone.
    pub fn zone(&self) -> Result<Option<Zone>, String> {
        let name = self.get("CRON_TZ").map(|name| name.trim_start_matches(':')).filter(|name| !name.is_empty());
        name.map(Zone::named).transpose().map_err(|message| format!("CRON_TZ cannot be used: {message}"))
    }
}

/// The name and value of a `NAME = value` line. Either may be in quotes, and nothing is expanded.
pub fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim_end_matches(is_blank);
    let name = unquoted(name).or((!name.contains(is_blank)).then_some(name)).filter(|name| !name.is_empty())?;
    let value = value.trim_matches(is_blank);
    Some((name, unquoted(value).unwrap_or(value)))
}

fn unquoted(text: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_quotes_keep_the_blanks_around_a_value() {
        assert_eq!(assignment("A = b  c \t"), Some(("A", "b  c")));
        assert_eq!(assignment("A=' b '"), Some(("A", " b ")));
        assert_eq!(assignment("\"A B\"=\"\""), Some(("A B", "")));
        assert_eq!(assignment("A=\"b' # c=d"), Some(("A", "\"b' # c=d")));
        assert_eq!(assignment("* * * * * A=b run"), None);
        assert_eq!(assignment("@daily A=b run"), None);
    }
}
