//! Sums the error of each layer of a quantized model against its float model.

use anyhow::{Result, ensure};
use passwalk::engine::protocol::{Errors, Sample, Tensor, Trial};

use crate::programs::{LANES, Programs};

/// Short enough that sums in single precision lose nothing that shows.
const RUN: usize = LANES * 64;

impl Programs {
    /// For each pair: the layer alone, and with all that came before it.
    pub fn errors(&mut self, trial: &Trial, samples: Vec<Sample>) -> Result<Vec<[Errors; 2]>> {
        let mut sums = vec![[Errors::default(); 2]; trial.pairs.len()];
        for sample in samples {
            let ports = &self.program(0)?.inputs;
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
