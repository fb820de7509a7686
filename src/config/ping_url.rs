//! A healthcheck's address, which is also its only credential.

use std::fmt;

use serde::{Deserialize, Serialize};
use ureq::http::Uri;

use super::fields::At;
use super::reader::Reader;

/// Has no `Display`, and a `Debug` that hides it, so that it cannot slip into a message.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PingUrl(String);

impl PingUrl {
    /// A blank address means no pings, as in Go crestic.
    pub(super) fn build(written: Option<At<String>>, reader: &mut Reader<'_>) -> Option<Self> {
        let written = written.filter(|written| !written.value.trim().is_empty())?;
        let url = Self::parse(&written.value);
        if url.is_none() {
            reader.error(&written.span, "this is not an http or https URL", "write it like https://hc-ping.com/UUID");
        }
        url
    }

    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().split('#').next()?;
        let uri: Uri = text.parse().ok()?;
        let is_web = uri.scheme_str().is_some_and(|scheme| ["http", "https"].contains(&scheme.to_lowercase().as_str()));
        (is_web && uri.host().is_some_and(|host| !host.is_empty())).then(|| Self(text.to_owned()))
    }

    pub fn host(&self) -> String {
        self.0.parse::<Uri>().ok().and_then(|uri| uri.host().map(str::to_lowercase)).unwrap_or_default()
    }

    /// The address of one ping. `suffix` joins the path, ahead of any query.
    pub fn endpoint(&self, suffix: &str, run_id: &str) -> String {
        let (path, query) = self.0.split_once('?').unwrap_or((&self.0, ""));
        let run_id = format!("rid={run_id}");
        let kept = query.split('&').filter(|pair| !pair.is_empty() && !pair.starts_with("rid="));
        format!(
            "{}{suffix}?{}",
            path.trim_end_matches('/'),
            kept.chain([run_id.as_str()]).collect::<Vec<_>>().join("&")
        )
    }

    /// The whole address, and each part of it that is long enough to be a key.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let after_host = self.0.splitn(4, '/').nth(3).unwrap_or_default();
        [self.0.as_str()].into_iter().chain(after_host.split(['/', '?', '&', '=']).filter(|part| part.len() >= 16))
    }
}

impl fmt::Debug for PingUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("PingUrl(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_suffix_joins_the_path_and_the_query_stays() {
        for (base, expected) in [
            ("https://h.test/abc", "https://h.test/abc/fail?rid=R"),
            (" https://h.test/ping/key/slug/ ", "https://h.test/ping/key/slug/fail?rid=R"),
            ("https://h.test/key/slug/?create=1&rid=old#x", "https://h.test/key/slug/fail?create=1&rid=R"),
        ] {
            assert_eq!(PingUrl::parse(base).unwrap().endpoint("/fail", "R"), expected);
        }
    }

    #[test]
    fn only_web_addresses_pass() {
        for text in ["hc-ping.com/abc", "ftp://h.test/a", "https://", "https://h.test/a b"] {
            assert!(PingUrl::parse(text).is_none(), "{text}");
        }
    }
}
