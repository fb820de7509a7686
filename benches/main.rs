//! Whole processes, side by side with whichever peers are on `PATH`. See docs/benchmarks.md.
//!
//! `cargo bench` runs every group, and `cargo bench -- NAME...` only those named.

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

mod kairos;
mod lambda;
mod restic;
mod runs;
mod scale;
mod status;
mod units;

const GROUPS: &[(&str, fn())] = &[
    ("run", runs::one_run),
    ("validate", runs::validate),
    ("generator", units::generator),
    ("timers", units::timers),
    ("refusals", scale::refusals),
    ("scale", scale::commands),
    ("status", status::overview),
    ("history", status::listings),
    ("restic", restic::small_backup),
    ("kairos", kairos::queries),
    ("lambda", lambda::call),
    ("foreground", lambda::foreground),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, group) in GROUPS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name)) {
        if !support::guest::is_inside() {
            println!("\n## {name}");
        }
        group();
    }
}
