//! The tests that start no engine and no browser. `scripts/test --fast` runs them alone.
#![allow(clippy::unwrap_used)]

#[path = "../support/seeded.rs"]
mod seeded;

mod compact;
mod diff;
mod diff_properties;
mod docs;
mod ir;
mod language;
mod layers;
mod numerics;
mod parser_properties;
mod passes;
mod pictures;
mod teach;

use std::path::Path;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}
