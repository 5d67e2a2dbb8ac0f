//! Reads facts out of a module: its functions, its entry point, locations and short descriptions.

pub mod describe;
pub mod entry;
pub mod functions;
pub mod locations;
