//! Sets the TFLite converter's switches in a recipe, as `--converter-option` does.

use anyhow::{Result, ensure};

use super::{Recipe, syntax};
use crate::engine::protocol::PassCall;

const CONVERTER: &str = "tflite-converter";

/// A switch of the converter that a pass after it has too.
struct SharedSwitch {
    name: &'static str,
    pass: &'static str,
    /// The pass's option that has the same effect as the switch when it is on.
    option: &'static str,
}

const SHARED: [SharedSwitch; 4] = [
    SharedSwitch {
        name: "disable-per-channel",
        pass: "tfl-prepare-quantize",
        option: "disable-per-channel",
    },
    SharedSwitch {
        name: "disable-per-channel",
        pass: "tfl-prepare-quantize-dynamic-range",
        option: "enable-dynamic-range-per-channel-quantization=false",
    },
    SharedSwitch {
        name: "disable-per-channel-for-dense-layers",
        pass: "tfl-prepare-quantize",
        option: "disable-per-channel-for-dense-layers",
    },
    SharedSwitch {
        name: "disable-per-channel-for-dense-layers",
        pass: "tfl-prepare-quantize-dynamic-range",
        option: "enable-dynamic-range-per-channel-quantization-for-dense-layers=false",
    },
];

impl Recipe {
    /// Each option is `NAME` or `NAME=VALUE`. A recipe without passes becomes the recipe `tflite`.
    pub fn set_converter_options(&mut self, options: &[String]) -> Result<()> {
        if options.is_empty() {
            return Ok(());
        }
        if self.stages.is_empty() {
            *self = Self::built_in("tflite")?;
        }
        for option in options.iter().flat_map(|options| syntax::split_options(options)) {
            let switch = option.strip_suffix("=true").unwrap_or(option);
            let mut is_taken = false;
            for entry in self.stages.iter_mut().flat_map(|stage| &mut stage.passes) {
                let call = &mut entry.call;
                let shared =
                    SHARED.iter().find(|shared| shared.name == switch && shared.pass == call.name);
                let option = shared
                    .map(|shared| shared.option)
                    .or((call.name == CONVERTER).then_some(option));
                is_taken |= option.map(|option| set(call, option)).is_some();
            }
            ensure!(
                is_taken,
                "--converter-option {option} needs a pipeline with {CONVERTER} in it, such as --recipe tflite"
            );
        }
        Ok(())
    }
}

fn set(call: &mut PassCall, option: &str) {
    let is_other = |old: &&str| old.split('=').next() != option.split('=').next();
    let options: Vec<&str> =
        syntax::split_options(&call.options).filter(is_other).chain([option]).collect();
    call.options = options.join(" ");
}
