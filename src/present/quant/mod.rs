//! A state's quantization as pages of rows, each with more to say about it.

mod charts;
mod data;
mod details;
mod tables;

use crate::engine::protocol::{Errors, OpId};
use crate::quant::{Activations, Layer, Survey, Totals, edits};
use crate::text::{byte_size, plural};
use crate::timeline::Route;

pub struct Sheet<'a> {
    pub survey: &'a Survey,
    pub activations: Option<&'a Activations>,
    route: &'a Route,
    state: usize,
    kept: Vec<String>,
    /// For each tensor, the layer that gives it.
    layers: Vec<Option<&'a Layer>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Page {
    #[default]
    Tensors,
    Weights,
    Layers,
    Findings,
}

/// An index into the survey's or the activations' lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Tensor(usize),
    Layer(usize),
    Warning(usize),
    Float(usize),
}

impl Page {
    pub const ALL: [Self; 4] = [Self::Tensors, Self::Weights, Self::Layers, Self::Findings];

    pub fn name(self) -> &'static str {
        ["Tensors", "Weights", "Layers", "Findings"][self as usize]
    }
}

impl<'a> Sheet<'a> {
    pub fn new(
        survey: &'a Survey,
        activations: Option<&'a Activations>,
        route: &'a Route,
        state: usize,
    ) -> Self {
        let mut layers = vec![None; survey.tensors.len()];
        for layer in activations.iter().flat_map(|own| &own.layers) {
            layer.tensor.into_iter().for_each(|tensor| layers[tensor] = Some(layer));
        }
        let kept = edits::kept_in_float(&route.plan.steps[..state]);
        Self { survey, activations, route, state, kept, layers }
    }

    /// Tensors are in the order of the model. Weights and layers come worst first.
    pub fn items(&self, page: Page) -> Vec<Item> {
        let Survey { tensors, warnings, floats, .. } = self.survey;
        let (all, layers) = (0..tensors.len(), self.activations.map_or(0, |own| own.layers.len()));
        match page {
            Page::Tensors => all.map(Item::Tensor).collect(),
            Page::Weights => {
                self.worst_first(all.filter(|&at| tensors[at].kind.is_constant()).map(Item::Tensor))
            }
            Page::Layers => self.worst_first((0..layers).map(Item::Layer)),
            Page::Findings => (0..warnings.len())
                .map(Item::Warning)
                .chain((0..floats.len()).map(Item::Float))
                .collect(),
        }
    }

    pub fn length(&self, page: Page) -> usize {
        let Survey { tensors, warnings, floats, .. } = self.survey;
        match page {
            Page::Tensors => tensors.len(),
            Page::Weights => tensors.iter().filter(|tensor| tensor.kind.is_constant()).count(),
            Page::Layers => self.activations.map_or(0, |own| own.layers.len()),
            Page::Findings => warnings.len() + floats.len(),
        }
    }

    pub fn name(&self, item: Item) -> &'a str {
        match item {
            Item::Tensor(at) => &self.survey.tensors[at].name,
            _ => self.subject(item).0,
        }
    }

    /// The same for a row from step to step.
    pub fn identity(&self, item: Item) -> String {
        let kind =
            if let Item::Tensor(at) = item { self.survey.tensors[at].kind.name() } else { "" };
        format!("{kind} {}", self.name(item))
    }

    pub fn is_poor(&self, item: Item) -> bool {
        matches!(item, Item::Warning(_))
            || self.errors(item).is_some_and(|errors| errors.merit() < details::POOR)
    }

    /// Whether this step set or changed its scheme.
    pub fn is_new(&self, item: Item) -> bool {
        matches!(item, Item::Tensor(at) if !self.change(&self.survey.tensors[at]).is_empty())
    }

    /// Its layer's name, and its op.
    pub fn subject(&self, item: Item) -> (&'a str, OpId) {
        let Survey { tensors, warnings, floats, .. } = self.survey;
        match item {
            Item::Tensor(at) => (&tensors[at].layer, tensors[at].op_id),
            Item::Layer(at) => (&self.layer(at).name, self.layer(at).op_id),
            Item::Warning(at) => (&warnings[at].name, warnings[at].op_id),
            Item::Float(at) => (&floats[at].name, floats[at].op_id),
        }
    }

    /// How much is quantized, and how large the model is.
    pub fn headline(&self) -> String {
        let Totals { tensors, layers, weights, bytes } = self.survey.totals;
        let simulated = self.survey.tensors.iter().filter(|tensor| tensor.is_simulated).count();
        let simulated =
            if simulated > 0 { format!(", {simulated} simulated") } else { String::new() };
        format!(
            "{} · {}/{} layers and {} of weights quantized · {}{simulated}",
            byte_size(bytes),
            layers[0],
            layers[1],
            share(weights),
            plural(tensors, "tensor")
        )
    }

    /// The size, and the error if it is known.
    pub fn brief(&self) -> String {
        let error = self.worst_output().map(|worst| format!(", output {} dB", decibels(worst)));
        byte_size(self.survey.totals.bytes) + &error.unwrap_or_default()
    }

    /// The error of the model as a whole.
    pub fn verdict(&self) -> Option<String> {
        let Activations { outputs, samples: (_, samples), unpaired, .. } = self.activations?;
        let worst = self.worst_output()?;
        let which = if outputs.len() > 1 { "worst output" } else { "output" };
        let mut text =
            format!("On {samples}: {which} {} dB, cosine {:.4}", decibels(worst), worst.cosine());
        if worst.same_choices[1] > 0 {
            text += &format!(", top-1 agrees in {}", share(worst.same_choices));
        }
        if *unpaired > 0 {
            text += &format!("; {} not found in the float model", plural(*unpaired, "layer"));
        }
        Some(text)
    }

    fn worst_output(&self) -> Option<&'a Errors> {
        self.activations?.outputs.iter().min_by(|a, b| a.merit().total_cmp(&b.merit()))
    }

    fn layer(&self, at: usize) -> &'a Layer {
        &self.activations.map_or(&[][..], |own| &own.layers)[at]
    }

    /// A constant's own error, or that of a layer alone.
    fn errors(&self, item: Item) -> Option<&'a Errors> {
        match item {
            Item::Tensor(at) => {
                let weights = self.survey.tensors[at].weights.as_ref();
                weights
                    .and_then(|own| own.errors.as_ref())
                    .or(self.layers[at].map(|layer| &layer.alone))
            }
            Item::Layer(at) => Some(&self.layer(at).alone),
            _ => None,
        }
    }

    fn worst_first(&self, items: impl Iterator<Item = Item>) -> Vec<Item> {
        let merit = |item| self.errors(item).map_or(f64::INFINITY, Errors::merit);
        let mut items: Vec<Item> = items.collect();
        items.sort_by(|&a, &b| merit(a).total_cmp(&merit(b)));
        items
    }

    fn why_float(&self, at: usize) -> String {
        let found = &self.survey.floats[at];
        match self.kept.contains(&found.name) {
            true => "tfl-quantize is told to keep it so".into(),
            false => found.text.clone(),
        }
    }
}

/// Only all is 100%, and only none is 0%.
pub fn share([part, whole]: [u64; 2]) -> String {
    let percent = (part as f64 * 100.0 / whole.max(1) as f64).round();
    format!("{}%", if part == 0 || part == whole { percent } else { percent.clamp(1.0, 99.0) })
}

pub fn decibels(errors: &Errors) -> String {
    match errors.sqnr() {
        _ if errors.not_finite > 0 => "NaN".into(),
        f64::INFINITY => "∞".into(),
        sqnr => format!("{sqnr:.1}"),
    }
}
