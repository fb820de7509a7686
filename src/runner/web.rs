//! What pings and Lambda calls have in common as web requests.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};

/// Trusts the system's certificates, and uses the environment's proxy unless `host` is this machine.
pub fn settings(host: &str, timeout: Option<Duration>) -> ureq::config::Config {
    let is_local =
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback());
    #[allow(
        deprecated,
        reason = "aws-lc adds post-quantum key exchange, but also minutes to a build and megabytes to each run"
    )]
    let ciphers = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(ciphers);
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
        .user_agent(concat!("crestic/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .timeout_global(timeout);
    config.build()
}
