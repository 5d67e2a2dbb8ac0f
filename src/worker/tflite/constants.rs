//! Makes TFLite's constant ops, and attributes that hold bytes.

use std::borrow::Cow;

use anyhow::{Context as _, Result};
use melior::Context;
use melior::ir::attribute::{DenseElementsAttribute, TypeAttribute};
use melior::ir::operation::{OperationBuilder, OperationLike};
use melior::ir::r#type::{IntegerType, RankedTensorType};
use melior::ir::{Attribute, AttributeLike, BlockLike, Identifier, Location, Type};

use crate::edge::constant::Constant;
use crate::edge::editing::{Op, erase, replace_uses};

/// Puts a constant before an op. It is quantized if it has a `quantized_type`.
pub fn insert<'a>(
    context: &'static Context,
    before: Op<'a>,
    value: Attribute<'static>,
    quantized_type: Option<Type<'static>>,
    location: Location<'static>,
) -> Result<Op<'a>> {
    let mut attributes = vec![(Identifier::new(context, "value"), value)];
    attributes.extend(
        quantized_type
            .map(|tensor| (Identifier::new(context, "qtype"), TypeAttribute::new(tensor).into())),
    );
    let name = if quantized_type.is_some() { "tfl.pseudo_qconst" } else { "tfl.pseudo_const" };
    let constant = OperationBuilder::new(name, location)
        .add_results(&[quantized_type.unwrap_or(value.r#type())])
        .add_attributes(&attributes)
        .build()?;
    Ok(before.block().context("an op has no block")?.insert_operation_before(before, constant))
}

/// Gives a constant's uses to a new one, and erases it.
pub fn replace<'a>(
    context: &'static Context,
    old: Op<'a>,
    value: Attribute<'static>,
    quantized_type: Option<Type<'static>>,
) -> Result<Op<'a>> {
    let new = insert(context, old, value, quantized_type, old.location())?;
    replace_uses(old.result(0)?.into(), new.result(0)?.into());
    erase(old);
    Ok(new)
}

pub fn dense(shape: &[u64], element: Type<'static>, bytes: &[u8]) -> Attribute<'static> {
    let tensor = RankedTensorType::new(shape, element, None);
    DenseElementsAttribute::raw_buffer(tensor.into(), bytes).into()
}

/// Views show a large constant as a digest, and would show a string in full.
pub fn of_bytes(context: &'static Context, bytes: &[u8]) -> Attribute<'static> {
    dense(&[bytes.len() as u64], IntegerType::unsigned(context, 8).into(), bytes)
}

pub fn bytes_in(op: Op, attribute: &str) -> Option<Cow<'static, [u8]>> {
    Some(Constant::new(op.attribute(attribute).ok()?).map(Constant::bytes).unwrap_or_default())
}
