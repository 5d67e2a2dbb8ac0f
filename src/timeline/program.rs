//! Takes a module to a program, and runs that on samples in workers of its own.

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::{Context, Result};

use super::{Outcome, Route, Source, Walk};
use crate::engine::protocol::{
    EntryPoint, Kernels, LitertJob, Parameter, Program, Request, Rewiring, Runtime, Sample,
    SignatureCall, Target, request,
};
use crate::engine::{Ability, Engine, EngineSpec, Failure, MLIR, TENSORFLOW};
use crate::eval::{self, Feed};
use crate::export::{self, ExportStep, Format, Product};
use crate::pipeline::{Action, Plan, Step};

/// A batch ends at either. They do not depend on the machine, so neither do the sums.
const BATCH_SAMPLES: usize = 5;
const BATCH_BYTES: usize = 1 << 20;
const MOST_RUNNERS: usize = 4;
/// Each runner holds the programs several times over.
const CODE_BUDGET: usize = 512 << 20;

/// The export whose runtime can run a walk's module.
pub fn export_for(walk: &mut Walk) -> Result<ExportStep> {
    let target = Target { is_for_running: true, ..Target::default() };
    Ok(ExportStep { format: eval::format_for(&walk.inventory()?), target })
}

/// A copy to spoil. Text goes to an engine that knows its dialects.
pub fn live_copy(walk: &mut Walk) -> Result<Walk> {
    let mut copy = walk.copy()?;
    if !copy.worker.engine.can(Ability::HoldOps) {
        copy.enter(EngineSpec::for_dialects(&walk.inventory()?.dialects()))?;
    }
    Ok(copy)
}

/// Spares each later copy of the walk the exporter's start-up. It loads dialects, which some passes
/// act on, so a walk whose results are shown must not do this.
pub fn load_exporter(walk: &mut Walk) -> Result<()> {
    let is_tflite = export_for(walk)?.format == Format::Tflite;
    if is_tflite && walk.worker.engine.can(Ability::HandleModels) {
        walk.ask(request::LoadTfliteExporter)?;
    }
    Ok(())
}

pub fn rewired(mut walk: Walk, rewiring: Rewiring, source: &Source) -> Result<Program> {
    walk.ask(request::Rewire(rewiring))?;
    let entry = walk.ask(request::EntryPoint)?;
    compile(walk, source, &entry)
}

/// Leaves one function to run, which starts from the saved values of a model's variables.
pub fn keep_only_entry(walk: &mut Walk) -> Result<()> {
    if walk.worker.engine.can(Ability::HandleModels) {
        walk.ask(request::KeepOnlyEntry)
    } else {
        Ok(())
    }
}

/// XLA and the compilers after it need every size, where LiteRT takes them from each call.
pub fn specialize(walk: &mut Walk, shapes: &[Vec<u64>]) -> Result<()> {
    let is_needed = eval::format_for(&walk.inventory()?) == Format::Stablehlo
        && walk.worker.engine.can(Ability::HandleModels)
        && walk.entry_point()?.has_unknown_sizes();
    if is_needed {
        let shapes = shapes.iter().map(|shape| shape.iter().copied().map(Some).collect());
        walk.ask(request::Specialize(shapes.collect()))?;
    }
    Ok(())
}

/// A .tflite as it is on disk. `walk` holds it as it was imported.
pub fn of_original(walk: &mut Walk, source: &Source) -> Result<Option<Program>> {
    let Some(file) = source.original_tflite() else { return Ok(None) };
    let entry = walk.entry_point()?;
    let names = |all: &[Parameter]| all.iter().map(|parameter| parameter.name.clone()).collect();
    let call =
        |key| SignatureCall { key, inputs: names(&entry.inputs), results: names(&entry.results) };
    let program = assemble(walk, Format::Tflite, file.to_vec(), &entry, source.kernels)?;
    Ok(Some(Program { runtime: Runtime::Tflite(entry.signature.clone().map(call)), ..program }))
}

/// Lowers and exports without showing the steps. `entry` is as the function last described itself.
pub fn compile(mut walk: Walk, source: &Source, entry: &EntryPoint) -> Result<Program> {
    eval::ports(entry)?;
    keep_only_entry(&mut walk)?;
    let (export, module) = (export_for(&mut walk)?, walk.inventory()?);
    let (format, mut plan) =
        (export.format, Plan::lowering(&walk.engines, export.lowered_as(), &module)?);
    plan.steps.push(Step::new(Action::Export(export)));
    let product = run_unseen(&mut walk, source, plan)?.context("the export made nothing")?;
    assemble(&mut walk, format, product.bytes, entry, source.kernels)
}

/// Takes steps that the user does not see. Returns what the last of them made.
pub fn run_unseen(walk: &mut Walk, source: &Source, plan: Plan) -> Result<Option<Product>> {
    walk.prepare(&plan)?;
    let route = Route::new(source.clone(), plan);
    let advanced = walk.advance(&route, 1..=route.last_state());
    Ok(advanced.map_err(|failed| failed.outcome.into_error())?.product)
}

/// `walk` holds the module that was exported.
pub fn assemble(
    walk: &mut Walk,
    format: Format,
    code: Vec<u8>,
    entry: &EntryPoint,
    kernels: Kernels,
) -> Result<Program> {
    // Lowering finds shapes, and loses scales.
    let lowered: EntryPoint = walk.ask(request::EntryPoint).unwrap_or_else(|_| entry.clone());
    let [mut inputs, mut results] = eval::ports(&lowered)?;
    let written = eval::ports(entry).unwrap_or_default();
    for (ports, written) in [&mut inputs, &mut results].into_iter().zip(written) {
        for (port, written) in ports.iter_mut().zip(written) {
            port.scheme = port.scheme.take().or(written.scheme);
        }
    }
    let runtime = match format {
        Format::Tflite => Runtime::Tflite(None),
        Format::Stablehlo => Runtime::Xla,
        _ => Runtime::Native(
            export::c_symbol(&mut walk.worker, &lowered.name)?
                .context("C cannot call the entry function")?,
        ),
    };
    let is_stateful = walk.inventory()?.ops.contains_key("tfl.assign_variable");
    Ok(Program { runtime, kernels, is_stateful, code: code.into(), inputs, results })
}

/// A worker, and the programs that it has yet to open.
pub struct Runner(Walk, Vec<Arc<Program>>);

impl Runner {
    pub fn start(owner: &Walk, programs: &[Arc<Program>]) -> Result<Self> {
        let is_native =
            programs.iter().all(|program| matches!(program.runtime, Runtime::Native(_)));
        let engine = if is_native { &MLIR } else { &TENSORFLOW };
        let Self(walk, _) = match programs.iter().any(|program| program.is_tflite()) {
            true => Self::with_litert(owner, engine)?,
            false => Self(owner.sibling(engine)?, Vec::new()),
        };
        Ok(Self(walk, programs.into()))
    }

    pub fn with_litert(owner: &Walk, engine: Engine) -> Result<Self> {
        let mut walk = owner.sibling(engine)?;
        owner.engines.attach_litert(&mut walk.worker)?;
        Ok(Self(walk, Vec::new()))
    }

    /// The model that the job makes, if it makes one.
    pub fn perform(&mut self, job: LitertJob) -> Result<Vec<u8>> {
        Ok(self.0.ask(request::Litert(job))?.into_vec())
    }

    pub fn ask<'a, R: Request<'a>>(&mut self, request: R) -> Result<R::Answer> {
        let Self(walk, unopened) = self;
        let opened = unopened.drain(..).try_for_each(|program| walk.ask(request::Open(program)));
        opened.and_then(|()| walk.ask(request)).map_err(|error| match error.downcast_ref() {
            Some(Failure::Died(..)) => Outcome::of_error("the program", &error).into_error(),
            _ => error,
        })
    }
}

/// Has every batch of samples answered, several at a time, and gives `merge` the answers in order.
pub fn run_on<R: Request<'static, Answer: Send>>(
    owner: &Walk,
    programs: &[Arc<Program>],
    feed: &Feed,
    request: impl Fn(Vec<Sample>) -> R + Sync,
    mut merge: impl FnMut(R::Answer),
) -> Result<()> {
    let size: usize = programs.iter().map(|program| program.code.len()).sum();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // A model with state must see every sample, in order.
    let most = if programs.iter().any(|program| program.is_stateful) { 1 } else { MOST_RUNNERS };
    let width = cores.min(CODE_BUDGET / size.max(1)).clamp(1, most);
    let cancel_token = owner.cancel_token();
    cancel_token.count(0, feed.count);
    let fed = thread::scope(|scope| {
        // Each runner has a batch in hand and one waiting, and its answers are taken in turn.
        let (mut lines, mut waiting) = (Vec::new(), VecDeque::new());
        let (mut batch, mut bytes, mut seen, mut turn) = (Vec::new(), 0, 0, 0);
        feed.for_each(|sample| {
            seen += 1;
            bytes += sample.iter().map(|input| input.data.len()).sum::<usize>();
            batch.push(sample);
            if batch.len() < BATCH_SAMPLES && bytes < BATCH_BYTES && seen < feed.count {
                return Ok(());
            }
            if turn == lines.len() {
                let ((give, batches), (answer, take)) = (mpsc::channel(), mpsc::channel());
                let (mut runner, request) = (Runner::start(owner, programs)?, &request);
                scope.spawn(move || {
                    batches
                        .iter()
                        .try_for_each(|batch| answer.send(runner.ask(request(batch))).ok())
                });
                lines.push((give, take));
            }
            let _ = lines[turn].0.send(std::mem::take(&mut batch));
            waiting.push_back((turn, seen));
            (bytes, turn) = (0, (turn + 1) % width);
            while (waiting.len() >= 2 * width || seen == feed.count)
                && let Some((line, done)) = waiting.pop_front()
            {
                merge(lines[line].1.recv()??);
                cancel_token.count(done, feed.count);
            }
            Ok(())
        })
    });
    cancel_token.count(feed.count, feed.count);
    fed
}
