//! The names of a config's units.

use crate::config::{ConfigId, Pipeline};

const LATER: &str = "-later-";

#[derive(Clone, Copy)]
pub struct Names<'a> {
    hash: &'a str,
}

impl<'a> Names<'a> {
    pub fn of(config: &'a ConfigId) -> Self {
        Self { hash: config.short_hash() }
    }

    /// The config whose sync timer has this name.
    pub fn of_sync_timer(unit: &'a str) -> Option<Self> {
        let hash = unit.strip_prefix("crestic-")?.strip_suffix(".timer")?;
        (hash.len() == 8 && hash.chars().all(|c| c.is_ascii_hexdigit())).then_some(Self { hash })
    }

    /// `suffix` is `.timer` or the like.
    pub fn sync(self, suffix: &str) -> String {
        format!("crestic-{}{suffix}", self.hash)
    }

    pub fn pipeline(self, pipeline: &Pipeline, suffix: &str) -> String {
        format!("crestic-{}-{}{suffix}", pipeline.key, self.hash)
    }

    /// How the one-shot timers that run `sync` again begin: for a pipeline's held slot, or for the config.
    pub fn later(self, pipeline: Option<&Pipeline>) -> String {
        pipeline.map_or_else(|| format!("run-{}", self.sync(LATER)), |pipeline| self.pipeline(pipeline, LATER))
    }

    pub fn any_timer(self) -> String {
        format!("crestic-*{}.timer", self.hash)
    }

    pub fn any_later_timer(self) -> String {
        format!("*crestic-*{}{LATER}*.timer", self.hash)
    }

    /// Matches at least all that [`Names::could_be_planned`] accepts, and workers.
    pub fn pattern(self) -> String {
        format!("crestic-*{}[.@]*", self.hash)
    }

    pub fn could_be_planned(self, unit: &str) -> bool {
        let stem = [".timer", ".path", "@.service", ".service"].iter().find_map(|suffix| unit.strip_suffix(suffix));
        unit.starts_with("crestic-")
            && stem.and_then(|stem| stem.strip_suffix(self.hash)).is_some_and(|rest| rest.ends_with('-'))
    }

    /// The first line of each file, by which crestic knows its own.
    pub fn marker(self) -> String {
        format!("# Written by crestic for the config {}.", self.hash)
    }
}
