//! Rewrites forms of StableHLO that TensorFlow and JAX emit and IREE does not read.

use anyhow::{Context as _, Result, ensure};
use melior::Context;
use melior::ir::operation::{OperationBuilder, OperationLike};
use melior::ir::{Attribute, BlockLike, Identifier, Value, ValueLike};
use passwalk::numerics::TensorType;

use super::splice::{ops_named, replace, retype_result, splice};
use super::stablehlo::numbers;
use crate::edge::editing::{self, Op};
use crate::ir::functions::string;

/// MHLO's ops of one operand that StableHLO lacks, and that CHLO has under the same names.
const IN_CHLO: [&str; 8] = ["acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "sinh"];

pub fn normalize(context: &'static Context, module: Op) -> Result<()> {
    let attribute = |text: &str| Attribute::parse(context, text).context("MLIR rejects a number");
    for op in ops_named(module, &["stablehlo.convolution"]) {
        let input = TensorType::parse(&op.operand(0)?.r#type().to_string());
        let rank = input.and_then(|input| input.shape).map_or(0, |shape| shape.len());
        for name in ["window_strides", "rhs_dilation"] {
            if !op.has_attribute(name) && rank > 2 {
                let ones = attribute(&format!("array<i64: {}>", vec!["1"; rank - 2].join(", ")))?;
                editing::mutable(op).set_attribute(name, ones);
            }
        }
    }
    context.get_or_load_dialect("chlo");
    for op in ops_named(module, &["stablehlo.custom_call"]) {
        let target = string(op, "call_target_name").unwrap_or_default();
        let options =
            op.attribute("mhlo.attributes").map(|all| all.to_string()).unwrap_or_default();
        match target.strip_prefix("mhlo.") {
            // One CPU holds all of every tensor.
            None if target == "Sharding" => replace(op, op.operand(0)?)?,
            Some(name) if IN_CHLO.contains(&name) => rename(op, &format!("chlo.{name}"), &[])?,
            Some("topk") if !options.contains("largest = false") => {
                let count = numbers(op, "mhlo.attributes", "k = ", &[':']);
                let count = attribute(&count.first().context("mhlo.topk has no k")?.to_string())?;
                rename(op, "chlo.top_k", &[(Identifier::new(context, "k"), count)])?;
            }
            _ => {}
        }
    }
    ops_named(module, &["chlo.top_k"]).into_iter().try_for_each(|op| widen_unsigned(context, op))
}

/// IREE's top-k compares all integers as signed ones.
fn widen_unsigned(context: &'static Context, op: Op) -> Result<()> {
    let (input, values): (Value, Value) = (op.operand(0)?, op.result(0)?.into());
    let [from, to] = [input, values].map(|value| value.r#type().to_string());
    let element = TensorType::parse(&from).map(|tensor| tensor.element);
    let Some(element) = element.filter(|element| element.starts_with("ui")) else { return Ok(()) };
    ensure!(element != "ui64", "a top-k of ui64 cannot be lowered");
    let [wide_from, wide_to] = [&from, &to].map(|text| text.replace(&element, "i64"));
    let convert = |from: &str, to: &str| format!("%out = stablehlo.convert %in : ({from}) -> {to}");
    editing::set_operand(
        op,
        0,
        splice(context, op, input, &convert(&from, &wide_from), &wide_from)?,
    );
    retype_result(context, op, 0, &wide_to, &convert(&wide_to, &to))
}

fn rename(
    op: Op,
    name: &str,
    attributes: &[(Identifier<'static>, Attribute<'static>)],
) -> Result<()> {
    let new = OperationBuilder::new(name, op.location())
        .add_operands(&Vec::from_iter(op.operands()))
        .add_results(&Vec::from_iter(op.results().map(|result| result.r#type())))
        .add_attributes(attributes)
        .build()?;
    let block = op.block().context("an op is in no block")?;
    let new = block.insert_operation_before(op, new);
    op.results()
        .zip(new.results())
        .for_each(|(old, new)| editing::replace_uses(old.into(), new.into()));
    editing::erase(op);
    Ok(())
}
