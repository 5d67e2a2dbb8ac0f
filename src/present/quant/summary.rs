//! What is said of the model as a whole, and of each output.

use super::{Page, Sheet, cosine, decibels, sentence, share};
use crate::numerics::POOR;
use crate::quant::{Layer, Output, Totals, Unmeasured};
use crate::text::{byte_size, figure, plural};

impl Sheet<'_> {
    /// How large the model is, and how much is quantized.
    pub fn headline(&self) -> String {
        let Totals { tensors, layers, weights, .. } = self.survey.totals;
        let simulated = self.survey.tensors.iter().filter(|tensor| tensor.is_simulated).count();
        let simulated =
            if simulated > 0 { format!(" · {simulated} simulated") } else { String::new() };
        format!(
            "{}{simulated} · {}/{} layers and {} of weights quantized · {}",
            self.size(),
            layers[0],
            layers[1],
            share(weights),
            plural(tensors, "tensor")
        )
    }

    /// The size, and the error if it is known.
    pub fn brief(&self) -> String {
        let worst = self.worst_output().map(|worst| &worst.tally.errors);
        self.size()
            + &worst.map(|errors| format!(", output {} dB", decibels(errors))).unwrap_or_default()
    }

    /// The error of the model as a whole, in one line. What the SQNR would hide comes first.
    pub fn verdict(&self) -> Option<String> {
        let (activations, mut clauses) = (self.activations?, Vec::new());
        let mut defects =
            self.outputs().iter().filter_map(|output| Some((output, defect(output)?)));
        clauses
            .extend(defects.next().map(|(output, defect)| format!("in {}, {defect}", output.name)));
        if let Some(Output { name, tally, .. }) = self.worst_output() {
            let which = if self.outputs().len() > 1 {
                format!("worst output ({name})")
            } else {
                "output".into()
            };
            let mut text =
                format!("{which} {} dB, cosine {}", decibels(&tally.errors), cosine(&tally.errors));
            if tally.choices > 0 {
                text += &format!(", top-1 agrees in {}", share([tally.agreeing, tally.choices]));
            }
            clauses.push(text);
        }
        for Output { name, tally, .. } in self.outputs().iter().filter(|output| output.is_integer) {
            clauses.extend(
                (tally.choices > 0).then(|| {
                    format!("{name} is equal in {}", share([tally.agreeing, tally.choices]))
                }),
            );
        }
        let Unmeasured { without_twin, nested, in_other_signatures } = activations.unmeasured;
        match without_twin + nested + in_other_signatures {
            _ if activations.obstacle.is_some() => clauses.push("no layer was measured".into()),
            0 => {}
            count => clauses.push(format!("{} not measured", plural(count, "layer"))),
        }
        if !activations.findings.is_empty() {
            clauses.push(format!("see {}", plural(self.length(Page::Findings), "finding")));
        }
        if clauses.is_empty() {
            clauses.push("no output has a value to compare".into());
        }
        Some(format!("On {}: {}", activations.sample_label, clauses.join("; ")))
    }

    /// What the figures leave out, and what is too slight to be a finding.
    pub fn notes(&self) -> Vec<String> {
        let Some(activations) = self.activations else { return Vec::new() };
        let Unmeasured { without_twin, nested, in_other_signatures } = activations.unmeasured;
        let is_slight = |layer: &&Layer| layer.collapse.is_some() && !layer.has_serious_collapse();
        let counts = [
            (nested, "Not measured, being inside a loop, a branch or a called function"),
            (
                in_other_signatures,
                "Not measured, being in another signature, which --signature chooses",
            ),
            (without_twin, "Not measured, having no twin in the float model"),
            (
                activations.layers.iter().filter(is_slight).count(),
                "With slices that have collapsed to one level, which their rows name",
            ),
        ];
        let counted = counts.into_iter().filter(|(count, _)| *count > 0);
        let obstacle = activations
            .obstacle
            .iter()
            .map(|reason| format!("Only the outputs were compared: {reason}."));
        let exposed = self.outputs().iter().find_map(|output| {
            let (name, sqnr) = (&output.name, output.when_exposed?);
            Some(format!("The layers' figures are from a copy that returns each of them, in which {name} keeps {sqnr:.1} dB."))
        });
        let kernels = activations.kernels.map(|chosen| match &activations.refusal {
            Some(reason) => {
                let reason = reason.trim_end_matches('.');
                format!("LiteRT ran it with {chosen}; {} cannot run it: {reason}.", chosen.other())
            }
            None => format!("LiteRT ran it with {chosen}."),
        });
        obstacle
            .chain(counted.map(|(count, text)| format!("{text}: {}.", plural(count, "layer"))))
            .chain(exposed)
            .chain(kernels)
            .collect()
    }

    pub(super) fn output_details(&self, output: &Output) -> Vec<String> {
        let (tally, errors) = (&output.tally, &output.tally.errors);
        let defect = match &output.collapse {
            Some(collapse) => Some(collapse.text()),
            None => defect(output).map(|text| text + "."),
        };
        let figures = match output.is_integer {
            true => format!(
                "{} of its {} are those of the float model.",
                tally.agreeing,
                plural(tally.choices as usize, "value")
            ),
            false if errors.count == 0 => "It has no values to compare.".into(),
            false => format!(
                "It keeps {} dB, and is off by at most {}.",
                decibels(errors),
                figure(errors.largest)
            ),
        };
        defect
            .map(|text| sentence(&text))
            .into_iter()
            .chain([figures])
            .chain(self.notes())
            .collect()
    }

    fn size(&self) -> String {
        let file = self.file_size.map(|bytes| format!(".tflite export {}, ", byte_size(bytes)));
        format!("{}constants {}", file.unwrap_or_default(), byte_size(self.survey.totals.bytes))
    }

    fn worst_output(&self) -> Option<&Output> {
        let has_values =
            |output: &&Output| output.tally.errors.count + output.tally.errors.not_finite > 0;
        let merit = |output: &Output| output.tally.errors.merit();
        self.outputs().iter().filter(has_values).min_by(|a, b| merit(a).total_cmp(&merit(b)))
    }
}

/// What is wrong with an output that its SQNR does not show.
pub fn defect(output: &Output) -> Option<String> {
    let tally = &output.tally;
    match &output.collapse {
        Some(collapse) if collapse.is_serious => Some(collapse.effect.clone()),
        _ if let Some(other) = &output.on_other_kernels => Some(match output.is_integer {
            true => format!(
                "LiteRT's other kernels get {} equal",
                share([other.agreeing, other.choices])
            ),
            false => format!("LiteRT's other kernels give {} dB", decibels(&other.errors)),
        }),
        _ if tally.misshapen_samples > 0 => Some(format!(
            "the shape is not the float model's in {} of {} samples, which the figures leave out",
            tally.misshapen_samples, tally.samples
        )),
        _ if tally.hides_poor_samples() => Some(format!(
            "{} of {} samples keep under {POOR} dB",
            tally.poor_samples, tally.samples
        )),
        _ => None,
    }
}
