//! `crestic completion`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use super::{Cli, Context, stdout};
use crate::config::{self, Config, LoadOptions};
use crate::host::{self, Host};
use crate::schedule::calendar_data::Refresh;

/// How clap's scripts for bash and zsh begin their main function.
const MAIN_FUNCTION: &str = "_crestic() {";

/// Marks the end of the word that is being typed.
const CURSOR: char = '\u{1}';

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
    /// Print the pipeline names that could end this command line. The scripts call it.
    #[arg(long, hide = true, value_name = "LINE")]
    names_for: Option<String>,
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let text = match &arguments.names_for {
        Some(line) => names_for(line, &context.host).unwrap_or_default(),
        None => script(arguments.shell)?,
    };
    let mut out = stdout();
    out.write_all(text.as_bytes())?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// clap's script for commands and options, with a part of our own for pipeline names.
fn script(shell: Shell) -> Result<String> {
    use clap_complete::Shell as Generator;
    let generated = |generator: Generator| {
        let mut bytes = Vec::new();
        clap_complete::generate(generator, &mut without_hidden(&Cli::command()), "crestic", &mut bytes);
        String::from_utf8(bytes)
    };
    let wrapped =
        |script: String, own: &str| script.replacen(MAIN_FUNCTION, &format!("{own}\n_crestic_options() {{"), 1);
    Ok(match shell {
        Shell::Bash => wrapped(generated(Generator::Bash)?, include_str!("../../templates/completion/names.bash")),
        Shell::Zsh => wrapped(generated(Generator::Zsh)?, include_str!("../../templates/completion/names.zsh")),
        Shell::Fish => generated(Generator::Fish)? + include_str!("../../templates/completion/names.fish"),
        Shell::Powershell => generated(Generator::PowerShell)?,
    })
}

/// clap's scripts would offer the options that only units and scripts use.
fn without_hidden(command: &clap::Command) -> clap::Command {
    clap::Command::new(command.get_name().to_owned())
        .about(command.get_about().cloned().unwrap_or_default())
        .version(env!("CARGO_PKG_VERSION"))
        .disable_version_flag(true)
        .args(command.get_arguments().filter(|argument| !argument.is_hide_set()))
        .subcommands(command.get_subcommands().filter(|inner| !inner.is_hide_set()).map(without_hidden))
}

/// A name on each line. `None` unless the line ends where a command takes a pipeline's name.
fn names_for(line: &str, host: &Host) -> Option<String> {
    let mut words = ["", "'", "\""].iter().find_map(|quote| shlex::split(&format!("{line}{CURSOR}{quote}")))?;
    // bash makes three words of `--config=FILE`.
    words.retain(|word| word != "=");
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(words).ok()?;
    let (_, arguments) = matches.subcommand()?;
    let typed = arguments.try_get_one::<String>("name").ok()??.strip_suffix(CURSOR)?;
    let given = [arguments, &matches].into_iter().find_map(|found| found.get_one::<PathBuf>("config"));
    let given = given.map(|path| host::expand(path, &host.home, Path::new(".")));
    let config = Config::load(
        &config::locate(given.as_deref(), &host.home).ok()?,
        host,
        LoadOptions { calendar_commands: Refresh::Never, ..LoadOptions::default() },
    );
    let names = config.all_named().map(|pipeline| &pipeline.name);
    let fitting = names.filter(|name| name.starts_with(typed) && !name.contains(char::is_control));
    Some(fitting.map(|name| format!("{name}\n")).collect())
}
