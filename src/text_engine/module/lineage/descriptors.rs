//! Links to their function the ops that put one of its memref arguments together again.
//!
//! MLIR gives them the location of the argument's first user.

use std::sync::LazyLock;

use regex::bytes::Regex;
use xxhash_rust::xxh3::xxh3_64;

use super::graph::Value;
use super::links::Linker;
use crate::diff::Side::After;
use crate::engine::protocol::LinkKind;
use crate::text_engine::module::TextModule;

/// The type of a ranked or an unranked memref in the LLVM dialect.
static DESCRIPTOR: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"!llvm\.struct<\((ptr[^,]*, ptr[^,]*, i\d+|i\d+, ptr\)>)").ok());

impl Linker<'_> {
    /// The functions must have been linked.
    pub fn link_descriptors(&mut self, module: &TextModule) {
        let (identity, outline) = (self.identity, &module.outline);
        let after = identity.graphs[After];
        let [insertion, constant] =
            ["llvm.insertvalue", "llvm.mlir.constant"].map(|name| xxh3_64(name.as_bytes()));
        let is_descriptor = |op: usize| {
            let line = outline.line(outline.item(module.ops[op]).line);
            DESCRIPTOR.as_ref().is_some_and(|descriptor| descriptor.is_match(line))
        };
        let mut latest = None;
        for &new in identity.free(After).iter().filter(|&&new| after.ops[new].name == insertion) {
            let function_of = |value: &Value| {
                let is_new = value.definer().is_none() && identity.is_free(After, value.op);
                self.sources[value.op].filter(|_| is_new && after.ops[value.op].symbol.is_some())
            };
            let of_argument = after.operands(new).iter().find_map(function_of);
            // This is the empty descriptor, or a size that the argument's type had.
            let helper = after.definers(new).find(|&op| after.operands(op).is_empty());
            let is_constant = helper.is_some_and(|op| after.ops[op].name == constant);
            let of_container = latest
                .filter(|&(last, _)| after.definers(new).any(|op| op == last))
                .map(|(_, function)| function);
            let function = match of_container {
                Some(_) => of_container.filter(|_| of_argument.is_some() || is_constant),
                None => of_argument.filter(|_| helper.is_some() && is_descriptor(new)),
            };
            let Some(function) = function else { continue };
            for op in helper.into_iter().chain([new]) {
                self.link(function, op, LinkKind::Made, false);
            }
            latest = Some((new, function));
        }
    }
}
