//! Runs each step's module on the same samples, and finds the first whose outputs differ.

use anyhow::{Context, Result};

use crate::engine::protocol::{EntryPoint, Parameter, Sample, request};
use crate::engine::{Death, Failure};
use crate::eval::Feed;
use crate::numerics::Tensor;
use crate::sync::both;
use crate::timeline::program::{self, Runner};
use crate::timeline::stepper::{Stepper, Visit};
use crate::timeline::{Outcome, Route, Walk};

/// An output is within it if |output − first| ≤ absolute + relative × |first|.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

pub enum Verdict {
    /// The first state that could be run, which the others are compared with.
    Reference,
    Compared(Gap),
    NotRun(String),
}

/// What came of running one state.
pub struct Trial {
    pub state: usize,
    pub verdict: Verdict,
}

#[derive(Default)]
pub struct Gap {
    pub largest: f64,
    pub values_beyond_tolerance: u64,
    pub value_count: u64,
    /// The value that is furthest beyond it, or how the shapes differ.
    pub worst: Option<String>,
    excess: f64,
}

pub struct Search<'a> {
    route: &'a Route,
    tolerance: Tolerance,
    /// The entry function when it last described itself, which it no longer does in the LLVM dialect.
    entry: EntryPoint,
    pub feed: Feed,
    reference: Option<Runner>,
    /// There is one for the input, and one for each step that changed the module.
    pub trials: Vec<Trial>,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { absolute: 1e-5, relative: 1e-4 }
    }
}

impl<'a> Search<'a> {
    /// `walk` is at the input.
    pub fn new(walk: &mut Walk, route: &'a Route, tolerance: Tolerance) -> Result<Self> {
        let samples = route.source.samples.as_ref();
        let samples =
            samples.context("the steps need data to run on: give --input X.npy, or --random N")?;
        let entry = program::live_copy(walk)?.entry_point()?;
        let feed = samples.feed(&entry, false)?;
        Ok(Self { route, tolerance, entry, feed, reference: None, trials: Vec::new() })
    }

    /// Goes on until a step diverges or fails. `seen` gets each step's outcome.
    pub fn run(
        &mut self,
        walk: &mut Walk,
        mut seen: impl FnMut(usize, &Outcome) -> Result<()>,
    ) -> Result<()> {
        self.judge(walk, 0)?;
        let mut stepper = Stepper::new(self.route, 1..=self.route.last_state());
        while self.first().is_none()
            && let Some(Visit { state, outcome }) = stepper.visit_by(|route, state| {
                let is_pass = route.step(state).is_some_and(|step| step.export().is_none());
                Ok(is_pass.then(|| walk.run(route, state)).flatten())
            })?
        {
            let Some(outcome) = outcome else { continue };
            seen(state, &outcome)?;
            if outcome.succeeded() && outcome.report.changed {
                self.judge(walk, state)?;
            }
        }
        Ok(())
    }

    /// The state that diverges, and the last before it that is known not to.
    pub fn first(&self) -> Option<(usize, usize, &Gap)> {
        let mut run =
            self.trials.iter().rev().filter(|trial| !matches!(trial.verdict, Verdict::NotRun(_)));
        match run.next()? {
            Trial { state, verdict: Verdict::Compared(gap) } if gap.worst.is_some() => {
                Some((*state, run.next()?.state, gap))
            }
            _ => None,
        }
    }

    /// Whether a step was compared, or the input ran and no step changed it.
    pub fn has_answer(&self) -> bool {
        matches!(self.trials[..], [Trial { verdict: Verdict::Reference, .. }])
            || self.trials.iter().any(|trial| matches!(trial.verdict, Verdict::Compared(_)))
    }

    fn judge(&mut self, walk: &mut Walk, state: usize) -> Result<()> {
        let verdict =
            self.evaluate(walk).unwrap_or_else(|error| Verdict::NotRun(format!("{error:#}")));
        if walk.cancel_token().is_cancelled() {
            return Err(Failure::Died(Death::Interrupted, String::new()).into());
        }
        self.trials.push(Trial { state, verdict });
        Ok(())
    }

    fn evaluate(&mut self, walk: &mut Walk) -> Result<Verdict> {
        let mut copy = program::live_copy(walk)?;
        self.entry = copy.entry_point().unwrap_or_else(|_| self.entry.clone());
        self.feed.shapes().iter().try_for_each(|shapes| program::specialize(&mut copy, shapes))?;
        let compiled = program::compile(copy, &self.route.source, &self.entry)?;
        anyhow::ensure!(
            compiled.inputs.len() == self.feed.width(),
            "it takes other inputs than the input did"
        );
        let mut runner = Runner::start(walk, &[compiled.into()])?;
        let outputs = |runner: &mut Runner, sample: Sample| {
            let inputs = sample.len();
            anyhow::Ok(runner.ask(request::Values(sample))?.split_off(inputs))
        };
        let (mut gap, mut number) = (Gap::default(), 0);
        self.feed.for_each(|sample| {
            number += 1;
            let (first, current) = both(
                || self.reference.as_mut().map(|reference| outputs(reference, sample.clone())),
                || outputs(&mut runner, sample.clone()),
            );
            let current = current?;
            if let Some(first) = first {
                gap.add(&first?, &current, &self.entry.results, self.tolerance, number);
            }
            Ok(())
        })?;
        Ok(match self.reference {
            Some(_) => Verdict::Compared(gap),
            None => {
                self.reference = Some(runner);
                Verdict::Reference
            }
        })
    }
}

impl Gap {
    fn add(
        &mut self,
        first: &[Tensor],
        current: &[Tensor],
        names: &[Parameter],
        tolerance: Tolerance,
        sample: usize,
    ) {
        let shapes = |all: &[Tensor]| Vec::from_iter(all.iter().map(|tensor| tensor.shape.clone()));
        if shapes(first) != shapes(current) {
            let text = format!(
                "the outputs have the shapes {:?}, and had {:?}",
                shapes(current),
                shapes(first)
            );
            (self.worst, self.excess, self.largest) = (Some(text), f64::INFINITY, f64::INFINITY);
            return;
        }
        for (output, (first, current)) in first.iter().zip(current).enumerate() {
            if first == current {
                self.value_count += current.shape.iter().product::<u64>();
                continue;
            }
            // Integers count things, and wide ones do not fit a double.
            let is_exact = first.element == current.element && !current.element.is_float();
            let bits = first
                .data
                .chunks(first.element.bytes())
                .zip(current.data.chunks(current.element.bytes()));
            for (at, ((was, is), bits)) in
                first.values().zip(current.values()).zip(bits).enumerate()
            {
                let is_same = if is_exact {
                    bits.0 == bits.1
                } else {
                    was == is || (was.is_nan() && is.is_nan())
                };
                self.value_count += 1;
                if is_same {
                    continue;
                }
                let gap =
                    Some((was - is).abs()).filter(|gap| !gap.is_nan()).unwrap_or(f64::INFINITY);
                let allowed = tolerance.absolute + tolerance.relative * was.abs();
                let excess =
                    if is_exact || gap.is_infinite() { gap.max(1.0) } else { gap - allowed };
                self.largest = self.largest.max(gap);
                self.values_beyond_tolerance += u64::from(excess > 0.0);
                if excess > self.excess {
                    let text = |value: f64| {
                        if current.element.bytes() > 4 || is_exact {
                            value.to_string()
                        } else {
                            format!("{:?}", value as f32)
                        }
                    };
                    let named = names.get(output).filter(|result| result.is_named);
                    let output = named.map_or(output.to_string(), |result| result.name.clone());
                    let place = format!("sample {sample}, output {output}, element {at}");
                    (self.worst, self.excess) =
                        (Some(format!("{place} was {} and is {}", text(was), text(is))), excess);
                }
            }
        }
    }
}
