//! Finding the name that a person probably meant.

/// The candidate nearest to `typed`, if one is near enough to be a slip of the hand.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |name: &str| name.to_lowercase().replace(['-', ' '], "_");
    let typed = fold(typed);
    let tolerance = (typed.chars().count() / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(typed.len()) <= 4 * tolerance)
        .map(|candidate| (strsim::osa_distance(&typed, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// A hint for a name that is not among `candidates`: the nearest one, or else the choices.
pub fn hint<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str> + Clone) -> String {
    const MOST_LISTED: usize = 30;
    if let Some(meant) = nearest(typed, candidates.clone()) {
        return format!("did you mean `{meant}`?");
    }
    let mut choices: Vec<&str> = candidates.into_iter().take(MOST_LISTED + 1).collect();
    if choices.is_empty() {
        return "none is defined".to_owned();
    }
    if let Some(excess) = choices.get_mut(MOST_LISTED) {
        *excess = "...";
    }
    format!("use one of: {}", choices.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offers_a_near_name_or_the_choices() {
        let keys = ["cron", "catch_up", "timeout"];
        assert_eq!(hint("corn", keys), "did you mean `cron`?");
        assert_eq!(hint("Catch-Up", keys), "did you mean `catch_up`?");
        assert_eq!(hint("banana", keys), "use one of: cron, catch_up, timeout");
    }
}
