//! Hearing from the kernel that a file was saved: in place, by renaming, or by retargeting a link to it.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant as Monotonic};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::log;

/// A save can take several steps, and the file may be missing between them.
const SETTLING: Duration = Duration::from_millis(100);

/// How long a writer that has not closed the file may pause. Half a config can be a valid one.
const SETTLING_WHILE_OPEN: Duration = Duration::from_secs(5);

const MOST_LINKS: u8 = 40;

pub struct Watch {
    inotify: OwnedFd,
    /// For each watch, the names in that folder that matter. A file has none.
    names: HashMap<i32, HashSet<OsString>>,
    settled_at: Option<Monotonic>,
}

impl Watch {
    pub fn new() -> io::Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self { inotify, names: HashMap::new(), settled_at: None })
    }

    /// Watches these absolute paths, as they resolve now, and no others.
    pub fn aim<'a>(&mut self, paths: impl IntoIterator<Item = &'a Path>) {
        let before = std::mem::take(&mut self.names);
        for path in paths {
            if let Err(error) = self.add_way_to(path, MOST_LINKS) {
                log::warning!("cannot watch {} for changes: {error}; send SIGHUP to reload", path.display());
            }
        }
        for watch in before.into_keys().filter(|watch| !self.names.contains_key(watch)) {
            // The kernel has dropped the watch of a file that is gone.
            let _ = inotify::remove_watch(&self.inotify, watch);
        }
    }

    /// Watches the file, and the folder of each name that could come to mean another file:
    /// every link on the way, and the last name or the first that is missing.
    fn add_way_to(&mut self, path: &Path, links_left: u8) -> io::Result<()> {
        let (mut reached, mut rest) = (PathBuf::new(), path.components());
        while let Some(name) = rest.next() {
            let next = reached.join(name);
            let target = next.read_link().ok().filter(|_| links_left > 0);
            if target.is_none() && next.is_dir() {
                reached = next;
                continue;
            }
            let entries = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
            self.add(&reached, entries)?.insert(name.as_os_str().to_owned());
            return match target {
                Some(target) => self.add_way_to(&reached.join(target).join(rest), links_left - 1),
                // A file mounted into a container changes without its folder knowing.
                None if next.exists() => {
                    self.add(&next, WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB).map(drop)
                }
                None => Ok(()),
            };
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, events: WatchFlags) -> io::Result<&mut HashSet<OsString>> {
        let watch = inotify::add_watch(&self.inotify, path, events | WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF)?;
        Ok(self.names.entry(watch).or_default())
    }

    pub fn note_save(&mut self) {
        self.settled_at = Some(Monotonic::now() + SETTLING);
    }

    /// How long until a save that has begun counts as complete.
    pub fn time_to_settle(&self) -> Option<Duration> {
        self.settled_at.map(|at| at.saturating_duration_since(Monotonic::now()))
    }

    /// Takes in what the kernel has reported, and says whether a save may be complete.
    pub fn take_save(&mut self) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = events.next() {
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
            let matters = self.names.get(&event.wd()).is_some_and(|names| name.is_none_or(|name| names.contains(name)));
            if matters || event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                let pause = if event.events().contains(ReadFlags::MODIFY) { SETTLING_WHILE_OPEN } else { SETTLING };
                self.settled_at = Some(Monotonic::now() + pause);
            }
        }
        self.settled_at.take_if(|at| *at <= Monotonic::now()).is_some()
    }
}

impl AsFd for Watch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }
}
