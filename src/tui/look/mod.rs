//! Colours: themes, and the highlighting of IR.

mod highlight;
mod theme;

pub use highlight::Highlighter;
pub use theme::{Colours, Theme};
