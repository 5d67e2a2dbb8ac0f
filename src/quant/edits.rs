//! Changes to a pipeline that change how it quantizes. Each sets an option of a real pass.

use anyhow::{Context, Result, ensure};

use crate::engine::protocol::PassCall;
use crate::pipeline::{Step, syntax};

const QUANTIZE: &str = "tfl-quantize";
const KEPT: &str = "locs-blocklist";

/// A pass, its option for per-channel weights, and that option's value when they are switched off.
const PER_CHANNEL: [(&str, &str, bool); 4] = [
    ("tfl-prepare-quantize", "disable-per-channel", true),
    ("tfl-prepare-quantize-dynamic-range", "enable-dynamic-range-per-channel-quantization", false),
    ("tf-stablehlo-quantize-composite-functions", "enable-per-channel-quantized-weight", false),
    ("quant-quantize-composite-functions", "enable-per-channel-quantization", false),
];

/// The state whose pass is to be replaced, its new call, and what that does.
pub struct Edit {
    pub state: usize,
    pub call: PassCall,
    pub effect: String,
}

/// The layers that the pipeline keeps in float.
pub fn kept_in_float(steps: &[Step]) -> Vec<String> {
    find(steps, QUANTIZE).map(|(_, call)| kept(&call)).unwrap_or_default()
}

/// Keeps a layer in float, or lets it be quantized again.
pub fn toggle_float(steps: &[Step], layer: &str) -> Result<Edit> {
    let (state, mut call) = find(steps, QUANTIZE)
        .context("only tfl-quantize can keep a layer in float, and this pipeline lacks it")?;
    ensure!(
        !layer.contains(['"', '{', '}']),
        "a pass's options cannot hold a name with quotes or braces"
    );
    let mut names = kept(&call);
    let was_kept = names.extract_if(.., |name| name == layer).count() > 0;
    names.extend((!was_kept).then(|| layer.to_owned()));
    let quoted: Vec<String> = names.iter().map(|name| format!("\"{name}\"")).collect();
    set(&mut call, KEPT, Some(format!("{{{}}}", quoted.join(","))).filter(|_| !names.is_empty()));
    let effect = if was_kept { "is quantized again" } else { "stays in float" };
    Ok(Edit { state, call, effect: format!("{layer} {effect}") })
}

/// `is_on` is whether the weights have a scale for each channel now.
pub fn toggle_per_channel(steps: &[Step], is_on: bool) -> Result<Edit> {
    let found = PER_CHANNEL.iter().find_map(|row| Some((find(steps, row.0)?, row.1, row.2)));
    let ((state, mut call), option, off) =
        found.context("no pass of this pipeline chooses per-channel scales")?;
    set(&mut call, option, Some((off == is_on).to_string()));
    let effect = if is_on {
        "weights get one scale for each tensor"
    } else {
        "weights get a scale for each channel"
    };
    Ok(Edit { state, call, effect: effect.into() })
}

fn find(steps: &[Step], pass: &str) -> Option<(usize, PassCall)> {
    let enabled = steps.iter().zip(1..).filter(|own| own.0.is_enabled);
    enabled.filter_map(|(step, state)| Some((state, step.call()?))).find(|own| own.1.name == pass)
}

fn kept(call: &PassCall) -> Vec<String> {
    let lists = syntax::split_options(&call.options)
        .filter_map(|own| own.strip_prefix(KEPT)?.strip_prefix('='));
    let names = lists.flat_map(|list| {
        let mut is_quoted = false;
        list.trim_matches(['{', '}']).split(move |next| {
            is_quoted ^= next == '"';
            next == ',' && !is_quoted
        })
    });
    names
        .map(|name| name.trim().trim_matches('"').to_owned())
        .filter(|name| !name.is_empty())
        .collect()
}

fn set(call: &mut PassCall, option: &str, value: Option<String>) {
    let others =
        syntax::split_options(&call.options).filter(|own| own.split('=').next() != Some(option));
    let all: Vec<String> =
        others.map(Into::into).chain(value.map(|value| format!("{option}={value}"))).collect();
    call.options = all.join(" ");
}
