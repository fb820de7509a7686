//! `crestic backup`

use std::borrow::Cow;
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};

use crate::cli::{Context, context, exit_code, rehearsal};
use crate::config::{Action, Config, Hooks, LoadOptions, Pipeline};
use crate::ledger::Ledger;
use crate::runner::{Pinger, Runner, Stop, Urgency};
use crate::{log, suggest};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Say what would be saved, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Send healthcheck pings
    #[arg(long)]
    healthcheck: bool,
}

#[derive(clap::Args)]
#[group(id = "what", required = true, multiple = false)]
struct Selection {
    /// Every pipeline that has a backup or copy job
    #[arg(short, long)]
    all: bool,
    /// These pipelines
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    pipeline: Vec<String>,
    /// These jobs, without their pipeline's hooks and pings
    #[arg(short, long, value_name = "PIPELINE/JOB", value_delimiter = ',')]
    job: Vec<String>,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let (selection, stop, pinger) = (&arguments.selection, Stop::on_signals()?, Pinger::default());
    let config = context.load(LoadOptions::default())?;
    let ledger = Ledger::of(&config, &context.host);
    let pinger = (arguments.healthcheck && !arguments.dry_run).then_some(&pinger);
    let runner = Runner { config: &config, host: &context.host, ledger: &ledger, stop: &stop, pinger };

    let chosen = choose(selection, &config);
    if selection.all || chosen.is_err() {
        context::print_faults(&config);
        for name in runner.broken_names().iter().filter(|name| selection.all || selection.pipeline.contains(name)) {
            runner.raise_alarm(name, &format!("cannot run: {}", config.faults_of(name).unwrap_or_default()));
        }
    }
    let mut succeeded = true;
    for pipeline in chosen?.iter().take_while(|_| !stop.is_raised(Urgency::Finish)) {
        let result = if arguments.dry_run {
            rehearsal::of_run_by_hand(&runner, pipeline, None).map(|()| true)
        } else {
            runner.run_by_hand(pipeline, None)
        };
        succeeded &= result.unwrap_or_else(|error| {
            runner.raise_alarm(&pipeline.name, &format!("{error:#}"));
            false
        });
        // As in Go crestic, where jobs of the flat form are independent.
        if !succeeded && !selection.job.is_empty() && !config.is_flat {
            break;
        }
    }
    Ok(exit_code(succeeded && (config.is_valid() || !selection.all) && !stop.is_raised(Urgency::Finish)))
}

/// Fails on any unknown name before anything runs.
fn choose<'a>(selection: &Selection, config: &'a Config) -> Result<Vec<Cow<'a, Pipeline>>> {
    if selection.all {
        let (backups, others): (Vec<_>, Vec<_>) =
            config.pipelines.iter().partition(|pipeline| is_for_backups(pipeline));
        for pipeline in others {
            log::info!("{}: left out, since it has no backup or copy job", log::printable(&pipeline.name));
        }
        return Ok(backups.into_iter().map(Cow::Borrowed).collect());
    }
    let mut chosen = Vec::new();
    for name in &selection.pipeline {
        chosen.push(Cow::Borrowed(config.pipeline(name)?));
    }
    for name in &selection.job {
        if config.is_flat {
            let namesakes = config.pipelines.iter().filter(|it| it.name != *name && it.jobs[0].name == *name);
            chosen.extend([config.pipeline(name)?].into_iter().chain(namesakes).map(Cow::Borrowed));
        } else {
            chosen.push(Cow::Owned(single_job(config, name)?));
        }
    }
    Ok(chosen)
}

/// A config may also hold payroll, which `backup --all` must not set off. Hooks alone may be a backup.
fn is_for_backups(pipeline: &Pipeline) -> bool {
    let adds_snapshots = |action: &Action| matches!(action, Action::Restic(job) if job.adds_snapshots());
    pipeline.jobs.is_empty() || pipeline.jobs.iter().any(|job| adds_snapshots(&job.action))
}

fn single_job(config: &Config, full_name: &str) -> Result<Pipeline> {
    // Either name may hold a slash of its own.
    let splits = || full_name.match_indices('/').map(|(at, _)| (&full_name[..at], &full_name[at + 1..]));
    let known = splits().find(|(name, _)| config.all_named().any(|pipeline| pipeline.name == *name));
    let (name, job_name) = known
        .or(splits().next())
        .with_context(|| format!("`{full_name}` is no job's full name; write PIPELINE/JOB"))?;
    let whole = config.pipeline(name)?;
    let jobs: Vec<_> = whole.jobs.iter().filter(|job| job.name == job_name).cloned().collect();
    let hint = || suggest::hint(job_name, whole.jobs.iter().map(|job| job.name.as_str()));
    ensure!(!jobs.is_empty(), "the pipeline `{name}` has no job named `{job_name}`; {}", hint());
    Ok(Pipeline {
        is_partial: jobs.len() < whole.jobs.len(),
        jobs,
        hooks: Hooks::default(),
        healthcheck: None,
        ..whole.clone()
    })
}
