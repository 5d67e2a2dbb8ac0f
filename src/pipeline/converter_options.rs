//! Sets the TFLite converter's switches in a recipe, as `--converter-option` does.

use anyhow::{Result, ensure};

use super::Recipe;
use super::quant_step::QUANTIZE_16X8;
use crate::engine::protocol::PassCall;
use crate::passes::syntax;

const CONVERTER: &str = "tflite-converter";
const PREPARE: &str = "tfl-prepare-quantize";
const PREPARE_DYNAMIC: &str = "tfl-prepare-quantize-dynamic-range";
const PREPARE_DENSE_PER_TENSOR: &str = "tflite-prepare-quantize-dense-per-tensor";
const PER_TENSOR: &str = "disable-per-channel";
const DENSE_PER_TENSOR: &str = "disable-per-channel-for-dense-layers";

impl Recipe {
    /// Each option is `NAME` or `NAME=VALUE`. A recipe without passes becomes the recipe `tflite`.
    pub fn set_converter_options(&mut self, options: &[String]) -> Result<()> {
        if !options.is_empty() && self.stages.is_empty() {
            *self = Self::built_in("tflite")?;
        }
        for option in options.iter().flat_map(|options| syntax::split_options(options)) {
            let entries = self.stages.iter_mut().flat_map(|stage| &mut stage.passes);
            let changed = entries.filter_map(|entry| apply(option, &mut entry.call)).count();
            ensure!(
                changed > 0,
                "--converter-option {option} needs a pipeline with {CONVERTER} in it, such as --recipe tflite"
            );
        }
        Ok(())
    }
}

/// The converter's quantizer runs as passes of its own in some recipes, so those get its switches.
fn apply(option: &str, call: &mut PassCall) -> Option<()> {
    let switch = option.strip_suffix("=true").or(option.strip_suffix("=1")).unwrap_or(option);
    match (call.name.as_str(), switch) {
        (CONVERTER, _) | (PREPARE | PREPARE_DENSE_PER_TENSOR | QUANTIZE_16X8, PER_TENSOR) => {
            set(call, option)
        }
        // That step has no such option, and says so.
        (QUANTIZE_16X8, DENSE_PER_TENSOR) => set(call, option),
        (PREPARE, DENSE_PER_TENSOR) => call.name = PREPARE_DENSE_PER_TENSOR.into(),
        (PREPARE_DYNAMIC, PER_TENSOR) => {
            set(call, "enable-dynamic-range-per-channel-quantization=false")
        }
        (PREPARE_DYNAMIC, DENSE_PER_TENSOR) => {
            set(call, "enable-dynamic-range-per-channel-quantization-for-dense-layers=false");
        }
        _ => return None,
    }
    Some(())
}

fn set(call: &mut PassCall, option: &str) {
    let is_other = |old: &&str| old.split('=').next() != option.split('=').next();
    let options: Vec<&str> =
        syntax::split_options(&call.options).filter(is_other).chain([option]).collect();
    call.options = options.join(" ");
}
