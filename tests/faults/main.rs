//! The promise under crashes, load, bad disks and wrong clocks.

#[path = "../support/mod.rs"]
mod support;

mod clocks;
mod disks;
mod races;
