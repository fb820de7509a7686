//! The Kairos language: through the library, on the command line, and as a pipeline's schedule.

#[path = "../support/mod.rs"]
mod support;

mod calendars;
mod command_line;
mod conformance;
mod errors;
mod examples;
mod language;
mod pipelines;
mod robustness;

use crestic::kairos::{Error, Mode, Program, Supply};
use crestic::time::{Instant, Moment, Zone, local_text};

const ZONE: &str = "America/New_York";

/// Holidays are known for 2027 only.
const OFFICE: &str = r#"premise Office {
  tz: "America/New_York"
  holidays = [2027-01-01, 2027-05-31, 2027-11-25, 2027-12-24] covering: 2027..2027
  nonWorking = holidays | (everyDay |> filter(d => weekday(d) in [Sat, Sun]))
  sessionOpens = everyDay |> at(T22:00)
  sessionCloses = everyDay |> at(T03:00)
}
premise { calendar: Office; tz: "America/New_York"; wkst: Mon }
"#;

fn zone() -> Zone {
    Zone::named(ZONE).unwrap()
}

fn at(text: &str) -> Instant {
    text.parse::<Moment>().unwrap().in_zone(zone())
}

fn compile(source: &str) -> Result<Program, Error> {
    Program::compile(source, &mut Supply::default(), None)
}

/// The points of `body` under [`OFFICE`] in a range such as `2027-01-01..2027-02-01`, with spaces between.
fn evaluate(body: &str, range: &str, mode: Mode) -> Result<String, Error> {
    let (program, (from, to)) = (compile(&format!("{OFFICE}{body}"))?, range.split_once("..").unwrap());
    let texts = program.expression(0).points(at(from), at(to), mode).map(|point| Ok(local_text(point?, zone())));
    Ok(texts.collect::<Result<Vec<_>, Error>>()?.join(" "))
}

/// Unoptimised code needs several times the stack, so deep programs get that of a main thread.
fn on_main_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(8 << 20).spawn(test).unwrap().join().unwrap();
}
