//! The size of the file that a state exports to.

use crate::engine::protocol::Target;
use crate::export::{ExportStep, Format};
use crate::pipeline::{Action, Plan, Step};
use crate::timeline::{Route, Source, Walk, program};

/// In bytes, by exporting it. `None` unless the module is a TFLite model that can be exported.
pub fn file_size(walk: &mut Walk, source: &Source) -> Option<u64> {
    program::export_for(walk).ok().filter(|export| export.format == Format::Tflite)?;
    let mut copy = program::live_copy(walk).ok()?;
    let module = copy.inventory().ok()?;
    let mut plan = Plan::lowering(&copy.engines, Format::Tflite, &module).ok()?;
    copy.prepare(&plan).ok()?;
    let export = ExportStep { format: Format::Tflite, target: Target::default() };
    plan.steps.push(Step::new(Action::Export(export)));
    let route = Route::new(source.clone(), plan);
    Some(copy.advance(&route, 1..=route.last_state()).ok()?.product?.bytes.len() as u64)
}
