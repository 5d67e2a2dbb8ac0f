//! Gives the entry function the input shapes that were asked for.

use anyhow::{Context, Result, bail, ensure};
use melior::ir::attribute::TypeAttribute;
use melior::ir::operation::{OperationBuilder, OperationLike};
use melior::ir::r#type::FunctionType;
use melior::ir::{BlockLike, Operation, Type, Value, ValueLike};
use passwalk::engine::messages::{first_xla_error, has_dynamic_shapes};
use passwalk::engine::protocol::{ImportChoice, Parameter};
use passwalk::numerics::{Shape, TensorType};

use super::{Notes, no_such};
use crate::edge::editing::{self, Op};
use crate::edge::module::Module;
use crate::edge::ops::{arguments_of, blocks_of, text_of};
use crate::edge::tensorflow;
use crate::ir::entry::{self, entry_point};
use crate::ir::functions;

pub fn apply(module: &mut Module, choice: &ImportChoice, notes: &mut Notes) -> Result<()> {
    if choice.shapes.is_empty() && !choice.fixes_batch {
        return Ok(());
    }
    let Ok(entry) = entry_point(module) else {
        ensure!(
            choice.shapes.is_empty(),
            "the model has no single entry function to give shapes to"
        );
        return Ok(());
    };
    let old: Vec<Type> = arguments(entry).iter().map(ValueLike::r#type).collect();
    let mut batch_notes = Notes::new();
    let mut new = input_types(module, choice, &mut batch_notes)?;
    // The arguments after the inputs are a SavedModel's variables.
    new.extend(&old[new.len()..]);
    if new == old {
        return Ok(());
    }

    let is_static = |input: &Type| {
        let shape = TensorType::parse(&input.to_string()).map(|tensor| tensor.shape);
        shape.is_none_or(|shape| shape.is_some_and(|sizes| sizes.iter().all(Option::is_some)))
    };
    let is_stablehlo = is_stablehlo(module);
    match (is_stablehlo && new.iter().all(is_static)).then(|| refined(module, &new)).transpose()? {
        Some(Ok(refined)) => *module = refined,
        Some(Err(reason)) if !has_dynamic_shapes(&reason) => {
            let reason = first_xla_error(&reason);
            if !choice.shapes.is_empty() {
                bail!("the model does not take inputs of these shapes: {reason}");
            }
            notes.push(format!(
                "the batch stays unknown, and --input-shape chooses one. It cannot be 1: {reason}"
            ));
            return Ok(());
        }
        _ => retype(module, &new, is_stablehlo)?,
    }
    notes.append(&mut batch_notes);
    Ok(())
}

fn arguments(function: Op<'_>) -> Vec<Value<'static, '_>> {
    blocks_of(function).take(1).flat_map(arguments_of).collect()
}

/// The shape that the user gave for each input.
fn given_shapes(inputs: &[Parameter], choice: &ImportChoice) -> Result<Vec<Option<Shape>>> {
    let names: Vec<&str> = inputs.iter().map(|input| input.name.as_str()).collect();
    let mut shapes = vec![None; inputs.len()];
    for (position, (name, shape)) in choice.shapes.iter().enumerate() {
        let index = match name {
            Some(name) => inputs
                .iter()
                .position(|input| input.answers_to(name))
                .map_or_else(|| no_such("input", name, &names), Ok)?,
            None => position,
        };
        *shapes.get_mut(index).with_context(|| {
            format!("there are more shapes than inputs, which are: {}", names.join(", "))
        })? = Some(shape.clone());
    }
    Ok(shapes)
}

fn input_types(
    module: &Module,
    choice: &ImportChoice,
    notes: &mut Notes,
) -> Result<Vec<Type<'static>>> {
    let inputs = entry::describe_entry(module)?.inputs;
    let (shapes, mut types) = (given_shapes(&inputs, choice)?, Vec::new());
    for ((input, shape), argument) in inputs.iter().zip(shapes).zip(arguments(entry_point(module)?))
    {
        let (name, Some(old)) = (&input.name, &input.tensor) else {
            types.push(argument.r#type());
            continue;
        };
        let mut new =
            TensorType { shape: shape.clone().or(old.shape.clone()), element: old.element.clone() };
        ensure!(old.admits(&new), "the input {name} is {old}, so it cannot be {new}");
        if let Some(batch @ None) = new
            .shape
            .as_mut()
            .filter(|_| choice.fixes_batch && shape.is_none())
            .and_then(|shape| shape.first_mut())
        {
            *batch = Some(1);
            notes.push(format!(
                "took a batch of 1, so {name} is {new}; --input-shape chooses another"
            ));
        }
        types.push(
            Type::parse(module.context, &new.to_string())
                .with_context(|| format!("{new} is not a type"))?,
        );
    }
    Ok(types)
}

fn is_stablehlo(module: &Module) -> bool {
    let (mut has_stablehlo, mut has_tensorflow) = (false, false);
    module.for_each_op(|op| {
        let name = text_of(op.name());
        has_stablehlo |= name.starts_with("stablehlo.");
        has_tensorflow |= ["tf.", "tf_", "tfl."].iter().any(|dialect| name.starts_with(dialect));
    });
    has_stablehlo && !has_tensorflow
}

/// A copy in which XLA has worked out every shape and checked JAX's assertions, or XLA's reason.
fn refined(module: &Module, inputs: &[Type<'static>]) -> Result<Result<Module, String>> {
    let mut copy = Module::of(module.context, Operation::clone(&module.root));
    let signature = FunctionType::new(module.context, inputs, &[]);
    let reason = tensorflow::refine_shapes(&mut copy, entry_point, signature)?;
    Ok(reason.map_or(Ok(copy), Err))
}

/// TensorFlow's and TFLite's ops take any compatible shape. Calls and loops in StableHLO need the
/// very type that they had, so there each input is converted back to it.
fn retype(module: &Module, inputs: &[Type<'static>], converts: bool) -> Result<()> {
    let entry = entry_point(module)?;
    let body = blocks_of(entry).next().context("the entry function has no body")?;
    for (argument, &new) in arguments(entry).into_iter().zip(inputs) {
        if converts && argument.r#type() != new {
            let convert = OperationBuilder::new("stablehlo.convert", argument.location())
                .add_operands(&[argument])
                .add_results(&[argument.r#type()]);
            let convert = body.insert_operation(0, convert.build()?);
            editing::replace_uses(argument, convert.result(0)?.into());
            editing::set_operand(convert, 0, argument);
        }
        argument.set_type(new);
    }
    // An input may be returned as it is.
    let exit = blocks_of(entry).last().and_then(|block| functions::ops_of(block).last());
    let returned = exit.context("the entry function is empty")?;
    let results: Vec<Type> = returned.operands().map(|result| result.r#type()).collect();
    let signature = TypeAttribute::new(FunctionType::new(module.context, inputs, &results).into());
    editing::mutable(entry).set_attribute("function_type", signature.into());
    Ok(())
}
