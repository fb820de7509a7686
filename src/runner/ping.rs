//! Healthcheck pings, sent in the background so that a slow server holds up no job.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use uuid::Uuid;

use super::web;
use crate::config::PingUrl;
use crate::log;

/// A self-hosted server keeps no more, and it cuts off the end.
pub const MOST_BODY_BYTES: usize = 10_000;

const GLANCE: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_DELAYS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(2)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Start,
    Success,
    Failure,
}

pub struct Ping {
    pub pipeline: String,
    pub url: PingUrl,
    pub event: Event,
    pub run_id: Uuid,
    pub body: String,
}

/// Pings to one address leave in order. Dropping it waits for those still under way.
#[derive(Default)]
pub struct Pinger(Mutex<HashMap<PingUrl, Sending>>);

struct Sending {
    /// Returns whether the server can be reached.
    thread: JoinHandle<bool>,
    has_successor: Arc<AtomicBool>,
}

enum Trouble {
    /// Trying again may help.
    Passing(String),
    Lasting(String),
}

impl Pinger {
    /// The receiver wakes once the ping is delivered or given up.
    pub fn send(&self, ping: Ping) -> Receiver<()> {
        let mut under_way = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        under_way.retain(|_, sending| !sending.thread.is_finished());
        let earlier =
            under_way.remove(&ping.url).inspect(|earlier| earlier.has_successor.store(true, Ordering::Relaxed));
        let (done, receiver) = mpsc::channel();
        let (url, has_successor) = (ping.url.clone(), Arc::new(AtomicBool::new(false)));
        let is_outdated = Arc::clone(&has_successor);
        let thread = thread::spawn(move || {
            let _done = done;
            let is_reachable = earlier.is_none_or(|earlier| earlier.thread.join().unwrap_or(false));
            // While the server is down only the latest ping is tried, so that none pile up.
            (is_reachable || !is_outdated.load(Ordering::Relaxed)) && ping.deliver()
        });
        under_way.insert(url, Sending { thread, has_successor });
        receiver
    }

    /// Waits for the pings under way, unless `has_news` first. It is asked once more when they are done.
    pub fn wait_unless(&self, mut has_news: impl FnMut() -> bool) -> bool {
        let mut pause = Duration::from_micros(200);
        loop {
            let is_done = self
                .0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .values()
                .all(|sending| sending.thread.is_finished());
            let is_cut_short = (is_done || pause >= GLANCE) && has_news();
            if is_done || is_cut_short {
                return is_cut_short;
            }
            thread::sleep(pause);
            pause = (pause * 2).min(GLANCE);
        }
    }
}

impl Drop for Pinger {
    fn drop(&mut self) {
        for (_, sending) in self.0.get_mut().unwrap_or_else(PoisonError::into_inner).drain() {
            let _ = sending.thread.join();
        }
    }
}

impl Ping {
    fn deliver(&self) -> bool {
        // A start that is retried would only keep the result waiting.
        let mut delays = RETRY_DELAYS.iter().filter(|_| self.event != Event::Start);
        let (cause, is_reachable) = loop {
            match (self.try_once(), delays.next()) {
                (Ok(()), _) => return true,
                (Err(Trouble::Passing(_)), Some(delay)) => thread::sleep(*delay),
                (Err(Trouble::Passing(cause)), None) => break (cause, false),
                (Err(Trouble::Lasting(cause)), _) => break (cause, true),
            }
        };
        let cause = self.url.secrets().fold(cause, |cause, secret| cause.replace(secret, "***"));
        let event = format!("{:?}", self.event).to_lowercase();
        log::warning!("{}: the {event} ping was not recorded: {cause}", log::printable(&self.pipeline));
        is_reachable
    }

    fn try_once(&self) -> Result<(), Trouble> {
        let suffix = match self.event {
            Event::Start => "/start",
            Event::Success => "",
            Event::Failure => "/fail",
        };
        let request = web::settings(&self.url.host(), Some(TIMEOUT))
            .new_agent()
            .post(self.url.endpoint(suffix, &self.run_id.to_string()));
        let sent = request
            .content_type("text/plain; charset=utf-8")
            .send(&self.body[..self.body.floor_char_boundary(MOST_BODY_BYTES)]);
        let mut response = sent.map_err(|error| Trouble::Passing(error.to_string()))?;
        let body = response.body_mut().with_config().limit(1_000).read_to_string().unwrap_or_default();
        match (response.status().as_u16(), body.trim()) {
            (200, "OK (not found)") => Err(Trouble::Lasting("the server has no such check (not found)".to_owned())),
            (200, "OK (rate limited)") | (429, _) => Err(Trouble::Passing("rate limited".to_owned())),
            (200..300, _) => Ok(()),
            (status @ (408 | 500..), _) => Err(Trouble::Passing(format!("the server answered {status}"))),
            (status, _) => Err(Trouble::Lasting(format!("the server answered {status}"))),
        }
    }
}
