//! `crestic next` and `crestic list`

mod ics;
mod json;
mod listing;
pub mod target;
mod text;

use std::convert::identity;
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use chrono::{Datelike, Months, SubsecRound};

pub use json::print_failure;

use super::{Context, is_closed_pipe};
use crate::diagnostic::Diagnostic;
use crate::log;
use crate::schedule::TICK;
use crate::time::{Instant, Moment, Zone, now};
use listing::{Listing, Wanted};
use target::{Blamed, Resolved, Target};

const TOO_FEW: u8 = 2;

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
    #[arg(long, conflicts_with_all = ["format", "ics"])]
    json: bool,
    /// Print an iCalendar file
    #[arg(long, conflicts_with = "format")]
    ics: bool,
    /// Print times that systemd's OnCalendar= takes
    #[arg(long, value_parser = ["on-calendar"])]
    format: Option<String>,
    /// Scripts written for the `kairos` command pass this. Messages are always in English
    #[arg(long, hide = true, value_parser = ["en", "ja"])]
    lang: Option<String>,
}

pub fn next(arguments: &NextArguments, context: &Context) -> Result<ExitCode> {
    arguments.style.reporting("next", || {
        let resolved = arguments.target.resolve(context)?;
        ensure!(
            !resolved.is_file || resolved.schedules.len() == 1,
            "`next` needs exactly one body expression, and this file has {}; join them with `|`, or use `list`",
            resolved.schedules.len()
        );
        let from = arguments.from.unwrap_or_else(|| Moment::Exact(now().trunc_subsecs(0)));
        let start = from.in_zone(resolved.zone);
        // Slots are whole seconds but a file's points need not be, so the present keeps its fraction.
        let after =
            arguments.from.map_or_else(now, |from| if matches!(from, Moment::Day(_)) { start - TICK } else { start });
        let wanted = Wanted { count: arguments.count as usize, horizon_years: arguments.horizon };
        let to = years_later(start, arguments.horizon, resolved.zone)?;
        arguments.style.print(&resolved, (start, after, to), Some(wanted))
    })
}

pub fn list(arguments: &ListArguments, context: &Context) -> Result<ExitCode> {
    arguments.style.reporting("list", || {
        let resolved = arguments.target.resolve(context)?;
        let zone = resolved.zone;
        let from = arguments.from.unwrap_or_else(|| Moment::Day(zone.wall_time(now()).date())).in_zone(zone);
        let to = arguments.to.map_or_else(|| years_later(from, 1, zone), |to| Ok(to.in_zone(zone)))?;
        ensure!(from <= to, "--to is before --from");
        arguments.style.print(&resolved, (from, from - TICK, to), None)
    })
}

/// On the wall clock, and no later than the end of the year 9999.
fn years_later(start: Instant, years: u16, zone: Zone) -> Result<Instant> {
    let wall = zone.wall_time(start);
    let later = wall.checked_add_months(Months::new(12 * u32::from(years))).context("that is too far ahead")?;
    let end_of_9999 = || "9999-12-31T23:59:59".parse();
    Ok(zone.resolve(if later.year() > 9999 { end_of_9999()? } else { later }).earliest())
}

impl Style {
    /// With `--json` a failure goes to stdout. Otherwise a fault in a file is shown under its line.
    fn reporting(&self, command: &str, work: impl FnOnce() -> Result<ExitCode>) -> Result<ExitCode> {
        match work() {
            Err(error) if is_closed_pipe(&error) => return Err(error),
            Err(error) if self.json => json::print_failure(command, &error)?,
            Err(error) => error
                .downcast::<Blamed>()
                .map_or_else(identity, |blamed| blamed.error)
                .downcast::<Diagnostic>()?
                .print(),
            done => return done,
        }
        Ok(ExitCode::FAILURE)
    }

    fn print(
        &self,
        resolved: &Resolved,
        (from, after, to): (Instant, Instant, Instant),
        wanted: Option<Wanted>,
    ) -> Result<ExitCode> {
        let is_query = resolved.is_file && self.format.is_none();
        let mut listing = Listing::new(resolved, (from, after, to), wanted, is_query);
        if self.json {
            json::print(&mut listing)?;
        } else if self.ics {
            ics::print(&mut listing, now())?;
        } else if self.format.is_some() {
            text::print_on_calendar(&mut listing)?;
        } else {
            text::print(&mut listing)?;
        }
        if !self.json {
            listing.warnings().iter().for_each(Diagnostic::print);
        }
        match (wanted, listing.fewest()) {
            (Some(Wanted { count, horizon_years }), fewest) if fewest < count => {
                let horizon = log::counted(horizon_years.into(), "year");
                log::warning!(
                    "found {fewest} of {count} within {horizon}; check that the schedule can match, or raise --horizon"
                );
            }
            _ if self.ics && listing.counts.iter().all(|&count| count == 0) => {
                log::warning!("there is nothing to put in a calendar")
            }
            _ => return Ok(ExitCode::SUCCESS),
        }
        Ok(ExitCode::from(TOO_FEW))
    }
}
