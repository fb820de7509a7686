//! `crestic calendar`

mod days;

use std::collections::BTreeMap;
use std::io;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use chrono::{Datelike, Months, NaiveDate};

use super::Context;
use super::screen::{FAINT, PLAIN, STRONG, Screen, Span};
use super::slots::target::Target;
use crate::config::LoadOptions;
use crate::ledger::Ledger;
use crate::log;
use crate::schedule::TICK;
use crate::time::{Moment, now};
use days::{Mark, Period};

const WEEKDAYS: &str = " Mo  Tu  We  Th  Fr  Sa  Su ";
const DAY_WIDTH: usize = 4;
const MONTH_GAP: usize = 4;
const USUAL_MONTHS: u32 = 4;
const MOST_MONTHS: u32 = 1_200;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// The first month (2027-03), or a day in it [default: last month for a pipeline, else this one]
    #[arg(long, value_name = "TIME", value_parser = month_or_moment)]
    from: Option<Moment>,
    /// The first month or day that need not be shown
    #[arg(long, value_name = "TIME", value_parser = month_or_moment, conflicts_with = "months")]
    to: Option<Moment>,
    /// How many months
    #[arg(long, value_name = "COUNT", default_value_t = USUAL_MONTHS, value_parser = clap::value_parser!(u32).range(1..=MOST_MONTHS.into()))]
    months: u32,
}

fn month_or_moment(text: &str) -> Result<Moment, String> {
    text.parse().or_else(|error| format!("{text}-01").parse().map_err(|_| error))
}

pub fn run(arguments: &Arguments, context: &Context) -> Result<ExitCode> {
    let looking_only = LoadOptions { dry_run: true, ..LoadOptions::default() };
    let (resolved, now) = (arguments.target.resolve_with(context, looking_only)?, now());
    let zone = resolved.zone;
    let today = zone.wall_time(now).date();
    let shows_last_month = resolved.config.is_some() && arguments.months > 1;
    let first = arguments
        .from
        .map_or(today - Months::new(shows_last_month.into()), |from| zone.wall_time(from.in_zone(zone)).date());
    let first = first.with_day(1).unwrap_or(first);
    let month = |number| first + Months::new(number);
    let months: Vec<NaiveDate> = match arguments.to.map(|to| zone.wall_time(to.in_zone(zone) - TICK).date()) {
        Some(last) => (0..MOST_MONTHS).map(month).take_while(|&month| month <= last).collect(),
        None => (0..arguments.months).map(month).collect(),
    };
    ensure!(!months.is_empty(), "--to is not after {first}, where the calendar starts");
    let period = Period { days: first..month(months.len() as u32), zone, now };
    if resolved.schedules.is_empty() {
        log::info!("no pipeline has a schedule");
        return Ok(ExitCode::SUCCESS);
    }

    let ledger = resolved.config.as_ref().map(|config| (config, Ledger::of(config, &context.host)));
    let (mut screen, mut used) = (Screen::stdout(), Vec::new());
    for (name, schedule) in &resolved.schedules {
        let book = ledger.as_ref().map(|(config, ledger)| config.pipeline(name).map(|pipeline| ledger.book(pipeline)));
        let marks = period.marks(schedule, book.transpose()?.as_ref())?;
        let title = if ledger.is_some() { format!("{name}: {}", schedule.describe()) } else { name.clone() };
        screen.wrapped(Span::default(), &Span::new(title, STRONG).cut_to(screen.width.max(name.len())))?;
        write_months(&mut screen, &months, &marks, today)?;
        used.extend(marks.into_values());
    }
    used.sort();
    used.dedup();
    let today = period.days.contains(&today).then(|| (Span::plain(">"), "today".to_owned()));
    screen.legend(today.into_iter().chain(used.into_iter().map(Mark::with_meaning)))?;
    screen.finish()?;
    Ok(ExitCode::SUCCESS)
}

fn write_months(
    screen: &mut Screen,
    months: &[NaiveDate],
    marks: &BTreeMap<NaiveDate, Mark>,
    today: NaiveDate,
) -> io::Result<()> {
    screen.line(&[])?;
    for side_by_side in months.chunks(((screen.width + MONTH_GAP) / (WEEKDAYS.len() + MONTH_GAP)).clamp(1, 4)) {
        let grids: Vec<_> = side_by_side.iter().map(|&month| grid(month, marks, today)).collect();
        for index in 0..grids.iter().map(Vec::len).max().unwrap_or(0) {
            let mut line = Vec::new();
            for part in grids.iter().map(|grid| grid.get(index).cloned().unwrap_or_default()) {
                let padding = WEEKDAYS.len() + MONTH_GAP - part.iter().map(Span::width).sum::<usize>();
                line.extend(part.into_iter().chain([Span::blank(padding)]));
            }
            screen.line(&line)?;
        }
        screen.line(&[])?;
    }
    Ok(())
}

/// The lines of one month.
fn grid(month: NaiveDate, marks: &BTreeMap<NaiveDate, Mark>, today: NaiveDate) -> Vec<Vec<Span>> {
    let title = month.format("%B %Y").to_string();
    let title = vec![Span::blank((WEEKDAYS.len() - title.len()) / 2), Span::new(title, STRONG)];
    let mut lines = vec![title, vec![Span::new(WEEKDAYS.trim_end(), FAINT)]];
    let mut week = vec![Span::blank(DAY_WIDTH * month.weekday().num_days_from_monday() as usize)];
    for day in month.iter_days().take(month.num_days_in_month().into()) {
        if day.weekday() == chrono::Weekday::Mon && day > month {
            lines.push(std::mem::take(&mut week));
        }
        let mark = marks.get(&day).map(|mark| mark.with_meaning().0);
        let style = if mark.is_some() { PLAIN } else { FAINT };
        let (number, style) =
            if day == today { (format!(">{}", day.day()), PLAIN.invert()) } else { (day.day().to_string(), style) };
        week.extend([
            Span::blank(DAY_WIDTH - 1 - number.len()),
            Span::new(number, style),
            mark.unwrap_or_else(|| Span::blank(1)),
        ]);
    }
    lines.push(week);
    lines
}
