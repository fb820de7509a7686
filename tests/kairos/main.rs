//! The Kairos language, through the library.

mod conformance;
