//! Messages for people, on stderr: plain, coloured on a terminal, or with journal priorities.

use std::borrow::Cow;
use std::env;
use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Level {
    Debug,
    #[default]
    Info,
    #[value(alias = "warning")]
    Warn,
    Error,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub level: Level,
    pub no_colour: bool,
    pub print_commands: bool,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();

pub fn configure(settings: Settings) {
    SETTINGS.get_or_init(|| settings);
}

pub fn settings() -> Settings {
    SETTINGS.get().copied().unwrap_or_default()
}

pub fn colour_on(stream: &impl IsTerminal) -> bool {
    !settings().no_colour
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|term| term != "dumb")
        && stream.is_terminal()
}

/// Whether stderr is the journal. The variable alone proves nothing: children inherit it.
pub fn to_journal() -> bool {
    static TO_JOURNAL: OnceLock<bool> = OnceLock::new();
    *TO_JOURNAL.get_or_init(|| {
        env::var("JOURNAL_STREAM").is_ok_and(|stream| {
            rustix::fs::fstat(io::stderr()).is_ok_and(|stat| stream == format!("{}:{}", stat.st_dev, stat.st_ino))
        })
    })
}

/// `text` with control characters spelled out, so that it cannot steer a terminal or forge a line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return Cow::Borrowed(text);
    }
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    Cow::Owned(text.chars().map(spell).collect())
}

pub fn write(level: Level, message: fmt::Arguments<'_>) {
    if level < settings().level {
        return;
    }
    let (priority, label, colour) = match level {
        Level::Debug => (7, "debug: ", "2"),
        Level::Info => (6, "", ""),
        Level::Warn => (4, "warning: ", "1;33"),
        Level::Error => (3, "error: ", "1;31"),
    };
    let mut text = String::new();
    for (index, line) in message.to_string().lines().enumerate() {
        if to_journal() {
            text += &format!("<{priority}>");
        } else if index == 0 && !label.is_empty() && colour_on(&io::stderr()) {
            text += &format!("\x1b[{colour}m{label}\x1b[0m");
        } else if index == 0 {
            text += label;
        }
        text += &printable(line);
        text.push('\n');
    }
    // A closed stderr must not end a run.
    let _ = io::stderr().write_all(text.as_bytes());
}

macro_rules! debug {
    ($($message:tt)*) => { $crate::log::write($crate::log::Level::Debug, format_args!($($message)*)) };
}
macro_rules! info {
    ($($message:tt)*) => { $crate::log::write($crate::log::Level::Info, format_args!($($message)*)) };
}
macro_rules! warning {
    ($($message:tt)*) => { $crate::log::write($crate::log::Level::Warn, format_args!($($message)*)) };
}
macro_rules! error {
    ($($message:tt)*) => { $crate::log::write($crate::log::Level::Error, format_args!($($message)*)) };
}
pub(crate) use {debug, error, info, warning};

/// `1 slot`, `3 slots`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
