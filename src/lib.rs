//! passwalk steps MLIR through real compiler passes. `docs/architecture.md` is the map.
//!
//! Each module may import only those listed before it.

pub mod sync;

pub mod text;

pub mod ir;

pub mod language;

pub mod diff;

pub mod numerics;

pub mod engine;

pub mod files;

pub mod config;

pub mod passes;

pub mod text_engine;

pub mod export;

pub mod pipeline;

pub mod eval;

pub mod input;

pub mod timeline;

pub mod project;

pub mod lit;

pub mod debug;

pub mod quant;

pub mod teach;

pub mod session;

pub mod present;

pub mod report;

pub mod tui;

pub mod cli;
