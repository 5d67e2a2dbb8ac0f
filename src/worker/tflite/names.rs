//! Gives tensors the names that they had in their file.
//!
//! The exporter joins the names of an op's results, cuts a name at `@`, numbers one that
//! another subgraph has too, and makes up those of an inner subgraph's inputs.

use melior::ir::operation::{OperationLike, OperationResult};
use rustc_hash::FxHashSet;

use super::blockwise::Joined;
use super::extras::SubgraphExtras;
use super::pairing::{Pairing, ValuePair};
use super::schema::{operator, subgraph, tensor};
use crate::edge::ops::text_of;

/// A name for each tensor of the subgraph. No two are the same.
pub fn of_tensors(graph: &Pairing, extras: &SubgraphExtras, blockwise: &[Joined]) -> Vec<String> {
    let written = |index: usize| graph.tensors[index].string(tensor::NAME);
    let indexes = |table: super::flatbuffer::Table, field| {
        table.vector::<u32>(field).into_iter().map(|index| index as usize).collect::<Vec<_>>()
    };
    let mut names = Names { chosen: vec![None; graph.tensors.len()], taken: FxHashSet::default() };

    let is_entry = graph.function.has_attribute("tf.entry_function");
    for (field, old) in [(subgraph::INPUTS, &extras.inputs), (subgraph::OUTPUTS, &extras.outputs)] {
        let ends = indexes(graph.subgraph, field);
        // A pass may rename an entry function's ends, but the exporter cannot read a comma in them.
        let is_kept =
            ends.len() == old.len() && (!is_entry || old.iter().any(|name| name.contains(',')));
        for (at, &index) in ends.iter().enumerate().filter(|_| is_kept || is_entry) {
            names.offer(index, if is_kept { old[at].clone() } else { written(index) });
        }
    }
    for pair in &graph.values {
        names.offer(pair.tensor, name_in_location(pair).unwrap_or_default());
    }
    let extras_of = |names: &Names, index: usize| extras.tensors.get(names.chosen[index].as_ref()?);
    for joined in blockwise {
        let name = extras_of(&names, joined.weights).and_then(|extras| extras.scales_name.clone());
        names.offer(joined.scales, name.unwrap_or_default());
    }
    for pair in &graph.operators {
        let output = indexes(pair.operator, operator::OUTPUTS).into_iter().next();
        let Some(extras) = output.and_then(|output| extras_of(&names, output)) else { continue };
        for (index, name) in indexes(pair.operator, operator::INTERMEDIATES)
            .into_iter()
            .zip(&extras.intermediate_names)
        {
            names.offer(index, name.clone());
        }
    }
    for index in 0..graph.tensors.len() {
        let mut name = written(index);
        while names.chosen[index].is_none() {
            names.offer(index, name.clone());
            name.push('_');
        }
    }
    names.chosen.into_iter().flatten().collect()
}

struct Names {
    chosen: Vec<Option<String>>,
    taken: FxHashSet<String>,
}

impl Names {
    /// A tensor takes the first free name that it is offered.
    fn offer(&mut self, index: usize, name: String) {
        if self.chosen[index].is_none() && !name.is_empty() && self.taken.insert(name.clone()) {
            self.chosen[index] = Some(name);
        }
    }
}

/// The importer gives an op a fused location, with a name for each result.
fn name_in_location(pair: &ValuePair) -> Option<String> {
    let mut location = pair.definer.location();
    if location.is_fused() && location.fused_num_locations() == pair.definer.result_count() {
        location =
            location.fused_location(OperationResult::try_from(pair.value).ok()?.result_number());
    }
    location.is_name().then(|| text_of(location.name_value()))
}
