//! A run's output: passed on as it comes, with only its end kept.
//!
//! The pipes last as long as the run, so a child that a job leaves behind holds nothing up.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use rustix::fs::{Uid, fchown, fstat};

use super::secrets::Secrets;
use super::stop::wait_readable;
use crate::log;

const KEPT_BYTES: usize = 64 << 10;

pub struct Output {
    shared: Arc<Shared>,
    /// In the order of `Shared::readers`.
    writers: Vec<PipeWriter>,
    /// Closing the pipe ends the thread.
    pump: Option<(PipeWriter, JoinHandle<()>)>,
}

struct Shared {
    /// For stderr, then for stdout unless both lead to one place, where their order must hold.
    readers: Vec<PipeReader>,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    end: VecDeque<u8>,
    is_cut: bool,
    secrets: Secrets,
    /// The start of a line for the journal, held back because it may end in half a secret.
    unfinished_line: Vec<u8>,
}

impl Output {
    /// `owner` is the user that jobs run as, who may want to open `/dev/stdout`.
    pub fn start(owner: Option<Uid>, secrets: Secrets) -> io::Result<Self> {
        let identity = |stat: rustix::fs::Stat| (stat.st_dev, stat.st_ino);
        let is_one_place = fstat(io::stdout()).map(identity) == fstat(io::stderr()).map(identity);
        let pipes = (0..if is_one_place { 1 } else { 2 }).map(|_| io::pipe());
        let (readers, writers): (Vec<_>, Vec<_>) = pipes.collect::<io::Result<_>>()?;
        if owner.is_some() {
            writers.iter().try_for_each(|pipe| fchown(pipe, owner, None))?;
        }
        let shared = Arc::new(Shared { readers, kept: Mutex::new(Kept { secrets, ..Kept::default() }) });
        let (closed, closer) = io::pipe()?;
        let pumped = Arc::clone(&shared);
        let pump = thread::Builder::new().spawn(move || {
            let sources: Vec<_> = [&closed].into_iter().chain(&pumped.readers).map(AsFd::as_fd).collect();
            while !wait_readable(&sources, None)[0] {
                pumped.pass_on();
            }
        })?;
        Ok(Self { shared, writers, pump: Some((closer, pump)) })
    }

    pub fn stdout(&self) -> io::Result<Stdio> {
        self.writers[self.writers.len() - 1].try_clone().map(Stdio::from)
    }

    pub fn stderr(&self) -> io::Result<Stdio> {
        self.writers[0].try_clone().map(Stdio::from)
    }

    /// Adds whole lines, as if a job had written them to stdout.
    pub fn print(&self, text: &str) {
        self.add_lines(self.writers.len() - 1, text);
    }

    /// The same for stderr.
    pub fn print_error(&self, text: &str) {
        self.add_lines(0, text);
    }

    fn add_lines(&self, pipe: usize, text: &str) {
        if !text.is_empty() {
            self.shared.kept().emit(pipe, format!("{}\n", text.trim_end_matches('\n')).as_bytes());
        }
    }

    /// Passes on all that has been written so far, so that the next log line comes after it.
    pub fn catch_up(&self) {
        self.shared.pass_on();
        let mut kept = self.shared.kept();
        if !kept.unfinished_line.is_empty() {
            kept.emit(0, b"\n");
        }
    }

    /// The last whole lines that fit in `most_bytes`, masked.
    pub fn tail(&self, most_bytes: usize) -> String {
        let mut kept = self.shared.kept();
        let secrets = kept.secrets.clone();
        let text = secrets.mask(&String::from_utf8_lossy(kept.end.make_contiguous()));
        // Half a secret at the cut would not be recognised.
        let unsafe_start = if kept.is_cut { secrets.longest() } else { 0 };
        let start = text.ceil_char_boundary(unsafe_start.max(text.len().saturating_sub(most_bytes)));
        let tail = text[start..].trim_end();
        tail.split_once('\n').filter(|_| start > 0).map_or(tail, |(_, whole_lines)| whole_lines).to_owned()
    }
}

impl Shared {
    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pass_on(&self) {
        let mut kept = self.kept();
        for (index, mut reader) in self.readers.iter().enumerate().rev() {
            let mut bytes = vec![0; rustix::io::ioctl_fionread(reader).unwrap_or(0) as usize];
            if !bytes.is_empty() && reader.read_exact(&mut bytes).is_ok() {
                kept.emit(index, &bytes);
            }
        }
    }
}

impl Kept {
    fn finished_lines(&mut self, bytes: &[u8]) -> Vec<u8> {
        let pending = &mut self.unfinished_line;
        pending.extend(bytes);
        // The journal cuts a longer line anyway.
        let end = pending.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        pending.drain(..if pending.len() - end > KEPT_BYTES { pending.len() } else { end }).collect()
    }

    fn emit(&mut self, pipe: usize, bytes: &[u8]) {
        // No one listening is no reason to fail a job.
        let _ = if pipe == 0 && log::to_journal() {
            let lines = self.finished_lines(bytes);
            io::stderr().write_all(&self.secrets.mask_for_journal(&lines))
        } else if pipe == 0 {
            io::stderr().write_all(bytes)
        } else {
            let mut stdout = io::stdout().lock();
            stdout.write_all(bytes).and_then(|()| stdout.flush())
        };
        self.end.extend(bytes);
        let excess = self.end.len().saturating_sub(KEPT_BYTES);
        self.end.drain(..excess);
        self.is_cut |= excess > 0;
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if let Some((closer, pump)) = self.pump.take() {
            drop(closer);
            let _ = pump.join();
        }
    }
}
