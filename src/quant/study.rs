//! Chooses the float model that a state is measured against.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::activations::{self, Model};
use super::{Activations, Survey, Surveyor};
use crate::input::Input;
use crate::timeline::{PassChoice, Project, Route, Walk};

pub struct Study<'a> {
    pub route: &'a Route,
    /// Of each state up to the one that is measured, unless its IR could not be read.
    pub surveys: &'a [Option<Arc<Survey>>],
    /// A file that takes the place of the route's own float state.
    pub float: Option<&'a Path>,
    pub reach: &'a dyn Fn(usize) -> Result<Walk>,
}

impl Study<'_> {
    /// `None` if there are no samples, or nothing is quantized.
    pub fn measure(&self) -> Result<Option<Activations>> {
        let (state, source) = (self.surveys.len() - 1, &self.route.source);
        let survey_of = |state: usize| self.surveys[state].clone().context("its IR cannot be read");
        let survey = survey_of(state)?;
        let Some(samples) = source.samples.as_ref().filter(|_| !survey.tensors.is_empty()) else {
            return Ok(None);
        };
        let walk = (self.reach)(state)?;
        let float = match self.float {
            Some(path) => {
                let mut float = load(path, &walk)?;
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
        activations::measure(Model(walk, &survey), Model(float.0, &float.1), source, samples)
            .map(Some)
    }
}

/// A walk that holds another file, on the leash of `owner`.
pub fn load(path: &Path, owner: &Walk) -> Result<Walk> {
    let project = Project::new(Arc::new(Input::read(path)?), &PassChoice::default())?;
    let mut walk = owner.sibling(project.engine)?;
    match walk.load(&project.source(0), false) {
        loaded if loaded.succeeded() => Ok(walk),
        loaded => Err(loaded.into_error().context(format!("cannot use {}", path.display()))),
    }
}
