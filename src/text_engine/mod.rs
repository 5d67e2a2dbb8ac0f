//! Engines that know a module only as text: a compiler's log, and any tool like mlir-opt.
//!
//! `log` reads steps out of dumps. `module` answers requests about one step's text. `tool` runs a
//! program so that it writes such dumps, and then uses the other two.

mod abbreviation;
pub mod log;
pub mod module;
pub mod tool;
