//! A crontab of either kind, and through it cron expressions.
#![no_main]

use crestic::config::crontab::{Crontab, Kind};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for kind in [Kind::User, Kind::System] {
        assert!(Crontab::parse(text, kind).to_yaml().contains("pipelines:"));
    }
});
