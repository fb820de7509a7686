//! Running pipelines: deciding with the ledger, then hooks, jobs and pings.
//!
//! `wake` and `by_hand` get a seat from the ledger. `run` goes through hooks and jobs, each of which
//! is a `Step` with a scope and a deadline. A job type is one file that acts through a `Step`.

mod account;
mod by_hand;
mod capture;
mod command_job;
mod conditions;
mod failure;
pub mod foreground;
mod lambda;
mod output;
mod ping;
mod process;
mod report;
mod restic;
mod run;
mod scope;
mod secrets;
mod step;
mod stop;
mod terminal;
mod wake;
mod web;

pub use ping::Pinger;
pub use restic::Errand;
pub use stop::{Stop, Urgency};
pub use wake::{Waking, Woken};

use crate::config::Config;
use crate::host::Host;
use crate::ledger::Ledger;

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub config: &'a Config,
    pub host: &'a Host,
    pub ledger: &'a Ledger,
    pub stop: &'a Stop,
    /// `None` sends no pings.
    pub pinger: Option<&'a Pinger>,
}
