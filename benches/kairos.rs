//! Kairos queries, beside the language's own `kairos` command.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::{Cost, peer, print_ratio, race};
use crate::support::Sandbox;

/// Spelt out so that both implementations take it.
const CALENDAR: &str = r#"premise Office {
  calendar-system: Gregorian
  tz: "America/New_York"
  holidays = [2027-01-01, 2027-01-18, 2027-02-15, 2027-05-31, 2027-06-18, 2027-07-05,
              2027-09-06, 2027-10-11, 2027-11-11, 2027-11-25, 2027-12-24, 2027-12-31] covering: 2027..
  nonWorking = holidays | (everyDay |> filter(d => weekday(d) == Sat or weekday(d) == Sun))
}
premise US { calendar-system: Gregorian; calendar: Office; tz: "America/New_York"; wkst: Sun }
@US
"#;

const PAYDAY: &str = "everyDay |> within(month) |> nth(25) |> roll(Preceding, on: bizDay) |> at(T09:00)";

struct Query<'a> {
    sandbox: &'a Sandbox,
    words: Vec<&'a str>,
}

impl<'a> Query<'a> {
    fn new(sandbox: &'a Sandbox, words: &'a str) -> Self {
        Self { sandbox, words: words.split(' ').chain(["--tz", "America/New_York"]).collect() }
    }

    fn ours(&self) -> Command {
        self.sandbox.command(&self.words)
    }

    fn theirs(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.args(&self.words).current_dir(self.sandbox.root());
        command
    }

    /// Both must name the same points before either is timed.
    fn against(&self, reference: Option<&Path>, label: &str, target: &str) -> Cost {
        let [ours] = race(50, [(label, &|| self.ours())]);
        if let Some(program) = reference {
            let points = |mut command: Command| {
                // The peer may exit before a pipe has taken all that it prints.
                command.stdout(File::create(self.sandbox.path("printed")).unwrap()).status().unwrap();
                let printed = self.sandbox.read("printed");
                crestic::files::digest(
                    printed
                        .lines()
                        .filter(|line| !line.starts_with('#'))
                        .map(|line| &line[..16])
                        .collect::<String>()
                        .as_bytes(),
                )
            };
            let [theirs] = race(5, [("kairos, the same", &|| self.theirs(program))]);
            assert_eq!(points(self.ours()), points(self.theirs(program)), "{label}");
            print_ratio("times faster", theirs.wall, ours.wall, target);
        }
        ours
    }
}

/// `$KAIROS` names the peer if it is not on `PATH`.
pub fn queries() {
    let (sandbox, reference) =
        (Sandbox::empty(), std::env::var_os("KAIROS").map(PathBuf::from).or_else(|| peer("kairos")));
    sandbox.write("payday.kairos", format!("{CALENDAR}{PAYDAY}\n"));
    sandbox.write("days.kairos", format!("{CALENDAR}bizDay |> at(T09:00)\n"));
    sandbox.write("steps.kairos", format!("{CALENDAR}everyInstant |> strideBy(5m, from: 2027-01-01T00:01)\n"));
    sandbox.write("rules.kairos", include_str!("../examples/payday.kairos"));
    let (query, reference) = (|words| Query::new(&sandbox, words), reference.as_deref());

    let today = query("next payday.kairos -n 3 --from 2027-01-02").against(
        reference,
        "next -n 3 of payday",
        "at least 100, and under 15 MiB",
    );
    let later = query("next payday.kairos -n 3 --from 2400-01-02").against(None, "the same from the year 2400", "");
    print_ratio("times as long", later.wall, today.wall, "at most 2");
    query("next rules.kairos -n 3 --from 2027-01-02").against(None, "the same with holidays by rule", "");
    query("list days.kairos --from 2027-01-01 --to 2127-01-01").against(
        reference,
        "a century of business days at 09:00",
        "at least 20",
    );
    query("list steps.kairos --from 2027-01-01 --to 2028-01-01").against(
        reference,
        "a year of five-minute steps",
        "at least 20",
    );
}
