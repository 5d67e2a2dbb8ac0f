//! Changes the entry function so that it can be measured, and writes down what was measured.

use anyhow::{Context, Result, ensure};
use melior::ir::attribute::{FlatSymbolRefAttribute, StringAttribute, TypeAttribute};
use melior::ir::operation::{OperationBuilder, OperationLike};
use melior::ir::r#type::FunctionType;
use melior::ir::{Attribute, BlockLike, Identifier, Operation, Value, ValueLike};
use passwalk::engine::protocol::{Rewiring, WireId};

use crate::edge::editing::{
    Op, definer, erase, mutable, owner_block, replace_uses, set_operand, users,
};
use crate::edge::module::Module;
use crate::edge::ops::{arguments_of, blocks_of, text_of};
use crate::ir::{entry, functions};
use crate::quant::{flow, probes};

/// These name each input and result, and would no longer fit.
const NAMINGS: [&str; 4] =
    ["arg_attrs", "res_attrs", "tf.entry_function", "tf_saved_model.exported_names"];

const VERSIONS: &str = "{bad_consumers = [], min_consumer = 0 : i32, producer = 1000 : i32}";

pub fn rewire(module: &Module, job: &Rewiring) -> Result<()> {
    let (context, (ops, values)) = (module.context, flow::numbered(module));
    let entry = job.entry.map_or_else(|| entry::entry_point(module), |node| Ok(ops[node]))?;
    let mut blocks = blocks_of(entry);
    let block = blocks.next().filter(|_| blocks.next().is_none());
    let block = block.context("the entry function has several blocks")?;
    ensure!(
        entry::describe(entry)?.inputs.len() == block.argument_count(),
        "the model's variables are not frozen yet"
    );
    for &(old, new) in &job.bypasses {
        replace_uses(values[old], values[new]);
    }
    for &wire in &job.shields {
        shield(module, values[wire], &format!("passwalk_shield_{wire}"))
            .context("a cast cannot be kept")?;
    }
    for &cut in &job.cuts {
        replace_uses(values[cut], block.add_argument(values[cut].r#type(), entry.location()));
    }
    let old = block.terminator().context("the entry function does not return")?;
    let mut results: Vec<Value> = job.results.iter().map(|&wire| values[wire]).collect();
    for &wire in &job.probes {
        results.extend(probes::track(module, values[wire], wire, block)?);
    }
    // The builder keeps a pointer to the name, and no lifetime says so.
    let name = text_of(old.name());
    let new = OperationBuilder::new(&name, old.location()).add_operands(&results);
    erase(old);
    block.append_operation(new.build()?);
    for op in job.unwanted.iter().map(|&node| ops[node]) {
        if op.results().all(|result| users(result.into()).is_empty()) {
            erase(op);
        }
    }

    entry::keep_only(module, entry);
    let inputs: Vec<_> = arguments_of(block).map(|input| input.r#type()).collect();
    let results: Vec<_> = results.iter().map(Value::r#type).collect();
    let signature = TypeAttribute::new(FunctionType::new(context, &inputs, &results).into());
    let mut entry = mutable(entry);
    entry.set_attribute("function_type", signature.into());
    entry.set_attribute("sym_name", StringAttribute::new(context, "main").into());
    NAMINGS.into_iter().for_each(|name| entry.remove_attribute(name));
    let mut top = mutable(module.top());
    top.remove_attribute("tf_saved_model.semantics");
    // TensorFlow infers no shapes in a module that lacks this, as one written by hand does.
    if let Some(versions) =
        Attribute::parse(context, VERSIONS).filter(|_| !module.root.has_attribute("tf.versions"))
    {
        top.set_attribute("tf.versions", versions);
    }
    Ok(())
}

fn shield(module: &Module, value: Value<'static, '_>, name: &str) -> Option<()> {
    let (context, value_type) = (module.context, value.r#type());
    let text = format!(
        "func.func private @{name}(%x: {value_type}) -> {value_type} {{ return %x : {value_type} }}"
    );
    let function = Module::parse(context, "", text.as_bytes(), false)?;
    functions::body(&module.root)?.append_operation(Operation::clone(&function.root));
    let callee =
        (Identifier::new(context, "callee"), FlatSymbolRefAttribute::new(context, name).into());
    pass_through(value, "func.call", callee).ok()
}

/// Puts an op just after the definition of a value.
pub fn insert_behind<'a>(value: Value<'static, 'a>, op: Operation<'static>) -> Result<Op<'a>> {
    Ok(match definer(value) {
        Some(definer) => {
            definer.block().context("an op has no block")?.insert_operation_after(definer, op)
        }
        None => owner_block(value).insert_operation(0, op),
    })
}

/// Gives the uses of a value the result of a new op on it.
fn pass_through(
    value: Value<'static, '_>,
    name: &str,
    attribute: (Identifier<'static>, Attribute<'static>),
) -> Result<()> {
    let op = OperationBuilder::new(name, value.location())
        .add_operands(&[value])
        .add_results(&[value.r#type()])
        .add_attributes(&[attribute])
        .build()?;
    let op = insert_behind(value, op)?;
    replace_uses(value, op.result(0)?.into());
    set_operand(op, 0, value);
    Ok(())
}

/// Passes each value through an op of this name, which records its range.
pub fn annotate(module: &Module, name: &str, ranges: &[(WireId, [f32; 2])]) -> Result<()> {
    let (context, (_, values)) = (module.context, flow::numbered(module));
    context.get_or_load_dialect(name.split('.').next().unwrap_or_default());
    for &(wire, range) in ranges {
        let (value, [low, high]) = (values[wire], range.map(f32::to_bits));
        let stats =
            Attribute::parse(context, &format!("dense<[{low:#X}, {high:#X}]> : tensor<2xf32>"));
        pass_through(
            value,
            name,
            (Identifier::new(context, "layerStats"), stats.context("no range")?),
        )?;
    }
    Ok(())
}
