//! The Kairos schedule language.
