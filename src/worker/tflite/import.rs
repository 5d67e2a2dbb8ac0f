//! Opens a TFLite file with TensorFlow's importer, and adds what that leaves out.

use anyhow::{Context as _, Result};
use melior::Context;
use melior::ir::attribute::FlatSymbolRefAttribute;
use melior::ir::operation::OperationLike;
use rustc_hash::FxHashSet;

use super::extras::{Extras, SubgraphExtras, blockwise_details};
use super::flatbuffer::Table;
use super::pairing::{Pairing, function_named};
use super::schema::{self, buffer, model, signature, subgraph, tensor};
use super::{biases, blockwise, constants, metadata, options, packed_files, variables};
use crate::edge::editing::{Op, mutable};
use crate::edge::module::Module;
use crate::edge::ops::text_of;
use crate::edge::tensorflow::{self, Importer};
use crate::ir::functions::string;

/// Returns `None` after a diagnostic.
pub fn import(context: &'static Context, [file, name]: [&[u8]; 2]) -> Result<Option<Module>> {
    let Some(module) = tensorflow::import(context, &Importer::Tflite([file, name]))? else {
        return Ok(None);
    };
    let root = Table::root(file).context("the file is not a flatbuffer")?;
    let buffers = root.tables(model::BUFFERS);
    let has_outside_buffers =
        buffers.iter().any(|&table| schema::outside_offset(table, buffer::OFFSET).is_some());
    let mut extras = Extras { has_outside_buffers, ..Extras::default() };
    extras.read_versions(root);
    extras.losses.check_model(&module, root);
    metadata::import(&module, root, &buffers, &mut extras)?;

    for (index, graph) in root.tables(model::SUBGRAPHS).into_iter().enumerate() {
        let name = function_name(root, index, graph);
        // The subgraph of a StableHLO op becomes a region, and is no function.
        let Some(function) = function_named(&module, &name) else { continue };
        let Some(graph) = Pairing::new(function, graph) else {
            extras.losses.of_results.insert(format!("operators of the subgraph '{name}'"));
            continue;
        };
        extras.losses.check_subgraph(&graph);
        extras.subgraphs.insert(name, SubgraphExtras::read(&graph));
        for pair in &graph.operators {
            options::import(context, pair);
            variables::mark(context, &graph, pair);
            refer_to_initializer(context, pair.op);
        }
        complete_constants(context, &graph, &buffers, &mut extras);
    }

    match packed_files::read(file) {
        Ok(None) => {}
        Ok(Some(archive)) => mutable(module.top())
            .set_attribute(packed_files::ATTRIBUTE, constants::of_bytes(context, &archive)),
        Err(error) => {
            _ = extras.losses.others.insert(format!("the files packed at its end ({error})"))
        }
    }
    extras.attach(&module)?;
    Ok(Some(module))
}

/// `tfl.call_once` names its function in a string, so a pass would delete that as unused.
fn refer_to_initializer(context: &'static Context, op: Op) {
    if let Some(function) = string(op, "session_init_function") {
        mutable(op).set_attribute(
            "passwalk.initializer",
            FlatSymbolRefAttribute::new(context, &function).into(),
        );
    }
}

/// The name that TensorFlow's importer gives a subgraph's function.
fn function_name(root: Table, index: usize, graph: Table) -> String {
    let signatures = root.tables(model::SIGNATURES).into_iter();
    let entries: FxHashSet<u32> =
        signatures.map(|table| table.number(signature::SUBGRAPH)).collect();
    match graph.string(subgraph::NAME) {
        _ if index == 0 && entries.len() <= 1 => "main".into(),
        name if name.is_empty() => format!("fn_{index}"),
        name => name,
    }
}

/// Replaces some of the constants, so the pairing is of no use afterwards.
fn complete_constants(
    context: &'static Context,
    graph: &Pairing,
    buffers: &[Table],
    extras: &mut Extras,
) {
    for pair in &graph.values {
        let (stored, name) = (graph.tensors[pair.tensor], text_of(pair.definer.name()));
        let completed = if let Some(details) = blockwise_details(stored) {
            blockwise::import(context, pair.definer, details, &graph.tensors, buffers)
        } else if name == "tfl.pseudo_qconst" && stored.number::<u8>(tensor::IS_VARIABLE) == 0 {
            let buffer = buffers.get(stored.number::<u32>(tensor::BUFFER) as usize);
            biases::import(
                context,
                pair.definer,
                stored,
                buffer.map_or(&[], |&table| schema::contents(table)),
            )
        } else {
            Ok(())
        };
        if let Err(lost) = completed {
            extras
                .losses
                .of_results
                .insert(format!("{lost}, in '{}'", stored.string(tensor::NAME)));
        }
    }
}
