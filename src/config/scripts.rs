//! The files that a command names as code. What those go on to run is their own affair.

use std::path::{Path, PathBuf};

use super::CommandLine;
use crate::host;

const SHELLS: &str = "sh bash dash zsh ksh";

/// Their first operand is a script, which need not be executable. Versions are left off.
const INTERPRETERS: &str = ". source python perl ruby node php lua tclsh";

/// Somewhere among their operands another command begins.
const WRAPPERS: &str = "exec command env nice ionice chrt taskset nohup setsid stdbuf time timeout flock sudo runuser \
    xargs chronic systemd-cat systemd-inhibit";

const KEYWORDS: &str = "if then elif else while until do ! {";

#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub home: &'a Path,
    pub folder: &'a Path,
    /// Set if the config gives `PATH` a value of its own.
    pub search_path: Option<&'a str>,
}

struct Search<'a> {
    place: Place<'a>,
    /// Follows `cd`.
    folder: PathBuf,
    found: Vec<PathBuf>,
}

pub fn named_by(command: &CommandLine, place: Place<'_>) -> Vec<PathBuf> {
    let mut search = Search { place, folder: place.folder.to_owned(), found: Vec::new() };
    match command {
        CommandLine::Argv(words) => search.command(words),
        CommandLine::Shell(text) => search.shell_text(text),
    }
    search.found
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

fn base_name(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    if name == "." { name } else { name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') }
}

impl Search<'_> {
    fn shell_text(&mut self, text: &str) {
        let mut quote = None;
        let ends_command = |c: char| {
            if "'\"".contains(c) && quote.is_none_or(|open| open == c) {
                quote = quote.xor(Some(c));
            }
            quote.is_none() && "\n;&|()`".contains(c)
        };
        for words in text.split(ends_command).filter_map(shlex::split) {
            self.command(&words);
        }
    }

    fn command(&mut self, words: &[String]) {
        let is_lead_in = |word: &String| {
            is_among(KEYWORDS, word) || word.split_once('=').is_some_and(|(name, _)| !name.contains('/'))
        };
        let start = words.iter().position(|word| !is_lead_in(word)).unwrap_or(words.len());
        let Some((program, operands)) = words[start..].split_first() else { return };
        let program = without_redirection(program);
        self.found.extend(self.program_path(program));
        let name = base_name(program);
        let first_operand = operands.iter().position(|word| !word.starts_with(['-', '+']) && word != "pipefail");
        let options = &operands[..first_operand.unwrap_or(operands.len())];
        let has_option = |letters: &[char]| {
            options.iter().any(|word| !word.starts_with("--") && word.starts_with('-') && word.ends_with(letters))
        };
        match first_operand.map(|index| operands[index].as_str()) {
            Some(folder) if name == "cd" => self.folder = self.path(folder),
            Some(text) if is_among(SHELLS, name) && has_option(&['c']) => self.shell_text(text),
            Some(_) if is_among(INTERPRETERS, name) && has_option(&['c', 'e', 'm', 'r']) => {}
            Some(script) if is_among(SHELLS, name) || is_among(INTERPRETERS, name) => {
                self.found.push(self.path(without_redirection(script)));
            }
            _ if is_among(WRAPPERS, name) => match operands
                .iter()
                .position(|word| self.is_program(without_redirection(word)))
            {
                Some(start) => self.command(&operands[start..]),
                None => {
                    operands.last().into_iter().filter(|word| word.contains(' ')).for_each(|text| self.shell_text(text))
                }
            },
            _ => {}
        }
    }

    fn is_program(&self, word: &str) -> bool {
        let on_path =
            || !word.contains('/') && host::find_program(word, &std::env::var_os("PATH").unwrap_or_default()).is_some();
        self.program_path(word).is_some_and(|path| host::is_executable(&path)) || on_path()
    }

    fn program_path(&self, program: &str) -> Option<PathBuf> {
        if program.contains('/') {
            return (!program.contains('$')).then(|| self.path(program));
        }
        self.place
            .search_path?
            .split(':')
            .map(|folder| self.path(folder).join(program))
            .find(|path| host::is_executable(path))
    }

    fn path(&self, written: &str) -> PathBuf {
        host::expand(Path::new(written), self.place.home, &self.folder)
    }
}

fn without_redirection(word: &str) -> &str {
    word.split(['<', '>']).next().unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn finds_a_script_however_it_is_started_but_not_data() {
        let folder = tempfile::tempdir().unwrap();
        let script = folder.path().join("sub/x");
        fs::create_dir(folder.path().join("sub")).unwrap();
        fs::write(&script, "").and_then(|()| fs::set_permissions(&script, fs::Permissions::from_mode(0o755))).unwrap();
        let place = Place { home: folder.path(), folder: folder.path(), search_path: Some("/none:sub") };
        let is_found = |text: &str| named_by(&CommandLine::Shell(text.to_owned()), place).contains(&script);
        for text in [
            "A=/b sub/x 2>&1",
            "~/sub/x>/dev/null",
            "x now",
            "bash -eo pipefail sub/x",
            "sh -ec 'true; ./sub/x'",
            "/usr/bin/python3.11 -u sub/x",
            "nice -n 10 ionice -c 3 sub/x",
            "timeout 1h sh sub/x",
            "flock /run/lock/a sub/x",
            "flock a -c 'sub/x now'",
            "cd sub && ./x",
            "if sub/x; then :; fi",
            "cat a | env B=c perl sub/x",
            ". sub/x",
            "echo $(sub/x)",
        ] {
            assert!(is_found(text), "{text}");
        }
        for text in [
            "cp sub/x /backup",
            "nice cp sub/x /backup",
            "echo 'a; sub/x' >> sub/x",
            "sh other sub/x",
            "perl -e 1 sub/x",
        ] {
            assert!(!is_found(text), "{text}");
        }
    }
}
