//! Text for people on stdout: as wide as the terminal or 80 columns, in colour only on a terminal,
//! and with no control character that a job or a config could have put there.

use std::borrow::Cow;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use anstyle::{AnsiColor, Style};
use textwrap::{Options, WordSplitter};

use crate::ledger::Outcome;
use crate::log;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

const USUAL_WIDTH: usize = 80;
const LEAST_WIDTH: usize = 40;

/// Printable text in one style.
#[derive(Clone, Debug, Default)]
pub struct Span {
    text: String,
    style: Style,
}

impl Span {
    pub fn new(text: impl Into<String>, style: Style) -> Self {
        let text = text.into();
        match log::printable(&text) {
            Cow::Owned(text) => Self { text, style },
            Cow::Borrowed(_) => Self { text, style },
        }
    }

    pub fn plain(text: impl Into<String>) -> Self {
        Self::new(text, PLAIN)
    }

    pub fn blank(width: usize) -> Self {
        Self::plain(" ".repeat(width))
    }

    /// One character for an outcome, in strips and calendars.
    pub fn mark(outcome: Outcome) -> Self {
        let mark = match outcome {
            Outcome::Succeeded => "+",
            Outcome::Failed => "F",
            Outcome::TimedOut => "T",
            Outcome::Interrupted => "I",
            Outcome::Skipped => "s",
            Outcome::Missed => "m",
        };
        Self { text: mark.to_owned(), ..Self::outcome(outcome) }
    }

    pub fn outcome(outcome: Outcome) -> Self {
        let style = match outcome {
            Outcome::Succeeded => GOOD,
            Outcome::Skipped | Outcome::Missed => DOUBTFUL,
            Outcome::Failed | Outcome::TimedOut | Outcome::Interrupted => BAD,
        };
        Self::new(outcome.to_string(), style)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn width(&self) -> usize {
        textwrap::core::display_width(&self.text)
    }

    pub fn cut_to(mut self, width: usize) -> Self {
        if self.width() > width {
            let whole = textwrap::core::Word::from(&self.text);
            let start = whole.break_apart(width.saturating_sub(3)).next().map_or("", |piece| piece.word).to_owned();
            self.text = start + "...";
        }
        self
    }
}

pub struct Screen {
    out: BufWriter<StdoutLock<'static>>,
    colour: bool,
    pub is_terminal: bool,
    pub width: usize,
}

impl Screen {
    pub fn stdout() -> Self {
        let out = io::stdout();
        let columns = rustix::termios::tcgetwinsize(&out).ok().map(|size| usize::from(size.ws_col));
        Self {
            colour: log::colour_on(&out),
            is_terminal: out.is_terminal(),
            width: columns.filter(|&columns| columns > 0).map_or(USUAL_WIDTH, |columns| columns.max(LEAST_WIDTH)),
            out: BufWriter::new(out.lock()),
        }
    }

    /// Blanks at its end are left out.
    pub fn line(&mut self, spans: &[Span]) -> io::Result<()> {
        let shown = spans.iter().rposition(|span| !span.text.trim().is_empty()).map_or(0, |last| last + 1);
        for Span { text, style } in &spans[..shown] {
            let style = if self.colour { *style } else { PLAIN };
            write!(self.out, "{style}{text}{style:#}")?;
        }
        writeln!(self.out)
    }

    /// `text` on as many lines as it needs, with `lead` before the first and blanks before the others.
    pub fn wrapped(&mut self, lead: Span, text: &Span) -> io::Result<()> {
        let indent = Span::blank(lead.width());
        let room = Options::new(self.width.saturating_sub(lead.width())).word_splitter(WordSplitter::NoHyphenation);
        let mut lead = Some(lead);
        textwrap::wrap(&text.text, room).into_iter().try_for_each(|line| {
            self.line(&[lead.take().unwrap_or_else(|| indent.clone()), Span::new(line, text.style)])
        })
    }

    /// What each mark means, with no pair split over two lines.
    pub fn legend(&mut self, entries: impl IntoIterator<Item = (Span, String)>) -> io::Result<()> {
        let mut line: Vec<Span> = Vec::new();
        for (mark, meaning) in entries {
            let entry = [mark, Span::new(format!(" {meaning}"), FAINT)];
            if line.iter().chain(&entry).map(Span::width).sum::<usize>() > self.width {
                self.line(&std::mem::take(&mut line))?;
            }
            line.extend(entry.into_iter().chain([Span::blank(3)]));
        }
        self.line(&line)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// A line that a job printed, without its own colours.
pub fn job_output(line: &str) -> Span {
    Span::plain(anstream::adapter::strip_str(line).to_string().replace('\t', "    "))
}

/// Escapes the control characters above ASCII's, which JSON allows as they are and a terminal may obey.
pub struct SafeJson<W>(pub W);

impl<W: Write> Write for SafeJson<W> {
    /// serde_json never splits a character between two writes.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_ascii() {
            return self.0.write(bytes);
        }
        for character in String::from_utf8_lossy(bytes).chars() {
            match character {
                '\u{80}'..='\u{9f}' => write!(self.0, "\\u{:04x}", u32::from(character))?,
                _ => write!(self.0, "{character}")?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
