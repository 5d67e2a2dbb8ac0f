//! Runs an exported program. Each run is the last thing that its worker does, so nothing is freed.

mod native;
mod tflite;
mod xla;

use anyhow::Result;
use passwalk::engine::protocol::{Evaluate, Runtime, Tensor};

pub fn evaluate(mut job: Evaluate) -> Result<Vec<Tensor>> {
    match std::mem::replace(&mut job.runtime, Runtime::Xla) {
        Runtime::Xla => xla::run(&job),
        Runtime::Tflite => tflite::run(&job),
        Runtime::Native(symbol) => native::run(&mut job, &symbol),
    }
}
