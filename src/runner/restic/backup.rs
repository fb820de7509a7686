//! Jobs of type `backup`.

use std::path::Path;

use super::catalogue::Series;
use super::listener::{self, Hearing, Line};
use super::place::Place;
use super::retention::Owner;
use super::session::Session;
use super::sources::{self, Source};
use super::summary::Summary;
use super::trouble::Ended;
use super::{DRY_RUN, dump, look_after};
use crate::config::restic::{Backup, BackupInput, FILE_NAME_FLAG, Flags, ResticJob};
use crate::log;
use crate::runner::failure::Failure;
use crate::runner::process::Process;
use crate::runner::run::Details;
use crate::runner::step::Step;

const QUIET: [&str; 2] = ["--quiet", "-q"];
const SKIP_IF_UNCHANGED: &str = "--skip-if-unchanged";

/// A line a minute is enough for a log.
const PROGRESS_PER_SECOND: &str = "0.0166";

pub fn attempt(step: Step<'_>, job: &ResticJob, backup: &Backup, details: &mut Details) -> Result<(), Failure> {
    let session = Session::open(step, Place::of(&job.repository, step), &job.options)?;
    let sources: Vec<Source> = match &backup.input {
        BackupInput::Paths(paths) => paths.iter().map(|path| Source::of(path, step.scope)).collect(),
        BackupInput::Dump(_) => Vec::new(),
    };
    // If only what follows the backup failed, a retry must not make a second snapshot.
    if !details.contains_key("snapshot_id") {
        sources::check(&sources, backup.allow_empty, &session)?;
        let has_repository = session.create_if_new(None)?;
        if step.run.is_rehearsal {
            let names: Vec<String> = sources.iter().map(Source::name).collect();
            let what = if names.is_empty() { "its input".to_owned() } else { names.join(", ") };
            step.run.foretell(&format!("back up {what} to {}", session.name()));
            if !has_repository || matches!(backup.input, BackupInput::Dump(_)) {
                return Ok(());
            }
        }
        match save(&session, &job.options, backup, &sources, details) {
            // Go crestic's sample config has this flag, and doing without it costs only a snapshot.
            Err(failure)
                if failure.message.ends_with(&format!("unknown flag: {SKIP_IF_UNCHANGED}")) && !sources.is_empty() =>
            {
                log::warning!("restic before 0.17 has no {SKIP_IF_UNCHANGED}, so a snapshot is saved in any case");
                save(&session, &job.options.without(&[SKIP_IF_UNCHANGED]), backup, &sources, details)?;
            }
            saved => saved?,
        }
    }
    if job.options.has(&DRY_RUN) {
        return Ok(());
    }
    let snapshot = details.get("snapshot_id").and_then(|id| id.as_str()).map(str::to_owned);
    let owner = Owner::Backup { series: series_of(&session, job, backup, &sources), snapshot };
    look_after(&session, backup.upkeep, &owner, details)
}

fn save(
    session: &Session<'_>,
    options: &Flags,
    backup: &Backup,
    sources: &[Source],
    details: &mut Details,
) -> Result<(), Failure> {
    let step = session.step();
    let is_dry = step.run.is_rehearsal || options.has(&DRY_RUN);
    let (is_quiet, is_raw) = (options.has(&QUIET), options.has(&["--json"]));
    // JSON has exact figures, but no progress display, and before 0.17 no cause for an error.
    let needs_words =
        backup.forgives_xattr_errors || options.has(&["--verbose", "-v"]) || (listener::shows_progress() && !is_quiet);
    // The totals are needed even from a quiet job.
    let mut flags = options.without(&DRY_RUN);
    if needs_words {
        flags = flags.without(&QUIET);
    } else if !is_raw {
        flags = flags.with("--json", None);
    }
    if is_dry {
        flags = flags.with("--dry-run", None);
    }
    if matches!(backup.input, BackupInput::Dump(_)) {
        flags = flags.with("--stdin", None);
    }
    let call = session.call("backup", &flags).operands(sources.iter().map(|source| &source.argument));
    let mut command = call.command()?;
    if !needs_words && step.scope.variable("RESTIC_PROGRESS_FPS").is_none() {
        command.env("RESTIC_PROGRESS_FPS", PROGRESS_PER_SECOND);
    }
    let hearing = if needs_words && !is_quiet && !is_raw { Hearing::Live } else { Hearing::Piped };
    let mut summary = Summary::default();
    let hear = |line: Line<'_>| {
        let shown = summary.hear(line, is_dry).filter(|_| line.is_error || !is_quiet);
        if is_raw { Some(line.text.to_owned()) } else { shown }
    };
    let ended = match &backup.input {
        BackupInput::Paths(_) => call.supervise(command, hearing, hear, Process::wait)?,
        BackupInput::Dump(line) => dump::feed(step, line, &call, command, hearing, hear)?,
    };
    if is_dry {
        summary.totals.snapshot_id = None;
    }
    if !matches!(ended.status.code(), Some(0 | 3)) {
        return ended.judge();
    }
    summary.totals.record(details);
    // Another attempt would only add another incomplete snapshot.
    judge_snapshot(&ended, &summary, backup).map_err(|failure| Failure { is_final: true, ..failure })
}

fn judge_snapshot(ended: &Ended<'_>, summary: &Summary, backup: &Backup) -> Result<(), Failure> {
    if !summary.missing.is_empty() {
        return Err(Failure::new(format!(
            "the snapshot lacks sources that do not exist: {}",
            summary.missing.join(", ")
        )));
    }
    if backup.forgives_xattr_errors && summary.xattr_errors > 0 && summary.other_errors == 0 {
        let errors = log::counted(summary.xattr_errors, "extended-attribute error");
        let loss =
            if summary.has_lost_files { "; this version of restic leaves such files out of the snapshot" } else { "" };
        log::warning!("ignoring {errors}{loss}");
        return Ok(());
    }
    ended.judge().map_err(|failure| failure.within("the snapshot is incomplete"))
}

/// What this job's snapshots carry. `None` if only restic can tell.
fn series_of(session: &Session<'_>, job: &ResticJob, backup: &Backup, sources: &[Source]) -> Option<Series> {
    let step = session.step();
    let host = match job.options.values(&["--host", "-H", "--hostname"]).last() {
        Some(host) => host.to_owned(),
        // Only 0.17 and later heed it.
        None if step.scope.variable("RESTIC_HOST").is_some() => return None,
        None => step.run.runner.host.name.clone(),
    };
    let paths = match backup.input {
        BackupInput::Paths(_) if job.lists_files() => return None,
        BackupInput::Paths(_) => sources.iter().map(Source::name).collect(),
        BackupInput::Dump(_) => {
            let name = job.options.values(&[FILE_NAME_FLAG]).last().unwrap_or("stdin");
            [Source::of(&Path::new("/").join(name), step.scope).name()].into()
        }
    };
    let tags = job.options.values(&["--tag"]).flat_map(|list| list.split(',')).map(str::trim);
    Some(Series { host, paths, tags: tags.filter(|tag| !tag.is_empty()).map(str::to_owned).collect() })
}
