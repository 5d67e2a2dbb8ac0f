//! How passes are spelled in pipelines and in flags, and which ones an engine has.

mod catalog;
mod flags;
pub mod syntax;

pub use catalog::{Catalog, PassInfo, PassOption};
pub use flags::Flags;
