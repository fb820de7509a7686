//! The secrets that a run knows of, and text with them starred out.

use std::cmp::Reverse;
use std::env;
use std::sync::{Mutex, PoisonError};

const MASK: &str = "***";

/// Parts of the name of a variable that holds a secret.
const TELLING_PARTS: [&str; 9] = ["PASS", "SECRET", "TOKEN", "KEY", "CREDENTIAL", "AUTH", "PRIVATE", "_PW", "DSN"];

#[derive(Default)]
pub struct Secrets(Mutex<Vec<String>>);

impl Secrets {
    pub fn inherited() -> Self {
        let secrets = Self::default();
        for (name, value) in env::vars_os() {
            if name.to_str().is_some_and(is_telling) {
                secrets.add(&value.to_string_lossy());
            }
        }
        secrets
    }

    /// Any value in a config may be a secret. Short ones and paths are spared, or little would stay readable.
    pub fn add_variable(&self, name: &str, value: &str) {
        if is_telling(name) || (value.len() >= 6 && !value.starts_with('/')) {
            self.add(value);
        }
    }

    pub fn add(&self, secret: &str) {
        let parts = secret.lines().chain(url_passwords(secret)).map(str::trim);
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.extend(parts.filter(|part| part.len() >= 3).map(str::to_owned));
    }

    pub fn longest(&self) -> usize {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().map(String::len).max().unwrap_or(0)
    }

    pub fn mask(&self, text: &str) -> String {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.sort_by_key(|secret| Reverse(secret.len()));
        let text = known.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK));
        url_passwords(&text).fold(text.clone(), |text, password| text.replace(&format!(":{password}@"), ":***@"))
    }
}

fn is_telling(name: &str) -> bool {
    let name = name.to_uppercase();
    TELLING_PARTS.iter().any(|part| name.contains(part))
}

/// The `password` of each `scheme://user:password@host`.
fn url_passwords(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let (credentials, _) = rest.split(char::is_whitespace).next()?.rsplit_once('@')?;
        credentials.split_once(':').map(|(_, password)| password).filter(|password| !password.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_values_their_lines_and_url_passwords() {
        let secrets = Secrets::default();
        secrets.add_variable("db_password", "abc");
        secrets.add_variable("CERT", "first-line\nsecond-line");
        secrets.add_variable("DATABASE", "postgres://app:s3cr3t@db/app");
        secrets.add_variable("TARGET", "/srv/backup");
        assert_eq!(
            secrets.mask("abc second-line s3cr3t /srv/backup rest:https://u:other@h.test/x"),
            "*** *** *** /srv/backup rest:https://u:***@h.test/x"
        );
    }
}
