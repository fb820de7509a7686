//! What signals ask of the scheduler.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant as Monotonic};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

/// `timeout` and `sudo` pass one signal on twice, quicker than a person can press a key again.
const ECHO: Duration = Duration::from_millis(75);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Reload,
    Stop,
}

pub struct Requests {
    delivery: SignalDelivery<UnixStream, SignalOnly>,
    last_stop: Option<(i32, Monotonic)>,
    has_terminal: bool,
}

impl Requests {
    pub fn listen() -> Result<Self> {
        let delivery = UnixStream::pair()
            .and_then(|(read, write)| SignalDelivery::with_pipe(read, write, SignalOnly, [SIGTERM, SIGINT, SIGHUP]));
        let delivery = delivery.context("cannot catch signals")?;
        Ok(Self { delivery, last_stop: None, has_terminal: io::stderr().is_terminal() })
    }

    pub fn take(&mut self) -> Vec<Request> {
        self.delivery.pending().filter_map(|signal| self.meaning(signal)).collect()
    }

    fn meaning(&mut self, signal: i32) -> Option<Request> {
        if signal == SIGHUP {
            // Closing the window must not leave a scheduler behind that no one can see.
            let is_terminal_gone = self.has_terminal && !io::stderr().is_terminal();
            self.has_terminal &= !is_terminal_gone;
            return Some(if is_terminal_gone { Request::Stop } else { Request::Reload });
        }
        let before = self.last_stop.replace((signal, Monotonic::now()));
        before.is_none_or(|(earlier, at)| earlier != signal || at.elapsed() > ECHO).then_some(Request::Stop)
    }
}

impl AsFd for Requests {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.delivery.get_read().as_fd()
    }
}
