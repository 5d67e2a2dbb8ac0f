//! passwalk steps MLIR through real compiler passes. `docs/architecture.md` is the map.
//!
//! Each module may import only those listed before it.

pub mod sync;

pub mod text;

pub mod ir;

pub mod diff;

pub mod engine;

pub mod files;

pub mod config;

pub mod recorded;

pub mod textual;

pub mod export;

pub mod pipeline;

pub mod external;

pub mod eval;

pub mod input;

pub mod timeline;

pub mod debug;

pub mod quant;

pub mod teach;

pub mod present;

pub mod report;

pub mod tui;

pub mod cli;
