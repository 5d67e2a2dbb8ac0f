//! Runs steps and keeps what they leave. The TUI and the headless commands are two views of this.
//!
//! A [`Walk`] is one worker going through the steps, and is all that a headless command needs.
//! [`Live`] runs walks in the background for the TUI, and remembers their results.

mod build;
mod calibration;
mod cancel;
mod checkpoints;
pub mod kernels;
mod litert_steps;
mod live;
mod loading;
mod outcome;
pub mod program;
mod route;
mod runner;
mod saving;
mod snapshot;
pub mod stepper;
mod viewer;
mod walk;
mod watched;

pub use build::{Build, Dependency, Renewal, is_watchable};
pub use cancel::CancelToken;
pub use checkpoints::Checkpoints;
pub use live::{Live, Progress};
pub use outcome::{Outcome, Status};
pub use route::{Key, Route, Source};
pub use snapshot::{Comparison, ExportedText, Snapshot};
pub use viewer::{Identity, Wanted};
pub use walk::Walk;
