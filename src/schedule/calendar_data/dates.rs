//! Dates as people and spreadsheets write them. One that could mean two days is refused.

use chrono::{Month, NaiveDate, Weekday};

/// What is wrong with a date, and how to mend it.
pub type Refusal = (String, String);

const ISO_HELP: &str = "write dates as year-month-day, such as 2027-04-03";

/// The date that `text` starts with, and the rest. None if it does not start like a date.
pub fn leading(text: &str) -> Option<Result<(NaiveDate, &str), Refusal>> {
    let text = without_weekday(text.trim_start());
    let (parts, rest) = parts(text)?;
    let written = &text[..text.len() - rest.len()];
    let number = |part: &str| part.trim_end_matches(char::is_alphabetic).parse::<u32>().ok();
    let month_name = |part: &str| {
        part.parse::<Month>()
            .ok()
            .or((part == "Sept").then_some(Month::September))
            .map(|month| month.number_from_month())
    };
    let [first, second, third] = parts;
    let (year, month, day) = match (month_name(first), month_name(second)) {
        (Some(month), _) => (third, month, number(second)?),
        (_, Some(month)) if first.len() == 4 && number(first)? > 31 => (first, month, number(third)?),
        (_, Some(month)) => (third, month, number(first)?),
        _ if first.len() == 4 => (first, number(second)?, number(third)?),
        _ => match (number(first)?, number(second)?) {
            (one, other) if one != other && one.max(other) <= 12 && third.len() == 4 => {
                let help = format!(
                    "write {third}-{other:02}-{one:02} if the day comes first, or {third}-{one:02}-{other:02} if the month does"
                );
                return Some(Err((format!("the date {written} is ambiguous"), help)));
            }
            (one, other) => (third, one.min(other), one.max(other)),
        },
    };
    let refuse = |problem: &str| Some(Err((format!("the date {written} {problem}"), ISO_HELP.to_owned())));
    match (year.len(), year.parse().ok()?) {
        (4, year @ 1000..) => NaiveDate::from_ymd_opt(year, month, day)
            .map_or_else(|| refuse("does not exist"), |date| Some(Ok((date, without_midnight(rest))))),
        _ => refuse("is ambiguous without a year of four digits"),
    }
}

/// Whether a date starts anywhere in `text`.
pub fn occur_in(text: &str) -> bool {
    let starts_number =
        |&(at, c): &(usize, char)| c.is_ascii_digit() && !text[..at].ends_with(|c: char| c.is_ascii_digit());
    text.char_indices().filter(starts_number).any(|(at, _)| matches!(leading(&text[at..]), Some(Ok(_))))
}

fn without_weekday(text: &str) -> &str {
    let (word, rest) = text.split_once([' ', ',']).unwrap_or(("", text));
    if word.trim_end_matches('.').parse::<Weekday>().is_ok() { rest.trim_start() } else { text }
}

/// Spreadsheets and databases add a time to what is only a date.
fn without_midnight(rest: &str) -> &str {
    let time = rest.trim_start_matches(['T', ' ']);
    let midnight = ["12:00:00 AM", "12:00 AM", "00:00", "0:00"].iter().find_map(|midnight| time.strip_prefix(midnight));
    midnight.map_or(rest, |after| after.trim_start_matches([':', '.', '0', 'Z', '+']))
}

/// The first three runs of digits or letters, joined by one separator each; or eight digits cut in three.
fn parts(text: &str) -> Option<([&str; 3], &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    if digits == 8 {
        return Some(([&text[..4], &text[4..6], &text[6..8]], &text[8..]));
    }
    let (mut parts, mut rest) = ([""; 3], text);
    for (index, part) in parts.iter_mut().enumerate() {
        if index > 0 {
            rest = rest.strip_prefix(['-', '/', '.', ' ', ',', '‐', '‑', '–', '\u{a0}'])?.trim_start_matches(' ');
        }
        let is_part = |c: char| c.is_ascii_digit() || (index < 2 && c.is_ascii_alphabetic());
        (*part, rest) = rest.split_at(rest.find(|c| !is_part(c)).unwrap_or(rest.len()));
    }
    parts.iter().all(|part| !part.is_empty()).then_some((parts, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_spelling_that_means_one_day() {
        for text in [
            "2027-12-25",
            "2027/12/25",
            "20271225",
            "2027-12-25T00:00:00Z",
            "25.12.2027",
            "12/25/2027 12:00:00 AM",
            "25-Dec-2027",
            "Saturday, December 25th, 2027",
        ] {
            assert_eq!(leading(text), Some(Ok(("2027-12-25".parse().unwrap(), ""))), "{text}");
        }
        assert_eq!(leading("Christmas Day 2027"), None);
    }

    #[test]
    fn refuses_by_name_what_could_mean_two() {
        for (text, problem) in
            [("03/04/2027", "is ambiguous"), ("25/12/27", "four digits"), ("2027-02-29", "does not exist")]
        {
            let (message, _) = leading(text).unwrap().unwrap_err();
            assert!(message.contains(text) && message.contains(problem), "{message}");
        }
    }
}
