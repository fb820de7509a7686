//! The back end that is a systemd generator: it starts no process and writes only to its output folder.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result};
use rustix::fs::{Mode, OFlags, openat, symlinkat};
use rustix::io::Errno;

use super::unit::Unit;
use super::unit_files::WANTS;
use super::{Launch, Planner, Scope, conf_d};
use crate::config::{Config, LoadOptions, Pipeline, summarise, trust};
use crate::host::Host;
use crate::log;
use crate::schedule::calendar_data::Refresh;
use crate::time::Instant;

/// More threads would only queue for the folder's lock.
const MOST_THREADS: usize = 4;

/// A config's faults do not fail this: its sync unit reports them once systemd is up.
pub fn generate(output: &Path, scope: Scope, host: &Host, now: Instant) -> Result<()> {
    let mut launch = Launch::like_caller(scope, host)?;
    launch.pass_on(conf_d::VARIABLE);
    let output = Output::open(output).with_context(|| format!("cannot write to {}", output.display()))?;
    let mut outcome = output.write(&conf_d::watcher_units(&launch, &host.home));
    for path in conf_d::configs(scope, &host.home) {
        let config = Config::load(
            &path,
            host,
            LoadOptions {
                for_root: scope == Scope::System,
                calendar_commands: Refresh::Never,
                ..LoadOptions::default()
            },
        );
        outcome = outcome.and(generate_config(&Planner::new(&config, &launch, now), &output));
        // Freeing thousands of pipelines would only delay the boot.
        std::mem::forget(config);
    }
    outcome
}

fn generate_config(planner: &Planner<'_>, output: &Output) -> Result<()> {
    let (config, is_system) = (planner.config, planner.launch.scope == Scope::System);
    // A pipeline's own files are checked by sync and before each run, which can alert and see them mended.
    if let Some(error) = is_system.then(|| trust::check_config(config, &planner.launch.binary).err()).flatten() {
        log::error!("{error:#}");
        return output.write(&planner.sync(false));
    }
    if !config.is_valid() {
        log::error!("{}", summarise(&config.diagnostics));
    }
    let stand_ins = planner.stand_ins();
    let pipelines: Vec<&Pipeline> = config.pipelines.iter().chain(&stand_ins).collect();
    let next = AtomicUsize::new(0);
    let work = || -> Result<bool> {
        let mut needs_hourly_refresh = false;
        while let Some(pipeline) = pipelines.get(next.fetch_add(1, Ordering::Relaxed)) {
            let planned = planner.pipeline(pipeline);
            needs_hourly_refresh |= planned.needs_hourly_refresh;
            output.write(&planned.units)?;
        }
        Ok(needs_hourly_refresh)
    };
    let threads =
        if pipelines.len() < 64 { 1 } else { thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS) };
    let results: Vec<Result<bool>> = thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let joined =
            helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        [work()].into_iter().chain(joined).collect()
    });
    output.write(&planner.sync(results.iter().any(|result| matches!(result, Ok(true)))))?;
    results.into_iter().try_for_each(|result| result.map(drop))
}

/// The folder is new and in memory at each run, so nothing here needs to be atomic or durable.
struct Output {
    units: OwnedFd,
    wants: OwnedFd,
}

impl Output {
    fn open(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder.join(WANTS))?;
        Ok(Self { units: File::open(folder)?.into(), wants: File::open(folder.join(WANTS))?.into() })
    }

    fn write(&self, units: &[Unit]) -> Result<()> {
        let write = |unit: &Unit| -> io::Result<()> {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            File::from(openat(&self.units, &unit.name, flags, Mode::from(0o644))?).write_all(unit.text.as_bytes())?;
            match unit.is_enabled.then(|| symlinkat(format!("../{}", unit.name), &self.wants, &unit.name)) {
                Some(Err(error)) if error != Errno::EXIST => Err(error.into()),
                _ => Ok(()),
            }
        };
        units.iter().try_for_each(|unit| write(unit).with_context(|| format!("cannot write {}", unit.name)))
    }
}
