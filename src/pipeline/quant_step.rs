//! The steps of quantizing that are not passes of a compiler.

use anyhow::{Result, bail, ensure};

use crate::engine::protocol::{KeptLayers, PassCall};
use crate::passes::syntax;

const CALIBRATE: &str = "calibrate";
const KEEP_FLOAT: &str = "keep-float";
pub const QUANTIZE_16X8: &str = "litert-quantize-16x8";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum QuantStep {
    /// Runs the model on the user's samples, and records the range of each value in the IR.
    Calibrate { is_symmetric: bool },
    /// Marks layers that the quantizer after it must leave alone.
    KeepFloat(KeptLayers),
    /// Hands the calibrated model to LiteRT's quantizer for 16-bit activations.
    Quantize16x8 { is_per_channel: bool },
}

impl QuantStep {
    /// `None` if the call names no such step.
    pub fn parse(call: &PassCall) -> Option<Result<Self>> {
        let step = match &*call.name {
            CALIBRATE => {
                switch(call, "symmetric").map(|is_symmetric| Self::Calibrate { is_symmetric })
            }
            QUANTIZE_16X8 => switch(call, "disable-per-channel")
                .map(|is_off| Self::Quantize16x8 { is_per_channel: !is_off }),
            KEEP_FLOAT => kept_layers(call).map(Self::KeepFloat),
            _ => return None,
        };
        Some(step)
    }

    pub fn call(&self) -> PassCall {
        let set =
            |is_set: bool, option: &str| if is_set { option.to_owned() } else { String::new() };
        let (name, options) =
            match self {
                Self::Calibrate { is_symmetric } => (CALIBRATE, set(*is_symmetric, "symmetric")),
                Self::Quantize16x8 { is_per_channel } => {
                    (QUANTIZE_16X8, set(!is_per_channel, "disable-per-channel"))
                }
                Self::KeepFloat(KeptLayers { named, containing }) => {
                    let lists = [("layers", named), ("containing", containing)]
                        .into_iter()
                        .filter(|list| !list.1.is_empty());
                    (
                        KEEP_FLOAT,
                        Vec::from_iter(lists.map(|(option, names)| {
                            format!("{option}={}", syntax::format_list(names))
                        }))
                        .join(" "),
                    )
                }
            };
        PassCall { name: name.into(), options, ..PassCall::default() }
    }
}

/// The value of a step's only option.
fn switch(call: &PassCall, option: &str) -> Result<bool> {
    match call.options.trim().strip_prefix(option) {
        Some("" | "=true") => Ok(true),
        Some("=false") => Ok(false),
        _ if call.options.trim().is_empty() => Ok(false),
        _ => bail!("its one option is {option}, which is true or false"),
    }
}

fn kept_layers(call: &PassCall) -> Result<KeptLayers> {
    let is_known =
        |option: &str| ["layers=", "containing="].iter().any(|known| option.starts_with(known));
    ensure!(
        syntax::split_options(&call.options).all(is_known),
        "its options are the lists layers and containing"
    );
    Ok(KeptLayers {
        named: syntax::list(call, "layers"),
        containing: syntax::list(call, "containing"),
    })
}
