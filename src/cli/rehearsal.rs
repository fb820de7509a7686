//! What `--dry-run` prints.

use std::io::{self, Write};

use anyhow::Result;

use crate::config::Pipeline;
use crate::ledger::Step;
use crate::log;
use crate::runner::{Runner, Waking};
use crate::time::{Instant, utc_text};

const MOST_STEPS: usize = 20;

/// Says what a wake would do, and whether there is anything.
pub fn of_wake(runner: &Runner<'_>, pipeline: &Pipeline, waking: Waking) -> Result<bool> {
    let name = log::printable(&pipeline.name);
    let steps = runner.outlook(pipeline, waking, MOST_STEPS + 1)?;
    for step in steps.iter().take(MOST_STEPS) {
        let deed = match step {
            Step::Run(slot) => format!("run the slot {}", utc_text(*slot)),
            Step::WaitUntil(due) => format!("wait until {}, for jitter", utc_text(*due)),
            Step::Settle(stretch) => {
                format!("record as {}", stretch.record(&pipeline.name, &pipeline.schedule).describe_unrun())
            }
            Step::Idle => continue,
        };
        writeln!(io::stdout(), "{name}: would {deed}")?;
    }
    if steps.len() > MOST_STEPS {
        writeln!(io::stdout(), "{name}: and more")?;
    }
    if steps.iter().any(|step| matches!(step, Step::Run(_))) {
        runner.rehearse(pipeline)?;
    }
    Ok(!steps.is_empty())
}

pub fn of_run_by_hand(runner: &Runner<'_>, pipeline: &Pipeline, slot: Option<Instant>) -> Result<()> {
    slot.map(|slot| runner.check_slot(pipeline, slot)).transpose()?;
    let deed = slot.map_or_else(|| "run now".to_owned(), |slot| format!("make up the slot {}", utc_text(slot)));
    writeln!(io::stdout(), "{}: would {deed}", log::printable(&pipeline.name))?;
    runner.rehearse(pipeline)
}
