//! Runs programs on samples. Their values stay here, and only sums of them go back.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use passwalk::engine::protocol::{Extent, Program, Runtime, Sample};
use passwalk::numerics::{LANES, Tensor};

use crate::edge::runtimes::{self, Runner};
use crate::running::litert::Litert;

#[derive(Default)]
pub struct Programs {
    open: Vec<(&'static Program, Runner)>,
    litert: Option<Rc<RefCell<Litert>>>,
}

impl Programs {
    pub fn attach(&mut self, litert: Litert) {
        self.litert = Some(Rc::new(RefCell::new(litert)));
    }

    pub fn litert(&self) -> Result<Rc<RefCell<Litert>>> {
        self.litert.clone().context("this worker has no LiteRT")
    }

    pub fn open(&mut self, program: Arc<Program>) -> Result<()> {
        runtimes::keep_freed_memory();
        // A runtime reads the code for as long as it lives.
        let program: &Program = Box::leak(Box::new(program));
        let runner = match &program.runtime {
            Runtime::Xla => runtimes::xla::open(program)?,
            Runtime::Native(symbol) => runtimes::native::open(program, symbol)?,
            Runtime::Tflite(signature) => {
                let (litert, model) = (self.litert()?, self.open.len());
                litert.borrow_mut().open(model, &program.code, program.kernels)?;
                Box::new(move |inputs: &[&Tensor]| {
                    litert.borrow_mut().run(model, signature.as_ref(), inputs)
                })
            }
        };
        self.open.push((program, runner));
        Ok(())
    }

    pub fn program(&self, program: usize) -> Result<&'static Program> {
        Ok(self.open.get(program).context("no such program is open")?.0)
    }

    /// Runs a program. The inputs and the results are in the types that the program stores.
    pub fn call(&mut self, program: usize, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        (self.open.get_mut(program).context("no such program is open")?.1)(inputs)
    }

    /// The real values of the inputs as the program got them, then of its results.
    pub fn values(&mut self, program: usize, real: &[&Tensor]) -> Result<Vec<Tensor>> {
        let ports = self.program(program)?;
        let stored: Vec<_> =
            ports.inputs.iter().zip(real).map(|(port, real)| port.encode(real)).collect();
        let results =
            self.call(program, &stored.iter().map(|input| &**input).collect::<Vec<_>>())?;
        let all = stored.into_iter().map(|input| input.into_owned()).chain(results);
        let ports = ports.inputs.iter().chain(&ports.results);
        Ok(ports.zip(all).map(|(port, stored)| port.decode(stored)).collect())
    }

    pub fn extents(&mut self, samples: &[Sample]) -> Result<Vec<Extent>> {
        let mut extents = Vec::new();
        for sample in samples {
            let values = self.values(0, &sample.iter().collect::<Vec<_>>())?;
            extents.resize(values.len(), Extent::EMPTY);
            extents
                .iter_mut()
                .zip(&values)
                .for_each(|(all, value)| all.add(extent(&value.singles())));
        }
        Ok(extents)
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
