//! Zones, instants and durations.

mod duration;
mod instant;
mod zone;

pub use duration::{describe_duration, parse_duration};
pub use instant::{Instant, Moment, local_text, now, utc_text, write_local_text};
pub use zone::{ClockChange, WallTime, Zone};
