//! Calendar lines, the unit plan, and the three ways to hand it to systemd.
//!
//! `plan` renders units as text. `unit_files` and `generator` write that text, and `transient` turns it
//! into D-Bus properties, so no back end knows what a unit says.

pub mod calendar;
pub mod conf_d;
mod escape;
pub mod generator;
mod inspect;
mod installation;
pub mod journal;
mod launch;
mod manager;
mod names;
pub mod one_shot;
mod plan;
mod properties;
mod retire;
mod scope;
mod services;
mod transient;
mod unit;
mod unit_files;

pub use inspect::{Inspection, TimerProblem, inspect};
pub use installation::{BackEnd, Change, Installation};
pub use launch::{Launch, binary};
pub use manager::Manager;
pub use names::Names;
pub use plan::Planner;
pub use retire::retire;
pub use scope::Scope;
pub use services::Services;
pub use unit::Unit;
