//! `crestic next` and `crestic list`

pub mod target;

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use chrono::Months;
use serde_json::json;

use super::{Context, print_json, stdout};
use crate::log;
use crate::schedule::TICK;
use crate::time::{Instant, Moment, local_text, now};
use target::{Resolved, Target};

#[derive(clap::Args)]
pub struct NextArguments {
    #[command(flatten)]
    target: Target,
    /// How many slots
    #[arg(short = 'n', default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Start after this time, or at the start of this day [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<Moment>,
    /// How far to look
    #[arg(long, value_name = "YEARS", default_value_t = 10)]
    horizon: u16,
    #[command(flatten)]
    style: Style,
}

#[derive(clap::Args)]
pub struct ListArguments {
    #[command(flatten)]
    target: Target,
    /// The first day or time [default: today]
    #[arg(long, value_name = "TIME")]
    from: Option<Moment>,
    /// The first day or time to leave out [default: a year later]
    #[arg(long, value_name = "TIME")]
    to: Option<Moment>,
    #[command(flatten)]
    style: Style,
}

#[derive(clap::Args)]
struct Style {
    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Print times that systemd's OnCalendar= takes
    #[arg(long, value_parser = ["on-calendar"])]
    format: Option<String>,
}

pub fn next(arguments: &NextArguments, context: &Context) -> Result<ExitCode> {
    let resolved = arguments.target.resolve(context)?;
    let after = match arguments.from {
        Some(day @ Moment::Day(_)) => day.in_zone(resolved.zone) - TICK,
        Some(moment) => moment.in_zone(resolved.zone),
        None => now(),
    };
    let count = arguments.count as usize;
    let fewest = print(&resolved, &arguments.style, after, years_later(after, arguments.horizon)?, count)?;
    Ok(if fewest < count { ExitCode::from(2) } else { ExitCode::SUCCESS })
}

pub fn list(arguments: &ListArguments, context: &Context) -> Result<ExitCode> {
    let resolved = arguments.target.resolve(context)?;
    let zone = resolved.zone;
    let from = arguments.from.unwrap_or_else(|| Moment::Day(zone.wall_time(now()).date())).in_zone(zone);
    let to = arguments.to.map_or_else(|| years_later(from, 1), |to| Ok(to.in_zone(zone)))?;
    anyhow::ensure!(from <= to, "--to is before --from");
    print(&resolved, &arguments.style, from - TICK, to - TICK, usize::MAX)?;
    Ok(ExitCode::SUCCESS)
}

fn years_later(start: Instant, years: u16) -> Result<Instant> {
    start.checked_add_months(Months::new(12 * u32::from(years))).context("that is too far ahead")
}

/// Prints the first `most` slots in `(after, until]` of each schedule, and returns the fewest that one had.
fn print(resolved: &Resolved, style: &Style, after: Instant, until: Instant, most: usize) -> Result<usize> {
    let (mut out, mut results, mut fewest) = (stdout(), Vec::new(), most);
    for (name, schedule) in &resolved.schedules {
        let slots = schedule.slots(after, until).take(most).collect::<Result<Vec<_>>>()?;
        fewest = fewest.min(slots.len());
        let text = |slot: &Instant| match style.format {
            Some(_) => slot.format("%F %T UTC").to_string(),
            None => local_text(*slot, resolved.zone),
        };
        if style.json {
            let (dates, points): (Vec<_>, Vec<_>) =
                slots.iter().map(|slot| (text(slot), slot.timestamp_millis())).unzip();
            results.push(json!({ "source": name, "dates": dates, "points": points, "annotations": [] }));
            continue;
        }
        if resolved.schedules.len() > 1 {
            writeln!(out, "# {}", log::printable(name))?;
        }
        slots.iter().try_for_each(|slot| writeln!(out, "{}", text(slot)))?;
    }
    out.flush()?;
    if style.json {
        print_json(&json!({ "results": results, "coverage": [], "warnings": [] }))?;
    }
    Ok(fewest)
}
