//! Mends the copy of a module that goes to TensorFlow's TFLite exporter, which would otherwise
//! write a model that gives wrong answers without a word.

use anyhow::{Context as _, Result};
use melior::Context;
use melior::ir::attribute::TypeAttribute;
use melior::ir::operation::{OperationBuilder, OperationLike};
use melior::ir::r#type::{IntegerType, RankedTensorType};
use melior::ir::{Attribute, BlockLike, Identifier, Type, Value, ValueLike};
use passwalk::engine::numbers::Numbers;
use passwalk::engine::protocol::{BIASED, TensorType};
use passwalk::engine::scheme::Scheme;

use crate::census::text_of;
use crate::edge::editing::{Op, definer, erase, replace_uses, set_operand, users, walk};
use crate::edge::module::Constant;
use crate::edge::quant::wide_type;

pub fn mend(context: &'static Context, root: Op, is_for_running: bool) -> Result<()> {
    let mut ops = Vec::new();
    walk(root, |op| ops.push(op));
    let named =
        |name: &'static str| ops.iter().copied().filter(move |op| text_of(op.name()) == name);
    named("func.return").for_each(return_what_ranges_are_of);
    if is_for_running {
        Vec::from_iter(named("tfl.dequantize"))
            .into_iter()
            .for_each(|op| _ = skip_simulated_bias(op));
    }
    widen_biases(context, root)
}

/// The exporter would return the first input in place of a value with a recorded range.
fn return_what_ranges_are_of(op: Op) {
    for at in 0..op.operand_count() {
        let stats = op
            .operand(at)
            .ok()
            .and_then(definer)
            .filter(|own| text_of(own.name()) == "quantfork.stats");
        stats
            .and_then(|stats| stats.operand(0).ok())
            .into_iter()
            .for_each(|value| set_operand(op, at, value));
    }
}

/// TFLite cannot quantize to 32 bits as it runs, so such a bias stays unrounded.
fn skip_simulated_bias(dequantize: Op) -> Option<()> {
    let stored = dequantize
        .operand(0)
        .ok()
        .filter(|&own| scheme(own).is_some_and(|own| own.storage.bits == 32))?;
    let quantize = definer(stored).filter(|own| text_of(own.name()) == "tfl.quantize")?;
    replace_uses(dequantize.result(0).ok()?.into(), quantize.operand(0).ok()?);
    erase(dequantize);
    users(stored).is_empty().then(|| erase(quantize))
}

/// MLIR's quantized types stop at 32 bits, and the 16×8 kernels read biases of 64.
fn widen_biases(context: &'static Context, root: Op) -> Result<()> {
    let mut layers = Vec::new();
    walk(root, |op| {
        layers.extend(BIASED.iter().find(|own| own.0 == text_of(op.name())).map(|own| (op, own.1)))
    });
    for (layer, [input, _, at]) in layers {
        let is_wide = layer
            .operand(input)
            .is_ok_and(|input| scheme(input).is_some_and(|own| own.storage.bits == 16));
        let Some(bias) = layer.operand(at).ok().filter(|_| is_wide) else { continue };
        let (Some(narrow), Some(scheme)) =
            (definer(bias), scheme(bias).filter(|own| own.storage.bits == 32))
        else {
            continue;
        };
        let Ok(held) = narrow.attribute("value") else { continue };
        let count =
            TensorType::parse(&bias.r#type().to_string()).and_then(|own| own.count()).unwrap_or(0);
        let numbers = Numbers::new(Constant(held).bytes().0, "i32", count)
            .context("a bias cannot be read")?;
        let values: Vec<String> =
            (0..count as usize).map(|at| numbers.get(at).to_string()).collect();
        let value = Attribute::parse(
            context,
            &format!("dense<[{}]> : tensor<{count}xi64>", values.join(",")),
        );
        let element = wide_type(
            IntegerType::new(context, 64).into(),
            Type::float32(context),
            &scheme.scales,
        )?;
        let own: Type = RankedTensorType::new(&[count], element, None).into();
        let attributes = [
            ("value", value.context("a bias cannot be written")?),
            ("qtype", TypeAttribute::new(own).into()),
        ];
        let wide = OperationBuilder::new("tfl.pseudo_qconst", narrow.location())
            .add_results(&[own])
            .add_attributes(
                &attributes.map(|(name, value)| (Identifier::new(context, name), value)),
            )
            .build()?;
        let wide =
            layer.block().context("a layer has no block")?.insert_operation_before(layer, wide);
        set_operand(layer, at, wide.result(0)?.into());
        if users(bias).is_empty() {
            erase(narrow);
        }
    }
    Ok(())
}

fn scheme(value: Value) -> Option<Scheme> {
    Scheme::parse(&TensorType::parse(&value.r#type().to_string())?.element)
}
