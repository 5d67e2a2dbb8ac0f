//! Gives the entry function the input shapes that were asked for.

use anyhow::{Context, Result, ensure};
use melior::ir::attribute::TypeAttribute;
use melior::ir::operation::OperationMutLike;
use melior::ir::r#type::FunctionType;
use melior::ir::{Type, ValueLike};
use passwalk::engine::protocol::{ImportChoice, TensorType};

use super::{Notes, no_such};
use crate::census::{arguments_of, blocks_of};
use crate::edge::module::Module;
use crate::entry::{self, entry_point};
use crate::functions;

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
    let inputs = entry::describe_entry(module)?.inputs;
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

    let arguments: Vec<_> = blocks_of(entry).next().into_iter().flat_map(arguments_of).collect();
    for ((input, shape), argument) in inputs.iter().zip(shapes).zip(&arguments) {
        let (name, Some(old)) = (&input.name, &input.tensor) else { continue };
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
        argument.set_type(
            Type::parse(module.context, &new.to_string())
                .with_context(|| format!("{new} is not a type"))?,
        );
    }
    let signature = functions::signature(entry).context("the entry function has no type")?;
    let inputs: Vec<Type> = arguments.iter().map(|argument| argument.r#type()).collect();
    let results: Vec<Type> =
        (0..signature.result_count()).flat_map(|at| signature.result(at)).collect();
    let signature = TypeAttribute::new(FunctionType::new(module.context, &inputs, &results).into());
    functions::editable(&module.root, entry)
        .context("the entry function is gone")?
        .set_attribute("function_type", signature.into());
    Ok(())
}
