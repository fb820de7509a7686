//! From the text of a cron expression to croner, set up to mean what Debian's cron means.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};

use super::cron::{CronFields, Pattern};
use crate::diagnostic::{Fault, Span};
use crate::suggest;
use crate::time::{Zone, parse_duration};

/// How day of month and weekday combine when both are restricted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Days {
    Either,
    Both,
    /// Both if one of the two fields starts with `*`, else either.
    AsCron,
    /// As cron, but an error where Go crestic would read it the other way.
    Unstated,
}

pub(super) struct Parsed {
    pub zone: Option<Zone>,
    pub canonical: String,
    pub pattern: Pattern,
}

const NICKNAMES: [(&str, &str); 7] = [
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
    ("@monthly", "0 0 1 * *"),
    ("@weekly", "0 0 * * 0"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@hourly", "0 * * * *"),
];

const FIELDS: [(&str, &str); 6] = [
    ("second", "0-59"),
    ("minute", "0-59"),
    ("hour", "0-23"),
    ("day of month", "1-31, L (last), 15W (nearest weekday)"),
    ("month", "1-12, JAN-DEC"),
    ("weekday", "0-7 (0 and 7 are Sunday), SUN-SAT, 5L (last), 1#2 (second)"),
];
const MINUTE: usize = 1;
const HOUR: usize = 2;
const DAY: usize = 3;
const WEEKDAY: usize = 5;

const FULL_NAMES: [&str; 18] = [
    "SUNDAY",
    "MONDAY",
    "TUESDAY",
    "WEDNESDAY",
    "THURSDAY",
    "FRIDAY",
    "SATURDAY",
    "JANUARY",
    "FEBRUARY",
    "MARCH",
    "APRIL",
    "JUNE",
    "JULY",
    "AUGUST",
    "SEPTEMBER",
    "OCTOBER",
    "NOVEMBER",
    "DECEMBER",
];

pub(super) fn parse(text: &str, days: Days) -> Result<Parsed, Fault> {
    let span_of = |word: &str| -> Span {
        let start = word.as_ptr() as usize - text.as_ptr() as usize;
        start..start + word.len()
    };
    let all_words: Vec<&str> = text.split_whitespace().collect();
    let (zone, words) = match all_words.first().and_then(|word| word.split_once('=')) {
        Some((key, name)) if ["TZ", "CRON_TZ"].contains(&key.to_uppercase().as_str()) => {
            (Some(Zone::named(name).map_err(|message| Fault::new(span_of(name), message, ""))?), &all_words[1..])
        }
        _ => (None, &all_words[..]),
    };
    let whole = 0..text.len();
    let parsed = match words {
        [every, period @ ..] if every.eq_ignore_ascii_case("@every") => parse_every(&period.join(" "), whole)?,
        [nickname] if nickname.starts_with('@') => parse(expand_nickname(nickname, span_of(nickname))?, days)?,
        _ if matches!(words.len(), 5 | 6) => parse_fields(words, days, &span_of)?,
        _ => {
            let message = format!("a cron expression has 5 or 6 fields, and this has {}", words.len());
            let help = "write `minute hour day-of-month month weekday`, with seconds first if needed and no year";
            return Err(Fault::new(whole, message, help));
        }
    };
    Ok(Parsed { zone, ..parsed })
}

fn expand_nickname(nickname: &str, span: Span) -> Result<&'static str, Fault> {
    if let Some((_, fields)) = NICKNAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(nickname)) {
        return Ok(fields);
    }
    if nickname.eq_ignore_ascii_case("@reboot") {
        return Err(Fault::new(span, "`@reboot` names no time", "use it as a pipeline's only `cron` value"));
    }
    let known = NICKNAMES.iter().map(|(name, _)| *name).chain(["@every", "@reboot"]);
    Err(Fault::new(span, format!("unknown nickname `{nickname}`"), suggest::hint(nickname, known)))
}

fn parse_every(period: &str, span: Span) -> Result<Parsed, Fault> {
    let fault =
        |message: String| Fault::new(span.clone(), message, "write whole seconds or more, such as `@every 1h30m`");
    let duration = parse_duration(period).map_err(fault)?;
    let seconds = duration.as_secs().cast_signed();
    if seconds == 0 || duration.subsec_nanos() != 0 {
        return Err(fault(format!("`{period}` is not a whole number of seconds above zero")));
    }
    Ok(Parsed { zone: None, canonical: format!("@every {seconds}s"), pattern: Pattern::Every(seconds) })
}

fn parse_fields(words: &[&str], days: Days, span_of: &dyn Fn(&str) -> Span) -> Result<Parsed, Fault> {
    let unwritten = 6 - words.len();
    let mut fields: Vec<String> = ["0"][..unwritten].iter().chain(words).map(|word| normalise(word)).collect();
    let asks_for_both = fields[WEEKDAY].starts_with('+');
    fields[WEEKDAY] = run_steps_to_sunday(&fields[WEEKDAY][usize::from(asks_for_both)..]);

    let day_fields = [&fields[DAY], &fields[WEEKDAY]];
    let cron_wants_both = day_fields.iter().any(|field| field.starts_with('*'));
    let one_is_open = day_fields.iter().flat_map(|field| field.split(',')).any(|part| matches!(part, "*" | "*/1"));
    let both = asks_for_both
        || match days {
            Days::Both => true,
            Days::Either => one_is_open,
            Days::AsCron | Days::Unstated => cron_wants_both,
        };
    let fixed_time = !fields[MINUTE].starts_with('*') && !fields[HOUR].starts_with('*');

    let Some(cron) = through_croner(&fields.join(" "), both, fixed_time) else {
        let index = (unwritten..6).find(|&index| !is_valid_alone(index, &fields[index])).unwrap_or(WEEKDAY);
        let word = words[index - unwritten];
        return Err(bad_field(index, word, span_of(word), words.len()));
    };
    if days == Days::Unstated && !asks_for_both && cron_wants_both != one_is_open {
        let span = span_of(words[DAY - unwritten]).start..span_of(words[WEEKDAY - unwritten]).end;
        let message = "cron and Go crestic disagree on whether both of these day fields must match, or either";
        return Err(Fault::new(span, message, "add `days: both` or `days: either` to the pipeline"));
    }
    if both {
        fields[WEEKDAY].insert(0, '+');
    }
    Ok(Parsed {
        zone: None,
        canonical: fields.join(" "),
        pattern: Pattern::Fields(Box::new(CronFields { cron, fixed_time })),
    })
}

fn through_croner(fields: &str, both_days: bool, fixed_time: bool) -> Option<Cron> {
    CronParser::builder()
        .year(Year::Disallowed)
        .sloppy_ranges(true)
        .dom_and_dow(both_days)
        .fixed_time_rule(if fixed_time { FixedTimeRule::All } else { FixedTimeRule::SingleValue })
        .build()
        .parse(fields)
        .ok()
}

fn normalise(word: &str) -> String {
    let mut field = word.to_ascii_uppercase().replace('?', "*");
    if field.contains(char::is_alphabetic) {
        field = FULL_NAMES.iter().fold(field, |field, name| field.replace(name, &name[..3]));
    }
    if field.starts_with('/') {
        field.insert(0, '*');
    }
    field
}

/// In cron `1/3` runs up to 7, which is Sunday. croner would stop at 6.
fn run_steps_to_sunday(field: &str) -> String {
    let extend = |part: &str| match part.split_once('/') {
        Some((start, step)) if !start.is_empty() && !start.contains(['*', '-']) => format!("{start}-7/{step}"),
        _ => part.to_owned(),
    };
    field.split(',').map(extend).collect::<Vec<_>>().join(",")
}

fn is_valid_alone(index: usize, field: &str) -> bool {
    let mut fields = ["*"; 6];
    fields[index] = field;
    through_croner(&fields.join(" "), false, false).is_some()
}

fn bad_field(index: usize, word: &str, span: Span, field_count: usize) -> Fault {
    let (name, allowed) = FIELDS[index];
    let looks_like_year =
        field_count == 6 && index == WEEKDAY && word.get(..4).is_some_and(|start| start.parse::<u16>().is_ok());
    let help = if looks_like_year {
        "with six fields the first is seconds; there is no year field".to_owned()
    } else {
        format!("the {name} field takes {allowed}, `*`, lists, rising ranges and steps")
    };
    Fault::new(span, format!("`{word}` is not a valid {name}"), help)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(text: &str) -> Fault {
        parse(text, Days::Unstated).err().unwrap()
    }

    #[test]
    fn a_fault_names_the_field_and_its_values() {
        let found = fault("0 25 * * *");
        assert_eq!((found.span, found.message.as_str()), (2..4, "`25` is not a valid hour"));
        assert!(found.help.contains("0-23"));
        assert!(fault("0 2 * * * 2027").help.contains("no year"));
        assert_eq!(fault("@dialy").help, "did you mean `@daily`?");
    }

    #[test]
    fn day_fields_that_two_crons_read_differently_need_a_decision() {
        for text in ["0 0 */2 * 1", "0 0 1 * */2", "0 0 1,* * 1"] {
            assert!(fault(text).help.contains("days:"), "{text}");
        }
        for text in ["0 0 */2 * *", "0 0 */1 * 1", "0 0 13 * 5", "0 0 */2 * +1", "0 0 */2 * ?"] {
            assert!(parse(text, Days::Unstated).is_ok(), "{text}");
        }
    }

    #[test]
    fn spelling_does_not_change_the_canonical_form() {
        let canonical = |text| parse(text, Days::AsCron).ok().unwrap().canonical;
        assert_eq!(canonical(" 0  9 ? *  monday-Fri"), canonical("0 0 9 * * MON-FRI"));
        assert_eq!(canonical("@DAILY"), canonical("0 0 * * *"));
    }
}
