//! The ping addresses of the last valid config, kept so that a broken config can still raise an alarm.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;

use super::Ledger;
use crate::config::{Config, PingUrl};
use crate::files;

impl Ledger {
    pub fn remembered_addresses(&self) -> BTreeMap<String, PingUrl> {
        let bytes = fs::read(self.folder.join("pings.json")).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// Only a config that is valid as a whole makes it forget an address.
    pub fn remember_addresses(&self, config: &Config) -> Result<()> {
        let before = self.remembered_addresses();
        let mut addresses = if config.is_valid() { BTreeMap::new() } else { before.clone() };
        addresses.extend(
            config.pipelines.iter().filter_map(|pipeline| Some((pipeline.name.clone(), pipeline.healthcheck.clone()?))),
        );
        if addresses == before {
            return Ok(());
        }
        super::create_private_folder(&self.folder)?;
        files::replace_durably(&self.folder.join("pings.json"), &serde_json::to_vec(&addresses)?, 0o600)
    }
}
