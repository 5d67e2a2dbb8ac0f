//! Runs one pass with only its first so many attempts, which MLIR's debug counter allows.
//!
//! The pass still goes to its end, so it folds and removes dead ops after the last of those.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::engine::protocol::PassCall;
use crate::engine::{Death, Launcher};
use crate::sync::lock;
use crate::text_engine::log::Log;
use crate::text_engine::module::plain_view;
use crate::text_engine::tool::run::Module;
use crate::text_engine::tool::{Tool, contents};

/// A longer text is made again when it is shown.
const LONGEST_KEPT: usize = 128 << 10;
const COUNTER: &str = "apply-pattern";
const FLAGS: [&str; 7] = [
    "--mlir-print-debuginfo",
    "--mlir-disable-threading",
    "--verify-each=false",
    "--mlir-print-ir-after-failure",
    "--mlir-print-ir-module-scope",
    "--mlir-print-debug-counter",
    "--mlir-print-op-on-diagnostic=false",
];

pub struct Stops {
    pub tool: Arc<Tool>,
    pub call: PassCall,
    /// It holds the state before the pass.
    pub module: Module,
    known: Mutex<FxHashMap<Point, Option<Stop>>>,
}

/// How many attempts are made, or `None` for the module before the pass.
pub type Point = Option<usize>;

#[derive(Clone)]
pub struct Stop {
    /// Of the module without its locations.
    pub digest: u64,
    /// How many attempts the pass wanted to make. A match changes that even if its work is undone.
    pub wanted: usize,
    pub has_failed: bool,
    text: Option<Arc<[u8]>>,
}

impl Stop {
    pub fn is_like(&self, other: &Self) -> bool {
        (self.digest, self.wanted, self.has_failed)
            == (other.digest, other.wanted, other.has_failed)
    }
}

impl Stops {
    pub fn new(tool: Arc<Tool>, call: PassCall, module: Module) -> Self {
        Self { tool, call, module, known: Mutex::default() }
    }

    /// `None` if the pass crashes or hangs when it is stopped there.
    pub fn at(&self, launcher: &Launcher, point: Point) -> Result<Option<Stop>> {
        if let Some(known) = lock(&self.known).get(&point) {
            return Ok(known.clone());
        }
        let stop = self.run(launcher, point, &[])?.map(|(stop, text)| Stop {
            text: (text.len() <= LONGEST_KEPT).then(|| text.into()),
            ..stop
        });
        lock(&self.known).insert(point, stop.clone());
        Ok(stop)
    }

    /// The module there, with its locations.
    pub fn text(&self, launcher: &Launcher, point: Point, flags: &[&str]) -> Result<Vec<u8>> {
        let known = flags.is_empty().then(|| self.at(launcher, point)).transpose()?;
        if let Some(text) = known.flatten().and_then(|stop| stop.text) {
            return Ok(text.to_vec());
        }
        let stopped = self.run(launcher, point, flags)?;
        Ok(stopped.context("the pass does not end well when the tool stops its patterns here")?.1)
    }

    fn run(
        &self,
        launcher: &Launcher,
        point: Point,
        more: &[&str],
    ) -> Result<Option<(Stop, Vec<u8>)>> {
        let mut flags = Vec::from_iter(FLAGS.iter().chain(more).map(|&flag| flag.to_owned()));
        let count = point.unwrap_or(0);
        flags.push(format!("--mlir-debug-counter={COUNTER}-skip=0,{COUNTER}-count={count}"));
        let calls = Vec::from_iter(point.map(|_| self.call.clone()));
        let (finished, text) = self.tool.result_of(launcher, &self.module, &calls, &flags, 1)?;
        let said = contents(&finished.stderr)?;
        let text = match finished.death {
            None => Some(text),
            Some(Death::Exit(_)) => Log::last_dump(&said),
            Some(_) => None,
        };
        Ok(text.map(|text| {
            let text = [text.trim_ascii_end(), b"\n"].concat();
            let digest = xxh3_64(plain_view(text.clone(), false).text.trim_ascii_end());
            let has_failed = finished.death.is_some();
            (Stop { digest, wanted: wanted_attempts(&said), has_failed, text: None }, text)
        }))
    }
}

/// Reads `apply-pattern : {25,0,3}`.
fn wanted_attempts(said: &[u8]) -> usize {
    let count = |line: &[u8]| {
        let (_, numbers) = line.strip_prefix(COUNTER.as_bytes())?.split_once_str("{")?;
        numbers.split_once_str(",")?.0.to_str().ok()?.parse().ok()
    };
    said.lines().filter_map(count).max().unwrap_or(0)
}
