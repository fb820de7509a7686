use super::*;
use crate::schedule::{CronRule, Days};
use crate::time::Zone;

fn at(text: &str) -> Instant {
    format!("{text}:00Z").parse().unwrap()
}

fn cron(text: &str) -> Schedule {
    Schedule::Cron(vec![CronRule::parse(text, Days::AsCron, None, Zone::UTC).unwrap()])
}

fn entry(last_run: &str, schedule: &str) -> Entry {
    Entry {
        last_run: at(last_run),
        schedule: Some(cron(schedule).definition()),
        changed: None,
        ahead: None,
        boot: None,
    }
}

#[derive(Default)]
struct Case {
    stored: Option<Entry>,
    ran: Vec<&'static str>,
    modified: Option<&'static str>,
    checked: Option<&'static str>,
}

impl Case {
    fn under(&self, schedule: Schedule, now: Instant) -> Reconciled {
        let facts = Facts {
            pipeline: &Pipeline { schedule, ..Pipeline::named("p".into()) },
            now,
            offset: TimeDelta::zero(),
            recorded: self.ran.last().copied().map(at),
            first_run_after: None,
            config_modified: self.modified.map(at),
            last_checked: &|| self.checked.map(at),
            slots_run: &|| Ok(self.ran.iter().copied().map(at).collect()),
            revive: &|old| Schedule::revive(old, &Schedule::ByHand, Zone::UTC),
        };
        facts.reconcile(self.stored.as_ref()).unwrap()
    }

    fn daily_at_two(&self, now: &str) -> Reconciled {
        self.under(cron("0 2 * * *"), at(now))
    }
}

#[test]
fn with_no_state_only_a_recent_slot_is_owed() {
    assert_eq!(Case::default().daily_at_two("2027-03-01T02:05").cursor(), at("2027-03-01T02:00") - TICK);
    assert_eq!(Case::default().daily_at_two("2027-03-01T02:06").cursor(), at("2027-03-01T02:06"));
}

#[test]
fn history_rebuilds_lost_state_and_outranks_old_state() {
    for stored in [None, Some(entry("2027-01-01T02:00", "0 2 * * *"))] {
        let case = Case { stored, ran: vec!["2027-02-01T02:00"], ..Case::default() };
        assert_eq!(case.daily_at_two("2027-03-01T12:00").cursor(), at("2027-02-01T02:00"));
    }
}

#[test]
fn a_change_dates_from_the_save_but_not_before_the_last_check_or_after_now() {
    let changed = |modified, checked| {
        let case = Case {
            stored: Some(entry("2027-03-01T00:30", "30 0 * * *")),
            modified: Some(modified),
            checked,
            ..Case::default()
        };
        case.daily_at_two("2027-03-01T12:00").cursor()
    };
    assert_eq!(changed("2027-03-01T01:00", None), at("2027-03-01T01:00"));
    assert_eq!(changed("1970-01-01T00:00", Some("2027-03-01T11:00")), at("2027-03-01T11:00"));
    assert_eq!(changed("2098-01-01T00:00", None), at("2027-03-01T12:00"));
}

#[test]
fn the_old_schedules_open_slots_become_missed() {
    let case = Case {
        stored: Some(entry("2027-03-01T05:35", "35 5 * * *")),
        modified: Some("2027-03-04T10:00"),
        ..Case::default()
    };
    let lapsed = case.daily_at_two("2027-03-09T12:00").lapsed.unwrap();
    assert_eq!(
        (lapsed.slot, lapsed.last_slot, lapsed.slots),
        (Some(at("2027-03-02T05:35")), Some(at("2027-03-04T05:35")), Some(3))
    );
}

#[test]
fn after_a_small_step_back_the_ledger_waits_for_the_clock() {
    let case =
        Case { stored: Some(entry("2027-03-01T02:00", "0 2 * * *")), ran: vec!["2027-03-01T02:00"], ..Case::default() };
    let result = case.daily_at_two("2027-03-01T01:00");
    assert_eq!(result.cursor(), at("2027-03-01T02:00"));
    assert!(result.warning.unwrap().contains("future"));
}

#[test]
fn after_a_clock_far_ahead_it_carries_on_and_warns_once() {
    let mut case =
        Case { stored: Some(entry("2098-01-01T02:00", "0 2 * * *")), ran: vec!["2098-01-01T02:00"], ..Case::default() };
    let first = case.daily_at_two("2027-03-01T12:00");
    assert_eq!((first.cursor(), first.warning.is_some()), (at("2027-03-01T12:00"), true));
    assert_eq!(first.entry.ahead.as_ref().unwrap().ran, [at("2098-01-01T02:00")]);
    case.stored = Some(first.entry);
    let second = case.daily_at_two("2027-03-05T12:00");
    assert_eq!((second.cursor(), second.warning), (at("2027-03-01T12:00"), None));
}

#[test]
fn a_clock_that_boots_years_behind_causes_no_catch_up_of_those_years() {
    let mut case = Case { stored: Some(entry("2027-03-01T02:00", "0 2 * * *")), ..Case::default() };
    case.stored = Some(case.daily_at_two("2020-01-01T00:00").entry);
    let mended = case.daily_at_two("2027-03-02T12:00");
    assert_eq!((mended.cursor(), mended.entry.ahead), (at("2027-03-01T02:00"), None));
}

#[test]
fn a_boot_is_owed_once() {
    let now = chrono::Utc::now();
    let earlier = BootSlot { id: "an earlier boot".into(), slot: now };
    let stored = Entry {
        last_run: now - TICK,
        schedule: Some(Definition::AtBoot),
        changed: None,
        ahead: None,
        boot: Some(earlier),
    };
    let first = Case { stored: Some(stored), ..Case::default() }.under(Schedule::AtBoot(None), now);
    assert!(first.entry.boot.as_ref().unwrap().slot > first.cursor());
    let again = Case { stored: Some(first.entry.clone()), ..Case::default() }
        .under(Schedule::AtBoot(None), now + TimeDelta::hours(1));
    assert_eq!(again.entry, first.entry);
}
