//! Reading what restic prints, line by line, and passing it on with secrets masked.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcgetwinsize, tcsetwinsize};
use serde_json::Value;

use crate::log;
use crate::runner::failure::Failure;
use crate::runner::run::Run;
use crate::runner::stop::wait_readable;

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 1 << 20;

/// restic sends this before each line that it draws on a terminal.
const CLEAR_LINE: &str = "\x1b[2K";

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    /// Whether it came on standard error.
    pub is_error: bool,
}

pub fn shows_progress() -> bool {
    io::stdout().is_terminal() && !log::settings().no_colour
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hearing {
    /// Both streams, with restic's progress display if there is a terminal to show it.
    Live,
    /// Both streams, as plain lines.
    Piped,
    /// Standard error only.
    Errors,
    /// Like `Live`, but output for a file or a pipe goes there untouched.
    Interactive,
}

pub struct Listener(Vec<Channel>);

struct Channel {
    source: File,
    is_error: bool,
    /// A terminal of restic's own, shown as it is drawn.
    is_screen: bool,
    unfinished: Vec<u8>,
}

impl Listener {
    pub fn attach(command: &mut Command, hearing: Hearing) -> Result<Self> {
        let draws = shows_progress() && matches!(hearing, Hearing::Live | Hearing::Interactive);
        let mut channels = Vec::new();
        if draws || matches!(hearing, Hearing::Live | Hearing::Piped) {
            let (channel, writer) = Channel::open(false, draws)?;
            command.stdout(writer);
            channels.push(channel);
        }
        // restic asks for a password there, and only if it is a terminal.
        let (channel, writer) = Channel::open(true, draws || hearing == Hearing::Interactive)?;
        command.stderr(writer);
        channels.push(channel);
        Ok(Self(channels))
    }

    /// Listens for as long as `wait` takes, and no longer: an SSH master may keep the pipes open.
    pub fn listen<T>(
        mut self,
        run: &Run<'_>,
        mut hear: impl FnMut(Line<'_>) -> Option<String> + Send,
        wait: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (is_over, ender) = io::pipe().context("cannot open a pipe")?;
        thread::scope(|threads| {
            threads.spawn(move || {
                loop {
                    let sources: Vec<_> = self.0.iter().map(|it| it.source.as_fd()).chain([is_over.as_fd()]).collect();
                    let ready = wait_readable(&sources, None);
                    let mut flags = ready.iter();
                    self.0.retain_mut(|channel| flags.next() != Some(&true) || channel.pass_on(run, &mut hear));
                    if ready.split_last().is_some_and(|(is_over, channels)| *is_over && !channels.contains(&true)) {
                        break self.0.iter_mut().for_each(|channel| channel.finish_line(run, &mut hear));
                    }
                }
            });
            let _ender = ender;
            wait()
        })
    }
}

impl Channel {
    /// With the end that restic writes to.
    fn open(is_error: bool, wants_screen: bool) -> Result<(Self, OwnedFd)> {
        let size = if is_error { tcgetwinsize(io::stderr()) } else { tcgetwinsize(io::stdout()) };
        let screen = size.ok().filter(|_| wants_screen).and_then(|size| open_screen(size).ok());
        let is_screen = screen.is_some();
        let pipe = || io::pipe().map(|(reader, writer)| (reader.into(), writer.into()));
        let (source, writer) = screen.map_or_else(pipe, Ok).context("cannot open a pipe")?;
        Ok((Self { source: source.into(), is_error, is_screen, unfinished: Vec::new() }, writer))
    }

    /// Says whether more can come.
    fn pass_on(&mut self, run: &Run<'_>, hear: &mut impl FnMut(Line<'_>) -> Option<String>) -> bool {
        let mut buffer = [0; 16 << 10];
        let length = match self.source.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return true,
            Ok(0) | Err(_) => {
                self.finish_line(run, hear);
                return false;
            }
            Ok(length) => length,
        };
        if self.is_screen {
            let screen: &mut dyn Write = if self.is_error { &mut io::stderr() } else { &mut io::stdout() };
            let drawn = run.secrets.mask(&String::from_utf8_lossy(&buffer[..length]));
            let _ = screen.write_all(drawn.as_bytes()).and_then(|()| screen.flush());
        }
        for piece in buffer[..length].split_inclusive(|&byte| byte == b'\n') {
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.unfinished.len() > LONGEST_LINE {
                self.finish_line(run, hear);
            }
        }
        true
    }

    fn finish_line(&mut self, run: &Run<'_>, hear: &mut impl FnMut(Line<'_>) -> Option<String>) {
        if self.unfinished.is_empty() {
            return;
        }
        let whole = String::from_utf8_lossy(&self.unfinished);
        let text = whole.rsplit(CLEAR_LINE).next().unwrap_or_default().trim_matches(['\r', '\n']);
        if let Some(shown) = hear(Line { text, is_error: self.is_error }).filter(|_| !self.is_screen) {
            let shown = run.secrets.mask(&shown) + "\n";
            if self.is_error { run.output.print_error(&shown) } else { run.output.print(&shown) }
        }
        self.unfinished.clear();
    }
}

/// restic draws its progress only on a terminal, and on the real one only from the foreground.
fn open_screen(size: Winsize) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = pty::openpt(flags)?;
    pty::unlockpt(&ours)?;
    let restics = pty::ioctl_tiocgptpeer(&ours, flags)?;
    tcsetwinsize(&restics, size)?;
    Ok((ours, restics))
}

/// A line of standard error as restic words it without `--json`.
pub fn in_words(line: &str) -> Cow<'_, str> {
    let Some(message) =
        line.starts_with("{\"message_type\"").then(|| serde_json::from_str::<Value>(line).ok()).flatten()
    else {
        return line.into();
    };
    if message["message_type"] != "error" {
        return message["message"].as_str().map_or(line.into(), |text| text.to_owned().into());
    }
    let (error, item) = (&message["error"], message["item"].as_str().unwrap_or_default());
    // Before 0.17 an error has at most a number.
    let errno = error["Err"].as_i64().and_then(|number| i32::try_from(number).ok());
    let cause =
        errno.map_or_else(|| "cannot be read".to_owned(), |errno| io::Error::from_raw_os_error(errno).to_string());
    error["message"].as_str().map_or_else(|| format!("error: {item}: {cause}"), |text| format!("error: {text}")).into()
}
