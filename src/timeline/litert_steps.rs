//! The steps that LiteRT takes on a TFLite file. The module is exported for each, and the result is imported.

use std::time::Instant;

use anyhow::Result;

use super::program::Runner;
use super::{Outcome, Walk};
use crate::engine::TENSORFLOW;
use crate::engine::protocol::{LitertJob, Report, Target, request};
use crate::eval::Feed;
use crate::export::{self, ExportStep, Format};

/// MLIR's passes saturate 16×8 biases and choose scales that the kernels refuse, so TensorFlow's
/// converter uses this quantizer too.
pub fn quantize_16x8(walk: &mut Walk, is_per_channel: bool) -> Result<Report> {
    let started = Instant::now();
    let mut copy = walk.copy()?;
    copy.ask(request::HideFloatLayers)?;
    let job = LitertJob::Quantize16x8 { model: exported(&mut copy)?.into(), is_per_channel };
    let quantized = Runner::with_litert(walk, &TENSORFLOW)?.perform(job)?;
    adopt(walk, quantized, started)
}

/// Only LiteRT's calibrator sees the gates inside a fused recurrent layer.
pub fn calibrate(walk: &mut Walk, feed: &Feed) -> Result<Vec<u8>> {
    let mut runner = Runner::with_litert(walk, &TENSORFLOW)?;
    runner.perform(LitertJob::OpenCalibrator(exported(walk)?.into()))?;
    let (cancel_token, mut seen) = (walk.cancel_token(), 0);
    let fed = feed.for_each(|sample| {
        cancel_token.count(seen, feed.count);
        seen += 1;
        runner.perform(LitertJob::Observe(sample)).map(drop)
    });
    cancel_token.count(feed.count, feed.count);
    fed.and_then(|()| runner.perform(LitertJob::Calibrated))
}

pub fn adopt(walk: &mut Walk, model: Vec<u8>, started: Instant) -> Result<Report> {
    let report = walk.ask(request::AdoptTflite(model.into()))?;
    Ok(Report { time: started.elapsed(), ..report })
}

fn exported(walk: &mut Walk) -> Result<Vec<u8>> {
    let export = ExportStep { format: Format::Tflite, target: Target::default() };
    let (report, product) = export::compile(&mut walk.worker, &export, None, walk.limit)?;
    product
        .map(|product| product.bytes)
        .ok_or_else(|| Outcome { report, ..Outcome::default() }.into_error())
}
