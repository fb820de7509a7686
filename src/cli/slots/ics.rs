//! Slots as an iCalendar (RFC 5545) file, an event for each.

use std::io::{self, Write};

use anyhow::Result;
use chrono::TimeDelta;

use super::listing::{Listing, MOST_HELD};
use super::text::notes;
use crate::cli::stdout;
use crate::kairos::Grain;
use crate::log;
use crate::time::Instant;

const LINE_BYTES: usize = 75;
const UTC_TIME: &str = "%Y%m%dT%H%M%SZ";

/// A calendar must hold an event, so without a slot nothing is printed.
pub fn print(listing: &mut Listing<'_>, now: Instant) -> Result<()> {
    let (resolved, mut found) = (listing.resolved, Vec::new());
    for (_, schedule) in &resolved.schedules {
        let mut slots = Vec::new();
        let annotations = listing.walk(schedule, MOST_HELD, |slot| {
            slots.push(slot);
            Ok(())
        })?;
        notes(listing, schedule, &annotations).iter().for_each(|note| log::warning!("{note}"));
        found.push((slots, annotations));
    }
    if found.iter().all(|(slots, _)| slots.is_empty()) {
        return Ok(());
    }
    let (mut out, zone, stamp) = (stdout(), resolved.zone, now.format(UTC_TIME).to_string());
    write!(out, "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//crestic//crestic {}//EN\r\n", env!("CARGO_PKG_VERSION"))?;
    for (index, ((name, schedule), (slots, annotations))) in resolved.schedules.iter().zip(&found).enumerate() {
        let (identity, summary) = (listing.identity(index), format!("SUMMARY:{}", escaped(name)));
        // A file's whole days are dates. A pipeline's slot is a moment even at midnight.
        let grain = schedule.kairos().filter(|_| resolved.is_file).and_then(|rule| rule.expression().grain());
        let names_days = matches!(grain, Some(Grain::Civil { off: 0, .. }));
        for &slot in slots {
            write!(out, "BEGIN:VEVENT\r\nUID:{identity}-{}@crestic\r\nDTSTAMP:{stamp}\r\n", slot.timestamp_millis())?;
            let day = zone.wall_time(slot).date();
            if names_days && zone.start_of_day(day) == slot {
                let (first, next) = (day.format("%Y%m%d"), (day + TimeDelta::days(1)).format("%Y%m%d"));
                write!(out, "DTSTART;VALUE=DATE:{first}\r\nDTEND;VALUE=DATE:{next}\r\n")?;
            } else {
                write!(out, "DTSTART:{}\r\n", slot.format(UTC_TIME))?;
            }
            write_folded(&mut out, &summary)?;
            if annotations.iter().any(|stretch| (stretch.from..stretch.to).contains(&slot)) {
                out.write_all(b"STATUS:TENTATIVE\r\nDESCRIPTION:Provisional: out of the calendar's coverage\r\n")?;
            }
            out.write_all(b"TRANSP:TRANSPARENT\r\nEND:VEVENT\r\n")?;
        }
    }
    out.write_all(b"END:VCALENDAR\r\n")?;
    Ok(out.flush()?)
}

/// As a TEXT value, in which nothing can end the line or the value.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | ';' | ',' => format!("\\{c}"),
        '\n' | '\u{2028}' | '\u{2029}' => "\\n".to_owned(),
        _ if c.is_control() => " ".to_owned(),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

fn write_folded(out: &mut impl Write, mut line: &str) -> io::Result<()> {
    let mut indent = "";
    while !line.is_empty() {
        let (part, rest) = line.split_at(line.floor_char_boundary(LINE_BYTES - indent.len()));
        write!(out, "{indent}{part}\r\n")?;
        (line, indent) = (rest, " ");
    }
    Ok(())
}
