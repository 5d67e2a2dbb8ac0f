//! What running a module on real inputs needs besides an export.

mod arrays;
mod binding;
pub mod npy;
pub mod results;
mod samples;

use anyhow::{Context, Result, ensure};

use crate::engine::protocol::{EntryPoint, Inventory, Parameter, Port};
use crate::export::Format;
use crate::pipeline::meets;
pub use arrays::Place;
pub use binding::takes;
pub use samples::{Feed, SampleChoice, Samples};

/// The export whose runtime can run this module.
pub fn format_for(module: &Inventory) -> Format {
    let has = |dialects: &[&str]| {
        meets(module, &dialects.iter().map(|&name| name.into()).collect::<Vec<_>>())
    };
    match (has(&["tfl"]), has(&["tf", "tf_executor", "stablehlo", "mhlo", "chlo"])) {
        (true, _) => Format::Tflite,
        (false, true) => Format::Stablehlo,
        (false, false) => Format::SharedLib,
    }
}

/// The ports of its inputs, and those of its results.
pub fn ports(entry: &EntryPoint) -> Result<[Vec<Port>; 2]> {
    ensure!(!entry.results.is_empty(), "@{} returns nothing", entry.name);
    let port = |side: &str, Parameter { name, tensor, .. }: &Parameter| {
        tensor.as_ref().and_then(Port::of).with_context(|| {
            format!(
                "the {side} {name} of @{} is not a tensor that a .npy file can hold",
                entry.name
            )
        })
    };
    let inputs = entry.inputs.iter().map(|input| port("input", input));
    let results = entry.results.iter().map(|result| port("result", result));
    Ok([inputs.collect::<Result<_>>()?, results.collect::<Result<_>>()?])
}
