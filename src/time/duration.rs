//! Lengths of time as people write and read them.

use std::time::Duration;

/// Keeps every sum of an instant and a duration far inside chrono's range.
const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);

/// Reads `90s`, `1h30m`, `1.5h` or `2 days`. A bare number is refused: its unit would be a guess.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    if text != "0" && text.parse::<f64>().is_ok() {
        return Err(format!("`{text}` has no unit"));
    }
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(format!("the `M` in `{text}` could mean minutes or months"));
    }
    match humantime::parse_duration(&text.to_lowercase()) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err(format!("`{text}` is longer than 100 years")),
        Err(_) => Err(format!("`{text}` is not a duration")),
    }
}

/// The two largest units: `350ms`, `4.2s`, `3m 5s`, `2d 1h`.
pub fn describe_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let pair = |big: u64, big_unit: char, small: u64, small_unit: char| match seconds % big / small {
        0 => format!("{}{big_unit}", seconds / big),
        rest => format!("{}{big_unit} {rest}{small_unit}", seconds / big),
    };
    match seconds {
        0 => format!("{}ms", duration.as_millis()),
        1..10 if duration.subsec_millis() >= 100 => {
            format!("{seconds}.{}s", duration.subsec_millis() / 100)
        }
        1..60 => format!("{seconds}s"),
        60..3_600 => pair(60, 'm', 1, 's'),
        3_600..86_400 => pair(3_600, 'h', 60, 'm'),
        _ => pair(86_400, 'd', 3_600, 'h'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_common_spellings() {
        for (text, seconds) in
            [("90s", 90), ("1h30m", 5400), ("1.5h", 5400), ("2 Days", 172_800), ("2H", 7200), ("0", 0)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
    }

    #[test]
    fn refuses_what_would_be_a_guess() {
        for text in ["30", "1M", "soon", "-5s", "", "200y"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn describes_with_two_units() {
        for (millis, text) in
            [(350, "350ms"), (4_250, "4.2s"), (185_000, "3m 5s"), (7_200_000, "2h"), (176_400_000, "2d 1h")]
        {
            assert_eq!(describe_duration(Duration::from_millis(millis)), text);
        }
    }
}
