//! Runs programs on samples. Their values stay here, and only sums of them go back.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use passwalk::engine::protocol::{Errors, Extent, Program, Sample, Tensor, Trial};

use crate::edge::runtimes::{self, Runner};

/// Sums are kept in this many lanes, so that the compiler can use vector instructions.
const LANES: usize = 16;
/// Short enough that sums in single precision lose nothing that shows.
const RUN: usize = LANES * 64;

#[derive(Default)]
pub struct Programs(Vec<(&'static Program, Runner)>);

impl Programs {
    pub fn open(&mut self, program: Arc<Program>) -> Result<()> {
        // A runtime reads the code for as long as it lives.
        let program: &Program = Box::leak(Box::new(program));
        self.0.push((program, runtimes::open(program)?));
        Ok(())
    }

    /// With inputs and results as the program stores them.
    pub fn call(&mut self, program: usize, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        (self.0.get_mut(program).context("no such program is open")?.1)(inputs)
    }

    /// The real values of the inputs as the program got them, then of its results.
    pub fn values(&mut self, program: usize, real: &[&Tensor]) -> Result<Vec<Tensor>> {
        let ports = self.0.get(program).context("no such program is open")?.0;
        let stored: Vec<_> =
            ports.inputs.iter().zip(real).map(|(port, real)| port.encode(real)).collect();
        let results = self.call(program, &stored.iter().map(|own| &**own).collect::<Vec<_>>())?;
        let all = stored.into_iter().map(|own| own.into_owned()).chain(results);
        let ports = ports.inputs.iter().chain(&ports.results);
        Ok(ports.zip(all).map(|(port, stored)| port.decode(stored)).collect())
    }

    pub fn extents(&mut self, samples: &[Sample]) -> Result<Vec<Extent>> {
        let mut extents = Vec::new();
        for sample in samples {
            let values = self.values(0, &sample.iter().collect::<Vec<_>>())?;
            extents.resize(values.len(), Extent::EMPTY);
            extents.iter_mut().zip(&values).for_each(|(all, own)| all.add(extent(&own.singles())));
        }
        Ok(extents)
    }

    /// For each pair: the layer alone, and with all that came before it.
    pub fn errors(&mut self, trial: &Trial, samples: Vec<Sample>) -> Result<Vec<[Errors; 2]>> {
        let mut sums = vec![[Errors::default(); 2]; trial.pairs.len()];
        for sample in samples {
            let ports = &self.0.first().context("no program is open")?.0.inputs;
            let real: Sample =
                ports.iter().zip(sample).map(|(port, own)| port.decode(own)).collect();
            let mut inputs: Vec<&Tensor> = real.iter().collect();
            let (quantized, float) = (self.values(0, &inputs)?, self.values(1, &inputs)?);
            inputs.extend(trial.fed.iter().map(|&fed| &quantized[fed]));
            let cut = self.call(2, &inputs)?;
            for (at, &(own, other)) in trial.pairs.iter().enumerate() {
                let own = quantized[own].singles();
                let alone = other.checked_sub(real.len()).map_or(&float[other], |at| &cut[at]);
                for (sum, real) in sums[at].iter_mut().zip([alone, &float[other]]) {
                    let (row, real) = (real.shape.last().copied(), real.singles());
                    ensure!(real.len() == own.len(), "the two models differ in a layer's shape");
                    sum.add(&compare(&real, &own));
                    if let Some(row @ 2..) = row.filter(|_| at >= trial.first_output) {
                        sum.add(&compare_choices(&real, &own, row as usize));
                    }
                }
            }
        }
        Ok(sums)
    }
}

fn extent(values: &[f32]) -> Extent {
    let (mut low, mut high) = ([f32::INFINITY; LANES], [f32::NEG_INFINITY; LANES]);
    let mut not_finite = [0u32; LANES];
    let mut add = |lane: usize, value: f32| {
        let is_finite = value.abs() < f32::INFINITY;
        low[lane] = if is_finite & (value < low[lane]) { value } else { low[lane] };
        high[lane] = if is_finite & (value > high[lane]) { value } else { high[lane] };
        not_finite[lane] += u32::from(!is_finite);
    };
    let (whole, rest) = values.as_chunks::<LANES>();
    whole.iter().for_each(|chunk| (0..LANES).for_each(|lane| add(lane, chunk[lane])));
    rest.iter().for_each(|&value| add(0, value));
    let mut all = Extent::EMPTY;
    for lane in 0..LANES {
        all.add(Extent { range: [low[lane], high[lane]], not_finite: not_finite[lane].into() });
    }
    all
}

fn compare(real: &[f32], stand_in: &[f32]) -> Errors {
    let mut all = Errors::default();
    for (real, stand_in) in real.chunks(RUN).zip(stand_in.chunks(RUN)) {
        match compare_in_lanes(real, stand_in) {
            Some(errors) => all.add(&errors),
            None => (real.iter().zip(stand_in))
                .for_each(|(&real, &stand_in)| all.add_pair(real.into(), stand_in.into())),
        }
    }
    all
}

/// `None` unless they fill the lanes, and their squares are in the range of single precision.
fn compare_in_lanes(real: &[f32], stand_in: &[f32]) -> Option<Errors> {
    let (chunks, []) = real.as_chunks::<LANES>() else { return None };
    let [mut signal, mut other, mut noise, mut largest] = [[0f32; LANES]; 4];
    for (real, stand_in) in chunks.iter().zip(stand_in.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            let error = (real[lane] - stand_in[lane]).abs();
            signal[lane] += real[lane] * real[lane];
            other[lane] += stand_in[lane] * stand_in[lane];
            noise[lane] += error * error;
            largest[lane] = if error > largest[lane] { error } else { largest[lane] };
        }
    }
    let sums = [signal, other, noise].map(|lanes| lanes.into_iter().map(f64::from).sum::<f64>());
    let ([signal, stand_in, noise], largest) = (sums, largest.into_iter().fold(0.0, f32::max));
    (sums.iter().all(|sum| sum.is_finite()) && (largest == 0.0 || largest > 1e-15)).then(|| {
        Errors {
            count: real.len() as u64,
            signal,
            stand_in,
            noise,
            largest: largest.into(),
            ..Errors::default()
        }
    })
}

fn compare_choices(real: &[f32], stand_in: &[f32], row: usize) -> Errors {
    let choice = |row: &[f32]| (0..row.len()).rev().max_by(|&a, &b| row[a].total_cmp(&row[b]));
    let rows = real.chunks(row).zip(stand_in.chunks(row));
    let same = rows.filter(|(real, stand_in)| choice(real) == choice(stand_in)).count();
    Errors { same_choices: [same as u64, (real.len() / row) as u64], ..Errors::default() }
}
