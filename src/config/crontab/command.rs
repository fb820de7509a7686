//! The command of a crontab line.

/// The command, and the standard input that follows its first bare `%`.
pub fn split_input(field: &str) -> (String, Option<String>) {
    let mut command = String::new();
    let mut characters = field.chars();
    while let Some(character) = characters.next() {
        match character {
            '%' => return (command, input(characters.as_str())),
            '\\' => match characters.next() {
                // Debian's cron also halves a doubled backslash.
                Some(escaped @ ('%' | '\\')) => command.push(escaped),
                other => command.extend([character].into_iter().chain(other)),
            },
            _ => command.push(character),
        }
    }
    let trimmed = command.trim_end_matches(super::is_blank);
    // A blank after a backslash is part of a word.
    (if trimmed.ends_with('\\') { &command } else { trimmed }.to_owned(), None)
}

fn input(written: &str) -> Option<String> {
    let mut text = written.split("\\%").map(|part| part.replace('%', "\n")).collect::<Vec<_>>().join("%");
    if !text.ends_with('\n') {
        text.push('\n');
    }
    (!written.is_empty()).then_some(text)
}

/// Why the command may not do what its author meant.
pub fn cautions(command: &str, has_input: bool) -> Vec<String> {
    let without_comment = command.split_once(" #").map_or(command, |(code, _)| code);
    let ends_in_background = [command, without_comment].iter().any(|code| {
        let before = code.trim_end_matches([' ', '\t', ')', '}', ';']).strip_suffix('&');
        before.is_some_and(|before| !before.ends_with(['\\', '&']))
    });
    let first_word = command.split_whitespace().next().unwrap_or_default();
    let found = [
        (
            command.contains("/run/systemd/system"),
            "the command tests for /run/systemd/system, so it probably does nothing under systemd, where its \
             package has a timer of its own",
        ),
        (
            ends_in_background,
            "the command ends in `&`: what it leaves in the background is killed with the unit, and its failure \
             goes unseen. Remove the `&`",
        ),
        (
            has_input && (command.ends_with('+') || shlex::split(command).is_none()),
            "cron cuts this command off at its first `%`, and so does the config; `\\%` was probably meant",
        ),
        (
            first_word.chars().all(|c| c.is_ascii_digit() || "*?/,-".contains(c)),
            "the command starts with what looks like a sixth time field; cron has five",
        ),
    ];
    found.into_iter().filter(|(applies, _)| *applies).map(|(_, caution)| caution.to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percent_signs_and_backslashes_follow_cron() {
        for (field, command, stdin) in [
            (r"date +\%F", "date +%F", None),
            ("cat%a%b", "cat", Some("a\nb\n")),
            ("cat%a%%b%", "cat", Some("a\n\nb\n")),
            (r"cat%100\% \n", "cat", Some("100% \\n\n")),
            ("cat%", "cat", None),
            (r"find -exec rm {} \; \", r"find -exec rm {} \; \", None),
            (r"echo a\\%b", r"echo a\", Some("b\n")),
        ] {
            assert_eq!(split_input(field), (command.to_owned(), stdin.map(str::to_owned)), "{field}");
        }
    }

    #[test]
    fn only_a_last_ampersand_means_the_background() {
        for command in ["a &", "a&", "(a >/dev/null 2>&1 &)", "a & # later"] {
            assert!(cautions(command, false)[0].contains("background"), "{command}");
        }
        for command in ["a && b", "a 2>&1", r"echo \&", "a & wait", "echo 'a &'"] {
            assert_eq!(cautions(command, false), [""; 0], "{command}");
        }
    }
}
