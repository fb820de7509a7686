//! The wakes under way: a thread for each, and a bound on their number.

use std::collections::{HashMap, VecDeque};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{EventfdFlags, eventfd};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::generation::Generation;
use super::memory;
use crate::config::Pipeline;
use crate::host::Host;
use crate::log;
use crate::runner::{Pinger, Runner, Stop, Urgency, Waking, Woken};
use crate::time::Instant;

const MOST_WAKES: u64 = 1_024;

/// Pipes, locks and sockets that one run may hold at once.
const FILES_PER_WAKE: u64 = 20;

/// Beyond a pipeline's runs: a wake that waits for a seat, and one that records what cannot wait.
const SPARE_WAKES: usize = 2;

/// The state file is written whole, so many runs share one write.
const SAVE_INTERVAL: Duration = Duration::from_millis(500);

/// What every wake shares, whichever config it has.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub host: &'a Host,
    pub stop: &'a Stop,
    pub pinger: Option<&'a Pinger>,
}

impl<'a> Surroundings<'a> {
    pub fn runner(self, generation: &'a Generation) -> Runner<'a> {
        let Self { host, stop, pinger } = self;
        Runner { config: &generation.config, ledger: &generation.ledger, host, stop, pinger }
    }
}

pub struct Ended {
    pub pipeline: String,
    pub woken: Woken,
}

pub struct Wakes<'scope, 'env> {
    threads: &'scope Scope<'scope, 'env>,
    surroundings: Surroundings<'env>,
    most: usize,
    /// By name, because a wake outlives a reload.
    under_way: HashMap<String, usize>,
    total: usize,
    /// Positions in the current config.
    wanted: VecDeque<usize>,
    endings: (Sender<Ended>, Receiver<Ended>),
    /// Readable when a wake has ended.
    bell: Arc<OwnedFd>,
    unsaved: Sender<Arc<Generation>>,
}

impl<'scope, 'env> Wakes<'scope, 'env> {
    pub fn new(threads: &'scope Scope<'scope, 'env>, surroundings: Surroundings<'env>) -> Result<Self> {
        let (unsaved, to_save) = mpsc::channel();
        let saver = move || save_progress(&to_save, surroundings.stop);
        thread::Builder::new().spawn_scoped(threads, saver).context("cannot start a thread")?;
        Ok(Self {
            threads,
            surroundings,
            most: make_room_for_wakes(),
            under_way: HashMap::new(),
            total: 0,
            wanted: VecDeque::new(),
            endings: mpsc::channel(),
            bell: Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?),
            unsaved,
        })
    }

    pub fn want(&mut self, position: usize) {
        if !self.wanted.contains(&position) {
            self.wanted.push_back(position);
        }
    }

    pub fn forget_wanted(&mut self) {
        self.wanted.clear();
    }

    /// The pipelines that are being woken, in order.
    pub fn busy(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.under_way.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    pub fn is_idle(&self) -> bool {
        self.total == 0
    }

    /// Starts the wanted wakes that there is room for. The others start when one ends.
    pub fn start_wanted(&mut self, generation: &Arc<Generation>, since: Instant) {
        for position in std::mem::take(&mut self.wanted) {
            let pipeline = &generation.config.pipelines[position];
            if self.has_room_for(pipeline) {
                self.start(generation, position, since);
            } else {
                self.wanted.push_back(position);
            }
        }
    }

    fn has_room_for(&self, pipeline: &Pipeline) -> bool {
        let own = || self.under_way.get(&pipeline.name).copied().unwrap_or(0);
        self.total < self.most && own() < pipeline.policy.max_concurrent_runs as usize + SPARE_WAKES
    }

    fn start(&mut self, generation: &Arc<Generation>, position: usize, since: Instant) {
        let name = &generation.config.pipelines[position].name;
        *self.under_way.entry(name.clone()).or_default() += 1;
        self.total += 1;
        let (endings, bell) = (self.endings.0.clone(), Arc::clone(&self.bell));
        let pipeline = name.clone();
        let report = move |woken: Option<Woken>| {
            let woken = woken.unwrap_or(Woken { failed: true, ..Woken::default() });
            // Neither can fail while the scheduler listens.
            let _ = endings.send(Ended { pipeline, woken });
            let _ = rustix::io::write(&bell, &1_u64.to_ne_bytes());
        };
        let (own, surroundings, unsaved) = (Arc::clone(generation), self.surroundings, self.unsaved.clone());
        let report_from_thread = report.clone();
        let wake = move || {
            let wake = || surroundings.runner(&own).wake(&own.config.pipelines[position], Waking::Foreground { since });
            let woken = panic::catch_unwind(AssertUnwindSafe(wake));
            let _ = unsaved.send(own);
            report_from_thread(woken.ok());
        };
        if let Err(error) = thread::Builder::new().spawn_scoped(self.threads, wake) {
            log::error!("{}: cannot start a thread: {error}", log::printable(name));
            report(None);
        }
    }

    pub fn take_ended(&mut self) -> Vec<Ended> {
        let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        let ended: Vec<Ended> = self.endings.1.try_iter().collect();
        for Ended { pipeline, .. } in &ended {
            self.total -= 1;
            if let Some(others) = self.under_way.remove(pipeline).map(|count| count - 1).filter(|&others| others > 0) {
                self.under_way.insert(pipeline.clone(), others);
            }
        }
        ended
    }
}

impl AsFd for Wakes<'_, '_> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}

fn save_progress(to_save: &Receiver<Arc<Generation>>, stop: &Stop) {
    while let Ok(first) = to_save.recv() {
        stop.wait(Urgency::Finish, SAVE_INTERVAL);
        let mut generations: Vec<_> = [first].into_iter().chain(to_save.try_iter()).collect();
        generations.dedup_by(|a, b| Arc::ptr_eq(a, b));
        generations.into_iter().for_each(|generation| generation.save_progress());
        memory::release();
    }
}

/// Raises the limit on open files as far as is needed and allowed, and says how many wakes fit in it.
fn make_room_for_wakes() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let needed = maximum.unwrap_or(u64::MAX).min((MOST_WAKES + 1) * FILES_PER_WAKE);
    if current.is_some_and(|current| current < needed) {
        // If that is refused, fewer wakes fit.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(needed), maximum });
    }
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (files / FILES_PER_WAKE).saturating_sub(1).clamp(1, MOST_WAKES) as usize
}
