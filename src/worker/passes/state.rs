//! The variables that a TensorFlow model writes. XLA has none, so `tf-promote-resources-to-args`
//! makes each an input and its new value a result. These passes come before and after that.

use anyhow::{Context as _, Result};
use melior::Context;
use melior::ir::attribute::{
    ArrayAttribute, DictionaryAttribute, FlatSymbolRefAttribute, IntegerAttribute, StringAttribute,
    TypeAttribute,
};
use melior::ir::operation::{OperationBuilder, OperationLike};
use melior::ir::r#type::FunctionType;
use melior::ir::{Attribute, BlockLike, BlockRef, Identifier, Type, Value, ValueLike};
use rustc_hash::FxHashSet;

use super::splice::ops_named;
use crate::edge::editing::{self, Op, mutable};
use crate::edge::module::Module;
use crate::edge::ops::{address_of, arguments_of, blocks_of};
use crate::ir::functions::string;

const GLOBAL: &str = "tf_saved_model.global_tensor";
const NAME: &str = "tf.resource_name";
const SAVED_VALUE: &str = "tf.initial_value";
/// This attribute of an argument gives the position of the result that is its new value.
const NEW_VALUE: &str = "tf.aliasing_output";
const RUNS_ONCE: &str = "passwalk.runs_once";

type Attributes = Vec<(Identifier<'static>, Attribute<'static>)>;

/// Asks for a program that starts from the saved values and returns only the model's own results.
pub fn run_once(module: &Module) {
    mutable(module.top()).set_attribute(RUNS_ONCE, Attribute::unit(module.context));
}

/// Copies each variable's name and value to its argument, which outlasts the SavedModel's metadata.
pub fn note_saved_values(context: &'static Context, module: Op) -> Result<()> {
    let globals = ops_named(module, &[GLOBAL]);
    for function in ops_named(module, &["func.func"]) {
        let mut arguments = attributes_of(function, "arg_attrs", 0);
        for attributes in &mut arguments {
            let Some(bound) = find(attributes, "tf_saved_model.bound_input") else { continue };
            let name = FlatSymbolRefAttribute::try_from(bound)?.value();
            let is_bound = |global: &&Op| string(**global, "sym_name").as_deref() == Some(name);
            let Some(value) =
                globals.iter().find(is_bound).and_then(|op| op.attribute("value").ok())
            else {
                continue;
            };
            let name = StringAttribute::new(context, name).into();
            attributes.push((Identifier::new(context, NAME), name));
            attributes.push((Identifier::new(context, SAVED_VALUE), value));
        }
        if !arguments.is_empty() {
            set_attributes(context, function, "arg_attrs", &arguments);
        }
    }
    Ok(())
}

/// Takes out the state on which no result of the model depends, such as a dropout layer's seed.
pub fn drop_unneeded(context: &'static Context, module: Op) -> Result<()> {
    ops_named(module, &[GLOBAL]).into_iter().for_each(editing::erase);
    let runs_once = module.has_attribute(RUNS_ONCE);
    for function in ops_named(module, &["func.func"]) {
        if let Some(body) = blocks_of(function).next() {
            drop_from(context, function, body, runs_once)?;
        }
    }
    Ok(())
}

struct Variable {
    argument: usize,
    result: Option<usize>,
    name: Attribute<'static>,
    saved_value: Attribute<'static>,
}

fn drop_from(
    context: &'static Context,
    function: Op,
    body: BlockRef<'static, '_>,
    runs_once: bool,
) -> Result<()> {
    let mut arguments = attributes_of(function, "arg_attrs", 0);
    let variables: Vec<Variable> = arguments.iter().enumerate().filter_map(variable).collect();
    let Some(exit) = body.terminator().filter(|_| !variables.is_empty()) else { return Ok(()) };
    let mut returned: Vec<Value> = exit.operands().collect();
    let needed = if runs_once { FxHashSet::default() } else { needed(body, &returned, &variables) };
    let (kept, dropped): (Vec<_>, Vec<_>) =
        variables.iter().partition(|variable| needed.contains(&variable.argument));

    let mut results = attributes_of(function, "res_attrs", returned.len());
    let mut dropped_results: Vec<usize> = dropped.iter().filter_map(|gone| gone.result).collect();
    dropped_results.sort_unstable();
    for variable in kept {
        let Some(result) = variable.result else { continue };
        results[result].push((Identifier::new(context, NAME), variable.name));
        let position = result - dropped_results.partition_point(|&gone| gone < result);
        let position =
            IntegerAttribute::new(Type::parse(context, "i64").context("no i64")?, position as i64);
        arguments[variable.argument].retain(|(key, _)| *key != Identifier::new(context, NEW_VALUE));
        arguments[variable.argument].push((Identifier::new(context, NEW_VALUE), position.into()));
    }
    for &result in dropped_results.iter().rev() {
        returned.remove(result);
        results.remove(result);
    }
    let result_types: Vec<Type> = returned.iter().map(ValueLike::r#type).collect();
    let new_exit = OperationBuilder::new("func.return", exit.location()).add_operands(&returned);
    body.append_operation(new_exit.build()?);
    editing::erase(exit);

    for variable in dropped.iter().rev() {
        let argument = Value::from(body.argument(variable.argument)?);
        let constant = OperationBuilder::new("tf.Const", function.location())
            .add_attributes(&[(Identifier::new(context, "value"), variable.saved_value)])
            .add_results(&[argument.r#type()]);
        editing::replace_uses(
            argument,
            body.insert_operation(0, constant.build()?).result(0)?.into(),
        );
        editing::erase_argument(body, variable.argument);
        arguments.remove(variable.argument);
    }
    let input_types: Vec<Type> = arguments_of(body).map(|argument| argument.r#type()).collect();
    let signature = FunctionType::new(context, &input_types, &result_types);
    mutable(function).set_attribute("function_type", TypeAttribute::new(signature.into()).into());
    set_attributes(context, function, "arg_attrs", &arguments);
    set_attributes(context, function, "res_attrs", &results);
    Ok(())
}

fn variable((argument, attributes): (usize, &Attributes)) -> Option<Variable> {
    let result = find(attributes, NEW_VALUE).and_then(|at| IntegerAttribute::try_from(at).ok());
    Some(Variable {
        argument,
        result: result.map(|position| position.value() as usize),
        name: find(attributes, NAME)?,
        saved_value: find(attributes, SAVED_VALUE)?,
    })
}

/// The arguments that the model's own results depend on, in this call or through state in a later one.
fn needed(
    body: BlockRef<'static, '_>,
    returned: &[Value<'static, '_>],
    variables: &[Variable],
) -> FxHashSet<usize> {
    let is_state = |at: usize| variables.iter().any(|variable| variable.result == Some(at));
    let mut waiting: Vec<Value> =
        (0..returned.len()).filter(|&at| !is_state(at)).map(|at| returned[at]).collect();
    let (mut seen, mut needed) = (FxHashSet::default(), FxHashSet::default());
    while let Some(value) = waiting.pop() {
        if let Some(op) = editing::definer(value).filter(|&op| seen.insert(address_of(op))) {
            editing::walk(op, |inner| waiting.extend(inner.operands()));
        }
        let is_value = |variable: &&Variable| {
            body.argument(variable.argument).is_ok_and(|argument| Value::from(argument) == value)
        };
        if let Some(variable) = variables.iter().find(is_value)
            && needed.insert(variable.argument)
        {
            waiting.extend(variable.result.map(|at| returned[at]));
        }
    }
    needed
}

/// The attributes of each argument or result. A function that has none gives `count` empty lists.
fn attributes_of(function: Op, list: &str, count: usize) -> Vec<Attributes> {
    let Some(all) =
        function.attribute(list).ok().and_then(|all| ArrayAttribute::try_from(all).ok())
    else {
        return vec![Attributes::new(); count];
    };
    let dictionaries = (0..all.len()).flat_map(|at| all.element(at));
    let entries = |dictionary: DictionaryAttribute<'static>| {
        (0..dictionary.len()).flat_map(|at| dictionary.element(at)).collect()
    };
    dictionaries.flat_map(DictionaryAttribute::try_from).map(entries).collect()
}

fn set_attributes(context: &'static Context, function: Op, list: &str, all: &[Attributes]) {
    let dictionaries: Vec<Attribute> =
        all.iter().map(|entries| DictionaryAttribute::new(context, entries).into()).collect();
    mutable(function).set_attribute(list, ArrayAttribute::new(context, &dictionaries).into());
}

fn find(attributes: &Attributes, wanted: &str) -> Option<Attribute<'static>> {
    let is_wanted = |key: &Identifier| key.as_string_ref().as_str() == Ok(wanted);
    attributes.iter().find(|(key, _)| is_wanted(key)).map(|(_, value)| *value)
}
