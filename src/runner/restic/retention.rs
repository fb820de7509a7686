//! Applying a policy to one job's snapshots, and to no one else's.
//!
//! Where restic's filters say exactly that, and the policy is sure to keep something, one
//! `restic forget` does it. Otherwise restic is asked what it would remove, and is then given ids.

use serde::Deserialize;

use super::DRY_RUN;
use super::catalogue::{Catalogue, Series, null_as_default};
use super::session::Session;
use super::summary::short;
use crate::config::Action;
use crate::config::restic::{Flags, Retention, Task};
use crate::log;
use crate::runner::failure::Failure;
use crate::runner::run::Details;

/// Well below the kernel's limit on a command line.
const IDS_PER_CALL: usize = 5_000;

/// Whose snapshots a policy is for, unless it has filters or a grouping of its own.
pub enum Owner {
    Backup {
        series: Option<Series>,
        snapshot: Option<String>,
    },
    /// What `filters` select in the source.
    Copy {
        series: Vec<Series>,
        filters: Flags,
    },
    Hosts(Flags),
}

pub enum Plan {
    Nothing,
    Apply(Flags),
    Remove { ids: Vec<String>, flags: Flags },
}

#[derive(Deserialize)]
struct Group {
    #[serde(flatten)]
    series: Series,
    #[serde(default, deserialize_with = "null_as_default")]
    keep: Vec<Snapshot>,
    #[serde(default, deserialize_with = "null_as_default")]
    remove: Vec<Snapshot>,
}

#[derive(Deserialize)]
struct Snapshot {
    id: String,
}

impl Group {
    fn ids(&self) -> impl Iterator<Item = &str> {
        self.keep.iter().chain(&self.remove).map(|snapshot| snapshot.id.as_str())
    }
}

impl Owner {
    /// This machine, under each name that the config's backups to the repository give it.
    pub fn this_host(session: &Session<'_>) -> Self {
        let (step, runner) = (session.step(), session.step().run.runner);
        let jobs = runner.config.pipelines.iter().flat_map(|pipeline| &pipeline.jobs);
        let stated = jobs.filter_map(|job| match &job.action {
            Action::Restic(job) if matches!(job.task, Task::Backup(_)) && job.repository.name == session.name() => {
                job.options.values(&["--host", "-H"]).last()
            }
            _ => None,
        });
        let from_variable = step.scope.variable("RESTIC_HOST").and_then(|host| host.into_string().ok());
        let hosts = [runner.host.name.as_str()].into_iter().chain(from_variable.as_deref()).chain(stated);
        Self::Hosts(hosts.fold(Flags::default(), |flags, host| flags.with("--host", Some(host))))
    }

    fn filters(&self) -> Flags {
        match self {
            Self::Backup { series, .. } => series.as_ref().map(Series::filters).unwrap_or_default(),
            Self::Copy { filters, .. } | Self::Hosts(filters) => filters.clone(),
        }
    }

    fn owns(&self, group: &Group) -> bool {
        match self {
            Self::Backup { snapshot: Some(new), .. } if group.ids().any(|id| id.starts_with(new)) => true,
            Self::Backup { series, .. } => series.as_ref() == Some(&group.series),
            Self::Copy { series, .. } => series.contains(&group.series),
            Self::Hosts(_) => true,
        }
    }
}

impl Plan {
    /// Takes no lock and changes nothing in the repository.
    pub fn make(session: &Session<'_>, retention: &Retention, owner: &Owner) -> Result<Self, Failure> {
        let mut catalogue = Catalogue::of(&session.place);
        if let (Some(catalogue), Owner::Backup { series: Some(series), snapshot: Some(id) }) = (&mut catalogue, owner) {
            catalogue.learn(series, id);
            catalogue.save(&session.place);
        }
        let (is_as_written, keeps_one) = (retention.selects_for_itself(), retention.surely_keeps_one());
        let grouped = retention.0.clone().with("--group-by", Some("host,paths,tags"));
        let narrowed = if is_as_written { retention.0.clone() } else { grouped.clone().and(&owner.filters()) };
        let is_exact = match owner {
            _ if !retention.has_policy() => return Ok(Self::Nothing),
            _ if is_as_written => true,
            Owner::Backup { series: None, snapshot: None } => return Ok(Self::Nothing),
            Owner::Copy { series, .. } if series.is_empty() => return Ok(Self::Nothing),
            Owner::Backup { series: Some(series), .. } => catalogue.as_ref().is_some_and(|it| it.is_exact_for(series)),
            Owner::Backup { .. } | Owner::Copy { .. } => false,
            Owner::Hosts(_) => true,
        };
        if is_exact && keeps_one {
            return Ok(Self::Apply(narrowed));
        }

        // Asked about all snapshots, restic fills the catalogue. But from 0.17 it then refuses for any group.
        let mut catalogue = catalogue.filter(|_| keeps_one);
        let asked = if catalogue.is_some() { grouped } else { narrowed };
        let asked = asked.without(&["--prune", "--verbose", "-v", "--json"]).without(&DRY_RUN).with("--dry-run", None);
        let groups: Vec<Group> = session.call("forget", &asked).without_lock().json()?.unwrap_or_default();
        if let Some(catalogue) = &mut catalogue {
            groups.iter().for_each(|group| group.ids().for_each(|id| catalogue.learn(&group.series, id)));
            catalogue.save(&session.place);
        }
        let own: Vec<&Group> = groups.iter().filter(|group| is_as_written || owner.owns(group)).collect();
        if let Some(group) = own.iter().find(|group| group.keep.is_empty()) {
            return Err(refusal(session, group));
        }
        let ids = own.iter().flat_map(|group| &group.remove).map(|snapshot| snapshot.id.clone()).collect();
        Ok(Self::Remove { ids, flags: retention.beside_policy() })
    }

    pub fn carry_out(self, session: &Session<'_>, details: &mut Details) -> Result<(), Failure> {
        let run = session.step().run;
        let mut removed = 0;
        let is_dry = match self {
            Self::Nothing => return Ok(()),
            Self::Apply(flags) => {
                let is_dry = run.is_rehearsal || flags.has(&DRY_RUN);
                let flags = if is_dry { flags.without(&DRY_RUN).with("--dry-run", None) } else { flags };
                session.call("forget", &flags).watch(|line| {
                    let count = line.strip_prefix("remove ").and_then(|rest| rest.strip_suffix(" snapshots:"));
                    removed += count.and_then(|count| count.parse().ok()).unwrap_or(0);
                })?;
                is_dry
            }
            Self::Remove { ids, flags } => {
                let is_dry = run.is_rehearsal || flags.has(&DRY_RUN);
                for batch in ids.chunks(IDS_PER_CALL) {
                    let listed = batch.iter().map(|id| short(id)).collect::<Vec<_>>().join(" ");
                    if is_dry {
                        run.foretell(&format!("remove the snapshots {listed}"));
                    } else {
                        log::info!("removing the snapshots {listed}");
                        session.call("forget", &flags).operands(batch).run()?;
                    }
                }
                removed = ids.len();
                is_dry
            }
        };
        details.insert("snapshots_removed".to_owned(), if is_dry { 0 } else { removed }.into());
        Ok(())
    }
}

fn refusal(session: &Session<'_>, group: &Group) -> Failure {
    let paths = group.series.paths.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    let message = format!(
        "repository {}: refusing a policy that would remove every snapshot of {}; add a rule such as `keep-last: 1`",
        session.name(),
        if paths.is_empty() { "a group" } else { &paths }
    );
    Failure { is_final: true, ..Failure::new(message) }
}
