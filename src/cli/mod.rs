//! The command line, with a file for each command: arguments in, text out.

mod calendar;
mod completion;
mod context;
mod cron;
mod exec_pipeline;
mod generate;
mod history;
mod import;
mod install_units;
mod logs;
mod missed;
mod once;
mod pause;
mod rehearsal;
mod restic;
mod run;
mod schema;
mod screen;
mod slots;
mod start;
mod status;
mod sync;
mod table;
mod uninstall_units;
mod units;
mod validate;
mod woken;

use std::env;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgAction, Args, Parser, Subcommand};

use crate::log;
use context::Context;

/// Turns one YAML file into systemd timers that run pipelines of jobs
#[derive(Parser)]
#[command(name = "crestic", version = concat!("version ", env!("CARGO_PKG_VERSION")), disable_version_flag = true, max_term_width = 80)]
pub struct Cli {
    #[command(flatten)]
    global: Global,
    /// Print the version
    #[arg(short, long, action = ArgAction::Version)]
    version: (),
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// The config [default: crestic.yaml in ., ~, ~/.crestic or ~/.config/crestic]
    #[arg(short, long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The least important messages to show
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info", ignore_case = true)]
    log_level: log::Level,
    /// Use no colour
    #[arg(long, global = true)]
    ci: bool,
    /// Show each command before it runs
    #[arg(long, global = true)]
    print_commands: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Report every fault in the config
    Validate,
    /// Make systemd's timers match the config
    InstallUnits(install_units::Arguments),
    /// Remove the config's timers, even if the config is gone
    UninstallUnits(uninstall_units::Arguments),
    /// Bring installed timers in step, and start what is owed
    Sync(sync::Arguments),
    /// Act as a systemd generator, for the configs in the conf.d folders
    Generate(generate::Arguments),
    /// Register a timer that fires once, at the next slot
    Once(once::Arguments),
    /// Run a pipeline now under systemd, and follow its log
    Start(start::Arguments),

    /// Run a pipeline now, or only what it owes
    ExecPipeline(exec_pipeline::Arguments),
    /// Run all that is owed, and exit
    Cron(cron::Arguments),
    /// Stay in the foreground and run each slot, for machines without systemd
    Run(run::Arguments),

    /// Show the next slots
    Next(slots::NextArguments),
    /// Show the slots between two times
    List(slots::ListArguments),
    /// Draw months with coming slots and past outcomes
    Calendar(calendar::Arguments),
    /// Show whether every pipeline is healthy, and exit 1 if not
    Status(status::Arguments),
    /// Show past runs and the slots that did not run
    History(history::Arguments),
    /// List the slots that did not succeed, and why
    Missed(missed::Arguments),
    /// Show the journal of a pipeline's last run
    Logs(logs::Arguments),
    /// Skip a pipeline's slots until it is resumed
    Pause(pause::PauseArguments),
    /// End a pause
    Resume(pause::ResumeArguments),

    #[command(flatten)]
    Restic(restic::Command),

    /// Turn the jobs of another scheduler into a config
    #[command(subcommand)]
    Import(import::Source),
    /// Print the config's JSON Schema, for editors
    Schema,
    /// Print a completion script for a shell
    Completion(completion::Arguments),
}

pub fn main() -> ExitCode {
    let Cli { global, command, .. } = parse(&arguments());
    log::configure(log::Settings {
        level: global.log_level,
        no_colour: global.ci,
        print_commands: global.print_commands,
    });
    match Context::new(global.config).and_then(|context| command.run(&context)) {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            log::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Scripts that ask `next` or `list` for JSON expect their errors in JSON too.
fn parse(words: &[OsString]) -> Cli {
    Cli::try_parse_from(words).unwrap_or_else(|error| {
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        if let Some(command) =
            ["next", "list"].into_iter().find(|command| error.use_stderr() && has(command) && has("--json"))
        {
            let text = error.to_string();
            let message = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
            let _ = slots::print_failure(command, &anyhow::anyhow!("{message}"));
        }
        error.exit()
    })
}

/// Called as `crestic-generator`, it takes the folders that systemd passes, without a command.
fn arguments() -> Vec<OsString> {
    let mut words: Vec<OsString> = env::args_os().collect();
    let is_generator = words.first().is_some_and(|own| Path::new(own).ends_with("crestic-generator"));
    // A copy under that name is also what its units run.
    let is_command = |word: &OsString| word == "exec-pipeline" || word == "sync";
    if is_generator && !words.get(1).is_some_and(is_command) {
        words.insert(1, "generate".into());
    }
    words
}

impl Command {
    fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Validate => validate::run(context),
            Self::InstallUnits(arguments) => install_units::run(&arguments, context),
            Self::UninstallUnits(arguments) => uninstall_units::run(&arguments, context),
            Self::Sync(arguments) => sync::run(&arguments, context),
            Self::Generate(arguments) => generate::run(&arguments, context),
            Self::Once(arguments) => once::run(&arguments, context),
            Self::Start(arguments) => start::run(&arguments, context),

            Self::ExecPipeline(arguments) => exec_pipeline::run(&arguments, context),
            Self::Cron(arguments) => cron::run(&arguments, context),
            Self::Run(arguments) => run::run(&arguments, context),

            Self::Next(arguments) => slots::next(&arguments, context),
            Self::List(arguments) => slots::list(&arguments, context),
            Self::Calendar(arguments) => calendar::run(&arguments, context),
            Self::Status(arguments) => status::run(&arguments, context),
            Self::History(arguments) => history::run(&arguments, context),
            Self::Missed(arguments) => missed::run(&arguments, context),
            Self::Logs(arguments) => logs::run(&arguments, context),
            Self::Pause(arguments) => pause::pause(&arguments, context),
            Self::Resume(arguments) => pause::resume(&arguments, context),

            Self::Restic(command) => restic::run(command, context),

            Self::Import(source) => import::run(&source),
            Self::Schema => schema::run(),
            Self::Completion(arguments) => completion::run(&arguments, context),
        }
    }
}

/// A reader such as `head` has seen enough. Only writes to stdout come without a context.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let bare = error.chain().next().and_then(|first| first.downcast_ref::<io::Error>());
    bare.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Buffered. Flush it, or a full disk goes unnoticed.
fn stdout() -> impl io::Write {
    io::BufWriter::new(io::stdout().lock())
}

fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    use io::Write;
    let mut out = stdout();
    serde_json::to_writer_pretty(screen::SafeJson(&mut out), value)?;
    writeln!(out)?;
    out.flush()
}
