//! What a set of flags for `restic forget` amounts to.

use serde_json::Value as Json;

use super::flags::{Flags, split_key};
use crate::config::fields::Field;
use crate::config::reader::Reader;
use crate::config::yaml::Node;
use crate::suggest;

/// Above zero, each of these keeps at least the latest snapshot of a group.
const COUNTS_AND_AGES: [&str; 18] = [
    "--keep-last",
    "--keep-hourly",
    "--keep-daily",
    "--keep-weekly",
    "--keep-monthly",
    "--keep-yearly",
    "--keep-within",
    "--keep-within-hourly",
    "--keep-within-daily",
    "--keep-within-weekly",
    "--keep-within-monthly",
    "--keep-within-yearly",
    "-l",
    "-H",
    "-d",
    "-w",
    "-m",
    "-y",
];
const KEEP_TAG: [&str; 1] = ["--keep-tag"];
const SELECTORS: [&str; 6] = ["--host", "--hostname", "--tag", "--path", "--group-by", "-g"];

#[derive(Clone, Debug, Default)]
pub struct Retention(pub Flags);

impl Retention {
    fn amounts(&self) -> impl Iterator<Item = &str> {
        self.0.values(&COUNTS_AND_AGES)
    }

    /// To restic, rules that are all zero are no policy.
    pub fn has_policy(&self) -> bool {
        self.0.has(&KEEP_TAG) || self.amounts().any(|amount| amount == "unlimited" || is_nonzero(amount))
    }

    /// Whether every version of restic keeps a snapshot of each group. `-1` keeps all, or on 0.14 none.
    pub fn surely_keeps_one(&self) -> bool {
        self.amounts().any(|amount| is_nonzero(amount) && !amount.contains('-'))
    }

    /// Whether it has filters or a grouping of its own.
    pub fn selects_for_itself(&self) -> bool {
        self.0.has(&SELECTORS)
    }

    /// The flags that still apply when snapshots are named one by one, such as `--prune`.
    pub fn beside_policy(&self) -> Flags {
        self.0.without(&COUNTS_AND_AGES).without(&KEEP_TAG).without(&SELECTORS)
    }

    /// A policy in `other` replaces this one whole. Each of its other flags replaces its namesake.
    pub(super) fn overridden_by(&self, other: &Self) -> Self {
        let mut replaced: Vec<&str> = other.0.0.iter().map(|flag| flag.name.as_str()).collect();
        if other.has_policy() {
            replaced.extend(COUNTS_AND_AGES.iter().chain(&KEEP_TAG));
        }
        Self(self.0.without(&replaced).and(&other.0))
    }
}

fn is_nonzero(amount: &str) -> bool {
    amount.contains(|c| matches!(c, '1'..='9'))
}

impl Field for Retention {
    fn read(node: &Node<'_>, reader: &mut Reader<'_>) -> Option<Self> {
        let retention = Self(Flags::read(node, reader)?);
        let rules = COUNTS_AND_AGES.iter().chain(&KEEP_TAG).filter_map(|rule| rule.strip_prefix("--"));
        for (key, value) in node.entries() {
            let (flag, _) = split_key(key.text().unwrap_or_default());
            let name = flag.trim_start_matches('-');
            // Taken for no policy, a misspelt rule would turn retention off without a word.
            if name.starts_with("keep") && !rules.clone().any(|rule| rule == name) {
                reader.error(&key.span, format!("restic has no rule `{name}`"), suggest::hint(name, rules.clone()));
            } else if COUNTS_AND_AGES.contains(&flag.as_str())
                && let Some(amount) = value.text().filter(|_| retention.0.values(&[&flag]).next().is_some())
                && amount != "unlimited"
                && !amount.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit())
            {
                let help = "write a count such as `7`, or for `keep-within` an age such as `1y6m`";
                reader.error(&value.span, format!("`{amount}` is not an amount to keep"), help);
            }
        }
        Some(retention)
    }

    fn schema() -> Json {
        Flags::schema()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn retention(flags: &[(&str, &str)]) -> Retention {
        Retention(flags.iter().fold(Flags::default(), |flags, (name, value)| flags.with(name, Some(value))))
    }

    #[test]
    fn zeros_are_no_policy_and_tags_alone_may_keep_nothing() {
        for (flags, has_policy, keeps_one) in [
            (&[("--keep-last", "0"), ("--keep-within", "0h")][..], false, false),
            (&[("--keep-tag", "a")], true, false),
            (&[("--keep-yearly", "-1")], true, false),
            (&[("--keep-tag", "a"), ("--keep-within", "10d")], true, true),
        ] {
            let retention = retention(flags);
            assert_eq!((retention.has_policy(), retention.surely_keeps_one()), (has_policy, keeps_one), "{flags:?}");
        }
    }

    #[test]
    fn a_new_policy_replaces_the_old_one_and_leaves_the_filters() {
        let old = retention(&[("--keep-daily", "7"), ("--host", "a")]);
        let new = old.overridden_by(&retention(&[("--keep-last", "1")]));
        assert_eq!(new.0, retention(&[("--host", "a"), ("--keep-last", "1")]).0);
    }
}
