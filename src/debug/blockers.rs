//! What keeps a module from a target.

use anyhow::{Result, anyhow};
use clap::ValueEnum;

use crate::engine::protocol::{Blocker, BlockingOp, CAST, Code, Inventory, request};
use crate::export::Format;
use crate::timeline::{Route, Walk};

pub const TARGETS: [(&str, Format); 3] =
    [("cpu", Format::Object), ("tpu", Format::Stablehlo), ("tflite", Format::Tflite)];
/// How many of the ops with one name are described.
const MOST_OPS: usize = 200;

/// A target, or a format that leaves MLIR.
pub fn target(name: &str) -> Result<Format> {
    let named = TARGETS.iter().find(|target| target.0 == name).map(|target| target.1);
    let format = named.or_else(|| Format::from_str(name, true).ok());
    format.filter(|format| format.code().is_some()).ok_or_else(|| {
        anyhow!("give cpu, tpu or tflite, or a format that is compiled, such as llvm-ir or hlo")
    })
}

/// Where the pipeline exports to, or else where its passes and the module seem to be going.
pub fn likely_target(route: &Route, module: &Inventory) -> Format {
    let has = |prefix: &str| module.ops.keys().any(|op| op.starts_with(prefix));
    let steps = &route.plan.steps;
    let runs = |word: &str| steps.iter().any(|step| step.name().contains(word));
    let export = steps.iter().find_map(|step| step.export().map(|export| export.format));
    export.unwrap_or(match () {
        () if has("tfl.") || runs("tfl-") => Format::Tflite,
        () if runs("llvm") || runs("linalg") => Format::Object,
        () if ["tf.", "tf_", "stablehlo.", "mhlo.", "chlo."].into_iter().any(has) => {
            Format::Stablehlo
        }
        () => Format::Object,
    })
}

pub fn list(walk: &mut Walk, code: Code) -> Result<Vec<Blocker>> {
    walk.ask(request::Blockers(code, MOST_OPS))
}

/// Says which step made a cast and which op keeps it alive. Other ops get no note.
pub fn cast_note(
    blocker: &Blocker,
    op: &BlockingOp,
    route: &Route,
    made_at: usize,
) -> Option<String> {
    let made = match route.step(made_at) {
        Some(step) => format!("made by step {made_at} ({})", step.name()),
        None => "in the input".into(),
    };
    (blocker.name == CAST).then(|| match &op.keeper {
        Some(keeper) => format!("{made}, kept alive by '{}'", keeper.name),
        None => format!("{made}, and no longer used"),
    })
}
