//! Readable pipeline names, taken from the program that each command is about.

use std::collections::{HashMap, HashSet};

const LONGEST_PART: usize = 30;

/// A command that starts with one of these only prepares or guards the real one.
const PRELUDES: [&str; 14] =
    ["[", "[[", "test", "cd", ".", "source", "command", "which", "sleep", "export", "umask", "set", "true", "fi"];

/// Words that are followed by the program that matters.
const WRAPPERS: [&str; 27] = [
    "if", "then", "else", "elif", "do", "!", "exec", "env", "nice", "ionice", "nohup", "time", "timeout", "flock",
    "chronic", "cronic", "sudo", "setsid", "run-one", "sh", "bash", "python", "python3", "perl", "ruby", "node", "php",
];

/// A name for each command, all different.
pub fn choose(commands: &[&str]) -> Vec<String> {
    let candidates: Vec<(String, String)> = commands.iter().map(|command| short_and_long(command)).collect();
    let mut sharers: HashMap<&str, usize> = HashMap::new();
    candidates.iter().for_each(|(short, _)| *sharers.entry(short).or_default() += 1);
    let (mut taken, mut uses) = (HashSet::new(), HashMap::<&str, usize>::new());
    let names = candidates.iter().map(|(short, long)| {
        let stem = if sharers[short.as_str()] == 1 { short } else { long };
        let number = uses.entry(stem).or_default();
        loop {
            *number += 1;
            let name = if *number == 1 { stem.clone() } else { format!("{stem}-{number}") };
            if taken.insert(name.clone()) {
                return name;
            }
        }
    });
    names.collect()
}

/// The program's name, alone and with the last argument that says something.
fn short_and_long(command: &str) -> (String, String) {
    let command = without_substitutions(command);
    let simple_commands = command.split([';', '&', '|']);
    let Some(words) = simple_commands.map(from_program_on).find(|words| !words.is_empty()) else {
        return ("job".to_owned(), "job".to_owned());
    };
    let program = slug(words[0]);
    // Names are public, and what follows an option or looks like an address may be a secret.
    let is_telling = |pair: &&[&str]| {
        let is_word = pair[1].chars().all(|c| c.is_ascii_alphabetic() || "-_".contains(c));
        pair[1].starts_with('/') || (is_word && !pair[0].starts_with('-') && !pair[1].starts_with('-'))
    };
    let argument = words.windows(2).rfind(is_telling).map(|pair| slug(pair[1])).filter(|slug| !slug.is_empty());
    (program.clone(), argument.map_or_else(|| program.clone(), |argument| format!("{program}-{argument}")))
}

/// `command` without what stands in `$(…)`, which only works out an argument.
fn without_substitutions(command: &str) -> String {
    let (mut depth, mut previous) = (0_usize, ' ');
    let is_outside = |&character: &char| {
        depth += usize::from(character == '(' && (depth > 0 || previous == '$'));
        let is_outside = depth == 0;
        depth -= usize::from(character == ')' && depth > 0);
        previous = character;
        is_outside
    };
    command.chars().filter(is_outside).collect()
}

/// The words of a simple command from its program up to any redirection. None for a prelude.
fn from_program_on(simple_command: &str) -> Vec<&str> {
    let words = simple_command.split_whitespace().map(|word| word.trim_matches(['"', '\'', '(', ')']));
    let mut words = words.take_while(|word| !word.contains(['<', '>']) && !word.starts_with('#'));
    let mut operand_follows = false;
    while let Some(word) = words.next() {
        let base = file_name(word);
        if PRELUDES.contains(&base) || word == "-e" {
            break;
        }
        let is_noise = word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || word.contains('=');
        if WRAPPERS.contains(&base) || word == "-u" {
            operand_follows = base == "flock" || word == "-u";
        } else if !is_noise && !std::mem::take(&mut operand_follows) && !slug(word).is_empty() {
            return [word].into_iter().chain(words).collect();
        }
    }
    Vec::new()
}

fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

fn slug(word: &str) -> String {
    let name = file_name(word);
    let scripts = [".sh", ".bash", ".py", ".pl", ".rb", ".php", ".js"];
    let name = scripts.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    let parts: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
    let mut slug = parts.join("-").to_ascii_lowercase();
    slug.truncate(LONGEST_PART);
    slug.trim_end_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guards_and_wrappers_are_passed_over() {
        for (command, name) in [
            ("$HOME/bin/Daily_Report.sh >> log 2>&1", "daily-report"),
            ("[ -x /opt/tidy ] && if [ ! -d /x ]; then nice -n 10 /opt/tidy; fi", "tidy"),
            ("cd /srv && MODE=1 flock -n /run/a.lock /usr/bin/python3 sync.py --all", "sync"),
            ("command -v rotate >/dev/null && sudo -u app rotate 1", "rotate"),
            ("[ $(date +%d) -le 7 ] && perl -e 'sleep(rand(9))' && (cd /; { scrub; })", "scrub"),
            ("> /tmp/stamp", "job"),
        ] {
            assert_eq!(choose(&[command]), [name]);
        }
    }

    #[test]
    fn namesakes_are_told_apart_without_giving_secrets_away() {
        let commands = ["snap daily", "snap weekly", "dump -p sesame", "dump https://h.test/key", "dump-2"];
        assert_eq!(choose(&commands), ["snap-daily", "snap-weekly", "dump", "dump-2", "dump-2-2"]);
    }
}
