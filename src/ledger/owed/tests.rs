use super::*;
use crate::schedule::{CronRule, Days};
use crate::time::Zone;

/// Minutes since a midnight. The schedule has a slot on each hour.
fn at(minutes: i64) -> Instant {
    DateTime::from_timestamp(1_798_761_600 + minutes * 60, 0).unwrap()
}

fn cron(text: &str) -> Schedule {
    Schedule::Cron(vec![CronRule::parse(text, Days::AsCron, None, Zone::UTC).unwrap()])
}

fn from_midnight() -> Position {
    Position { cursor: at(0), already_run: vec![], reruns: vec![], busy: None, pause: None, hold: None }
}

fn policy(catch_up: CatchUp) -> Policy {
    Policy { catch_up, ..Policy::default() }
}

fn steps_with_offset(policy: Policy, position: Position, now: i64, offset: i64) -> String {
    let schedule = cron("0 * * * *");
    let question = Question {
        schedule: &schedule,
        policy: &policy,
        offset: TimeDelta::minutes(offset),
        now: at(now),
        on_time_from: at(now - 5),
    };
    let minute = |instant: Instant| (instant - at(0)).num_minutes();
    let describe = |step: Result<Step>| match step.unwrap() {
        Step::Settle(stretch) => format!("{:?} {}-{}", stretch.cause, minute(stretch.first), minute(stretch.last)),
        Step::Run(slot) => format!("run {}", minute(slot)),
        Step::WaitUntil(until) => format!("wait {}", minute(until)),
        Step::Idle => unreachable!(),
    };
    question.outlook(position).map(describe).collect::<Vec<_>>().join(", ")
}

fn steps(policy: Policy, position: Position, now: i64) -> String {
    steps_with_offset(policy, position, now, 0)
}

#[test]
fn each_catch_up_policy_after_downtime() {
    assert_eq!(steps(policy(CatchUp::Once), from_midnight(), 59), "");
    assert_eq!(steps(policy(CatchUp::Once), from_midnight(), 200), "Superseded 60-120, run 180");
    assert_eq!(steps(policy(CatchUp::All), from_midnight(), 200), "run 60, run 120, run 180");
    assert_eq!(steps(policy(CatchUp::None), from_midnight(), 200), "Superseded 60-120, Late 180-180");
    assert_eq!(steps(policy(CatchUp::None), from_midnight(), 184), "Superseded 60-120, run 180");
}

#[test]
fn slots_older_than_the_limit_are_missed() {
    let within =
        |catch_up, minutes: u64| Policy { catch_up_within: Some(Duration::from_mins(minutes)), ..policy(catch_up) };
    assert_eq!(steps(within(CatchUp::All, 90), from_midnight(), 200), "TooOld 60-60, run 120, run 180");
    assert_eq!(steps(within(CatchUp::Once, 10), from_midnight(), 200), "TooOld 60-180");
}

#[test]
fn slots_during_a_run_follow_overlap() {
    let busy = || Position { busy: Some(at(0)..at(199)), ..from_midnight() };
    let skip = Policy { overlap: Overlap::Skip, ..Policy::default() };
    assert_eq!(steps(skip, busy(), 200), "Overlap 60-180");
    assert_eq!(steps(skip, busy(), 240), "Overlap 60-180, run 240");
    assert_eq!(steps(policy(CatchUp::Once), busy(), 200), "Overlap 60-120, run 180");
    assert_eq!(steps(policy(CatchUp::None), busy(), 200), "Overlap 60-120, run 180");
    assert_eq!(steps(policy(CatchUp::All), busy(), 200), "run 60, run 120, run 180");
}

#[test]
fn lateness_counts_from_the_jitter_offset() {
    assert_eq!(steps_with_offset(policy(CatchUp::None), from_midnight(), 61, 30), "wait 90");
    assert_eq!(steps_with_offset(policy(CatchUp::None), from_midnight(), 91, 30), "run 60");
    assert_eq!(steps_with_offset(policy(CatchUp::Once), from_midnight(), 151, 90), "run 60, wait 210");
}

#[test]
fn the_jitter_offset_is_stable_and_spread() {
    let offset = |host, name| jitter_offset(Duration::from_mins(10), host, name);
    assert_eq!(offset("a", "p"), offset("a", "p"));
    assert_ne!(offset("a", "p"), offset("b", "p"));
    assert_ne!(offset("a", "p"), offset("a", "q"));
    assert!(offset("a", "p") < TimeDelta::minutes(10));
}

#[test]
fn an_interrupted_slot_runs_again_unless_a_later_one_replaces_it() {
    let interrupted = || Position { reruns: vec![at(0)], ..from_midnight() };
    assert_eq!(steps(policy(CatchUp::Once), interrupted(), 30), "run 0");
    assert_eq!(steps(policy(CatchUp::Once), interrupted(), 70), "run 60");
    assert_eq!(steps(policy(CatchUp::All), interrupted(), 70), "run 0, run 60");
    assert_eq!(steps(policy(CatchUp::None), interrupted(), 70), "Late 60-60, run 0");
}

#[test]
fn a_slot_that_has_run_is_passed_over() {
    let made_up = || Position { already_run: vec![at(120)], ..from_midnight() };
    assert_eq!(steps(policy(CatchUp::All), made_up(), 200), "run 60, run 180");
    assert_eq!(steps(policy(CatchUp::Once), made_up(), 250), "Superseded 60-60, Superseded 180-180, run 240");
}

#[test]
fn paused_slots_are_skipped_and_not_caught_up() {
    let paused = |until| Position { pause: Some(Pause { since: at(70), until }), ..from_midnight() };
    assert_eq!(steps(policy(CatchUp::Once), paused(None), 200), "Superseded 60-60, Paused 120-180");
    assert_eq!(steps(policy(CatchUp::Once), paused(None), 80), "Paused 60-60");
    assert_eq!(steps(policy(CatchUp::All), paused(Some(at(180))), 200), "run 60, Paused 120-120, run 180");
}

#[test]
fn a_held_slot_stays_owed_until_the_next_one() {
    let held = || Position {
        hold: Some(Hold { slot: at(60), tried: at(75), reason: "on battery".into() }),
        ..from_midnight()
    };
    assert_eq!(steps(policy(CatchUp::None), held(), 110), "run 60");
    assert_eq!(steps(policy(CatchUp::All), held(), 121), "Condition 60-60, run 120");
    let within = Policy { catch_up_within: Some(Duration::from_mins(20)), ..Policy::default() };
    assert_eq!(steps(within, held(), 110), "Condition 60-60");
}

#[test]
fn a_year_of_seconds_is_one_record() {
    let (schedule, policy, now) = (cron("* * * * * *"), Policy::default(), at(365 * 24 * 60));
    let question = Question { schedule: &schedule, policy: &policy, offset: TimeDelta::zero(), now, on_time_from: now };
    let steps: Vec<Step> = question.outlook(from_midnight()).map(Result::unwrap).collect();
    let second = TimeDelta::seconds(1);
    let missed = Stretch { first: at(0) + second, last: now - second, cause: Cause::Superseded, detail: None };
    assert_eq!(missed.record("p", &schedule).slots, None);
    assert_eq!(steps, [Step::Settle(missed), Step::Run(now)]);
}

#[test]
fn whatever_the_situation_each_due_slot_is_dealt_with_exactly_once() {
    let (schedule, mut random) = (cron("0 * * * *"), fastrand::Rng::with_seed(2));
    for _ in 0..2_000 {
        let mut span = || {
            let start = random.i64(-60..600);
            random.bool().then(|| at(start)..at(start + random.i64(0..300)))
        };
        let (busy, pause) = (span(), span().map(|span| Pause { since: span.start, until: Some(span.end) }));
        let position = Position { busy, pause, already_run: vec![at(60 * random.i64(1..20))], ..from_midnight() };
        let policy = Policy {
            catch_up: [CatchUp::Once, CatchUp::All, CatchUp::None][random.usize(..3)],
            overlap: [Overlap::Queue, Overlap::Skip][random.usize(..2)],
            catch_up_within: random.bool().then(|| Duration::from_mins(random.u64(1..300))),
            ..Policy::default()
        };
        let (now, offset) = (at(random.i64(0..700)), TimeDelta::minutes(random.i64(0..100)));
        let question =
            Question { schedule: &schedule, policy: &policy, offset, now, on_time_from: now - TimeDelta::minutes(5) };
        let between = |after, until| schedule.slots(after, until).map(Result::unwrap).collect::<Vec<_>>();
        let dealt_with: Vec<Instant> = question
            .outlook(position.clone())
            .flat_map(|step| match step.unwrap() {
                Step::Settle(stretch) => between(stretch.first - TICK, stretch.last),
                Step::Run(slot) => vec![slot],
                Step::Idle | Step::WaitUntil(_) => vec![],
            })
            .collect();
        let mut due = between(at(0), now - offset);
        due.retain(|slot| !position.already_run.contains(slot));
        assert_eq!(dealt_with, due, "{position:?} {policy:?} at {now}");
    }
}
