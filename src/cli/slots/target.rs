//! What `next`, `list`, `once` and `calendar` are asked about.

use anyhow::Result;

use crate::cli::Context;
use crate::config::Config;
use crate::schedule::{CronRule, Days, Schedule};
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
}

pub struct Resolved {
    /// Each with its pipeline's name, or its own text.
    pub schedules: Vec<(String, Schedule)>,
    /// Set if the schedules are those of pipelines.
    pub config: Option<Config>,
    /// The zone of times that are typed and shown.
    pub zone: Zone,
}

impl Target {
    pub fn resolve(&self, context: &Context) -> Result<Resolved> {
        let zone = self.tz.unwrap_or(context.host.zone);
        if let Some(text) = &self.cron {
            let rule = CronRule::parse(text, Days::AsCron, self.tz, context.host.zone)?;
            return Ok(Resolved { schedules: vec![(text.clone(), Schedule::Cron(vec![rule]))], config: None, zone });
        }
        let config = context.load_readable()?;
        let pipelines = match &self.name {
            Some(name) => vec![config.pipeline(name)?],
            None if config.is_valid() => {
                config.pipelines.iter().filter(|pipeline| pipeline.schedule.zone().is_some()).collect()
            }
            None => config.report().map(|()| Vec::new())?,
        };
        let schedules = pipelines.iter().map(|pipeline| (pipeline.name.clone(), pipeline.schedule.clone())).collect();
        Ok(Resolved { schedules, config: Some(config), zone })
    }
}
