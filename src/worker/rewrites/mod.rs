//! Traces one pass. The worker answers from wherever the pass has got to, and then exits.

mod clock;
mod recorder;

use anyhow::Result;
use melior::ir::operation::OperationLike;
use passwalk::engine::messages::is_illegal_op;
use passwalk::engine::protocol::{Ending, IllegalOp, Trace, TraceJob};

use crate::edge::compiler::Compiler;
use crate::edge::editing::{definer, walk};
use crate::edge::ops::{address_of, text_of};
use crate::edge::tracing::run_traced;
use crate::ir::describe;
use crate::session::Session;
use clock::Clock;
use recorder::Recorder;

/// Traces a pass. If it is stopped early, the trace goes to `answer`, which does not return.
pub fn trace(
    session: &mut Session,
    compiler: &Compiler,
    job: &TraceJob,
    answer: &dyn Fn(Trace),
) -> Result<Trace> {
    let manager = session.manager(compiler, &job.call, job.part)?.0;
    let mut recorder = Recorder::new(Clock::start(session, job, answer));
    let succeeded = run_traced(&mut recorder, &manager, Recorder::see);
    recorder.clock.trace.last_moment = recorder.clock.tick();
    if !succeeded {
        let accused = accuse(&mut recorder);
        let clock = &mut recorder.clock;
        let is_valid = clock.session.module.root.verify();
        clock.trace.ending = if is_valid { Ending::Failed } else { Ending::LeftInvalidIr };
        clock.trace.accused = accused;
    }
    Ok(recorder.clock.trace)
}

fn accuse(recorder: &mut Recorder) -> Option<IllegalOp> {
    let last_old_id = recorder.clock.take_census();
    let session = &*recorder.clock.session;
    let mut errors = session.diagnostics.take([&session.census; 2]);
    errors.retain(|said| said.is_error());
    let (error, id) = errors.iter().find_map(|error| Some((error, error.op_ids[1]?)))?;
    let address = session.census.ops.iter().find(|op| op.id == id)?.address;
    let mut accused = None;
    session.module.for_each_op(|op| {
        if address_of(op) == address {
            let describe::OpTypes { operands, results } = describe::types(op);
            let mut within = Vec::new();
            walk(op, |inner| within.push(inner));
            let mut near = within.into_iter().chain(op.operands().filter_map(definer));
            accused = Some(IllegalOp {
                name: text_of(op.name()),
                id: Some(id).filter(|&id| id <= last_old_id),
                operands,
                results,
                is_illegal: is_illegal_op(&error.message),
                touched: near.find_map(|op| recorder.touched.get(&address_of(op)).copied()),
            });
        }
    });
    accused
}
