//! Reads a timeline out of a compiler's log or dump folder, with no engine.
//!
//! A `stream` is cut at each `header`, and `scan` finds the IR in each part and sums it up as a
//! `Dump`. `order` sorts the dumps of single functions into passes, and `assembler` makes steps of
//! those. A step holds only where its text is: `module` puts that together when it is asked for.
//! An `ending` is a crash or an exception, which ends one run of the compiler.

mod assembler;
mod builder;
mod change;
pub mod diagnostics;
mod dump;
mod ending;
mod folder;
mod header;
mod module;
mod notes;
mod order;
mod prefix;
mod quantizer;
mod reader;
mod reproducer;
mod scan;
mod sniff;
mod spelling;
mod step;
mod stream;

pub use folder::{dump_files, has_dumps};
pub use reader::Log;
pub use reproducer::Reproducer;
pub use sniff::Sniffed;
pub use step::{RecordedStep, Recording};

pub use crate::engine::Verdict;
