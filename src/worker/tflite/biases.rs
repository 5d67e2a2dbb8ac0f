//! The 64-bit biases of 16×8 models. MLIR's quantized types stop at 32 bits, so the IR has those.

use anyhow::{Context as _, Result};
use melior::Context;
use melior::ir::attribute::IntegerAttribute;
use melior::ir::operation::OperationLike;
use melior::ir::r#type::{IntegerType, RankedTensorType};
use melior::ir::{Type, Value, ValueLike};
use passwalk::engine::protocol::BIASED;
use passwalk::numerics::TensorType;
use passwalk::numerics::scheme::{Grain, Scheme};

use super::constants;
use super::flatbuffer::Table;
use super::schema::{self, quantization, tensor};
use crate::edge::editing::{Op, definer, erase, mutable, set_operand, users, walk};
use crate::edge::ops::text_of;
use crate::edge::quant::symmetric_type;

/// How wide a quantized constant was in its file, where that does not follow from its layer.
const STORED_BITS: &str = "passwalk.stored_bits";
/// The file's values, where 32 bits cannot hold them.
const EXACT_VALUE: &str = "passwalk.exact_value";

/// TensorFlow's importer takes the fewest bits that hold the values, which may be 8 or 64.
pub fn import(context: &'static Context, constant: Op, stored: Table, bytes: &[u8]) -> Result<()> {
    let kind = stored.number::<u8>(tensor::TYPE);
    let Some(parameters) = stored.table(tensor::QUANTIZATION) else { return Ok(()) };
    let mark = |op: Op, bits: i64| {
        let bits = IntegerAttribute::new(IntegerType::new(context, 32).into(), bits);
        mutable(op).set_attribute(STORED_BITS, bits.into());
    };
    let (result, layers) = (Value::from(constant.result(0)?), users(constant.result(0)?.into()));
    let is_wide_bias_of = |&layer: &Op| wide_bias(layer).is_some_and(|bias| bias.value == result);
    if kind == schema::INT32 && layers.iter().any(is_wide_bias_of) {
        mark(constant, 32);
    }
    if kind != schema::INT64 {
        return Ok(());
    }
    anyhow::ensure!(
        parameters.vector::<i64>(quantization::ZERO_POINT).iter().all(|&point| point == 0)
            && parameters.number::<i32>(quantization::DIMENSION) == 0,
        "a 64-bit tensor with a zero_point or a quantized_dimension"
    );
    let shape = Vec::from_iter(stored.vector::<u32>(tensor::SHAPE).into_iter().map(u64::from));
    anyhow::ensure!(
        bytes.len() as u64 == 8 * shape.iter().product::<u64>(),
        "a 64-bit tensor that is sparse"
    );
    let exact: Vec<i64> = bytes.chunks(8).map(bytemuck::pod_read_unaligned).collect();
    let clamp = |&value: &i64| value.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let clamped: Vec<i32> = exact.iter().map(clamp).collect();
    // MLIR has no scale of zero.
    let scales = parameters.vector::<f32>(quantization::SCALE).into_iter();
    let scales: Vec<f64> =
        scales.map(|scale| if scale == 0.0 { f32::MIN_POSITIVE } else { scale }.into()).collect();
    let element = symmetric_type(context, 32, &scales)?;
    let is_usual = layers.iter().all(is_wide_bias_of);
    let narrow = constants::replace(
        context,
        constant,
        constants::dense(
            &shape,
            IntegerType::new(context, 32).into(),
            bytemuck::cast_slice(&clamped),
        ),
        Some(RankedTensorType::new(&shape, element, None).into()),
    )?;
    if !is_usual {
        mark(narrow, 64);
    }
    if exact.iter().any(|&value| i32::try_from(value).is_err()) {
        let exact = constants::dense(&shape, IntegerType::new(context, 64).into(), bytes);
        mutable(narrow).set_attribute(EXACT_VALUE, exact);
    }
    Ok(())
}

/// The 16×8 kernels read biases of 64 bits, unless their file had 32.
pub fn widen(context: &'static Context, root: Op) -> Result<()> {
    let mut layers = Vec::new();
    walk(root, |op| layers.extend((op.operand_count() > 0).then_some(op)));
    for layer in layers {
        let bias = wide_bias(layer).map(|bias| bias.position);
        for (position, operand) in Vec::from_iter(layer.operands()).into_iter().enumerate() {
            let Some(narrow) = definer(operand).filter(|op| op.has_attribute("value")) else {
                continue;
            };
            let bits = narrow.attribute(STORED_BITS).and_then(IntegerAttribute::try_from);
            if !bits.map_or(bias == Some(position), |bits| bits.value() == 64) {
                continue;
            }
            if let Some(wide) = widened(context, narrow)? {
                set_operand(layer, position, wide.result(0)?.into());
                users(operand).is_empty().then(|| erase(narrow));
            }
        }
    }
    Ok(())
}

struct Operand<'a> {
    position: usize,
    value: Value<'static, 'a>,
}

/// The bias of a layer whose input has 16 bits.
fn wide_bias(layer: Op) -> Option<Operand> {
    let name = text_of(layer.name());
    let &(_, [input, _, position]) = BIASED.iter().find(|(biased, _)| *biased == name)?;
    scheme(layer.operand(input).ok()?).filter(|scheme| scheme.storage.bits == 16)?;
    Some(Operand { position, value: layer.operand(position).ok()? })
}

fn widened<'a>(context: &'static Context, narrow: Op<'a>) -> Result<Option<Op<'a>>> {
    let result = Value::from(narrow.result(0)?);
    let is_plain = |scheme: &Scheme| {
        scheme.storage.bits == 32 && matches!(scheme.grain, Grain::Tensor | Grain::Axis(0))
    };
    let Some(scheme) = scheme(result).filter(is_plain) else { return Ok(None) };
    let shape = shape_of(result.r#type()).context("a bias has no shape")?;
    let value = match narrow.attribute(EXACT_VALUE) {
        Ok(exact) => exact,
        Err(_) => {
            let bytes = constants::bytes_in(narrow, "value").filter(|bytes| !bytes.is_empty());
            let values = bytes.as_deref().context("a bias cannot be read")?.chunks(4);
            let values: Vec<i64> =
                values.map(|bytes| bytemuck::pod_read_unaligned::<i32>(bytes).into()).collect();
            constants::dense(
                &shape,
                IntegerType::new(context, 64).into(),
                bytemuck::cast_slice(&values),
            )
        }
    };
    let wide = RankedTensorType::new(&shape, symmetric_type(context, 64, &scheme.scales)?, None);
    constants::insert(context, narrow, value, Some(wide.into()), narrow.location()).map(Some)
}

pub fn shape_of(tensor: Type) -> Option<Vec<u64>> {
    TensorType::parse(&tensor.to_string())?.shape?.into_iter().collect()
}

pub fn scheme(value: Value) -> Option<Scheme> {
    Scheme::parse(&TensorType::parse(&value.r#type().to_string())?.element)
}
