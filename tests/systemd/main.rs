//! crestic on a real systemd. `tests/run` runs these; they need root.

#[path = "../support/mod.rs"]
mod support;

mod jobs;
