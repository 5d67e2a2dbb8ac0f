//! Runs each step's module on the same samples, and finds the first whose outputs differ.

use anyhow::{Context, Result};

use crate::engine::protocol::{EntryPoint, Parameter, Sample, request};
use crate::engine::{Death, Failure};
use crate::eval::Feed;
use crate::numerics::Tensor;
use crate::sync::both;
use crate::timeline::program::{self, Runner};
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

#[derive(Default)]
pub struct Gap {
    pub largest: f64,
    /// How many values are beyond the tolerance, and how many there are.
    pub beyond: [u64; 2],
    /// The value that is furthest beyond it, or how the shapes differ.
    pub worst: Option<String>,
    excess: f64,
}

pub struct Search<'a> {
    route: &'a Route,
    tolerance: Tolerance,
    /// As the function last described itself. In the LLVM dialect it no longer does.
    entry: EntryPoint,
    pub feed: Feed,
    reference: Option<Runner>,
    /// For the input, and for each step that changed the module.
    pub verdicts: Vec<(usize, Verdict)>,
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
        Ok(Self { route, tolerance, entry, feed, reference: None, verdicts: Vec::new() })
    }

    /// Goes on until a step diverges or fails. `seen` gets each step's outcome.
    pub fn run(
        &mut self,
        walk: &mut Walk,
        mut seen: impl FnMut(usize, &Outcome) -> Result<()>,
    ) -> Result<()> {
        self.judge(walk, 0)?;
        for state in 1..=self.route.last_state() {
            let is_pass = self.route.step(state).is_some_and(|step| step.export().is_none());
            let Some(outcome) = is_pass.then(|| walk.run(self.route, state)).flatten() else {
                continue;
            };
            seen(state, &outcome)?;
            if outcome.succeeded() && outcome.report.changed {
                self.judge(walk, state)?;
            }
            if !outcome.succeeded() || self.first().is_some() {
                break;
            }
        }
        Ok(())
    }

    /// The state that diverges, and the last before it that is known not to.
    pub fn first(&self) -> Option<(usize, usize, &Gap)> {
        let mut run = self.verdicts.iter().rev().filter(|own| !matches!(own.1, Verdict::NotRun(_)));
        match run.next()? {
            (state, Verdict::Compared(gap)) if gap.worst.is_some() => {
                Some((*state, run.next()?.0, gap))
            }
            _ => None,
        }
    }

    /// Whether a step was compared, or the input ran and no step changed it.
    pub fn has_answer(&self) -> bool {
        matches!(self.verdicts[..], [(_, Verdict::Reference)])
            || self.verdicts.iter().any(|own| matches!(own.1, Verdict::Compared(_)))
    }

    fn judge(&mut self, walk: &mut Walk, state: usize) -> Result<()> {
        let verdict =
            self.evaluate(walk).unwrap_or_else(|error| Verdict::NotRun(format!("{error:#}")));
        if walk.cancel_token().is_cancelled() {
            return Err(Failure::Died(Death::Interrupted, String::new()).into());
        }
        self.verdicts.push((state, verdict));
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
            let (first, own) = both(
                || self.reference.as_mut().map(|reference| outputs(reference, sample.clone())),
                || outputs(&mut runner, sample.clone()),
            );
            let own = own?;
            if let Some(first) = first {
                gap.add(&first?, &own, &self.entry.results, self.tolerance, number);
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
        own: &[Tensor],
        names: &[Parameter],
        tolerance: Tolerance,
        sample: usize,
    ) {
        let shapes = |all: &[Tensor]| Vec::from_iter(all.iter().map(|own| own.shape.clone()));
        if shapes(first) != shapes(own) {
            let text = format!(
                "the outputs have the shapes {:?}, and had {:?}",
                shapes(own),
                shapes(first)
            );
            (self.worst, self.excess, self.largest) = (Some(text), f64::INFINITY, f64::INFINITY);
            return;
        }
        for (output, (first, own)) in first.iter().zip(own).enumerate() {
            if first == own {
                self.beyond[1] += own.shape.iter().product::<u64>();
                continue;
            }
            // Integers count things, and wide ones do not fit a double.
            let is_exact = first.element == own.element && !own.element.is_float();
            let bits =
                first.data.chunks(first.element.bytes()).zip(own.data.chunks(own.element.bytes()));
            for (at, ((was, is), bits)) in first.values().zip(own.values()).zip(bits).enumerate() {
                let is_same = if is_exact {
                    bits.0 == bits.1
                } else {
                    was == is || (was.is_nan() && is.is_nan())
                };
                self.beyond[1] += 1;
                if is_same {
                    continue;
                }
                let gap =
                    Some((was - is).abs()).filter(|gap| !gap.is_nan()).unwrap_or(f64::INFINITY);
                let allowed = tolerance.absolute + tolerance.relative * was.abs();
                let excess =
                    if is_exact || gap.is_infinite() { gap.max(1.0) } else { gap - allowed };
                self.largest = self.largest.max(gap);
                self.beyond[0] += u64::from(excess > 0.0);
                if excess > self.excess {
                    let text = |value: f64| {
                        if own.element.bytes() > 4 || is_exact {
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
