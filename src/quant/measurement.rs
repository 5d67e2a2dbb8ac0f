//! Chooses the float model that a state is measured against.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::activations;
use super::trials::Model;
use super::{Activations, Survey, Surveyor};
use crate::eval::Samples;
use crate::input::Input;
use crate::pipeline::{Plan, Recipe};
use crate::project::{PassChoice, Project};
use crate::sync::{both, lock};
use crate::timeline::{Route, Source, Walk, program};

pub struct Measurement<'a> {
    pub route: &'a Route,
    /// Of each state up to the one that is measured, unless its IR could not be read.
    pub surveys: &'a [Option<Arc<Survey>>],
    /// A file that takes the place of the route's own float state.
    pub float: Option<&'a FloatModel>,
    pub reach: &'a dyn Fn(usize) -> Result<Walk>,
}

/// The two models of a measurement, ready to be exported.
pub struct Models<'a> {
    quantized: Model,
    float: Model,
    source: &'a Source,
    samples: &'a Samples,
}

impl<'a> Measurement<'a> {
    /// `None` if there are no samples, or nothing is quantized.
    pub fn measure(&self) -> Result<Option<Activations>> {
        self.models()?.map(Models::measure).transpose()
    }

    /// The first half of [`Self::measure`].
    pub fn models(&self) -> Result<Option<Models<'a>>> {
        let (state, source) = (self.surveys.len() - 1, &self.route.source);
        let survey_of = |state: usize| self.surveys[state].clone().context("its IR cannot be read");
        let survey = survey_of(state)?;
        let Some(samples) = source.samples.as_ref().filter(|_| !survey.tensors.is_empty()) else {
            return Ok(None);
        };
        let walk = (self.reach)(state)?;
        let (float, float_survey) = match self.float {
            Some(file) => {
                let mut float = file.load(&walk)?;
                let feed = samples.feed(&float.entry_point()?, true)?;
                if let Some(shapes) = feed.shapes() {
                    program::specialize(&mut float, &shapes)?;
                }
                let survey = Surveyor::default().survey(&mut float, 0)?;
                (float, survey)
            }
            None => {
                let state = survey
                    .float_state()
                    .context("the input is quantized already; name its float model with --float")?;
                ((self.reach)(state)?, survey_of(state)?)
            }
        };
        let (quantized, float) =
            both(|| Model::new(walk, survey), || Model::new(float, float_survey));
        Ok(Some(Models { quantized: quantized?, float: float?, source, samples }))
    }
}

impl Models<'_> {
    /// A copy of this walk is quick to export, since the exporter is loaded.
    pub fn quantized_walk(&mut self) -> &mut Walk {
        &mut self.quantized.walk
    }

    pub fn measure(self) -> Result<Activations> {
        activations::measure(self.quantized, self.float, self.source, self.samples)
    }
}

/// The model that an input which is quantized already came from. It is read when it is first needed.
pub struct FloatModel {
    path: PathBuf,
    source: Mutex<Option<Source>>,
}

impl FloatModel {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), source: Mutex::default() }
    }

    /// A walk that holds it, with the cancel token of `owner`. A SavedModel is first frozen and
    /// converted as the owner's module was, so that its layers have twins there.
    pub(super) fn load(&self, owner: &Walk) -> Result<Walk> {
        let read = || {
            anyhow::Ok(
                Project::new(Arc::new(Input::read(&self.path)?), &PassChoice::default())?.source(0),
            )
        };
        let mut known = lock(&self.source);
        let source = known.take().map_or_else(read, Ok)?;
        let source = known.insert(source);
        let mut walk = owner.sibling(source.engine)?;
        let unusable = || format!("cannot use {}", self.path.display());
        let loaded = walk.load(source, false);
        if !loaded.succeeded() {
            return Err(loaded.into_error().context(unusable()));
        }
        let module = walk.inventory()?;
        if module.is_saved_model && !module.is_tflite_file {
            let is_tflite =
                owner.loaded_inventory.iter().any(|input| input.by_dialect().contains_key("tfl"));
            let recipe = Recipe::built_in(if is_tflite { "tflite" } else { "tf-functions" })?;
            let plan = Plan::continuing(&walk.engines, source.engine, &recipe, &module)?;
            program::run_unseen(&mut walk, source, plan).with_context(unusable)?;
        }
        Ok(walk)
    }
}
