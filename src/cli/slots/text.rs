//! Slots as lines, printed as they are found.

use std::io::Write;

use anyhow::Result;

use super::listing::{Listing, MOST_STREAMED};
use crate::cli::stdout;
use crate::kairos::Annotation;
use crate::log::{self, printable};
use crate::schedule::{Schedule, describe_coverage};
use crate::systemd::calendar::line_for;
use crate::time::write_local_text;

/// A line for each annotation, and then what they mean.
pub fn notes(listing: &Listing<'_>, schedule: &Schedule, annotations: &[Annotation<'_>]) -> Vec<String> {
    let line = |it: &Annotation<'_>| {
        format!(
            "out of coverage {}..{} ({})",
            listing.text(it.from),
            listing.text(it.to),
            describe_coverage(it.coverage)
        )
    };
    annotations.iter().map(line).chain(listing.explanation(schedule, annotations)).collect()
}

/// Every line that is not a slot starts with `#`.
pub fn print(listing: &mut Listing<'_>) -> Result<()> {
    let (mut out, resolved, mut line) = (stdout(), listing.resolved, String::new());
    for (name, schedule) in &resolved.schedules {
        if resolved.schedules.len() > 1 {
            writeln!(out, "# {}", printable(name))?;
        }
        let annotations = listing.walk(schedule, MOST_STREAMED, |slot| {
            line.clear();
            write_local_text(&mut line, slot, resolved.zone);
            line.push('\n');
            Ok(out.write_all(line.as_bytes())?)
        })?;
        if listing.counts.last() == Some(&0) {
            writeln!(out, "# nothing in {}..{}", listing.text(listing.from), listing.text(listing.end()))?;
        }
        notes(listing, schedule, &annotations).iter().try_for_each(|note| writeln!(out, "# {}", printable(note)))?;
    }
    for (coverage, runway) in listing.coverage() {
        let runway = runway.map_or_else(|| "open-ended".to_owned(), |days| format!("runway {days} days"));
        writeln!(out, "# coverage: {}; {runway}", printable(&describe_coverage(coverage)))?;
    }
    Ok(out.flush()?)
}

/// Only what `OnCalendar=` takes goes to stdout, with a heading if there are several schedules.
pub fn print_on_calendar(listing: &mut Listing<'_>) -> Result<()> {
    let (mut out, resolved) = (stdout(), listing.resolved);
    for (name, schedule) in &resolved.schedules {
        if resolved.schedules.len() > 1 {
            writeln!(out, "# {}", printable(name))?;
        }
        let annotations = listing.walk(schedule, MOST_STREAMED, |slot| Ok(writeln!(out, "{}", line_for(slot))?))?;
        out.flush()?;
        notes(listing, schedule, &annotations).iter().for_each(|note| log::warning!("{note}"));
    }
    Ok(())
}
