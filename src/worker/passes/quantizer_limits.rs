//! Keeps TensorFlow's and StableHLO's quantizers from the ordinary layers on which they fail.

use anyhow::Result;
use melior::Context;
use melior::ir::attribute::{FlatSymbolRefAttribute, StringAttribute};
use melior::ir::operation::OperationLike;
use melior::ir::{Value, ValueLike};

use super::splice::{ops_named, splice};
use crate::edge::editing::{self, Op, definer};
use crate::edge::ops::text_of;
use crate::ir::functions::string;

const METHOD: &str = "_quantization_method";

/// `quant-prepare-lifting` reads the last dimension of a constant that is added to a layer's
/// result, and crashes on a scalar, such as the 3 in a hard sigmoid.
pub fn give_scalars_a_dimension(context: &'static Context, module: Op) -> Result<()> {
    for op in ops_named(module, &["tf.AddV2", "tf.Mul"]) {
        let result = op.result(0)?.r#type().to_string();
        let has_dimensions = result.contains('x') && !result.contains('*');
        for (at, operand) in op.operands().enumerate() {
            let is_scalar = operand.r#type().to_string() == "tensor<f32>";
            let Some(constant) = constant_of(operand).filter(|_| is_scalar && has_dimensions)
            else {
                continue;
            };
            let value = constant.attribute("value")?.to_string().replace("<f32>", "<1xf32>");
            let text = format!(r#"%out = "tf.Const"() {{value = {value}}} : () -> tensor<1xf32>"#);
            editing::set_operand(op, at, splice(context, op, operand, &text, "tensor<1xf32>")?);
        }
    }
    Ok(())
}

/// StableHLO's quantizer picks a lifted layer's method by the layer's name alone. It then fails on a
/// product of two activations, and on scales along dimension 3 of a kernel that has another layout.
pub fn fit_methods_to_layers(context: &'static Context, module: Op) -> Result<()> {
    let functions = ops_named(module, &["func.func"]);
    for call in ops_named(module, &["tf.XlaCallModule"]) {
        let callee = call.attribute("_entry_function").and_then(FlatSymbolRefAttribute::try_from);
        let Some(name) =
            callee.ok().filter(|_| call.has_attribute(METHOD)).map(|name| name.value())
        else {
            continue;
        };
        let is_callee = |function: &&Op| string(**function, "sym_name").as_deref() == Some(name);
        let layers = ["stablehlo.convolution", "stablehlo.dot_general"];
        let layer = functions.iter().find(is_callee).and_then(|&op| ops_named(op, &layers).pop());
        let Some(layer) = layer else { continue };
        let layout = layer.attribute("dimension_numbers").map(|layout| layout.to_string());
        let method = match layout {
            _ if constant_of(call.operand(1)?).is_none() => "no_quantization { }",
            Ok(layout) if !layout.contains("x[0, 1, i, o]") => "static_range_ptq { }",
            _ => continue,
        };
        editing::mutable(call).set_attribute(METHOD, StringAttribute::new(context, method).into());
    }
    Ok(())
}

fn constant_of<'a>(value: Value<'static, 'a>) -> Option<Op<'a>> {
    let constants = ["tf.Const", "stablehlo.constant", "arith.constant"];
    definer(value).filter(|op| constants.contains(&text_of(op.name()).as_str()))
}
