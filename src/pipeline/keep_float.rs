//! Puts the step that keeps layers in float into a plan, where its quantizer needs it.

use anyhow::{Result, ensure};

use super::quant_step::QUANTIZE_16X8;
use super::{Action, Plan, QuantStep, Step};
use crate::engine::protocol::{KEPT_MARK, KeptLayers};
use crate::passes::syntax;

const TFLITE_SCALER: &str = "tfl-prepare-quantize";
const TFLITE_QUANTIZER: &str = "tfl-quantize";
/// The option of that pass which lists the locations to leave alone.
const BLOCKLIST: &str = "locs-blocklist";
/// The first moves a dequantize down past a slice, even one that is kept in float. So where layers
/// are kept, the second goes before it, and takes away the rounding of the inputs that they read.
const SINKING: &str = "tfl-optimize-op-order";
const UNROUNDING: &str = "tfl-post-quantize-remove-qdq";
/// The other quantizers work on lifted calls, which are chosen before the first of these.
const AFTER_LIFTING: [&str; 2] = ["calibrate", "quant-insert-quantized-functions"];

impl Plan {
    /// Those that a recipe lists in the quantizer's own option count too.
    pub fn kept_in_float(steps: &[Step]) -> KeptLayers {
        let mut kept = KeptLayers::default();
        for step in steps.iter().filter(|step| step.is_enabled) {
            match &step.action {
                Action::Quant(QuantStep::KeepFloat(more)) => kept.extend(more.clone()),
                Action::Pass(pass) if pass.alone.name == TFLITE_QUANTIZER => {
                    let listed = syntax::list(&pass.alone, BLOCKLIST)
                        .into_iter()
                        .filter(|name| name != KEPT_MARK);
                    kept.extend(KeptLayers { named: listed.collect(), containing: Vec::new() })
                }
                _ => {}
            }
        }
        kept
    }

    /// The same plan, with these layers and no others kept in float.
    pub fn keeping_in_float(&self, kept: &KeptLayers) -> Result<Self> {
        let mut names = kept.named.iter().chain(&kept.containing);
        ensure!(
            names.all(|name| !name.is_empty() && !name.contains(['"', '{', '}'])),
            "the name of a layer to keep in float cannot be empty, or have quotes or braces"
        );
        let is = |step: &Step, names: &[&str]| step.is_enabled && names.contains(&&*step.name());
        let is_half = |step: &Step| {
            step.options().is_some_and(|options| options.contains("enable-float16-quantization"))
        };
        let is_tflite = |step: &Step| is(step, &[TFLITE_QUANTIZER, QUANTIZE_16X8]);
        ensure!(
            !self.steps.iter().any(is_half),
            "with float16 weights, every layer is in float already"
        );
        let lifted = self.steps.iter().position(|step| is(step, &AFTER_LIFTING));
        let lifted = lifted.filter(|_| !self.steps.iter().any(is_tflite));
        ensure!(
            lifted.is_some() || self.steps.iter().any(is_tflite),
            "this pipeline quantizes nothing, so no layer can be kept in float; try --recipe tflite-int8"
        );

        // TFLite's passes choose the scales first, and a layer in float must not constrain those.
        let calibrated = self.steps.iter().position(|step| is(step, &["calibrate"]));
        let scaling = calibrated.filter(|_| lifted.is_none()).and_then(|calibrated| {
            (calibrated..self.steps.len()).find(|&at| is(&self.steps[at], &[TFLITE_SCALER]))
        });

        let mut steps = Vec::new();
        for (at, mut step) in self.steps.iter().cloned().enumerate() {
            if !kept.is_empty() && (is_tflite(&step) || [lifted, scaling].contains(&Some(at))) {
                steps.push(Step {
                    action: Action::Quant(QuantStep::KeepFloat(kept.clone())),
                    ..step.clone()
                });
            }
            match &mut step.action {
                Action::Quant(QuantStep::KeepFloat(_)) => continue,
                Action::Pass(pass) if pass.alone.name == TFLITE_QUANTIZER => {
                    let mark = (!kept.is_empty()).then(|| syntax::format_list(&[KEPT_MARK.into()]));
                    syntax::set_option(&mut pass.alone, BLOCKLIST, mark);
                    (pass.call, pass.part, pass.pipeline_length) = (pass.alone.clone(), 0, None);
                }
                _ => {}
            }
            steps.push(step);
        }
        let had_none = Self::kept_in_float(&self.steps).is_empty();
        if had_none != kept.is_empty() {
            let [first, second] =
                if had_none { [SINKING, UNROUNDING] } else { [UNROUNDING, SINKING] };
            let pair =
                steps.windows(2).position(|it| is(&it[0], &[first]) && is(&it[1], &[second]));
            pair.into_iter().for_each(|at| steps.swap(at, at + 1));
        }
        Ok(Self { steps })
    }
}
