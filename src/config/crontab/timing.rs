//! The time fields of a crontab line.

use crate::schedule::{CronRule, Days};
use crate::time::Zone;

const DAY: usize = 2;
const WEEKDAY: usize = 4;

#[derive(Debug, PartialEq, Eq)]
pub struct Timing {
    /// `None` for a date that never comes, which is how people switch a line off.
    pub cron: Option<String>,
    /// Set where a config must say that both day fields have to match.
    pub needs_both_days: bool,
}

impl Timing {
    /// `fields` is a nickname, or five fields.
    pub fn read(fields: &[&str], zone: Option<Zone>) -> Result<Self, String> {
        let text = fields.join(" ");
        let plain = |text: String| Ok(Self { cron: Some(text), needs_both_days: false });
        if text.eq_ignore_ascii_case("@reboot") {
            return plain(text);
        }
        if text.contains(|c: char| c.is_whitespace() && c != ' ') {
            return Err("the time fields hold a kind of space that cron does not take".to_owned());
        }
        let parse = |days| CronRule::parse(&text, days, zone, Zone::UTC);
        match parse(Days::AsCron) {
            Err(fault) if fault.message.ends_with("never fires") => Ok(Self { cron: None, needs_both_days: false }),
            Err(fault) => Err(fault.to_string()),
            Ok(_) if parse(Days::Unstated).is_ok() => plain(text),
            Ok(_) if [DAY, WEEKDAY].iter().any(|&index| fields[index].starts_with(['*', '?', '/'])) => {
                Ok(Self { cron: Some(text), needs_both_days: true })
            }
            // Either field may match, and one of them has a `*` further on in its list: every day does.
            Ok(_) => plain([fields[0], fields[1], "*", fields[3], "*"].join(" ")),
        }
    }
}
