//! Finds the function that is run, and reads the names of its inputs and results.

use anyhow::{Context, Result, bail};
use melior::ir::attribute::{
    ArrayAttribute, DictionaryAttribute, FlatSymbolRefAttribute, StringAttribute,
};
use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, AttributeLike, Type, ValueLike};
use passwalk::engine::protocol::{EntryPoint, Parameter};
use passwalk::numerics::TensorType;

use crate::edge::editing::{Op, erase};
use crate::edge::module::{Module, string_bytes};
use crate::edge::ops::{address_of, arguments_of, blocks_of, text_of};
use crate::ir::functions::{signature, string, top_level};

pub const SERVING: &str = "serving_default";

/// Where front ends write the name of an input or a result, best first.
const NAME_ATTRIBUTES: [&str; 5] = [
    "tf_saved_model.index_path",
    "tf.resource_name",
    "onnx.name",
    "iree.abi.name",
    "jax.result_info",
];

pub fn public_functions(module: &Module) -> impl Iterator<Item = Op<'_>> {
    top_level(&module.root).filter(|op| {
        text_of(op.name()) == "func.func"
            && blocks_of(*op).next().is_some()
            && string(*op, "sym_visibility").is_none_or(|seen| seen == "public")
            && !op.has_attribute("tf_saved_model.initializer_type")
    })
}

/// The names of the signatures that a function is exported under.
pub fn signature_names(function: Op) -> Vec<String> {
    function.attribute("tf_saved_model.exported_names").map(strings).unwrap_or_default()
}

/// The default signature, `main`, the only public function, or else a model's first signature.
pub fn entry_point(module: &Module) -> Result<Op<'_>> {
    let public: Vec<Op> = public_functions(module).collect();
    let name = |function: &Op| string(*function, "sym_name").unwrap_or_default();
    let serving = public.iter().find(|&&op| signature_names(op).iter().any(|key| key == SERVING));
    let main = public.iter().find(|function| name(function) == "main");
    let exported = public.iter().filter(|&&function| !signature_names(function).is_empty());
    let first = exported.min_by_key(|&&function| signature_names(function));
    match (serving.or(main).or(first), &public[..]) {
        (Some(&entry), _) | (None, &[entry]) => Ok(entry),
        (None, []) => bail!("the module has no public func.func"),
        (None, _) => bail!(
            "the module has several public functions and none is main: {}",
            Vec::from_iter(public.iter().map(name)).join(", ")
        ),
    }
}

/// Takes out the other signatures, unless something calls them.
pub fn keep_only(module: &Module, entry: Op) {
    let mut called = rustc_hash::FxHashSet::default();
    module.for_each_op(|op| {
        let symbols = op.attributes().filter(|(_, value)| value.is_flat_symbol_ref());
        called.extend(
            symbols
                .flat_map(|(_, value)| FlatSymbolRefAttribute::try_from(value))
                .map(|symbol| symbol.value().to_owned()),
        );
    });
    let is_other = |&function: &Op| {
        address_of(function) != address_of(entry)
            && !signature_names(function).is_empty()
            && string(function, "sym_name").is_some_and(|name| !called.contains(&name))
    };
    Vec::from_iter(public_functions(module).filter(is_other)).into_iter().for_each(erase);
}

pub fn describe_entry(module: &Module) -> Result<EntryPoint> {
    let entry = entry_point(module)?;
    let others = public_functions(module).filter(|&other| {
        address_of(other) != address_of(entry) && !signature_names(other).is_empty()
    });
    Ok(EntryPoint {
        other_signatures: others.map(describe).collect::<Result<_>>()?,
        ..describe(entry)?
    })
}

/// A SavedModel's variables are arguments of the function, but not inputs.
pub fn describe(function: Op) -> Result<EntryPoint> {
    let signature = signature(function).context("the entry function has no type")?;
    let arguments: Vec<_> = blocks_of(function).take(1).flat_map(arguments_of).collect();
    let input = |at: usize| {
        // JAX names an argument in its location.
        let location = arguments.get(at).map(ValueLike::location).filter(|place| place.is_name());
        let name = given_name(function, "arg_attrs", "inputs", at)
            .or(location.map(|location| text_of(location.name_value())));
        Some(parameter(name, format!("arg{at}"), signature.input(at).ok()?))
    };
    let result = |at: usize| {
        let name = given_name(function, "res_attrs", "outputs", at);
        Some(parameter(name, format!("result{at}"), signature.result(at).ok()?))
    };
    let is_input = |&at: &usize| {
        attribute_at(function, "arg_attrs", at, "tf_saved_model.bound_input").is_none()
    };
    let keys = signature_names(function);
    Ok(EntryPoint {
        other_signatures: Vec::new(),
        is_order_arbitrary: !keys.is_empty() || function.has_attribute("tf.entry_function"),
        signature: keys.iter().find(|key| *key == SERVING).or(keys.first()).cloned(),
        name: string(function, "sym_name").unwrap_or_default(),
        inputs: distinct((0..signature.input_count()).filter(is_input).filter_map(input)),
        results: distinct((0..signature.result_count()).filter_map(result)),
    })
}

fn parameter(name: Option<String>, by_position: String, value_type: Type) -> Parameter {
    let name = name.filter(|name| !name.is_empty());
    Parameter {
        is_named: name.is_some(),
        name: name.unwrap_or(by_position),
        tensor: TensorType::parse(&value_type.to_string()),
    }
}

/// A graph may return one tensor twice, and two arrays of one file cannot share a name.
fn distinct(parameters: impl Iterator<Item = Parameter>) -> Vec<Parameter> {
    let mut seen = rustc_hash::FxHashSet::default();
    let rename = |(at, mut parameter): (usize, Parameter)| {
        while !seen.insert(parameter.name.clone()) {
            parameter.name += &format!("_{at}");
        }
        parameter
    };
    parameters.enumerate().map(rename).collect()
}

fn given_name(function: Op, attributes: &str, tensors: &str, at: usize) -> Option<String> {
    let named = NAME_ATTRIBUTES.iter().find_map(|key| attribute_at(function, attributes, at, key));
    let name = named.map(|name| strings(name).join("/")).filter(|name| !name.is_empty());
    name.map(without_jax_brackets).or_else(|| {
        let list = lookup(function.attribute("tf.entry_function").ok()?, tensors)?;
        Some(strings(list).first()?.split(',').nth(at)?.trim().into())
    })
}

/// JAX writes `result['scores']` for the key `scores`, and `result[1]` for a place in a tuple.
fn without_jax_brackets(name: String) -> String {
    let Some(path) = name.strip_prefix("result[").or(name.strip_prefix('[')) else { return name };
    let keys = path.split(['[', ']', '\'']).filter(|key| !key.is_empty());
    let joined = Vec::from_iter(keys).join(".");
    if joined.starts_with(|first: char| first.is_ascii_digit()) {
        format!("result{joined}")
    } else {
        joined
    }
}

fn attribute_at(function: Op, list: &str, at: usize, key: &str) -> Option<Attribute<'static>> {
    let all = ArrayAttribute::try_from(function.attribute(list).ok()?).ok()?;
    lookup(all.element(at).ok()?, key)
}

fn lookup(dictionary: Attribute<'static>, key: &str) -> Option<Attribute<'static>> {
    DictionaryAttribute::try_from(dictionary).ok()?.element_by_name(key)
}

/// The strings in an array, or the one string.
fn strings(attribute: Attribute<'static>) -> Vec<String> {
    let parts = match ArrayAttribute::try_from(attribute) {
        Ok(array) => (0..array.len()).flat_map(|at| array.element(at)).collect(),
        Err(_) => vec![attribute],
    };
    let texts = parts.into_iter().filter_map(|part| StringAttribute::try_from(part).ok());
    texts.map(|text| String::from_utf8_lossy(string_bytes(text)).into_owned()).collect()
}
