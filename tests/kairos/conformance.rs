//! The conformance vectors, which are kept outside the repository. `KAIROS_VECTORS` names another file of them.

use chrono::{DateTime, NaiveDate};
use crestic::kairos::{Mode, Program, Supply};
use crestic::time::Zone;
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    id: String,
    source: String,
    from: NaiveDate,
    to: NaiveDate,
    tz: String,
    #[serde(default)]
    supply: Supply,
    expect: Option<Expected>,
}

#[derive(Deserialize)]
struct Expected {
    results: Vec<Outcome>,
}

#[derive(Debug, Deserialize)]
struct Outcome {
    points: Vec<i64>,
    uncovered: Vec<(i64, i64)>,
}

fn run(case: &Case) -> anyhow::Result<Vec<Outcome>> {
    let zone = Zone::named(&case.tz).map_err(anyhow::Error::msg)?;
    let (from, to) = (zone.start_of_day(case.from), zone.start_of_day(case.to));
    anyhow::ensure!(from <= to, "the window is reversed, which the command line refuses");
    let program = Program::compile(&case.source, &mut case.supply.clone(), None)?;
    let mut outcomes = Vec::new();
    for expression in program.expressions() {
        let points = expression.points(from, to, Mode::Strict).map(|point| point.map(|at| at.timestamp_millis()));
        let annotations = expression.annotations(from, to)?;
        let mut uncovered: Vec<_> =
            annotations.iter().map(|a| (a.from.timestamp_millis(), a.to.timestamp_millis())).collect();
        uncovered.dedup_by(|later, earlier| {
            let joins = later.0 <= earlier.1;
            earlier.1 = earlier.1.max(if joins { later.1 } else { i64::MIN });
            joins
        });
        outcomes.push(Outcome { points: points.collect::<Result<_, _>>()?, uncovered });
    }
    Ok(outcomes)
}

fn text(at: &i64) -> String {
    DateTime::from_timestamp_millis(*at).unwrap().format("%FT%R%.f").to_string()
}

/// How `uncovered` is wider, if it is, or else what is wrong.
fn compare(found: &[Outcome], expected: &[Outcome]) -> Result<Option<String>, String> {
    if found.len() != expected.len() {
        return Err(format!("{} results, not {}", found.len(), expected.len()));
    }
    let mut wider = None;
    for (found, expected) in found.iter().zip(expected) {
        if found.points != expected.points {
            let only = |one: &[i64], other: &[i64]| {
                one.iter().filter(|at| !other.contains(at)).take(3).map(text).collect::<Vec<_>>()
            };
            let (extra, missing) = (only(&found.points, &expected.points), only(&expected.points, &found.points));
            return Err(format!("extra points {extra:?}, missing {missing:?}"));
        }
        let show = |outcome: &Outcome| {
            outcome
                .uncovered
                .iter()
                .map(|(from, to)| format!("{}..{}", text(from), text(to)))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let difference = format!("uncovered {}, expected {}", show(found), show(expected));
        let held = |(from, to): &(i64, i64)| found.uncovered.iter().any(|wide| wide.0 <= *from && *to <= wide.1);
        if !expected.uncovered.iter().all(held) {
            return Err(difference);
        }
        wider = wider.or((found.uncovered != expected.uncovered).then_some(difference));
    }
    Ok(wider)
}

#[test]
#[ignore = "needs ../shared"]
fn every_vector_gives_its_points_or_is_rejected() {
    crate::on_main_stack(check_vectors);
}

fn check_vectors() {
    let other = std::env::var_os("KAIROS_VECTORS").map(|path| std::fs::read_to_string(path).unwrap());
    let vectors = other.unwrap_or_else(|| crate::support::shared("kairos/conformance.jsonl"));
    let (mut faults, mut wider, mut evaluated) = (Vec::new(), Vec::new(), 0);
    for line in vectors.lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let verdict = match (run(&case), &case.expect) {
            (Ok(found), Some(expected)) => compare(&found, &expected.results),
            (Ok(_), None) => Err("it was not rejected".to_owned()),
            (Err(error), Some(_)) => Err(error.to_string()),
            (Err(_), None) => continue,
        };
        evaluated += 1;
        match verdict {
            Ok(None) => {}
            Ok(Some(how)) => wider.push(format!("{}: {how}", case.id)),
            Err(fault) => faults.push(format!("{}: {fault}", case.id)),
        }
    }
    println!("{} cases, {evaluated} with points, `uncovered` wider in {}", vectors.lines().count(), wider.len());
    wider.iter().for_each(|how| println!("wider: {how}"));
    assert!(faults.is_empty(), "{} cases fail:\n{}", faults.len(), faults.join("\n"));
    assert!(evaluated > 0 && wider.len() * 20 <= evaluated, "`uncovered` is equal in under 95%");
}
