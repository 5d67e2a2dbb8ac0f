//! The size of the file that a state exports to.

use crate::engine::protocol::Target;
use crate::export::{self, ExportStep, Format};
use crate::timeline::{Walk, program};

/// A copy of a TFLite model, which can be exported while its walk is used for other work.
pub struct PendingFileSize(Walk);

/// In bytes, by exporting it. `None` unless the module is a TFLite model that can be exported.
pub fn file_size(walk: &mut Walk) -> Option<u64> {
    PendingFileSize::of(walk)?.export()
}

impl PendingFileSize {
    pub fn of(walk: &mut Walk) -> Option<Self> {
        program::export_for(walk).ok().filter(|export| export.format == Format::Tflite)?;
        program::live_copy(walk).ok().map(Self)
    }

    pub fn export(self) -> Option<u64> {
        let Self(mut copy) = self;
        let export = ExportStep { format: Format::Tflite, target: Target::default() };
        let (_, product) = export::compile(&mut copy.worker, &export, None, copy.limit).ok()?;
        Some(product?.bytes.len() as u64)
    }
}
