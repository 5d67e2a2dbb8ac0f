//! Runs exported programs on samples, and sums up their results.

pub mod errors;
pub mod litert;
pub mod programs;
