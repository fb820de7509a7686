//! The secrets that a run knows of, and text with them starred out.

use std::cmp::Reverse;
use std::env;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const MASK: &str = "***";

/// Parts of the name of a variable that holds a secret.
const TELLING_PARTS: [&str; 9] = ["PASS", "SECRET", "TOKEN", "KEY", "CREDENTIAL", "AUTH", "PRIVATE", "_PW", "DSN"];

/// Endings of the name of a variable that is a secret beyond doubt.
const CERTAIN_ENDINGS: [&str; 7] = ["PASSWORD", "PASSWD", "PASSPHRASE", "_PASS", "SECRET", "TOKEN", "_KEY"];

/// Clones share what they know.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Vec<Secret>>>);

struct Secret {
    text: String,
    /// Only these are kept out of the journal, which is the job's one full log.
    is_certain: bool,
}

impl Secrets {
    pub fn inherited() -> Self {
        let secrets = Self::default();
        for (name, value) in env::vars_os() {
            if let Some(name) = name.to_str().filter(|name| is_telling(name)) {
                secrets.add_variable(name, &value.to_string_lossy());
            }
        }
        secrets
    }

    /// Any value in a config may be a secret. Short ones and paths are spared, or little would stay readable.
    pub fn add_variable(&self, name: &str, value: &str) {
        if is_telling(name) || (value.len() >= 6 && !value.starts_with('/')) {
            self.note(value.lines(), CERTAIN_ENDINGS.iter().any(|ending| name.to_uppercase().ends_with(ending)));
            self.note(url_passwords(value), true);
        }
    }

    pub fn add(&self, secret: &str) {
        self.note(secret.lines().chain(url_passwords(secret)), true);
    }

    fn note<'a>(&self, parts: impl Iterator<Item = &'a str>, is_certain: bool) {
        let mut known = self.known();
        known.extend(
            parts
                .map(str::trim)
                .filter(|part| part.len() >= 3)
                .map(|part| Secret { text: part.to_owned(), is_certain }),
        );
        known.sort_by_key(|secret| Reverse(secret.text.len()));
    }

    /// Longest first.
    fn known(&self) -> MutexGuard<'_, Vec<Secret>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn longest(&self) -> usize {
        self.known().first().map_or(0, |secret| secret.text.len())
    }

    pub fn mask(&self, text: &str) -> String {
        let text = self.known().iter().fold(text.to_owned(), |text, secret| text.replace(&secret.text, MASK));
        url_passwords(&text).fold(text.clone(), |text, password| text.replace(&format!(":{password}@"), ":***@"))
    }

    pub fn mask_for_journal(&self, bytes: &[u8]) -> Vec<u8> {
        let (known, mut masked) = (self.known(), Vec::with_capacity(bytes.len()));
        for chunk in bytes.utf8_chunks() {
            let certain = known.iter().filter(|secret| secret.is_certain);
            masked.extend(
                certain.fold(chunk.valid().to_owned(), |text, secret| text.replace(&secret.text, MASK)).bytes(),
            );
            masked.extend(chunk.invalid());
        }
        masked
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
