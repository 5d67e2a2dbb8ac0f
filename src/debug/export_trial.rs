//! Tries an export on a copy, since only the real lowering and exporter know whether it works.

use anyhow::Result;

use crate::engine::Missing;
use crate::engine::protocol::{Blocker, BlockingOp, Diagnostic, Target};
use crate::export::{ExportStep, Format};
use crate::pipeline::{Action, Plan, Step};
use crate::timeline::{Route, Source, Walk, program};

pub struct ExportFailure {
    /// The pass of the lowering that failed, or the export itself.
    pub step: String,
    pub errors: Vec<Diagnostic>,
}

/// The ops that a format cannot take. If it takes all their kinds, what its export then refuses.
pub fn blockers(walk: &mut Walk, source: &Source, format: Format) -> Result<Vec<Blocker>> {
    let Some(code) = format.code() else { return Ok(Vec::new()) };
    let listed = super::blockers::list(walk, code)?;
    if !listed.is_empty() {
        return Ok(listed);
    }
    Ok(try_export(walk, source, format)?.iter().flat_map(ExportFailure::blockers).collect())
}

/// Lowers and exports as `export` would from the walk's module. `None` if that works.
pub fn try_export(
    walk: &mut Walk,
    source: &Source,
    format: Format,
) -> Result<Option<ExportFailure>> {
    // LLVM's optimizer refuses nothing, and would take most of the time.
    let target = Target { opt_level: format.is_for_llvm().then_some(0), ..Target::default() };
    let export = Step::new(Action::Export(ExportStep { format, target }));
    let mut copy = program::live_copy(walk)?;
    let mut plan = Plan::lowering(&copy.engines.clone(), format, &copy.inventory()?)?;
    copy.prepare(&plan)?;
    plan.steps.push(export);
    let route = Route::new(source.clone(), plan);
    let Err(failed) = copy.advance(&route, 1..=route.last_state()) else { return Ok(None) };
    failed.outcome.missing.map_or(Ok(()), |engine| Err(Missing(engine)))?;
    let errors = failed.outcome.report.diagnostics.into_iter().filter(Diagnostic::is_error);
    Ok(Some(ExportFailure {
        step: route.plan.steps[failed.state - 1].name(),
        errors: errors.collect(),
    }))
}

impl ExportFailure {
    /// Its errors as blockers, for a module whose ops are all of the right kinds. An error that
    /// names no op is about the module.
    pub fn blockers(&self) -> Vec<Blocker> {
        let mut blockers: Vec<Blocker> = Vec::new();
        for error in &self.errors {
            let name = error.op.as_deref().unwrap_or("builtin.module");
            let at =
                blockers.iter().position(|blocker| blocker.name == name).unwrap_or_else(|| {
                    blockers.push(Blocker::named(name));
                    blockers.len() - 1
                });
            blockers[at].count += 1;
            blockers[at].ops.push(BlockingOp {
                id: error.op_ids[0].unwrap_or_default(),
                frames: error.frames.clone(),
                reason: Some(error.message.clone()),
                ..BlockingOp::default()
            });
        }
        blockers
    }
}
