//! Where a function is served.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use serde_json::{Value as Json, json};
use ureq::http::Uri;

use crate::config::fields::{Field, parsed};
use crate::config::reader::Reader;
use crate::config::yaml::Node;

/// A web address, to which the path of Lambda's Invoke call is added. It shows without credentials or path.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// Without a closing slash.
    base: String,
    host: String,
    port: u16,
    /// `http`, with neither credentials nor a path.
    is_plain: bool,
}

impl Endpoint {
    /// Where `cargo lambda watch` listens unless told otherwise.
    pub fn of_watch() -> Self {
        Self { base: "http://localhost:9000".to_owned(), host: "localhost".to_owned(), port: 9000, is_plain: true }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let full = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        let base = full.trim_end_matches('/');
        let not_web = || "this is not an http or https address".to_owned();
        let uri: Uri = base.parse().map_err(|_| not_web())?;
        let usual_port = match uri.scheme_str() {
            Some("http") if text.contains(':') => 80,
            Some("https") => 443,
            _ => return Err(not_web()),
        };
        let authority = uri.authority().filter(|authority| !authority.host().is_empty()).ok_or_else(not_web)?;
        let port = if authority.as_str().ends_with(authority.host()) { Some(usual_port) } else { uri.port_u16() };
        if base.contains(['?', '#']) || uri.path().contains("/2015-03-31") {
            return Err("crestic adds the path of the call itself, and an endpoint has no query".to_owned());
        }
        Ok(Self {
            base: base.to_owned(),
            host: authority.host().to_lowercase(),
            port: port.filter(|&port| port > 0).ok_or("a port is a number from 1 to 65535")?,
            is_plain: usual_port == 80 && uri.path() == "/" && !base.contains('@'),
        })
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// The sockets to try in turn. Empty if it takes more than a socket to say where this is.
    pub fn socket_addresses(&self) -> Vec<SocketAddr> {
        let addresses: Vec<IpAddr> = match self.host.as_str() {
            _ if !self.is_plain => Vec::new(),
            "localhost" => vec![Ipv6Addr::LOCALHOST.into(), Ipv4Addr::LOCALHOST.into()],
            host => host.trim_matches(['[', ']']).parse().into_iter().collect(),
        };
        addresses.into_iter().map(|address| SocketAddr::new(address, self.port)).collect()
    }

    /// The addresses to try in turn. `localhost` is both loopbacks, whatever the hosts file says.
    pub fn bases(&self) -> Vec<String> {
        let bases: Vec<String> = self.socket_addresses().iter().map(|socket| format!("http://{socket}")).collect();
        if bases.is_empty() { vec![self.base.clone()] } else { bases }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}

impl Field for Endpoint {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        parsed(node, reader, "an address such as `http://127.0.0.1:9001`", Self::parse)
    }

    fn schema() -> Json {
        json!({ "type": "string", "examples": ["http://127.0.0.1:9001"] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn localhost_is_both_loopbacks_and_a_path_is_kept() {
        let bases = |text| Endpoint::parse(text).unwrap().bases();
        assert_eq!(bases("localhost:9001"), ["http://[::1]:9001", "http://127.0.0.1:9001"]);
        assert_eq!(bases("http://[::1]:9001/"), ["http://[::1]:9001"]);
        assert_eq!(bases("https://h.test/lambda/"), ["https://h.test/lambda"]);
    }

    #[test]
    fn credentials_are_never_shown() {
        assert_eq!(Endpoint::parse("https://me:secret@h.test/key").unwrap().to_string(), "h.test:443");
    }

    #[test]
    fn what_is_no_base_address_is_refused() {
        for text in ["9001", "", "ftp://h.test", "http://h.test:99999", "http://h.test/?a=1", "h.test:1/2015-03-31/x"] {
            assert!(Endpoint::parse(text).is_err(), "{text}");
        }
    }
}
