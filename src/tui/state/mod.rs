//! Everything that the workbench knows. Commands change it, and drawing only reads it.

mod anchor;
mod app;
mod code;
mod diagnostics;
mod folds;
mod layout;
mod pipeline;
mod popup;
mod selection;
mod steps;
mod wrap;

pub use app::{App, Effect, Event, Focus, Startup};
pub use code::{CodeView, Placed};
pub use diagnostics::{DiagnosticLine, Tone};
pub use layout::{Layout, Panes};
pub use popup::{Choice, Pager, Picker, Popup, Prompt};
pub use selection::Standing;
pub use steps::StepLine;
pub use wrap::WrappedLine;
