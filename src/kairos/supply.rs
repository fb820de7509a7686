//! Data for `external` declarations.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::syntax;
use crate::time::Instant;

/// An `external` that a program uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct External {
    /// The names under which its data may be given, the most exact first: `Premise.name`, then `name`.
    pub keys: Vec<String>,
    /// Whether it takes instants and not dates.
    pub instants: bool,
    /// The labels that it declares.
    pub labels: Option<Vec<String>>,
}

/// One table as it was supplied. The checker holds it to the declaration.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableData {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dates: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instants: Option<Vec<i64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<Vec<String>>,
    pub covering: String,
    pub asof: String,
    /// Points outside the coverage are no fault: they are known, though others there may be missing.
    #[serde(skip)]
    pub may_exceed_coverage: bool,
    /// Set if this is an old copy, because its source fails.
    #[serde(skip)]
    pub failure: Option<SourceFailure>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFailure {
    pub source: String,
    /// The first of the failures in a row.
    pub since: Instant,
    /// That of the last.
    pub reason: String,
}

impl TableData {
    /// What can be checked without knowing the declaration.
    pub fn check_form(&self) -> Result<(), String> {
        let days = self.dates.iter().flatten().map(|text| syntax::date_literal(text).map(|date| date.day));
        let days: Vec<i64> = days.collect::<Result<_, _>>().map_err(|(message, _)| message)?;
        if ![&days, self.instants.as_ref().unwrap_or(&days)]
            .iter()
            .all(|points| points.is_sorted_by(|one, next| one < next))
        {
            return Err("its points are not in ascending order, each once".to_owned());
        }
        if self.covering.is_empty() {
            Ok(())
        } else {
            super::check_covering(&self.covering).map_err(|fault| fault.to_string())
        }
    }
}

/// Asked once for each `external` that a program uses, and never for the others.
pub trait Supplier {
    /// The error says what is wrong, and then how to mend it.
    fn supply(&mut self, external: &External) -> Result<TableData, (String, String)>;
}

/// Tables by name, as in a `--supply` file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Supply(pub BTreeMap<String, TableData>);

impl Supply {
    pub fn from_json(text: &str) -> Result<Self, String> {
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|fault| {
            format!(r#"{fault}; write {{"NAME": {{"dates": ["2027-01-01"], "covering": "2027..2027", "asof": "2026-12-01"}}}}"#)
        })
    }

    pub fn find(&self, external: &External) -> Option<&TableData> {
        external.keys.iter().find_map(|key| self.0.get(key))
    }
}

impl Supplier for Supply {
    fn supply(&mut self, external: &External) -> Result<TableData, (String, String)> {
        let keys = || external.keys.join("` or `");
        let missing = || {
            (
                "no data was supplied".to_owned(),
                format!("pass `--supply FILE`, a JSON object with the key `{}`", keys()),
            )
        };
        self.find(external).cloned().ok_or_else(missing)
    }
}
