//! What the TUI and the headless commands both show, before either styles it.

pub mod attributes;
pub mod diagnostics;
pub mod line;
pub mod listing;
