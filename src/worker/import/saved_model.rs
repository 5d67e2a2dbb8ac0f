//! Imports the signatures of a SavedModel.

use anyhow::Result;
use melior::Context;
use passwalk::engine::protocol::{ALL_SIGNATURES, Import, Proto};
use prost::Message;

use super::protos::{MetaGraph, SavedModel};
use super::{Notes, no_such};
use crate::edge::module::Module;
use crate::edge::tensorflow::{self, Importer};
use crate::ir::entry::SERVING;
use crate::session::diagnostics::Collector;

pub fn import(
    context: &'static Context,
    job: &Import,
    collector: &Collector,
    notes: &mut Notes,
) -> Result<Option<Module>> {
    let model = match SavedModel::decode(&job.bytes[..]) {
        Ok(model) => Some(model),
        Err(_) => tensorflow::convert_proto(Proto::SavedModel, &job.bytes, false)?
            .and_then(|binary| SavedModel::decode(&*binary).ok()),
    };
    let tags =
        |graph: &MetaGraph| graph.info.as_ref().map(|info| info.tags.join(",")).unwrap_or_default();
    let graphs = model.map(|model| model.graphs).unwrap_or_default();
    let Some(graph) = graphs.iter().find(|graph| tags(graph) == "serve").or(graphs.first()) else {
        return Ok(None);
    };

    let names: Vec<&str> = graph
        .signatures
        .keys()
        .map(String::as_str)
        .filter(|name| !name.starts_with("__saved_model"))
        .collect();
    // Keras saves its one function under both of these names.
    let is_twin = |name: &&str| {
        *name == "serve" && graph.signatures.get(SERVING) == graph.signatures.get(*name)
    };
    let all = Vec::from_iter(names.iter().copied().filter(|name| !is_twin(name))).join("\n");
    let wanted =
        job.choice.signature.as_deref().filter(|&name| name != ALL_SIGNATURES || !all.is_empty());
    let signature = match wanted {
        Some(ALL_SIGNATURES) => {
            let noun = if all.contains('\n') { "signatures" } else { "signature" };
            notes.push(format!("took the {noun} {}", all.replace('\n', ", ")));
            &all
        }
        Some(wanted) if names.contains(&wanted) => wanted,
        Some(wanted) => return no_such("signature", wanted, &names),
        None if names.is_empty() => {
            notes.push("it has no signatures, so all of its functions were taken".into());
            ""
        }
        None => {
            let taken = if names.contains(&SERVING) { SERVING } else { names[0] };
            let others: Vec<&str> = names.iter().copied().filter(|&name| name != taken).collect();
            let others = if others.is_empty() {
                String::new()
            } else {
                format!("; --signature chooses from {}", others.join(", "))
            };
            notes.push(format!("took the signature {taken}{others}"));
            taken
        }
    };
    let import = |mode| {
        tensorflow::import(
            context,
            &Importer::SavedModel([job.name, &tags(graph), signature, mode].map(str::as_bytes)),
        )
    };
    let module = import("")?;
    if module.is_some() || signature.is_empty() {
        return Ok(module);
    }
    collector.discard();
    notes.push(
        "TensorFlow cannot lift its variables out of the graph, so their values are not in the IR"
            .into(),
    );
    import("raw")
}
