//! A Kairos program, compiled and evaluated for a month.
#![no_main]

use crestic::kairos::{Mode, Program, Supply};
use crestic::time::{Instant, Zone};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(program) = Program::compile(text, &mut Supply::default(), Some(Zone::UTC)) else { return };
    let [from, to] = [1_804_000_000, 1_806_600_000].map(|second| Instant::from_timestamp(second, 0).unwrap());
    for expression in program.expressions().take(3) {
        for mode in [Mode::Strict, Mode::Provisional] {
            let points: Vec<Instant> = expression.points(from, to, mode).take(100).map_while(Result::ok).collect();
            assert!(points.is_sorted_by(|earlier, later| earlier < later));
            assert!(points.iter().all(|point| (from..to).contains(point)));
        }
        drop(expression.annotations(from, to));
    }
});
