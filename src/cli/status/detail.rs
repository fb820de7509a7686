//! One pipeline in full.

use std::io;
use std::time::Duration;

use chrono::SubsecRound;

use super::overview;
use super::report::Report;
use crate::cli::history;
use crate::cli::screen::{FAINT, STRONG, Screen, Span, job_output};
use crate::config::Pipeline;
use crate::ledger::{Outcome, Record};
use crate::time::{Instant, Zone, describe_duration, local_text};

const MOST_OUTPUT_LINES: usize = 20;

pub fn write(screen: &mut Screen, pipeline: &Pipeline, report: &Report, now: Instant, zone: Zone) -> io::Result<()> {
    let when = |at: Instant| {
        let distance = Duration::from_secs((at - now).num_seconds().unsigned_abs().max(1));
        let (before, after) = if at > now { ("in ", "") } else { ("", " ago") };
        format!("{} ({before}{}{after})", local_text(at.trunc_subsecs(0), zone), describe_duration(distance))
    };
    let or = |text: Option<String>, otherwise: &str| Span::plain(text.unwrap_or_else(|| otherwise.to_owned()));
    let own_zone = pipeline.schedule.zone().filter(|own| own.name() != zone.name());
    let attempt = report.last_attempt.zip(report.last_attempt_at()).map(|(attempt, at)| {
        let length = report.last_duration().map(|length| format!(" after {}", describe_duration(length)));
        format!("{}, {}{}", when(at), attempt.outcome, length.unwrap_or_default())
    });

    let mut facts = vec![("Pipeline", Span::new(&report.name, STRONG)), ("State", overview::state(report))];
    facts.extend(report.problems.iter().map(|problem| ("", Span::plain(problem.to_string()))));
    facts.push(("Schedule", Span::plain(&report.schedule)));
    facts.extend(own_zone.map(|own| ("", Span::plain(format!("in {}; times below are this machine's", own.name())))));
    facts.push(("Next slot", or(report.next.map(when), "none")));
    facts.extend(report.running.iter().filter_map(|run| Some(("Running since", Span::plain(when(run.started?))))));
    facts.push(("Last attempt", or(attempt, "never")));
    facts.push(("Last success", or(report.last_success.map(when), "never")));
    for (label, text) in facts {
        screen.wrapped(Span::new(format!("{label:15}"), FAINT), &text)?;
    }

    if !report.recent.is_empty() {
        screen.line(&[])?;
        history::write_table(screen, &report.recent, zone)?;
    }
    report.failure.iter().try_for_each(|run| write_last_lines(screen, run))
}

fn write_last_lines(screen: &mut Screen, run: &Record) -> io::Result<()> {
    let Some(output) = &run.output else { return Ok(()) };
    let job = run.jobs.iter().rfind(|job| job.outcome != Outcome::Succeeded);
    let end = job.map(|job| format!(", which ended in the job `{}`", job.name)).unwrap_or_default();
    screen.line(&[])?;
    screen.wrapped(Span::default(), &Span::new(format!("The last lines of the last run{end}:"), STRONG))?;
    let lines: Vec<&str> = output.lines().collect();
    let last = &lines[lines.len().saturating_sub(MOST_OUTPUT_LINES)..];
    last.iter().try_for_each(|line| screen.wrapped(Span::blank(4), &job_output(line)))
}
