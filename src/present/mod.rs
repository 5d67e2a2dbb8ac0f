//! What the TUI and the headless commands both show, before either styles it.

pub mod attributes;
pub mod chart;
pub mod compact;
pub mod diagnostics;
pub mod divergence;
pub mod graph;
pub mod line;
pub mod listing;
pub mod lit;
pub mod quant;
pub mod table;
