//! Evenly spaced ticks: what `grid` and `strideBy` lay down, and what alignment compares.

use super::clock::{Clock, DAY, END, Ms, clamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// Steps of the wall clock.
    Days(i64),
    Elapsed(Ms),
}

/// Tick `n` lies `phase + n * step` days or milliseconds after 1970. The phase is below the step.
#[derive(Clone, Debug, PartialEq)]
pub enum Lattice {
    Civil { step: i64, phase: i64, time_of_day: Ms, clock: Clock },
    Elapsed { step: Ms, phase: Ms },
}

impl Lattice {
    pub fn days(clock: Clock) -> Self {
        Self::Civil { step: 1, phase: 0, time_of_day: 0, clock }
    }

    /// The ticks of this width that include `anchor`.
    pub fn through(anchor: Ms, width: Width, clock: Clock) -> Self {
        match width {
            Width::Elapsed(step) => Self::Elapsed { step, phase: anchor.rem_euclid(step) },
            Width::Days(step) => {
                let day = clock.day_of(anchor);
                let time_of_day = if anchor == clock.day_start(day) { 0 } else { clock.reading(anchor) - day * DAY };
                Self::Civil { step, phase: day.rem_euclid(step), time_of_day, clock }
            }
        }
    }

    pub fn clock(&self) -> Option<&Clock> {
        match self {
            Self::Civil { clock, .. } => Some(clock),
            Self::Elapsed { .. } => None,
        }
    }

    /// The clock, if the ticks are the starts of its days.
    pub fn day_clock(&self) -> Option<&Clock> {
        self.clock().filter(|_| matches!(self, Self::Civil { step: 1, time_of_day: 0, .. }))
    }

    /// The usual distance between ticks.
    pub fn spacing(&self) -> Ms {
        match self {
            Self::Civil { step, .. } => step * DAY,
            Self::Elapsed { step, .. } => *step,
        }
    }

    /// A tick on a date that the zone skips falls together with the next one.
    pub fn tick(&self, number: i64) -> Ms {
        match self {
            Self::Elapsed { step, phase } => clamp(number.saturating_mul(*step).saturating_add(*phase)),
            Self::Civil { step, phase, time_of_day, clock } => {
                let day = number.saturating_mul(*step).saturating_add(*phase);
                let at = clock.earliest(day.saturating_mul(DAY).saturating_add(*time_of_day));
                let pushed_to_next_day = *time_of_day > 0 && at < END && clock.day_of(at) == day + 1;
                if pushed_to_next_day && clock.skips(day) { self.tick(number + 1) } else { at }
            }
        }
    }

    /// The number of the last tick at or before `at`.
    pub fn floor(&self, at: Ms) -> i64 {
        match self {
            Self::Elapsed { step, phase } => (at - phase).div_euclid(*step),
            Self::Civil { step, phase, time_of_day, clock } => {
                let guess = ((clock.reading(at) - time_of_day).div_euclid(DAY) - phase).div_euclid(*step);
                // Around a clock change the wall clock and the order of instants can disagree.
                [guess + 1, guess, guess - 1].into_iter().find(|&number| self.tick(number) <= at).unwrap_or(guess - 2)
            }
        }
    }

    /// The number of the first tick at or after `at`.
    pub fn ceiling(&self, at: Ms) -> i64 {
        self.floor(at - 1) + 1
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Civil { step: 1, time_of_day: 0, clock, .. } => format!("on days in {}", clock.name()),
            Self::Civil { step, time_of_day, clock, .. } => {
                let minutes = time_of_day / 60_000;
                format!("every {step}d at {:02}:{:02} in {}", minutes / 60, minutes % 60, clock.name())
            }
            Self::Elapsed { step, .. } => format!("every {}s of elapsed time", *step as f64 / 1000.0),
        }
    }
}
