//! Sums the error of each layer of a quantized model against its float model.

use anyhow::{Context, Result};
use passwalk::engine::protocol::{Depth, Place, Sample, Tally, Trial};
use passwalk::numerics::{POOR, Tensor, compare, slices};

use crate::running::programs::Programs;

/// A spot check runs the first sample of a batch, and any whose values take fewer bytes than this.
const SMALL_SAMPLE: usize = 1 << 18;

/// The real values of one sample.
struct Values {
    sample: Sample,
    programs: Vec<ProgramValues>,
}

#[derive(Default)]
struct ProgramValues {
    /// Empty if the program took them as they were.
    inputs: Vec<Tensor>,
    results: Vec<Tensor>,
}

impl Programs {
    pub fn errors(&mut self, trial: &Trial, samples: Vec<Sample>) -> Result<Vec<Tally>> {
        let mut tallies = vec![Tally::default(); trial.probes.len()];
        for (index, sample) in samples.into_iter().enumerate() {
            let ports = self.program(0)?.inputs.iter();
            let sample = ports.zip(sample).map(|(port, stored)| port.decode(stored)).collect();
            let (mut values, mut is_checked) = (Values { sample, programs: Vec::new() }, true);
            for (program, run) in trial.runs.iter().enumerate() {
                if run.is_spot_check && index > 0 && values.bytes() > SMALL_SAMPLE {
                    is_checked = false;
                    values.programs.push(ProgramValues::default());
                    continue;
                }
                let inputs = run.inputs.iter().map(|&place| values.get(place));
                let made = self.real_values(program, &inputs.collect::<Result<Vec<_>>>()?)?;
                values.programs.push(made);
            }
            for (probe, tally) in trial.probes.iter().zip(&mut tallies) {
                if is_checked || !probe.is_spot_check {
                    let (real, stand_in) = (values.get(probe.real)?, values.get(probe.stand_in)?);
                    tally.add(&examine(real, stand_in, probe.depth));
                }
            }
        }
        Ok(tallies)
    }

    /// A program that takes and gives real values is spared a copy of each input.
    fn real_values(&mut self, program: usize, inputs: &[&Tensor]) -> Result<ProgramValues> {
        let ports = self.program(program)?;
        let fits = ports.inputs.iter().zip(inputs).all(|(port, real)| port.element == real.element);
        if fits && ports.results.iter().all(|port| port.scheme.is_none()) {
            return Ok(ProgramValues { inputs: Vec::new(), results: self.call(program, inputs)? });
        }
        let mut inputs = self.values(program, inputs)?;
        let results = inputs.split_off(ports.inputs.len());
        Ok(ProgramValues { inputs, results })
    }
}

impl Values {
    fn get(&self, place: Place) -> Result<&Tensor> {
        let found = match place {
            Place::Sample(index) => self.sample.get(index),
            Place::Input { program, index } => {
                self.programs[program].inputs.get(index).or(self.sample.get(index))
            }
            Place::Result { program, index } => self.programs[program].results.get(index),
        };
        found.context("a program gave fewer results than its function has")
    }

    fn bytes(&self) -> usize {
        let results = self.programs.iter().flat_map(|program| &program.results);
        results.map(|tensor| tensor.data.len()).sum()
    }
}

fn examine(real: &Tensor, stand_in: &Tensor, depth: Depth) -> Tally {
    let mut tally = Tally { samples: 1, ..Tally::default() };
    // A pass may add or drop an axis of size 1, which moves no value.
    let sizes =
        |tensor: &Tensor| Vec::from_iter(tensor.shape.iter().copied().filter(|&size| size != 1));
    if sizes(real) != sizes(stand_in) {
        return Tally { misshapen_samples: 1, ..tally };
    }
    if depth == Depth::Integers {
        for (real, stand_in) in real.values().zip(stand_in.values()) {
            tally.agreeing += u64::from(real == stand_in);
            tally.choices += 1;
        }
        return tally;
    }
    let (shape, real, stand_in) = (&stand_in.shape, real.singles(), stand_in.singles());
    tally.errors = compare(&real, &stand_in);
    if depth != Depth::Sums && !real.is_empty() {
        tally.axes = slices(&real, &stand_in, if shape.is_empty() { &[1] } else { shape });
        tally.axes[0].iter().for_each(|slice| tally.whole.add(slice));
        tally.poor_samples = u64::from(tally.errors.merit() < POOR);
    }
    match depth {
        Depth::Layer { limits: Some([low, high]) }
            if tally.whole.real[0] < low || tally.whole.real[1] > high =>
        {
            let beyond =
                real.iter().zip(&*stand_in).filter(|(real, _)| **real < low || **real > high);
            let noises = beyond.map(|(real, stand_in)| f64::from(real - stand_in).powi(2));
            tally.clipped_noise = noises.filter(|noise| noise.is_finite()).sum();
        }
        Depth::Output => {
            if let Some(&row @ 2..) = shape.last() {
                tally.agreeing = same_choices(&real, &stand_in, row as usize);
                tally.choices = real.len() as u64 / row;
            }
        }
        _ => {}
    }
    tally
}

fn same_choices(real: &[f32], stand_in: &[f32], row: usize) -> u64 {
    let choice = |row: &[f32]| (0..row.len()).rev().max_by(|&a, &b| row[a].total_cmp(&row[b]));
    let rows = real.chunks(row).zip(stand_in.chunks(row));
    rows.filter(|(real, stand_in)| choice(real) == choice(stand_in)).count() as u64
}
