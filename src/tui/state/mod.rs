//! Everything that the workbench knows. Commands change it, and drawing only reads it.

mod anchor;
mod app;
mod code;
mod decoded;
mod diagnostics;
mod folds;
mod inside;
mod job;
mod layout;
mod lineage;
mod log;
mod pictures;
mod pipeline;
mod popup;
mod quant;
mod selection;
mod steps;
mod tally;
mod tour;
mod versus;
mod viewport;
mod wrap;

pub use app::{App, Deed, Effect, Event, Focus, Startup};
pub use code::CodeView;
pub use diagnostics::{DiagnosticLine, Tone};
pub use inside::Inside;
pub use layout::{Layout, Panes};
pub use pictures::Picture;
pub use popup::{Choice, Manuals, Pager, Picker, Popup, Prompt};
pub use selection::Standing;
pub use steps::StepLine;
pub use tally::Tally;
pub use tour::Phase;
pub use versus::Versus;
pub use viewport::Placed;
pub use wrap::WrappedLine;
