//! Says what is known of a poor output that no layer has been blamed for.

use super::activations::SOUND;
use super::explanation::range_of;
use super::{Finding, Layer, Output, ScaleSource, Survey};
use crate::numerics::POOR;

/// The other findings must have been made. Outputs with one cause get one finding.
pub fn diagnose(survey: &Survey, layers: &[Layer], outputs: &[Output]) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for output in outputs.iter().filter(|output| !output.is_accounted_for(layers)) {
        let found = uneven_samples(survey, layers, output).or_else(|| building_up(layers, output));
        let is_new = |new: &Finding| {
            findings.iter().all(|old| (old.op_id, &old.name) != (new.op_id, &new.name))
        };
        findings.extend(found.filter(is_new));
    }
    findings
}

/// The first layer whose range suits only a few of the samples.
fn uneven_samples(survey: &Survey, layers: &[Layer], output: &Output) -> Option<Finding> {
    let is_uneven = |layer: &&Layer| {
        layer.alone.hides_poor_samples()
            && layer.is_only_rounded()
            && layer.source(survey) != Some(&ScaleSource::FixedRange)
    };
    let layer = output.layers_before(layers).find(is_uneven)?;
    output.tally.is_mostly_poor().then(|| {
        layer.finding(format!(
            "a few samples are far larger than the rest. Its range of {} leaves {} of {} under {POOR} dB, \
             and the output `{}` has {} such samples. Look for outliers in the data that it is calibrated on.",
            range_of(survey, layer),
            layer.alone.poor_samples,
            layer.alone.samples,
            output.name,
            output.tally.poor_samples
        ))
    })
}

fn building_up(layers: &[Layer], output: &Output) -> Option<Finding> {
    let kept = Some(output.tally.errors.sqnr()).filter(|&kept| kept < POOR)?;
    let fall = |layer: &Layer| layer.inputs_sqnr(layers).min(SOUND) - layer.accumulated.sqnr();
    let measured = output
        .layers_before(layers)
        .filter(|layer| layer.inputs_sqnr(layers).is_finite() && fall(layer) > 0.0);
    let layer = measured.max_by(|a, b| fall(a).total_cmp(&fall(b)))?;
    Some(layer.finding(format!(
        "the output `{}` keeps only {kept:.1} dB, and no one layer was found to cause that. \
         The error builds up, and grows most here, from {:.1} dB to {:.1} dB.",
        output.name,
        layer.inputs_sqnr(layers),
        layer.accumulated.sqnr()
    )))
}
