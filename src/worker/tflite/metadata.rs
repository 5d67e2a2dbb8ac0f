//! Carries the metadata that TensorFlow's importer misreads.

use anyhow::{Context as _, Result};
use melior::ir::attribute::DictionaryAttribute;
use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, Identifier};
use rustc_hash::FxHashMap;

use super::extras::Extras;
use super::flatbuffer::Table;
use super::schema::{self, metadata, model};
use crate::edge::editing::mutable;
use crate::edge::module::Module;
use crate::edge::ops::text_of;

const ATTRIBUTE: &str = "tfl.metadata";
/// The exporter adds this whenever it stores buffers past the flatbuffer.
const BUFFER_LOCATION: &str = "buffer_location";

/// The importer takes an entry past the flatbuffer for empty, and only the first of each name.
pub fn import(module: &Module, root: Table, buffers: &[Table], extras: &mut Extras) -> Result<()> {
    let mut stored = FxHashMap::default();
    for entry in root.tables(model::METADATA) {
        let name = entry.string(metadata::NAME);
        let buffer = buffers.get(entry.number::<u32>(metadata::BUFFER) as usize);
        let contents = buffer.map_or(&[][..], |&buffer| schema::contents(buffer));
        if *stored.entry(name.clone()).or_insert(contents) != contents
            && name != "min_runtime_version"
        {
            extras.losses.others.insert(format!("the second metadata named '{name}'"));
        }
    }
    extras.has_debug_metadata = stored.contains_key("debug_metadata");

    let imported = module.root.attribute(ATTRIBUTE).and_then(DictionaryAttribute::try_from);
    let Ok(imported) = imported else { return Ok(()) };
    let mut entries: Vec<(Identifier, Attribute)> = Vec::new();
    for (name, value) in (0..imported.len()).flat_map(|at| imported.element(at)) {
        let contents = stored.get(&text_of(name)).filter(|_| extras.has_outside_buffers);
        let value = contents.map_or(Some(value), |contents| {
            let escaped: String = contents.iter().map(|byte| format!("\\{byte:02X}")).collect();
            Attribute::parse(module.context, &format!("\"{escaped}\""))
        });
        if text_of(name) != BUFFER_LOCATION {
            entries.push((name, value.context("its metadata cannot be read")?));
        }
    }
    mutable(module.top())
        .set_attribute(ATTRIBUTE, DictionaryAttribute::new(module.context, &entries).into());
    Ok(())
}
