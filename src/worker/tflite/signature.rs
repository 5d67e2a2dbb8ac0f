//! Gives a signature to a function that has only names, as one from JAX does.

use anyhow::Result;
use melior::ir::attribute::{ArrayAttribute, DictionaryAttribute, StringAttribute};
use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, Identifier};
use passwalk::engine::protocol::Parameter;
use rustc_hash::FxHashSet;

use crate::edge::editing::mutable;
use crate::edge::module::Module;
use crate::ir::entry::{self, SERVING};
use crate::ir::functions::top_level;

const ENTRY: &str = "tf.entry_function";

/// The exporter writes a signature from the attributes that a SavedModel's function has.
pub fn add(module: &Module) -> Result<()> {
    let is_named_already = top_level(&module.root).any(|function| function.has_attribute(ENTRY));
    let Some(function) = entry::entry_point(module).ok().filter(|_| !is_named_already) else {
        return Ok(());
    };
    let (context, described) = (module.context, entry::describe(function)?);
    let string = |text: &str| Attribute::from(StringAttribute::new(context, text));
    let list = |items: &[Attribute<'static>]| Attribute::from(ArrayAttribute::new(context, items));
    let dictionary = |entries: &[(&str, Attribute<'static>)]| {
        let named = |&(key, value): &(&str, _)| (Identifier::new(context, key), value);
        Attribute::from(DictionaryAttribute::new(
            context,
            &Vec::from_iter(entries.iter().map(named)),
        ))
    };
    let paths = |parameters: &[Parameter]| {
        let path = |parameter: &Parameter| {
            dictionary(&[("tf_saved_model.index_path", list(&[string(&parameter.name)]))])
        };
        list(&Vec::from_iter(parameters.iter().map(path)))
    };
    // The exporter splits these at commas, and finds a signature's tensors by them.
    let mut taken = FxHashSet::default();
    let mut tensor_names = |parameters: &[Parameter]| {
        let name = |parameter: &Parameter| {
            let mut name = parameter.name.replace([',', ' '], "_");
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            name
        };
        string(&Vec::from_iter(parameters.iter().map(name)).join(","))
    };
    let tensors = [
        ("inputs", tensor_names(&described.inputs)),
        ("outputs", tensor_names(&described.results)),
    ];
    let key = entry::signature_names(function).into_iter().next().unwrap_or(SERVING.into());

    let mut function = mutable(function);
    function.set_attribute(ENTRY, dictionary(&tensors));
    function.set_attribute("arg_attrs", paths(&described.inputs));
    function.set_attribute("res_attrs", paths(&described.results));
    function.set_attribute("tf_saved_model.exported_names", list(&[string(&key)]));
    Ok(())
}
