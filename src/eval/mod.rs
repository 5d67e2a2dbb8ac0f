//! What running a module on real inputs needs besides an export.

mod arrays;
pub mod npy;
mod samples;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::engine::protocol::{Element, EntryPoint, Inventory, Parameter, Port, Tensor};
use crate::export::Format;
use crate::pipeline::meets;
use crate::text::plural;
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

/// Nothing is converted: a silent cast would change the numbers that the user came to check.
pub fn check_inputs(entry: &EntryPoint, inputs: &[Tensor], paths: &[PathBuf]) -> Result<()> {
    let all: Vec<String> = entry.inputs.iter().map(ToString::to_string).collect();
    ensure!(
        all.len() == inputs.len(),
        "@{} takes {} ({}), and --input gave {}",
        entry.name,
        plural(all.len(), "input"),
        all.join(", "),
        inputs.len()
    );
    for ((Parameter { name, tensor: wanted, .. }, input), path) in
        entry.inputs.iter().zip(inputs).zip(paths)
    {
        let wanted = wanted
            .as_ref()
            .with_context(|| format!("the input {name} is not a tensor or a memref"))?;
        let given = input.tensor_type();
        let fits =
            wanted.admits(&given) && Element::of_mlir(&wanted.element) == Some(input.element);
        ensure!(fits, "the input {name} is {wanted}, but {} holds {given}", path.display());
    }
    Ok(())
}

/// Of its inputs, and of its results.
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
