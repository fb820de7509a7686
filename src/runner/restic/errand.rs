//! One command on one repository, asked for by hand. It is no run of a pipeline, and history has none of it.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use uuid::Uuid;

use super::place::Place;
use super::queue::Turn;
use super::retention::{Owner, Plan};
use super::session::Session;
use crate::config::restic::{Flags, Repository, ResticJob, Retention};
use crate::config::{Action, Job, Pipeline};
use crate::runner::Runner;
use crate::runner::failure::Failure;
use crate::runner::report::Occasion;
use crate::runner::run::{Details, Run};
use crate::runner::step::Step;
use crate::time::now;
use crate::{host, log};

pub enum Errand {
    Check,
    Forget { prune: bool, dry_run: bool },
    Unlock,
    Restore { snapshot: String, target: PathBuf },
    Exec { verb: String, words: Vec<OsString>, folder: PathBuf },
}

impl Runner<'_> {
    /// Reaches the repository as the first job that uses it does: in its surroundings, and as its user,
    /// who could not read files that root had added. A restore stays with the caller, who chose the target.
    pub fn run_errand(&self, repository: &Repository, errand: &Errand) -> Result<()> {
        let model = self.first_job_on(repository);
        let may_switch = host::is_root() && !matches!(errand, Errand::Restore { .. });
        let user = model.and_then(|(pipeline, ..)| pipeline.user.clone()).filter(|_| may_switch);
        let pipeline = Pipeline { user, ..Pipeline::named(repository.name.clone()) };
        let record = Occasion::ByHand { run_id: Uuid::new_v4(), makes_up: None }.record(&pipeline, now());
        let mut run = Run::new(*self, &pipeline, &record, None)?;
        run.is_rehearsal = matches!(errand, Errand::Forget { dry_run: true, .. });
        let (mut scope, _) = run.scope();
        let config_folder = scope.workdir.clone();
        for environment in model.iter().flat_map(|(pipeline, job, _)| [&pipeline.environment, &job.environment]) {
            if let Err(error) = scope.enter(environment, &run.secrets) {
                log::warning!("{error:#}");
            }
        }
        // The folder may be what is to be restored.
        if !scope.workdir.is_dir() {
            scope.workdir = config_folder;
        }
        let options = model.map(|(.., job)| job.options.clone()).unwrap_or_default();
        perform(Step::new(&run, &scope), repository, errand, &options).map_err(|failure| anyhow!(run.explain(&failure)))
    }

    fn first_job_on(&self, repository: &Repository) -> Option<(&Pipeline, &Job, &ResticJob)> {
        let mut jobs = self.config.pipelines.iter().flat_map(|it| it.jobs.iter().map(move |job| (it, job)));
        jobs.find_map(|(pipeline, job)| match &job.action {
            Action::Restic(own) if own.repository.name == repository.name => Some((pipeline, job, &**own)),
            _ => None,
        })
    }
}

fn perform(step: Step<'_>, repository: &Repository, errand: &Errand, options: &Flags) -> Result<(), Failure> {
    let (place, none) = (Place::of(repository, step), Flags::default());
    let session = match errand {
        Errand::Forget { .. } if !repository.retention.has_policy() => {
            log::warning!(
                "the repository {} has no `keep-` rule, so nothing is forgotten",
                log::printable(&repository.name)
            );
            return Ok(());
        }
        // These disturb no one, and are wanted most while a run hangs.
        Errand::Unlock => Session::in_turn(step, place, options, Turn::NONE)?,
        Errand::Exec { words, .. } if words.iter().any(|word| word == "--no-lock") => {
            Session::in_turn(step, place, options, Turn::NONE)?
        }
        _ => Session::open(step, place, options)?,
    };
    match errand {
        Errand::Check => session.call("check", &none).run(),
        Errand::Unlock => session.call("unlock", &none).without_lock().run(),
        Errand::Forget { prune, .. } => {
            let flags = repository.retention.0.without(&["--prune"]);
            let retention = Retention(if *prune { flags.with("--prune", None) } else { flags });
            Plan::make(&session, &retention, &Owner::this_host(&session))?.carry_out(&session, &mut Details::new())
        }
        Errand::Restore { snapshot, target } => {
            let target = target.to_str().ok_or_else(|| Failure::new("the target's path is not UTF-8"))?;
            session.call("restore", &none.with("--target", Some(target))).operands([snapshot]).run()
        }
        Errand::Exec { verb, words, folder } => session.call(verb, &none).pass_through(words, folder),
    }
}
