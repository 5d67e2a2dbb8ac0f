//! Writes a TFLite file with TensorFlow's exporter, and adds what that leaves out.

use std::mem::ManuallyDrop;

use anyhow::{Context as _, Result, ensure};
use melior::Context;
use melior::ir::Operation;
use melior::pass::PassManager;
use melior::utility::parse_pass_pipeline;

use super::blockwise::{self, Split};
use super::extras::Extras;
use super::flatbuffer::{Data, Patch, Table};
use super::pairing::{Pairing, STATS, function_named};
use super::schema::{self, buffer, model, operator, subgraph, tensor};
use super::switches::Switches;
use super::{
    biases, constants, names, options, packed_files, ranges, scatter, signature, variables,
};
use crate::edge;
use crate::edge::module::Module;
use crate::passes::unset_variables;
use crate::quant::keep_float;

/// The converter ends with these, since its exporter takes StableHLO only in the versioned form.
const TO_VHLO: &str = "builtin.module(stablehlo-legalize-vhlo,reconcile-unrealized-casts)";
/// Buffers past the flatbuffer move by a multiple of this, so they stay aligned.
const BUFFER_ALIGNMENT: usize = 64;

/// Returns `None` after a diagnostic.
pub fn export(
    context: &'static Context,
    copy: Operation<'static>,
    is_for_running: bool,
) -> Result<Option<Vec<u8>>> {
    let mut module = Module::of(context, copy);
    let file = write(&mut module, is_for_running);
    drop(ManuallyDrop::into_inner(module.root));
    file
}

/// A context's first export takes far longer than a small model's next, so this makes one of nothing.
pub fn load_exporter(context: &'static Context) -> Result<()> {
    let identity = b"func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }";
    let module = Module::parse(context, "", identity, true).context("no function can be made")?;
    export(context, ManuallyDrop::into_inner(module.root), true).map(drop)
}

fn write(module: &mut Module, is_for_running: bool) -> Result<Option<Vec<u8>>> {
    let (context, extras) = (module.context, Extras::of(module)?);
    extras.losses.refuse(is_for_running)?;
    unset_variables::refuse(module.top())?;
    ensure_tables_are_filled(module)?;
    module.for_each_op(keep_float::unmark);
    let mut switches = Switches::of(module.top());
    switches.buffer_offset |= extras.has_outside_buffers;
    // A calibrated model is for LiteRT's quantizer, which finds no weights past the flatbuffer.
    switches.buffer_offset &= !module.has_op(|name| name == STATS);
    switches.debug_metadata = extras.has_debug_metadata;
    if !lower_stablehlo(module)? {
        return Ok(None);
    }
    ranges::mend(module.top(), is_for_running);
    variables::restore(context, module.top())?;
    biases::widen(context, module.top())?;
    let splits = blockwise::split(context, module.top())?;
    if !is_for_running && !switches.is_from_file {
        signature::add(module)?;
    }

    let Some(mut file) = edge::tflite::export(module, &switches.flags(), switches.is_from_file)?
    else {
        return Ok(None);
    };
    if !extras.subgraphs.is_empty() || !splits.is_empty() {
        complete(module, &file, &extras, &splits)?.apply(&mut file);
    }
    match constants::bytes_in(module.top(), packed_files::ATTRIBUTE).filter(|_| !is_for_running) {
        Some(archive) => {
            packed_files::append(file, &archive).context("its packed files are damaged").map(Some)
        }
        None => Ok(Some(file)),
    }
}

/// TensorFlow's importer of SavedModels drops the initializer of a table that is read from a file.
fn ensure_tables_are_filled(module: &Module) -> Result<()> {
    ensure!(
        !module.has_op(|name| name == "tfl.hashtable_find")
            || module.has_op(|name| name == "tfl.hashtable_import"),
        "a lookup table is read and never filled, so the export could not run. If its entries come \
         from a file, give them to a tf.lookup.KeyValueTensorInitializer, and save the model again"
    );
    Ok(())
}

fn lower_stablehlo(module: &mut Module) -> Result<bool> {
    if !module.has_op(|name| name.starts_with("stablehlo.")) {
        return Ok(true);
    }
    scatter::restore_updates(module.top())?;
    let manager = PassManager::new(module.context);
    parse_pass_pipeline(manager.as_operation_pass_manager(), TO_VHLO)?;
    Ok(module.run(&manager))
}

/// The changes that make the exporter's file whole.
fn complete(module: &Module, file: &[u8], extras: &Extras, splits: &[Split]) -> Result<Patch> {
    let root = Table::root(file).context("the exporter wrote no model")?;
    let outside = outside_data(root);
    let end = outside.iter().map(|data| data.offset).min().unwrap_or(file.len());
    let mut patch = Patch::new(end);
    extras.restore_versions(root, &mut patch);
    for graph in root.tables(model::SUBGRAPHS) {
        let name = graph.string(subgraph::NAME);
        let Some(function) = function_named(module, &name) else { continue };
        let graph = Pairing::new(function, graph).with_context(|| {
            format!("the exporter wrote other operators than those of '{name}'")
        })?;
        complete_subgraph(&graph, extras, splits, &mut patch)?;
    }
    let added = patch.pad(BUFFER_ALIGNMENT);
    ensure!(end + added < i32::MAX as usize, "the flatbuffer would be larger than 2 GB");
    for data in outside {
        patch.set(data.table, data.field, Data::scalar((data.offset + added) as u64))?;
    }
    Ok(patch)
}

fn complete_subgraph(
    graph: &Pairing,
    extras: &Extras,
    splits: &[Split],
    patch: &mut Patch,
) -> Result<()> {
    let joined = blockwise::join(splits, graph, patch)?;
    graph.operators.iter().try_for_each(|pair| options::restore(pair, patch))?;
    let Some(extras) = extras.subgraphs.get(&graph.name) else { return Ok(()) };
    if !extras.name.is_empty() && extras.name != graph.name {
        patch.set(graph.subgraph, subgraph::NAME, Data::String(extras.name.clone().into()))?;
    }
    for (&written, name) in graph.tensors.iter().zip(names::of_tensors(graph, extras, &joined)) {
        if let Some(extras) = extras.tensors.get(&name) {
            extras.restore(&name, written, patch)?;
        }
        if written.bytes(tensor::NAME) != name.as_bytes() {
            patch.set(written, tensor::NAME, Data::String(name.into()))?;
        }
    }
    Ok(())
}

/// A field that says where some data is, past the flatbuffer.
struct OutsideData<'a> {
    table: Table<'a>,
    field: usize,
    offset: usize,
}

fn outside_data(root: Table) -> Vec<OutsideData> {
    let buffers = root.tables(model::BUFFERS).into_iter().map(|table| (table, buffer::OFFSET));
    let operators = root
        .tables(model::SUBGRAPHS)
        .into_iter()
        .flat_map(|graph| graph.tables(subgraph::OPERATORS));
    let fields = buffers.chain(operators.map(|table| (table, operator::CUSTOM_OPTIONS_OFFSET)));
    fields
        .filter_map(|(table, field)| {
            Some(OutsideData { table, field, offset: schema::outside_offset(table, field)? })
        })
        .collect()
}
