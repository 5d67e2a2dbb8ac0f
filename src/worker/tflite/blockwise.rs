//! Weights with a scale for each block, which TensorFlow's importer and exporter do not know.
//!
//! In the IR they have MLIR's sub-channel type, so no pass can take them for plain integers.

use anyhow::{Context as _, Result, bail, ensure};
use half::f16;
use melior::Context;
use melior::ir::operation::OperationLike;
use melior::ir::{Location, Type, Value, ValueLike};
use passwalk::numerics::TensorType;
use passwalk::numerics::scheme::Grain;

use super::biases::{scheme, shape_of};
use super::constants;
use super::flatbuffer::{Data, Patch, Table};
use super::pairing::Pairing;
use super::schema::{self, blockwise, quantization, tensor};
use crate::edge::editing::{Op, walk};
use crate::edge::ops::{address_of, text_of};

/// Weights that were split into plain integers and a constant of scales, for the exporter.
pub struct Split {
    weights: usize,
    /// The exporter names the scales this, and no other tensor.
    scales_name: String,
    block_size: u64,
}

/// An error names what the IR cannot hold.
pub fn import(
    context: &'static Context,
    constant: Op,
    details: Table,
    tensors: &[Table],
    buffers: &[Table],
) -> Result<()> {
    if let Some(field) = details.unknown_field(blockwise::KNOWN) {
        bail!("field {field} of BlockwiseQuantization");
    }
    ensure!(details.number::<i32>(blockwise::ZERO_POINTS) < 0, "BlockwiseQuantization.zero_points");
    let scales = tensors.get(details.number::<u32>(blockwise::SCALES) as usize);
    let scales = scales.filter(|scales| scales.number::<u8>(tensor::TYPE) == schema::FLOAT16);
    let buffer =
        scales.and_then(|scales| buffers.get(scales.number::<u32>(tensor::BUFFER) as usize));
    let bytes = schema::contents(*buffer.context("blockwise scales that are not float16")?);
    let scales = bytes.as_chunks().0.iter().map(|&bytes| f16::from_le_bytes(bytes).to_f64());
    // MLIR has no scale of zero, and this one rounds back to it.
    let text = |scale: f64| {
        format!("{:.17e}", if scale == 0.0 { f32::MIN_POSITIVE.into() } else { scale })
    };
    let mut groups: Vec<String> = scales.map(text).collect();

    let stored = TensorType::parse(&constant.result(0)?.r#type().to_string());
    let stored = stored.filter(|tensor| tensor.element.starts_with('i'));
    let stored = stored.filter(|_| text_of(constant.name()) == "tfl.pseudo_const");
    let stored = stored.context("blockwise scales of what is not a dense, signed constant")?;
    let shape = shape_of(constant.result(0)?.r#type()).unwrap_or_default();
    let block_size = u64::from(details.number::<u32>(blockwise::BLOCK_SIZE));
    let counts = block_counts(&shape, block_size)
        .filter(|counts| {
            counts.iter().product::<u64>() == groups.len() as u64 && !groups.is_empty()
        })
        .context("blockwise scales whose number does not fit the block_size")?;
    for &count in counts.iter().rev() {
        groups = groups
            .chunks(count as usize)
            .map(|group| format!("{{{}}}", group.join(", ")))
            .collect();
    }
    let block = |axis| format!("{axis}:{}", if axis + 1 == shape.len() { block_size } else { 1 });
    let blocks = Vec::from_iter((0..shape.len()).map(block)).join(", ");
    let element = format!("!quant.uniform<{}:f32:{{{blocks}}}, {}>", stored.element, groups[0]);
    let is_positive = !element.contains("{-") && !element.contains(" -");
    let quantized = TensorType { element, ..stored }.to_string();
    let quantized = is_positive.then(|| Type::parse(context, &quantized)).flatten();
    let quantized = quantized.context("blockwise scales that are not positive numbers")?;
    constants::replace(context, constant, constant.attribute("value")?, Some(quantized)).map(drop)
}

/// How many blocks there are along each axis. TFLite's blocks lie along the last one.
fn block_counts(shape: &[u64], block_size: u64) -> Option<Vec<u64>> {
    let (&last, others) = shape.split_last()?;
    (last.checked_rem(block_size)? == 0).then(|| [others, &[last / block_size]].concat())
}

pub fn split(context: &'static Context, root: Op) -> Result<Vec<Split>> {
    let mut quantized = Vec::new();
    walk(root, |op| quantized.extend((text_of(op.name()) == "tfl.pseudo_qconst").then_some(op)));
    let mut splits = Vec::new();
    for constant in quantized {
        let result = Value::from(constant.result(0)?);
        let Some(scheme) = scheme(result) else { continue };
        let Grain::Blocks(blocks) = &scheme.grain else { continue };
        let shape = shape_of(result.r#type()).unwrap_or_default();
        let last = blocks.iter().find(|&&(axis, _)| axis + 1 == shape.len());
        let block_size = last.map(|&(_, size)| size).or(shape.last().copied()).unwrap_or(0);
        let scales: Vec<f16> = scheme.scales.iter().map(|&scale| f16::from_f64(scale)).collect();
        // MLIR prints only nine digits of a scale.
        let is_exact = |(half, &scale): (&f16, &f64)| {
            (half.to_f64() - scale).abs() <= scale * 1e-6
                || scale < 2.0 * f64::from(f32::MIN_POSITIVE)
        };
        let counts = block_counts(&shape, block_size).filter(|counts| {
            counts.iter().product::<u64>() == scales.len() as u64
                && scheme.storage.is_signed()
                && scheme.zero_points.iter().all(|&point| point == 0)
                && scales.iter().zip(&scheme.scales).all(is_exact)
        });
        let counts = counts.context(
            "TFLite takes blockwise weights only if they are signed and have no zero points, \
             their blocks lie along the last axis, and float16 holds their scales",
        )?;
        let bits: Vec<u16> = scales.iter().map(|scale| scale.to_bits()).collect();
        let scales = constants::dense(&counts, Type::float16(context), bytemuck::cast_slice(&bits));
        let scales_name = format!("blockwise_scales[{}]", splits.len());
        let location = Location::name(context, &scales_name, Location::unknown(context));
        constants::insert(context, constant, scales, None, location)?;
        let weights = constants::replace(context, constant, constant.attribute("value")?, None)?;
        splits.push(Split { weights: address_of(weights), scales_name, block_size });
    }
    Ok(splits)
}

/// Ties each tensor of weights to its scales. Returns the indexes of both.
pub fn join(splits: &[Split], graph: &Pairing, patch: &mut Patch) -> Result<Vec<Joined>> {
    let mut joined = Vec::new();
    for pair in &graph.values {
        let Some(split) = splits.iter().find(|split| split.weights == address_of(pair.definer))
        else {
            continue;
        };
        let is_scales = |table: &Table| table.bytes(tensor::NAME) == split.scales_name.as_bytes();
        let scales =
            graph.tensors.iter().position(is_scales).context("blockwise scales are lost")?;
        let details = vec![
            (blockwise::SCALES, Data::scalar(scales as i32)),
            (blockwise::ZERO_POINTS, Data::scalar(-1i32)),
            (blockwise::BLOCK_SIZE, Data::scalar(split.block_size as i32)),
        ];
        let parameters = vec![
            (quantization::DETAILS_TYPE, Data::scalar(schema::BLOCKWISE_DETAILS)),
            (quantization::DETAILS, Data::Table(details)),
        ];
        patch.set(graph.tensors[pair.tensor], tensor::QUANTIZATION, Data::Table(parameters))?;
        joined.push(Joined { weights: pair.tensor, scales });
    }
    Ok(joined)
}

pub struct Joined {
    pub weights: usize,
    pub scales: usize,
}
