//! A frozen program has no step that runs first, so it can use nothing that such a step sets up.

use anyhow::{Result, bail};
use melior::Context;
use melior::ir::attribute::{ArrayAttribute, FlatSymbolRefAttribute};
use melior::ir::operation::OperationLike;

use super::splice::ops_named;
use crate::edge::editing::{self, Op};
use crate::edge::ops::text_of;
use crate::ir::functions::string;
use crate::passes::unset_variables;

const REFERENCE_VARIABLES: [&str; 2] = ["tf.VariableV2", "tf.Variable"];
const HANDLES: [&str; 4] =
    ["tf.VarHandleOp", "tf.HashTableV2", "tf.MutableHashTableV2", "tf.MutableDenseHashTableV2"];

/// Removes a SavedModel's initializers, and refuses a model that lacks values without them.
pub fn remove(_: &'static Context, module: Op) -> Result<()> {
    unset_variables::refuse(module)?;
    let lists = ops_named(module, &["tf_saved_model.session_initializer"]);
    let names: Vec<&str> = lists.iter().flat_map(|&list| initializer_names(list)).collect();
    let (initializers, others): (Vec<Op>, Vec<Op>) =
        ops_named(module, &["func.func"]).into_iter().partition(|&function| {
            string(function, "sym_name").is_some_and(|name| names.contains(&name.as_str()))
        });
    let first = |kinds: &[&str]| others.iter().flat_map(|&op| ops_named(op, kinds)).next();
    let name = |op: Op| string(op, "shared_name").unwrap_or_default();
    if let Some(variable) = first(&REFERENCE_VARIABLES) {
        bail!(
            "the variable '{}' is read and never set: it is a reference variable of TensorFlow 1, \
             whose value cannot be imported. Freeze the graph first, with \
             tf.compat.v1.graph_util.convert_variables_to_constants",
            name(variable)
        );
    }
    if let Some(handle) = first(&HANDLES).filter(|_| !initializers.is_empty()) {
        bail!(
            "the {} '{}' is filled when the model is loaded, and a frozen program has no such \
             step. Export the part of the model that comes after its lookups",
            text_of(handle.name()),
            name(handle)
        );
    }
    lists.into_iter().chain(initializers).for_each(editing::erase);
    Ok(())
}

fn initializer_names(list: Op) -> Vec<&'static str> {
    let Ok(symbols) = list.attribute("initializers").and_then(ArrayAttribute::try_from) else {
        return Vec::new();
    };
    let symbols = (0..symbols.len()).flat_map(|at| symbols.element(at));
    symbols.flat_map(FlatSymbolRefAttribute::try_from).map(|symbol| symbol.value()).collect()
}
