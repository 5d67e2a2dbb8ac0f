//! Takes back a module that LiteRT has changed as a file.
//!
//! LiteRT's quantizer has no list of layers to skip, but it leaves custom ops in float. So a layer that
//! must stay goes through as a custom op whose name says what it was.

use anyhow::{Context, Result, ensure};
use melior::ir::attribute::{DictionaryAttribute, StringAttribute};
use melior::ir::operation::{OperationBuilder, OperationLike};
use melior::ir::{Attribute, BlockLike, Identifier, Location, Value, ValueLike};
use passwalk::engine::protocol::FUSED_RECURRENT;

use crate::edge::editing::{
    Op, definer, erase, move_before, mutable, replace_uses, set_operand, users,
};
use crate::edge::module::Module;
use crate::edge::ops::text_of;
use crate::ir::functions::{string, top_level};
use crate::ir::locations;
use crate::quant::flow::numbered;
use crate::quant::keep_float::{is_marked, is_tflite_layer};
use crate::quant::rewire::insert_behind;

/// LiteRT looks for no kernel for a name that starts with `Flex`.
const DISGUISE: &str = "Flex passwalk ";
/// A file names only its tensors. Each op's number stands between two of these, to find its location by.
const NUMBER: &str = "#op#";
const IDENTITY: &str = "identity";

pub fn hide_float_layers(module: &Module) -> Result<()> {
    let is_stats = |op: Op| text_of(op.name()) == "quantfork.stats";
    let is_float = |value: Value<'static, '_>| value.r#type().to_string().ends_with("f32>");
    let lacks_range = |value: Value<'static, '_>| {
        is_float(value)
            && !definer(value).is_some_and(|op| is_stats(op) || op.operand_count() == 0)
            && !users(value).into_iter().any(is_stats)
    };
    let mut layers = Vec::new();
    module.for_each_op(|op| {
        // The quantizer gives such a layer types that TensorFlow cannot read back.
        let is_recurrent = FUSED_RECURRENT.contains(&&*text_of(op.name()));
        let values = || op.operands().chain(op.results().map(Value::from));
        // The quantizer would ask for the ranges of integers too.
        let is_uncalibrated = values().any(lacks_range) || !values().any(is_float);
        layers.extend(
            (is_tflite_layer(op) && (is_marked(op) || is_uncalibrated || is_recurrent))
                .then_some(op),
        );
    });
    let context = module.context;
    for (number, op) in numbered(module).0.into_iter().enumerate() {
        let name = format!("{NUMBER}{number}{NUMBER}");
        mutable(op).set_location(Location::name(context, &name, Location::unknown(context)));
    }
    let options = Attribute::parse(context, r#"#tfl<const_bytes : "0x">"#)
        .context("TFLite's dialect is not loaded")?;
    let disguise = |what: &str| {
        let code = StringAttribute::new(context, &format!("{DISGUISE}{what}")).into();
        [("custom_code", code), ("custom_option", options)]
            .map(|(name, value)| (Identifier::new(context, name), value))
    };
    for op in layers {
        let attributes = DictionaryAttribute::new(context, &Vec::from_iter(op.attributes()));
        replace(op, "tfl.custom", &disguise(&format!("{} {attributes}", text_of(op.name()))))?;
    }
    // The exporter writes no range for a value that is returned.
    let mut returns = Vec::new();
    module.for_each_op(|op| returns.extend((text_of(op.name()) == "func.return").then_some(op)));
    for last in returns {
        for (at, value) in
            last.operands().enumerate().filter(|pair| definer(pair.1).is_some_and(is_stats))
        {
            let copy = OperationBuilder::new("tfl.custom", last.location())
                .add_operands(&[value])
                .add_results(&[value.r#type()])
                .add_attributes(&disguise(IDENTITY));
            set_operand(last, at, insert_behind(value, copy.build()?)?.result(0)?.into());
        }
    }
    Ok(())
}

/// The module keeps those of its attributes that the file does not have.
pub fn adopt(module: &Module, file: &[u8]) -> Result<()> {
    let context = module.context;
    let imported = crate::tflite::import(context, [file, b"<from LiteRT>"])?;
    let imported = imported.context("TensorFlow cannot read the model that LiteRT made")?;
    let (originals, mut hidden) = (numbered(module).0, Vec::new());
    imported.for_each_op(|op| {
        let number = |name: &String| name.split(NUMBER).nth(1)?.parse::<usize>().ok();
        if let Some(original) =
            locations::names(op.location()).iter().find_map(|name| originals.get(number(name)?))
        {
            mutable(op).set_location(original.location());
        }
        let code = string(op, "custom_code");
        hidden.extend(code.and_then(|code| Some((op, code.strip_prefix(DISGUISE)?.to_owned()))));
    });
    for (op, code) in hidden {
        take_floats(op)?;
        if code == IDENTITY {
            replace_uses(op.result(0)?.into(), op.operand(0)?);
            erase(op);
            continue;
        }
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

    ensure!(imported.root.verify(), "the model that LiteRT made is not valid");
    let old: Vec<Op> = top_level(&module.root).collect();
    let first = *old.first().context("the module is empty")?;
    Vec::from_iter(top_level(&imported.root)).into_iter().for_each(|op| move_before(op, first));
    old.into_iter().for_each(erase);
    for (name, value) in imported.top().attributes() {
        mutable(module.top()).set_attribute(&text_of(name), value);
    }
    Ok(())
}

/// The quantizer may quantize an input of the model in place, after it has passed an op that reads it in float.
fn take_floats(op: Op) -> Result<()> {
    for at in 0..op.operand_count() {
        let value = op.operand(at)?;
        let quantize = definer(value).filter(|cast| text_of(cast.name()) == "tfl.quantize");
        if let Some(quantize) = quantize {
            set_operand(op, at, quantize.operand(0)?);
            users(value).is_empty().then(|| erase(quantize));
        }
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
