//! Keeps variable tensors, such as the state of a fused LSTM, variable.
//!
//! TensorFlow imports each as a constant of an arbitrary value. Passes may merge that with
//! another, or store it in float16, after which the arbitrary value would be the state.

use anyhow::{Context as _, Result};
use melior::Context;
use melior::ir::attribute::DenseI32ArrayAttribute;
use melior::ir::operation::OperationLike;
use melior::ir::r#type::IntegerType;
use melior::ir::{Attribute, Value, ValueLike};
use rustc_hash::FxHashMap;

use super::biases::{scheme, shape_of};
use super::constants;
use super::pairing::{OperatorPair, Pairing, is_constant};
use super::schema::{operator, tensor};
use crate::edge::editing::{Op, definer, erase, mutable, set_operand, users, walk};
use crate::edge::module::element_of;
use crate::edge::ops::{address_of, text_of};

const OPERANDS: &str = "passwalk.variable_operands";

/// Marks the op that uses them, since passes drop the attributes of a constant.
pub fn mark(context: &'static Context, graph: &Pairing, pair: &OperatorPair) {
    let inputs = pair.operator.vector::<u32>(operator::INPUTS).into_iter().zip(pair.op.operands());
    let is_variable = |(index, operand): (u32, Value<'static, '_>)| {
        graph
            .tensors
            .get(index as usize)
            .is_some_and(|stored| stored.number::<u8>(tensor::IS_VARIABLE) != 0)
            && definer(operand).is_some_and(|op| is_constant(&text_of(op.name())))
    };
    let positions: Vec<i32> =
        (0..).zip(inputs).filter_map(|(at, input)| is_variable(input).then_some(at)).collect();
    if !positions.is_empty() {
        mutable(pair.op)
            .set_attribute(OPERANDS, DenseI32ArrayAttribute::new(context, &positions).into());
    }
}

/// Gives each marked operand a constant that the exporter writes as a variable.
pub fn restore(context: &'static Context, root: Op) -> Result<()> {
    let mut marked = Vec::new();
    walk(root, |op| marked.extend(op.has_attribute(OPERANDS).then_some(op)));
    let (mut variables, mut replaced) = (FxHashMap::default(), Vec::new());
    for op in marked {
        let positions = DenseI32ArrayAttribute::try_from(op.attribute(OPERANDS)?)?;
        for position in (0..positions.len()).flat_map(|at| positions.element(at)) {
            let operand = op.operand(position as usize)?;
            let Some(old) = definer(operand).filter(|&old| stands_for_constant(old)) else {
                continue;
            };
            let variable = match variables.get(&operand.to_raw().ptr) {
                Some(&variable) => variable,
                None => {
                    replaced.push(old);
                    variable_like(context, old)?
                }
            };
            variables.insert(operand.to_raw().ptr, variable);
            set_operand(op, position as usize, variable);
        }
    }
    // The exporter would write what is left over, down to the constant under a dequantize.
    while let Some(unused) = replaced.iter().position(|&op| is_unused(op)) {
        let op = replaced.swap_remove(unused);
        let source = op.operand(0).ok().and_then(definer);
        let is_listed =
            |&source: &Op| replaced.iter().any(|&op| address_of(op) == address_of(source));
        replaced.extend(source.filter(|source| !is_listed(source)));
        erase(op);
    }
    Ok(())
}

fn stands_for_constant(op: Op) -> bool {
    let name = text_of(op.name());
    let source = || op.operand(0).ok().and_then(definer);
    is_constant(&name)
        || (["tfl.dequantize", "tfl.quantize"].contains(&name.as_str())
            && source().is_some_and(stands_for_constant))
}

fn variable_like<'a>(context: &'static Context, old: Op<'a>) -> Result<Value<'static, 'a>> {
    let result = Value::from(old.result(0)?);
    let shape = shape_of(result.r#type()).context("a variable tensor has no fixed shape")?;
    let bits = scheme(result).map(|scheme| scheme.storage.bits);
    let element =
        bits.map_or(element_of(result.r#type()), |bits| IntegerType::new(context, bits).into());
    let sizes = String::from_iter(shape.iter().map(|size| format!("{size}x")));
    let zero = if element.to_string().contains('f') { "0.0" } else { "0" };
    let value = Attribute::parse(context, &format!("dense<{zero}> : tensor<{sizes}{element}>"));
    let value = value.context("a variable tensor does not hold numbers")?;
    let variable =
        constants::insert(context, old, value, bits.map(|_| result.r#type()), old.location())?;
    mutable(variable).set_attribute("tfl.is_variable", Attribute::unit(context));
    Ok(variable.result(0)?.into())
}

fn is_unused(op: Op) -> bool {
    op.results().all(|result| users(result.into()).is_empty())
}
