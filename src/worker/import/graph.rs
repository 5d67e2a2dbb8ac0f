//! Imports a GraphDef.

use std::borrow::Cow;

use anyhow::Result;
use melior::Context;
use passwalk::engine::protocol::{Import, Model, Proto};
use prost::Message;
use rustc_hash::FxHashSet;

use super::protos::{GraphDef, Node, OpList};
use super::{Notes, no_such};
use crate::edge::module::Module;
use crate::edge::tensorflow::{self, Importer};
use crate::session::diagnostics::Collector;

pub fn import(
    context: &'static Context,
    job: &Import,
    collector: &Collector,
    notes: &mut Notes,
) -> Result<Option<Module>> {
    let binary = match job.model {
        Model::GraphText => {
            tensorflow::convert_proto(Proto::Graph, &job.bytes, false)?.map(Cow::Owned)
        }
        _ => Some(Cow::Borrowed(&job.bytes[..])),
    };
    let import = |bytes: &[u8], rest: [&str; 4]| {
        let [inputs, shapes, outputs, mode] = rest.map(str::as_bytes);
        tensorflow::import(context, &Importer::Graph([bytes, inputs, shapes, outputs, mode]))
    };
    let Some((graph, binary)) =
        binary.and_then(|binary| Some((GraphDef::decode(&*binary).ok()?, binary)))
    else {
        // The importer fails too, and gives TensorFlow's own account of what is wrong.
        return import(&job.bytes, [""; 4]).map(|_| None);
    };
    let choice = &job.choice;
    let is_chosen = choice.names_nodes();
    if !is_chosen && graph.nodes.iter().any(|node| node.op == "_Arg" || node.op == "_Retval") {
        notes.push(
            "the graph is the body of a function, so its arguments and results were taken".into(),
        );
        return import(&binary, ["", "", "", "function"]);
    }

    let find = |name: &str| match graph.nodes.iter().find(|node| node.name == node_name(name)) {
        Some(node) => Ok(node),
        None => no_such(
            "node",
            name,
            &graph.nodes.iter().map(|node| node.name.as_str()).collect::<Vec<_>>(),
        ),
    };
    let mut outputs = choice.outputs.clone();
    if outputs.is_empty() {
        outputs = unused_results(&graph, &choice.inputs)?;
    }
    outputs.iter().chain(&choice.inputs).try_for_each(|name| find(name).map(drop))?;
    let mut inputs = choice.inputs.clone();
    if inputs.is_empty() {
        let needed = needed_by(&graph, &outputs);
        let is_input = |node: &&Node| {
            matches!(node.op.as_str(), "Placeholder" | "PlaceholderV2" | "LegacyFedInput")
        };
        let is_needed =
            |node: &&Node| choice.outputs.is_empty() || needed.contains(node.name.as_str());
        inputs = graph
            .nodes
            .iter()
            .filter(is_input)
            .filter(is_needed)
            .map(|node| node.name.clone())
            .collect();
    }
    let shapes: Vec<String> =
        inputs.iter().map(|name| find(name).map(declared_shape)).collect::<Result<_>>()?;

    let mode = if is_chosen { "pruned" } else { "" };
    let module = import(&binary, [&inputs.join(","), &shapes.join(":"), &outputs.join(","), mode])?;
    if module.is_none() && !is_chosen {
        collector.discard();
        notes.push("the graph was taken as it is, with no inputs or outputs, since TensorFlow refuses the obvious ones".into());
        return import(&binary, ["", "", "", "raw"]);
    }
    for (chosen, taken, what, flag) in [
        (&choice.inputs, inputs, "placeholders as inputs", "inputs"),
        (&choice.outputs, outputs, "unused results as outputs", "outputs"),
    ] {
        if chosen.is_empty() && !taken.is_empty() {
            notes.push(format!("took the {what}: {}; --{flag} chooses others", taken.join(", ")));
        }
    }
    Ok(module)
}

/// The node in `^node` or `node:1`.
fn node_name(reference: &str) -> &str {
    reference.trim_start_matches('^').split(':').next().unwrap_or_default()
}

fn unused_results(graph: &GraphDef, inputs: &[String]) -> Result<Vec<String>> {
    let ops = OpList::decode(tensorflow::op_list()?)?.ops;
    let without_results: FxHashSet<&str> =
        ops.iter().filter(|op| op.outputs.is_empty()).map(|op| op.name.as_str()).collect();
    let used: FxHashSet<&str> = graph
        .nodes
        .iter()
        .flat_map(|node| &node.inputs)
        .chain(inputs)
        .map(|name| node_name(name))
        .collect();
    // A leftover constant or placeholder is no result of the model, unless it is all there is.
    let computes = |node: &&Node| !node.inputs.is_empty() || used.is_empty();
    let is_result = |node: &&Node| {
        !used.contains(node.name.as_str()) && !without_results.contains(node.op.as_str())
    };
    Ok(graph
        .nodes
        .iter()
        .filter(is_result)
        .filter(computes)
        .map(|node| node.name.clone())
        .collect())
}

fn needed_by<'a>(graph: &'a GraphDef, outputs: &'a [String]) -> FxHashSet<&'a str> {
    let nodes: rustc_hash::FxHashMap<&str, &Node> =
        graph.nodes.iter().map(|node| (node.name.as_str(), node)).collect();
    let (mut needed, mut pending) = (FxHashSet::default(), outputs.iter().collect::<Vec<_>>());
    while let Some(name) = pending.pop().map(|name| node_name(name)) {
        if needed.insert(name) {
            pending.extend(nodes.get(name).into_iter().flat_map(|node| &node.inputs));
        }
    }
    needed
}

fn declared_shape(node: &Node) -> String {
    match node
        .attributes
        .get("shape")
        .and_then(|attribute| attribute.shape.as_ref())
        .filter(|shape| !shape.has_unknown_rank)
    {
        Some(shape) => shape
            .dimensions
            .iter()
            .map(|dimension| dimension.size.to_string())
            .collect::<Vec<_>>()
            .join(","),
        None => "*".into(),
    }
}
