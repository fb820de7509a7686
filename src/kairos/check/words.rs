//! The words that are built into the language, and how each is written.

/// A word's arguments.
pub struct Signature {
    pub word: &'static str,
    /// The fewest and the most arguments without a key.
    pub unnamed: (usize, usize),
    pub keys: &'static [&'static str],
    pub usage: &'static str,
}

const fn takes(
    word: &'static str,
    unnamed: (usize, usize),
    keys: &'static [&'static str],
    usage: &'static str,
) -> Signature {
    Signature { word, unnamed, keys, usage }
}

pub static STAGES: [Signature; 16] = [
    takes("within", (1, 1), &[], "within(month)"),
    takes(
        "segmentBy",
        (1, 1),
        &["edges", "empties", "labels", "label"],
        "segmentBy(markers, edges: drop, empties: keep)",
    ),
    takes("first", (0, 0), &["of"], "within(month) |> first"),
    takes("last", (0, 0), &["of"], "within(month) |> last"),
    takes("nth", (1, 1), &["of"], "within(month) |> nth(2)"),
    takes("filter", (0, 1), &["on"], "filter(d => weekday(d) == Mon)` or `filter(on: bizDay)"),
    takes("roll", (0, 1), &["on", "of"], "roll(Preceding, on: bizDay)"),
    takes("shift", (1, 1), &["unit"], "shift(-3, unit: bizDay)"),
    takes("snapTo", (1, 1), &[], "snapTo(day)"),
    takes("rebase", (0, 0), &["to"], "rebase(to: \"Europe/Berlin\")"),
    takes("stride", (1, 1), &["from"], "stride(2, from: 2027-01-04)"),
    takes("strideBy", (1, 1), &["from"], "everyInstant |> strideBy(90m, from: 2027-01-04T09:00)"),
    takes("take", (1, 1), &["from"], "take(5, from: 2027-01-04)"),
    takes("takeLast", (1, 1), &["until"], "takeLast(5, until: 2027-12-31)"),
    takes("since", (1, 1), &[], "since(2027-01-04)"),
    takes("before", (1, 1), &[], "before(2028-01-01)"),
];

/// These can only be called.
pub static FUNCTIONS: [Signature; 5] = [
    takes("ordinalIn", (3, 3), &[], "ordinalIn(day, month, d)"),
    takes("epochOrdinal", (2, 2), &[], "epochOrdinal(week, d)"),
    takes("coincides", (3, 3), &[], "coincides(holidays, day, d)"),
    takes("labelOrdinal", (2, 2), &[], "labelOrdinal(weekday, d)"),
    takes("external", (0, 0), &["kind", "labels", "source"], "holidays = external(kind: dates)"),
];

pub static GENERATORS: [Signature; 4] = [
    takes("grid", (2, 2), &["anchor", "label"], "chronos grid 14d anchor: 2027-01-04"),
    takes("span", (2, 2), &["phase", "label"], "month span (_ => 6) phase: 3"),
    takes("split", (2, 2), &["by", "label"], "year split (_ => [6, 6]) by: month"),
    takes("cycle", (2, 2), &["anchor"], "week cycle [A, B] anchor: 2027-01-04"),
];

pub static AT: Signature = takes("at", (1, 1), &[], "at(T09:00)");
pub static IS_OPEN: Signature = takes("isOpen", (1, 1), &[], "filter(t => isOpen(t))");
pub static MODIFIED: Signature = takes(
    "Modified",
    (0, 2),
    &[],
    "roll(Modified(month), on: bizDay)` or `roll(Modified(Preceding, month), on: bizDay)",
);
pub static REPHASE: Signature =
    takes("rephase", (1, 1), &["on", "unit"], "Gregorian |> rephase(3, on: year, unit: month)");

pub const SOURCES: [&str; 3] = ["everyDay", "everyInstant", "chronos"];

/// Reserved wherever a `calendar:` is in force.
pub const DERIVED: [&str; 4] = ["bizDay", "bizOpen", "bizClose", "isOpen"];

/// The newest words. A premise may still define the first two; none may be a label.
pub const NEWEST: [&str; 3] = ["since", "before", "labelOrdinal"];

/// Values of `roll`, `edges:`, `empties:` and `kind:`, which sugar may pass on.
pub const SETTINGS: [&str; 11] = [
    "Following",
    "Preceding",
    "Modified",
    "ModifiedFollowing",
    "ModifiedPreceding",
    "drop",
    "clip",
    "keep",
    "error",
    "dates",
    "instants",
];

pub fn find(signatures: &'static [Signature], word: &str) -> Option<&'static Signature> {
    signatures.iter().find(|signature| signature.word == word)
}

pub fn core() -> impl Iterator<Item = &'static str> + Clone {
    STAGES.iter().chain(&FUNCTIONS).chain(&GENERATORS).map(|signature| signature.word).chain(SOURCES)
}
