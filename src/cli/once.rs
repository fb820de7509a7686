//! `crestic once`

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context as _, Result, bail, ensure};
use uuid::Uuid;

use super::Context;
use super::slots::target::Target;
use super::units::{self, ScopeFlags};
use crate::config::{Config, ConfigId, Pipeline, UnitSettings, trust};
use crate::ledger::Ledger;
use crate::systemd::one_shot::Errand;
use crate::systemd::{self, Launch, Manager, Scope};
use crate::time::{Instant, local_text, now, utc_text};
use crate::{host, log};

/// With `--repeat` each service runs the same command line again, and finds `ID@SLOT` here.
const FIRED: &str = "CRESTIC_ONCE_FIRED";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    scope: ScopeFlags,
    /// Each time it fires, register the next slot too
    #[arg(long)]
    repeat: bool,
    /// What to run [default: the pipeline that TARGET names]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// What runs at the slot.
struct Task {
    program: PathBuf,
    arguments: Vec<OsString>,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    ensure!(
        arguments.target.name.is_some() || arguments.target.cron.is_some(),
        "name a pipeline, a .kairos file or --cron EXPR"
    );
    let fired = env::var(FIRED).ok().and_then(|text| {
        let (id, slot) = text.split_once('@')?;
        Some((id.to_owned(), slot.parse::<Instant>().ok()?))
    });
    let Some((id, slot)) = fired else {
        register_next(arguments, context, &Uuid::new_v4().simple().to_string()[..6], None)?;
        units::warn_without_lingering(arguments.scope.scope());
        return Ok(ExitCode::SUCCESS);
    };

    // The next one comes first, so that nothing the command does can end the series.
    let registered = register_next(arguments, context, &id, Some(slot));
    let task = task(arguments, context)?;
    let mut command = Command::new(&task.program);
    command.args(&task.arguments).env_remove(FIRED);
    let unrunnable = || format!("cannot run {}", task.program.display());
    match registered {
        Ok(()) => Err(command.exec()).with_context(unrunnable),
        Err(error) => {
            let status = command.status().with_context(unrunnable)?;
            Err(error.context(format!("the command ended with {status}, and the series ends here")))
        }
    }
}

fn task(arguments: &Arguments, context: &Context) -> Result<Task> {
    if let Some((program, rest)) = arguments.command.split_first() {
        let name = program.to_string_lossy();
        let found = if name.contains('/') {
            Some(Path::new(program).to_owned()).filter(|path| host::is_executable(path))
        } else {
            host::find_program(&name, &env::var_os("PATH").unwrap_or_default())
        };
        let program = path::absolute(found.with_context(|| format!("found no program `{name}`"))?)?;
        return Ok(Task { program, arguments: rest.to_vec() });
    }
    let config = ConfigId::of(&context.config_path()?);
    let name = arguments.target.name.as_deref().unwrap_or_default();
    let words =
        ["exec-pipeline", "--if-due", "--role=one-shot", "--service", arguments.scope.scope().name(), "--config"]
            .map(OsString::from);
    let arguments = words.into_iter().chain([config.path().into(), "--".into(), name.into()]).collect();
    Ok(Task { program: systemd::binary()?, arguments })
}

fn register_next(arguments: &Arguments, context: &Context, id: &str, fired: Option<Instant>) -> Result<()> {
    let scope = arguments.scope.scope();
    let runs_the_config = arguments.command.is_empty() || arguments.repeat;
    let resolved = arguments.target.resolve_for(context, scope == Scope::System && runs_the_config)?;
    ensure!(
        resolved.config.is_none() || arguments.target.supply.is_none(),
        "a pipeline runs by `calendars:`, not --supply"
    );
    let [(name, schedule)] = resolved.schedules.as_slice() else { bail!("`once` needs exactly one schedule") };
    let after = now().max(fired.unwrap_or_default());
    let at = schedule.next_after(after)?.with_context(|| format!("`{name}` has no next slot"))?;
    if let Some(passed) = fired.map(|slot| schedule.first_in(slot, after)).transpose()?.flatten() {
        log::warning!(
            "the slots from {} until now passed while an earlier run was going, or the machine slept",
            utc_text(passed)
        );
    }
    schedule.caveat(at)?.inspect(|caveat| log::warning!("{caveat}"));
    let pipeline = match &resolved.config {
        _ if !arguments.command.is_empty() => None,
        Some(config) => Some((config, config.pipeline(name)?)),
        None => bail!("only a pipeline can run without a command; put one after `--`"),
    };
    let mut task = task(arguments, context)?;
    units::check_rights(scope)?;
    let (launch, manager) = (Launch::like_caller(scope, &context.host)?, Manager::require(scope)?);
    pipeline.map(|(config, pipeline)| prepare(config, pipeline, &launch, context)).transpose()?;

    let mut settings = pipeline.map_or_else(UnitSettings::default, |(_, pipeline)| pipeline.units.clone());
    if arguments.repeat {
        task = Task { program: launch.binary.clone(), arguments: env::args_os().skip(1).collect() };
        settings.service.push(("Environment".to_owned(), format!("{FIRED}={id}@{}", utc_text(at))));
    }
    let stem = |slot: Instant| format!("crestic-once-{id}-{}", slot.format("%Y%m%dT%H%M%SZ"));
    // Runs of one series never overlap.
    settings.unit.extend(fired.map(|slot| ("After".to_owned(), format!("{}.service", stem(slot)))));
    let errand = Errand {
        stem: stem(at),
        at,
        subject: name,
        program: &task.program,
        arguments: &task.arguments,
        folder: &env::current_dir().context("cannot find the working folder")?,
        is_crestic: pipeline.is_some(),
        settings: &settings,
    };
    errand.register(&launch, &manager)?;
    let local = format!("{} {}", local_text(at, resolved.zone), resolved.zone.name());
    Ok(writeln!(io::stdout(), "{}.timer fires at {} ({})", errand.stem, utc_text(at), local)?)
}

/// The pipeline runs through its ledger, so a timer that it also has cannot double the slot.
fn prepare(config: &Config, pipeline: &Pipeline, launch: &Launch, context: &Context) -> Result<()> {
    if launch.scope == Scope::System {
        trust::check_all(config, std::slice::from_ref(pipeline), &launch.binary, &context.host)?;
    }
    let ledger = Ledger::of(config, &context.host);
    ledger.remember_addresses(config)?;
    ledger.enrol_some([pipeline], now(), Some(now())).map(drop)
}
