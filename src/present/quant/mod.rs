//! A state's quantization as pages of rows, each with more to say about it.

mod charts;
mod data;
mod details;
mod layers;
mod summary;
mod tables;

use crate::engine::protocol::{KeptLayers, OpId};
use crate::numerics::{Errors, POOR};
use crate::quant::{Activations, Finding, Layer, Output, Survey, edits};
use crate::text::plural;
use crate::timeline::Route;
pub use data::SheetRecord;

pub struct Sheet<'a> {
    pub survey: &'a Survey,
    pub activations: Option<&'a Activations>,
    /// The size of the .tflite file that the state exports to.
    pub file_size: Option<u64>,
    route: &'a Route,
    state: usize,
    kept: KeptLayers,
    /// For each tensor, the layer that gives it.
    layers: Vec<Option<&'a Layer>>,
    /// What the data showed, then what is wrong on its face.
    warnings: Vec<&'a Finding>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Page {
    #[default]
    Tensors,
    Weights,
    Layers,
    Findings,
    Outputs,
}

/// An index into the survey's or the activations' lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Tensor(usize),
    Layer(usize),
    Warning(usize),
    Float(usize),
    Output(usize),
}

impl Page {
    pub const ALL: [Self; 5] =
        [Self::Tensors, Self::Weights, Self::Layers, Self::Findings, Self::Outputs];

    pub fn name(self) -> &'static str {
        ["Tensors", "Weights", "Layers", "Findings", "Outputs"][self as usize]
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
        for layer in activations.iter().flat_map(|measured| &measured.layers) {
            layer.tensor.into_iter().for_each(|tensor| layers[tensor] = Some(layer));
        }
        let kept = edits::kept_in_float(&route.plan.steps[..state]);
        let measured = activations.map_or(&[][..], |activations| &activations.findings);
        let is_news = |warning: &&Finding| {
            activations.is_none_or(|activations| !activations.explains(survey, warning.op_id))
        };
        let warnings = measured.iter().chain(survey.warnings.iter().filter(is_news)).collect();
        Self { survey, activations, file_size: None, route, state, kept, layers, warnings }
    }

    /// Tensors are in the order of the model. Weights and layers come worst first.
    pub fn items(&self, page: Page) -> Vec<Item> {
        let (tensors, warnings) = (&self.survey.tensors, &self.warnings);
        let (all, layers) =
            (0..tensors.len(), self.activations.map_or(0, |measured| measured.layers.len()));
        match page {
            Page::Tensors => all.map(Item::Tensor).collect(),
            Page::Weights => {
                self.worst_first(all.filter(|&at| tensors[at].kind.is_constant()).map(Item::Tensor))
            }
            Page::Layers => self.worst_first((0..layers).map(Item::Layer)),
            Page::Findings => (0..warnings.len())
                .map(Item::Warning)
                .chain(self.listed_floats().map(Item::Float))
                .collect(),
            Page::Outputs => (0..self.outputs().len()).map(Item::Output).collect(),
        }
    }

    pub fn length(&self, page: Page) -> usize {
        let (tensors, warnings) = (&self.survey.tensors, &self.warnings);
        match page {
            Page::Tensors => tensors.len(),
            Page::Weights => tensors.iter().filter(|tensor| tensor.kind.is_constant()).count(),
            Page::Layers => self.activations.map_or(0, |measured| measured.layers.len()),
            Page::Findings => warnings.len() + self.listed_floats().count(),
            Page::Outputs => self.outputs().len(),
        }
    }

    pub fn name(&self, item: Item) -> &'a str {
        match item {
            Item::Tensor(at) => &self.survey.tensors[at].name,
            Item::Layer(at) => &self.layer(at).name,
            Item::Output(at) => &self.outputs()[at].name,
            _ => self.subject(item).0,
        }
    }

    /// A key for a row that stays the same from step to step.
    pub fn identity(&self, item: Item) -> String {
        let kind =
            if let Item::Tensor(at) = item { self.survey.tensors[at].kind.name() } else { "" };
        format!("{kind} {}", self.name(item))
    }

    pub fn is_poor(&self, item: Item) -> bool {
        let has_collapsed = match item {
            Item::Output(at) => summary::defect(&self.outputs()[at]).is_some(),
            _ => self.layer_of(item).is_some_and(Layer::has_serious_collapse),
        };
        matches!(item, Item::Warning(_)) || has_collapsed || self.merit(item) < POOR
    }

    /// Whether this step set or changed its scheme.
    pub fn is_new(&self, item: Item) -> bool {
        matches!(item, Item::Tensor(at) if !self.change(&self.survey.tensors[at]).is_empty())
    }

    /// Its layer's name, and its op.
    pub fn subject(&self, item: Item) -> (&'a str, OpId) {
        let (Survey { tensors, floats, .. }, warnings) = (self.survey, &self.warnings);
        match item {
            Item::Tensor(at) => (&tensors[at].layer, tensors[at].op_id),
            Item::Layer(at) => (&self.layer(at).layer, self.layer(at).op_id),
            Item::Output(at) => (&self.outputs()[at].layer, self.outputs()[at].op_id),
            Item::Warning(at) => (&warnings[at].name, warnings[at].op_id),
            Item::Float(at) => (&floats[at].finding.name, floats[at].finding.op_id),
        }
    }

    fn outputs(&self) -> &'a [Output] {
        self.activations.map_or(&[], |activations| &activations.outputs)
    }

    fn layer_of(&self, item: Item) -> Option<&'a Layer> {
        match item {
            Item::Tensor(at) => self.layers[at],
            Item::Layer(at) => Some(self.layer(at)),
            _ => None,
        }
    }

    fn layer(&self, at: usize) -> &'a Layer {
        &self.activations.map_or(&[][..], |measured| &measured.layers)[at]
    }

    /// A constant's own error, or that of a layer alone.
    fn errors(&self, item: Item) -> Option<&'a Errors> {
        match item {
            Item::Tensor(at) => {
                let weights = self.survey.tensors[at].weights.as_ref();
                weights
                    .and_then(|weights| weights.errors.as_ref())
                    .or(self.layers[at].map(|layer| &layer.alone.errors))
            }
            Item::Layer(at) => Some(&self.layer(at).alone.errors),
            Item::Output(at) => Some(&self.outputs()[at].tally.errors),
            _ => None,
        }
    }

    fn merit(&self, item: Item) -> f64 {
        let unblamed = || self.errors(item).map_or(f64::INFINITY, Errors::merit);
        self.layer_of(item).map_or_else(unblamed, Layer::merit)
    }

    fn worst_first(&self, items: impl Iterator<Item = Item>) -> Vec<Item> {
        let mut items: Vec<Item> = items.collect();
        items.sort_by(|&a, &b| self.merit(a).total_cmp(&self.merit(b)));
        items
    }

    /// The first layer of each stretch in float, and those that the user chose.
    fn listed_floats(&self) -> impl Iterator<Item = usize> {
        let floats = &self.survey.floats;
        (0..floats.len())
            .filter(|&at| !floats[at].is_follower || self.is_kept(&floats[at].finding.name))
    }

    fn is_kept(&self, layer: &str) -> bool {
        !self.kept.is_empty()
            && self.survey.layer_names(layer).is_some_and(|names| self.kept.includes(&names))
    }

    fn why_float(&self, at: usize) -> &'a str {
        let found = &self.survey.floats[at].finding;
        if self.is_kept(&found.name) { "the pipeline is told to keep it so" } else { &found.text }
    }

    /// Says why a layer stays in float, as in "in float, with 3 layers after it: its result has no scale".
    fn float_text(&self, at: usize) -> String {
        let company = match self.survey.floats[at].followers {
            0 => String::new(),
            count => format!(", with {} after it", plural(count, "layer")),
        };
        format!("in float{company}: {}", self.why_float(at))
    }
}

/// A percentage that is never rounded to 0% or to 100%.
pub fn share([part, whole]: [u64; 2]) -> String {
    let percent = (part as f64 * 100.0 / whole.max(1) as f64).round();
    format!("{}%", if part == 0 || part == whole { percent } else { percent.clamp(1.0, 99.0) })
}

pub fn decibels(errors: &Errors) -> String {
    match errors.sqnr() {
        _ if errors.not_finite > 0 => "NaN".into(),
        _ if errors.count == 0 => String::new(),
        f64::INFINITY => "∞".into(),
        f64::NEG_INFINITY => "-∞".into(),
        -0.05..=0.0 => "0.0".into(),
        sqnr => format!("{sqnr:.1}"),
    }
}

pub fn cosine(errors: &Errors) -> String {
    if errors.count == 0 { String::new() } else { format!("{:.4}", errors.cosine()) }
}

/// A finding's text starts as a cell of a table does.
fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
