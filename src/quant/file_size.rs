//! The size of the file that a state exports to.

use crate::engine::protocol::Target;
use crate::export::{self, ExportStep, Format};
use crate::timeline::{Walk, program};

/// In bytes, by exporting it. `None` unless the module is a TFLite model that can be exported.
pub fn file_size(walk: &mut Walk) -> Option<u64> {
    program::export_for(walk).ok().filter(|export| export.format == Format::Tflite)?;
    let mut copy = program::live_copy(walk).ok()?;
    let export = ExportStep { format: Format::Tflite, target: Target::default() };
    let (_, product) = export::compile(&mut copy.worker, &export, None, copy.limit).ok()?;
    Some(product?.bytes.len() as u64)
}
