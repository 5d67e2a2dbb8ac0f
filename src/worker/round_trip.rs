//! Takes back a module that LiteRT has changed as a file.
//!
//! LiteRT's quantizer has no list of layers to skip, but it leaves custom ops in float. So a layer that
//! must stay goes through as a custom op whose name says what it was.

use anyhow::{Context, Result};
use melior::ir::attribute::{DictionaryAttribute, StringAttribute};
use melior::ir::operation::{OperationBuilder, OperationLike, OperationMutLike};
use melior::ir::{Attribute, BlockLike, Identifier, Value, ValueLike};

use crate::census::text_of;
use crate::edge::editing::{Op, definer, erase, move_before, mutable, replace_uses, users};
use crate::edge::module::Module;
use crate::functions::{string, top_level};
use crate::keep_float::{is_marked, is_tflite_layer, unmark};

/// LiteRT looks for no kernel for a name that starts with `Flex`.
const DISGUISE: &str = "Flex passwalk ";

pub fn hide_float_layers(module: &Module) -> Result<()> {
    let is_stats = |op: Op| text_of(op.name()) == "quantfork.stats";
    let lacks_range = |value: Value<'static, '_>| {
        value.r#type().to_string().ends_with("f32>")
            && !definer(value).is_some_and(|op| is_stats(op) || op.operand_count() == 0)
            && !users(value).into_iter().any(is_stats)
    };
    let mut layers = Vec::new();
    module.for_each_op(|op| {
        let is_uncalibrated = op.operands().chain(op.results().map(Value::from)).any(lacks_range);
        layers.extend((is_tflite_layer(op) && (is_marked(op) || is_uncalibrated)).then_some(op));
    });
    let context = module.context;
    for op in layers {
        unmark(op);
        let attributes = DictionaryAttribute::new(context, &Vec::from_iter(op.attributes()));
        let code = format!("{DISGUISE}{} {attributes}", text_of(op.name()));
        let options = Attribute::parse(context, r#"#tfl<const_bytes : "0x">"#)
            .context("TFLite's dialect is not loaded")?;
        let attributes = [
            ("custom_code", StringAttribute::new(context, &code).into()),
            ("custom_option", options),
        ];
        replace(
            op,
            "tfl.custom",
            &attributes.map(|(name, value)| (Identifier::new(context, name), value)),
        )?;
    }
    Ok(())
}

/// The module keeps those of its own attributes that the file has lost.
pub fn adopt(module: &Module, file: &[u8]) -> Result<()> {
    let context = module.context;
    let imported = crate::tflite::import(context, [file, b"<from LiteRT>"])?;
    let imported = imported.context("TensorFlow cannot read the model that LiteRT made")?;
    let mut hidden = Vec::new();
    imported.for_each_op(|op| {
        let code = string(op, "custom_code");
        hidden.extend(code.and_then(|code| Some((op, code.strip_prefix(DISGUISE)?.to_owned()))));
    });
    for (op, code) in hidden {
        let restored = code.split_once(' ').and_then(|(name, attributes)| {
            Some((
                name,
                DictionaryAttribute::try_from(Attribute::parse(context, attributes)?).ok()?,
            ))
        });
        let (name, attributes) =
            restored.context("a layer that stays in float came back changed")?;
        replace(
            op,
            name,
            &Vec::from_iter((0..attributes.len()).flat_map(|at| attributes.element(at))),
        )?;
    }

    let old: Vec<Op> = top_level(&module.root).collect();
    let first = *old.first().context("the module is empty")?;
    Vec::from_iter(top_level(&imported.root)).into_iter().for_each(|op| move_before(op, first));
    old.into_iter().for_each(erase);
    for (name, value) in
        imported.top().attributes().filter(|(name, _)| !module.top().has_attribute(&text_of(*name)))
    {
        mutable(module.top()).set_attribute(&text_of(name), value);
    }
    Ok(())
}

fn replace(
    op: Op,
    name: &str,
    attributes: &[(Identifier<'static>, Attribute<'static>)],
) -> Result<()> {
    let operands: Vec<Value> = op.operands().collect();
    let types: Vec<_> = op.results().map(|result| result.r#type()).collect();
    let new = OperationBuilder::new(name, op.location())
        .add_operands(&operands)
        .add_results(&types)
        .add_attributes(attributes)
        .build()?;
    let new = op.block().context("a layer has no block")?.insert_operation_before(op, new);
    op.results().zip(new.results()).for_each(|(old, new)| replace_uses(old.into(), new.into()));
    erase(op);
    Ok(())
}
