//! What `next`, `list`, `once` and `calendar` are asked about.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow};

use crate::cli::Context;
use crate::config::{Config, LoadOptions};
use crate::diagnostic::{Severity, Source};
use crate::files;
use crate::kairos::{ErrorKind, Supply};
use crate::schedule::calendar_data::Refresh;
use crate::schedule::{CronRule, Days, DefaultZone, Schedule, Script};
use crate::time::Zone;

#[derive(clap::Args)]
pub struct Target {
    /// A pipeline's name or a .kairos file [default: all pipelines]
    #[arg(value_name = "TARGET")]
    pub name: Option<String>,
    /// A cron expression, in place of TARGET
    #[arg(long, value_name = "EXPR", conflicts_with = "name")]
    pub cron: Option<String>,
    /// The zone of times that are typed and shown, and of --cron [default: the host's]
    #[arg(long, value_name = "ZONE", value_parser = Zone::named)]
    pub tz: Option<Zone>,

    /// JSON data for Kairos `external`. For a pipeline it stands in for `calendars:`
    #[arg(long, value_name = "FILE", conflicts_with = "cron")]
    pub supply: Option<PathBuf>,
}

pub struct Resolved {
    /// Each with its pipeline's name, or its own text.
    pub schedules: Vec<(String, Schedule)>,
    /// Set if the schedules are those of pipelines.
    pub config: Option<Config>,
    /// Whether they are the expressions of a .kairos file.
    pub is_file: bool,
    /// The zone of times that are typed and shown.
    pub zone: Zone,
}

/// A failure that is not one of usage, with the `kind` that JSON gives it.
#[derive(Debug)]
pub struct Blamed {
    pub kind: &'static str,
    pub error: anyhow::Error,
}

impl std::fmt::Display for Blamed {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:#}", self.error)
    }
}

impl std::error::Error for Blamed {}

fn blame(kind: &'static str) -> impl Fn(anyhow::Error) -> Blamed {
    move |error| Blamed { kind, error }
}

impl Target {
    pub fn resolve(&self, context: &Context) -> Result<Resolved> {
        self.resolve_for(context, false)
    }

    /// With `for_root`, a config is held to the checks of one that system units run.
    pub fn resolve_for(&self, context: &Context, for_root: bool) -> Result<Resolved> {
        self.resolve_with(context, LoadOptions { for_root, ..LoadOptions::default() })
    }

    pub fn resolve_with(&self, context: &Context, options: LoadOptions<'_>) -> Result<Resolved> {
        let zone = self.tz.unwrap_or(context.host.zone);
        let plain = |schedules, is_file| Resolved { schedules, config: None, is_file, zone };
        if let Some(text) = &self.cron {
            let rule = CronRule::parse(text, Days::AsCron, self.tz, context.host.zone)?;
            return Ok(plain(vec![(text.clone(), Schedule::Cron(vec![rule]))], false));
        }
        let supply = self.supply.as_deref().map(read_supply).transpose().map_err(blame("supply"))?;
        if let Some(file) = self.name.as_deref().filter(|name| names_a_file(name, context)) {
            return Ok(plain(expressions_of(Path::new(file), supply.unwrap_or_default())?, true));
        }
        let options = LoadOptions { calendar_commands: Refresh::Always, supply: supply.as_ref(), ..options };
        let config = context.load(options)?;
        if !config.general_faults.is_empty() || (self.name.is_none() && !config.is_valid()) {
            config.report().map_err(blame("static"))?;
        }
        let pipelines = match &self.name {
            Some(name) => vec![config.pipeline(name).map_err(blame(if config.faults_of(name).is_some() {
                "static"
            } else {
                "usage"
            }))?],
            None => config.pipelines.iter().filter(|pipeline| pipeline.schedule.zone().is_some()).collect(),
        };
        let schedules = pipelines.iter().map(|pipeline| (pipeline.name.clone(), pipeline.schedule.clone())).collect();
        Ok(Resolved { schedules, config: Some(config), is_file: false, zone })
    }
}

/// A .kairos file that exists always wins. In doubt, the config's pipelines are asked first.
fn names_a_file(name: &str, context: &Context) -> bool {
    let (looks_like_one, exists) = (name.ends_with(".kairos"), Path::new(name).exists() && !Path::new(name).is_dir());
    let is_pipeline = || {
        let config = context.load(LoadOptions { calendar_commands: Refresh::Never, ..LoadOptions::default() });
        config.is_ok_and(|config| {
            !config.general_faults.is_empty() || config.all_named().any(|pipeline| pipeline.name == name)
        })
    };
    (looks_like_one && exists) || ((looks_like_one || exists) && !is_pipeline())
}

fn read_supply(path: &Path) -> Result<Supply> {
    Supply::from_json(&files::read_text(path)?)
        .map_err(|fault| anyhow!(fault))
        .with_context(|| path.display().to_string())
}

fn expressions_of(path: &Path, mut supply: Supply) -> Result<Vec<(String, Schedule)>> {
    let text = files::read_text(path)?;
    let script = Script::compile(&text, Some(path), &mut supply, DefaultZone::None).map_err(|error| {
        let kind = if error.kind() == ErrorKind::Supply { "supply" } else { "static" };
        Blamed { kind, error: Source::new(path, &text).locate(Severity::Error, error.into()).into() }
    })?;
    Ok(script.rules().into_iter().map(|rule| (rule.text(), Schedule::Kairos(rule))).collect())
}
