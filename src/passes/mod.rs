//! How passes are spelled in pipelines and in flags, and which ones an engine has.

mod catalog;
mod completion;
mod flags;
pub mod iree;
pub mod syntax;

pub use catalog::{Catalog, PassInfo, PassOption};
pub use completion::Completions;
pub use flags::Flags;
