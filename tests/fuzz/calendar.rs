//! Calendar data in any of its formats.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(fault) = crestic::schedule::calendar_data::CalendarData::parse(text) {
        assert!(fault.span.start <= text.len(), "{fault:?} lies outside the text");
    }
});
