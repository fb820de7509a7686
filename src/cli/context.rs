//! What every command starts from: the host, and the way to the config.

use std::path::PathBuf;

use anyhow::Result;

use crate::config::{self, Config, LoadOptions, Pipeline};
use crate::diagnostic::Diagnostic;
use crate::host::Host;
use crate::schedule::calendar_data::Refresh;

pub struct Context {
    pub host: Host,
    given_config: Option<PathBuf>,
}

impl Context {
    pub fn new(given_config: Option<PathBuf>) -> Result<Self> {
        Ok(Self { host: Host::detect()?, given_config })
    }

    pub fn config_path(&self) -> Result<PathBuf> {
        config::locate(self.given_config.as_deref(), &self.host.home)
    }

    /// The config with whatever faults it has.
    pub fn load(&self, options: LoadOptions<'_>) -> Result<Config> {
        Ok(Config::load(&self.config_path()?, &self.host, options))
    }

    /// The config, checked against this host. Prints its warnings, and fails if it has a fault.
    pub fn load_valid(&self) -> Result<Config> {
        let config =
            self.load(LoadOptions { check_host: true, calendar_commands: Refresh::Always, ..LoadOptions::default() })?;
        config.report()?;
        Ok(config)
    }

    /// The config with whatever faults it has, and without keeping what a calendar's command prints.
    pub fn load_to_look(&self) -> Result<Config> {
        self.load(LoadOptions { dry_run: true, ..LoadOptions::default() })
    }

    /// The same, unless a fault outside its pipelines makes all of it useless.
    pub fn load_readable(&self) -> Result<Config> {
        let config = self.load_to_look()?;
        if !config.general_faults.is_empty() {
            config.report()?;
        }
        Ok(config)
    }
}

/// The pipeline with this name, or all of them, broken ones too, for commands that look at the past.
pub fn named_or_all<'a>(config: &'a Config, name: Option<&str>) -> Result<Vec<&'a Pipeline>> {
    let Some(name) = name else {
        let mut seen = std::collections::HashSet::new();
        return Ok(config.all_named().filter(|pipeline| seen.insert(&pipeline.name)).collect());
    };
    let found = config.all_named().find(|pipeline| pipeline.name == name);
    Ok(vec![found.map_or_else(|| config.pipeline(name), Ok)?])
}

/// Prints the errors of a config, without its warnings.
pub fn print_faults(config: &Config) {
    config.diagnostics.iter().filter(|found| found.is_error()).for_each(Diagnostic::print);
}
