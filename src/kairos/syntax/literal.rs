//! The spelling of dates, times, widths and numbers.

use chrono::NaiveDate;

use super::ast::Date;
use super::lexer::Token;
use crate::kairos::clock::{DAY, END, Ms, day_number};
use crate::kairos::lattice::Width;
use crate::kairos::value::Refusal;

/// Whether `text` starts with this shape, in which `9` stands for any digit.
pub fn starts_like(text: &str, shape: &str) -> bool {
    text.len() >= shape.len()
        && shape
            .bytes()
            .zip(text.bytes())
            .all(|(wanted, b)| if wanted == b'9' { b.is_ascii_digit() } else { b == wanted })
}

/// The length of the run of letters and digits that starts `text`, with decimal points and, in a time, colons.
fn run_length(text: &str, colons: bool) -> usize {
    let joins = |at: usize| starts_like(&text[at..], ".9") || (colons && starts_like(&text[at..], ":9"));
    text.char_indices().find(|&(at, c)| !c.is_alphanumeric() && !joins(at)).map_or(text.len(), |(at, _)| at)
}

/// Reads the literal that starts `text`, and says how long it is.
pub fn read(text: &str) -> (usize, Result<Token<'_>, Refusal>) {
    if let Some(rest) = text.strip_prefix('T') {
        let length = run_length(rest, true);
        return (1 + length, time_of_day(&rest[..length]).map(Token::TimeOfDay));
    }
    if let Some(shape) = ["9999-99-9", "9999-9-9"].iter().find(|shape| starts_like(text, shape)) {
        let rest = &text[shape.len()..];
        let length = shape.len() + run_length(rest, rest.get(1..).is_some_and(|rest| rest.starts_with('T')));
        return (length, date(&text[..length]).map(Token::Date));
    }
    let text = &text[..run_length(text, false)];
    if text.contains(char::is_alphabetic) {
        return (text.len(), width(text).map(Token::Width));
    }
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    let refusal = || (format!("`{text:.40}` is not a number"), "write digits, with at most one decimal point");
    (text.len(), number.map(Token::Number).ok_or_else(refusal))
}

pub fn date(text: &str) -> Result<Date, Refusal> {
    let (day, time) = text.split_once('T').map_or((text, None), |(day, time)| (day, Some(time)));
    if day.len() != 10 || !starts_like(day, "9999-99-99") {
        return Err((format!("`{text:.40}` is not a date"), "write 2027-01-04 or 2027-01-04T09:00, with no zone"));
    }
    let real = NaiveDate::from_ymd_opt(digits(&day[..4]) as i32, digits(&day[5..7]) as u32, digits(&day[8..]) as u32);
    let real = real.ok_or_else(|| (format!("there is no such date as {day}"), "dates are written year-month-day"))?;
    Ok(Date { day: day_number(real), time: time.map(time_of_day).transpose()? })
}

fn digits(text: &str) -> i64 {
    text.bytes().fold(0, |number, digit| number * 10 + i64::from(digit - b'0'))
}

fn time_of_day(text: &str) -> Result<Ms, Refusal> {
    let shapes = ["99:99", "99:99:99"];
    let (clock, fraction) = text.split_once('.').filter(|(clock, _)| clock.len() == 8).unwrap_or((text, "0"));
    let well_formed = shapes.iter().any(|shape| clock.len() == shape.len() && starts_like(clock, shape));
    let parts = || clock.split(':').map(digits).zip([(24, 3_600_000), (60, 60_000), (60, 1000)]);
    if !well_formed || !fraction.bytes().all(|b| b.is_ascii_digit()) || parts().any(|(part, (limit, _))| part >= limit)
    {
        return Err((
            format!("`T{text:.40}` is not a time of day"),
            "write Thh:mm or Thh:mm:ss, from T00:00 to T23:59:59, with no zone",
        ));
    }
    Ok(parts().map(|(part, (_, unit))| part * unit).sum::<Ms>() + digits(&format!("{fraction:0<3.3}")))
}

fn width(text: &str) -> Result<Width, Refusal> {
    let refuse = |why: &str, help| Err((format!("the width `{text:.40}` {why}"), help));
    let (mut days, mut elapsed, mut rest) = (None, None, text);
    for (unit, size) in [('d', 0.0), ('h', 3_600_000.0), ('m', 60_000.0), ('s', 1000.0)] {
        let Some((amount, after)) = rest.split_once(unit).filter(|(amount, _)| !amount.contains(char::is_alphabetic))
        else {
            continue;
        };
        let Ok(amount) = amount.parse::<f64>() else { break };
        rest = after;
        if unit == 'd' { days = Some(amount) } else { *elapsed.get_or_insert(0.0) += amount * size }
    }
    match (days, elapsed) {
        _ if !rest.is_empty() => {
            refuse("has an unknown unit", "write days as 2d, and elapsed time as 1h30m or 45s; a week is 7d")
        }
        (Some(_), Some(_)) => {
            refuse("mixes days with elapsed time", "a day is not always 24 hours; write 36h, or whole days")
        }
        (Some(days), _) if days.fract() != 0.0 => {
            refuse("is a fraction of a day", "write whole days, or hours such as 12h")
        }
        (Some(days), _) if days > (END / DAY) as f64 => refuse("is too long", "stay under 8000 years"),
        (_, Some(ms)) if ms > END as f64 => refuse("is too long", "stay under 8000 years"),
        (Some(days), _) if days >= 1.0 => Ok(Width::Days(days as i64)),
        (_, Some(ms)) if ms > 0.999 && (ms - ms.round()).abs() < 0.01 => Ok(Width::Elapsed(ms.round() as Ms)),
        _ => refuse("is not a whole number of milliseconds above zero", "the shortest width is 0.001s"),
    }
}
