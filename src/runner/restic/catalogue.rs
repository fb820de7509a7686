//! Whose each snapshot in a local repository is.
//!
//! restic's filters also match snapshots with more paths or tags. A snapshot never changes, and a
//! local repository can be listed for nothing, so once each id is known it takes no call to rule those out.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, Serialize};

use super::place::Place;
use super::summary::short;
use crate::config::restic::Flags;

const NOTE: &str = "snapshots.json";

/// What all the snapshots of one backup job share. A snapshot or a group in restic's JSON reads as this.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Series {
    #[serde(default, alias = "hostname")]
    pub host: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub paths: BTreeSet<String>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub tags: BTreeSet<String>,
}

pub fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

impl Series {
    /// The narrowest that restic offers. An empty `--tag` selects snapshots that have none.
    pub fn filters(&self) -> Flags {
        let tags = self.tags.iter().map(String::as_str).collect::<Vec<_>>().join(",");
        let flags = Flags::default().with("--host", Some(&self.host)).with("--tag", Some(&tags));
        self.paths.iter().fold(flags, |flags, path| flags.with("--path", Some(path)))
    }

    fn filters_match(&self, other: &Self) -> bool {
        let tags_match = if self.tags.is_empty() { other.tags.is_empty() } else { self.tags.is_subset(&other.tags) };
        self.host == other.host && self.paths.is_subset(&other.paths) && tags_match
    }
}

pub struct Catalogue {
    known: BTreeMap<Series, BTreeSet<String>>,
    present: BTreeSet<String>,
}

impl Catalogue {
    /// `None` for a repository that only restic can list.
    pub fn of(place: &Place<'_>) -> Option<Self> {
        let present: BTreeSet<String> = place.list("snapshots")?.iter().map(|id| short(id).to_owned()).collect();
        let mut known: Vec<(Series, BTreeSet<String>)> = place.memory.read(NOTE).unwrap_or_default();
        known.iter_mut().for_each(|(_, ids)| ids.retain(|id| present.contains(id)));
        Some(Self { known: known.into_iter().filter(|(_, ids)| !ids.is_empty()).collect(), present })
    }

    pub fn learn(&mut self, series: &Series, id: &str) {
        self.known.entry(series.clone()).or_default().insert(short(id).to_owned());
    }

    pub fn save(&self, place: &Place<'_>) {
        place.memory.write(NOTE, &self.known.iter().collect::<Vec<_>>());
    }

    /// Whether the filters of `series` are sure to match its own snapshots only.
    pub fn is_exact_for(&self, series: &Series) -> bool {
        self.known.keys().all(|other| other == series || !series.filters_match(other))
            && self.present.iter().all(|id| self.known.values().any(|ids| ids.contains(id)))
    }
}
