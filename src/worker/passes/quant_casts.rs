//! Lowers the `quant` dialect. MLIR's own `lower-quant-ops` truncates, and wraps what is out of range.

use anyhow::{Context as _, Result, ensure};
use melior::Context;
use melior::ir::attribute::TypeAttribute;
use melior::ir::operation::OperationLike;
use melior::ir::{Type, Value, ValueLike};
use passwalk::numerics::TensorType;
use passwalk::numerics::scheme::{Grain, Scheme};

use super::splice::{ops_named, replace, splice, unknown_sizes};
use crate::edge::editing::{self, Op};
use crate::edge::ops::{arguments_of, blocks_of, text_of};

/// Each `qcast` and `dcast` becomes arithmetic and an `scast`, which no fold can get wrong.
pub fn lower_casts(context: &'static Context, module: Op) -> Result<()> {
    for op in ops_named(module, &["quant.qcast", "quant.dcast"]) {
        let input = op.operand(0)?;
        let (from, to) = (input.r#type().to_string(), op.result(0)?.r#type().to_string());
        let ops = if text_of(op.name()) == "quant.qcast" {
            let cast = Cast::new(&from, &to)?;
            let stored = with_storage_types(&to);
            let mapped = cast.map("%in", &from, "%stored", &stored, &cast.quantize())?;
            format!("{mapped}\n%out = quant.scast %stored : {stored} to {to}")
        } else {
            let cast = Cast::new(&to, &from)?;
            let stored = with_storage_types(&from);
            let mapped = cast.map("%stored", &stored, "%out", &to, &cast.dequantize())?;
            format!("%stored = quant.scast %in : {from} to {stored}\n{mapped}")
        };
        replace(op, splice(context, op, input, &ops, &to)?)?;
    }
    Ok(())
}

/// Gives every quantized value the type that stores it, also inside loops, branches and reshapes.
pub fn strip_types(context: &'static Context, module: Op) -> Result<()> {
    ensure!(
        ops_named(module, &["quant.qcast", "quant.dcast"]).is_empty(),
        "quant.qcast and quant.dcast need their types: run passwalk-lower-quant-casts first"
    );
    let stripped = |old: Type| {
        let text = old.to_string();
        text.contains("!quant.").then(|| Type::parse(context, &with_storage_types(&text)))?
    };
    editing::walk(module, |op| {
        for value in op.results().map(Value::from).chain(blocks_of(op).flat_map(arguments_of)) {
            stripped(value.r#type()).into_iter().for_each(|new| editing::set_type(value, new));
        }
        if let Some(new) = crate::ir::functions::signature(op).and_then(|old| stripped(old.into()))
        {
            editing::mutable(op).set_attribute("function_type", TypeAttribute::new(new).into());
        }
    });
    ops_named(module, &["quant.scast"]).into_iter().try_for_each(|op| replace(op, op.operand(0)?))
}

/// Replaces each quantized type in a type's text with the integer that stores it.
fn with_storage_types(mut text: &str) -> String {
    let mut stored = String::new();
    while let Some(start) = text.find("!quant.") {
        let mut depth = 0;
        let length = text[start..].find(|character| {
            depth += i32::from(character == '<') - i32::from(character == '>');
            character == '>' && depth == 0
        });
        let end = length.map_or(text.len(), |length| start + length + 1);
        match Scheme::parse(&text[start..end]) {
            Some(scheme) => stored += &format!("{}i{}", &text[..start], scheme.storage.bits),
            None => stored += &text[..end],
        }
        text = &text[end..];
    }
    stored + text
}

fn element_of(text: &str) -> String {
    TensorType::parse(text).map_or(text.into(), |tensor| tensor.element)
}

struct Cast {
    scheme: Scheme,
    real: String,
    /// The type that scales are applied in. A half cannot hold most scales.
    scaled: &'static str,
    /// A type that holds every stored value exactly.
    exact: &'static str,
}

impl Cast {
    fn new(real: &str, quantized: &str) -> Result<Self> {
        let (real, quantized) = (element_of(real), element_of(quantized));
        let scheme = Scheme::parse(&quantized)
            .filter(|scheme| !scheme.scales.is_empty() && !scheme.storage.is_float())
            .with_context(|| format!("{quantized} is not a type of integers with a scale"))?;
        let scaled = if real == "f64" { "f64" } else { "f32" };
        let exact = if scheme.storage.bits > 16 { "f64" } else { scaled };
        Ok(Self { scheme, real, scaled, exact })
    }

    /// Ties round away from zero, as in `Scheme::store`, so `quant` reports on these very values.
    fn quantize(&self) -> Element {
        let Self { scaled, exact, .. } = self;
        let storage = &self.scheme.storage;
        let (lowest, highest, bits) = (storage.lowest, storage.highest, storage.bits);
        let convert = if storage.is_signed() { "fptosi" } else { "fptoui" };
        Element::new(&self.real)
            .resize(scaled)
            .apply(|x| format!("arith.divf {x}, %scale : {scaled}"))
            .apply(|x| format!("math.round {x} : {scaled}"))
            .resize(exact)
            .apply(|x| format!("arith.addf {x}, %zero_point : {exact}"))
            .with(&format!("%lowest = arith.constant {lowest}.0 : {exact}"))
            .with(&format!("%highest = arith.constant {highest}.0 : {exact}"))
            .apply(|x| format!("arith.maxnumf {x}, %lowest : {exact}"))
            .apply(|x| format!("arith.minnumf {x}, %highest : {exact}"))
            .convert(convert, &format!("i{bits}"))
    }

    fn dequantize(&self) -> Element {
        let Self { scaled, exact, .. } = self;
        let storage = &self.scheme.storage;
        Element::new(&format!("i{}", storage.bits))
            .convert(if storage.is_signed() { "sitofp" } else { "uitofp" }, exact)
            .apply(|x| format!("arith.subf {x}, %zero_point : {exact}"))
            .resize(scaled)
            .apply(|x| format!("arith.mulf {x}, %scale : {scaled}"))
            .resize(&self.real)
    }

    /// Applies the ops to a scalar, or to each element of a tensor.
    fn map(
        &self,
        input: &str,
        from: &str,
        output: &str,
        to: &str,
        each: &Element,
    ) -> Result<String> {
        let (result, last) = (&each.value_type, each.value());
        let Some(tensor) = TensorType::parse(from) else {
            let ops = each.ops.replace("%x0", input).replace(&last, output);
            return Ok(self.parameters(input, from) + &ops);
        };
        let shape = tensor.shape.with_context(|| format!("the rank of {from} is not known"))?;
        let (ops, sizes) = unknown_sizes(input, from, &shape);
        let axes = Vec::from_iter((0..shape.len()).map(|axis| format!("d{axis}"))).join(", ");
        let identity = format!("affine_map<({axes}) -> ({axes})>");
        Ok(format!(
            "{ops}%empty = tensor.empty({sizes}) : {to}
             {output} = linalg.generic
                 {{indexing_maps = [{identity}, {identity}], iterator_types = [{iterators}]}}
                 ins({input} : {from}) outs(%empty : {to}) {{
               ^element(%x0: {element}, %unused: {result}):
                 {parameters}{each}linalg.yield {last} : {result}
             }} -> {to}",
            iterators = vec!["\"parallel\""; shape.len()].join(", "),
            element = tensor.element,
            parameters = self.parameters(input, from),
            each = each.ops,
        ))
    }

    /// Defines `%scale` and `%zero_point` for the element at hand.
    fn parameters(&self, tensor: &str, tensor_type: &str) -> String {
        let mut blocks = match &self.scheme.grain {
            Grain::Tensor => Vec::new(),
            Grain::Axis(axis) => vec![(*axis, 1)],
            Grain::Blocks(blocks) => blocks.clone(),
        };
        blocks.sort_unstable();
        let mut ops = String::new();
        for (outer, (axis, size)) in blocks.iter().enumerate() {
            if outer == 0 {
                ops += "%slot0 = arith.constant 0 : index\n";
            }
            ops += &format!(
                "%along{axis} = arith.constant {axis} : index
                 %block_size{axis} = arith.constant {size} : index
                 %length{axis} = tensor.dim {tensor}, %along{axis} : {tensor_type}
                 %blocks{axis} = arith.divui %length{axis}, %block_size{axis} : index
                 %at{axis} = linalg.index {axis} : index
                 %block{axis} = arith.divui %at{axis}, %block_size{axis} : index
                 %first{axis} = arith.muli %slot{outer}, %blocks{axis} : index
                 %slot{} = arith.addi %first{axis}, %block{axis} : index\n",
                outer + 1
            );
        }
        let zero_points = self.scheme.zero_points.iter().map(|&point| point as f64).collect();
        for (name, values, float) in
            [("scale", &self.scheme.scales, self.scaled), ("zero_point", &zero_points, self.exact)]
        {
            let literal = |&value: &f64| match float {
                "f32" => format!("{:#010X}", (value as f32).to_bits()),
                _ => format!("{:#018X}", value.to_bits()),
            };
            let literals = Vec::from_iter(values.iter().map(literal)).join(", ");
            let table = format!("tensor<{}x{float}>", values.len());
            ops += &match blocks.len() {
                0 => format!("%{name} = arith.constant {literals} : {float}\n"),
                last => format!(
                    "%{name}s = arith.constant dense<[{literals}]> : {table}
                     %{name} = tensor.extract %{name}s[%slot{last}] : {table}\n"
                ),
            };
        }
        ops
    }
}

/// A chain of ops on one element, which starts from `%x0`.
struct Element {
    ops: String,
    length: usize,
    value_type: String,
}

impl Element {
    fn new(value_type: &str) -> Self {
        Self { ops: String::new(), length: 0, value_type: value_type.into() }
    }

    fn value(&self) -> String {
        format!("%x{}", self.length)
    }

    fn with(mut self, op: &str) -> Self {
        self.ops += &format!("{op}\n");
        self
    }

    fn apply(mut self, op: impl FnOnce(&str) -> String) -> Self {
        let op = op(&self.value());
        self.length += 1;
        let line = format!("{} = {op}", self.value());
        self.with(&line)
    }

    fn convert(mut self, op: &str, to: &str) -> Self {
        let from = std::mem::replace(&mut self.value_type, to.into());
        self.apply(|x| format!("arith.{op} {x} : {from} to {to}"))
    }

    fn resize(self, float: &str) -> Self {
        let bits = passwalk::numerics::numbers::bits_of;
        match bits(&self.value_type).cmp(&bits(float)) {
            std::cmp::Ordering::Less => self.convert("extf", float),
            std::cmp::Ordering::Equal => self,
            std::cmp::Ordering::Greater => self.convert("truncf", float),
        }
    }
}
