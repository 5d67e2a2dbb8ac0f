//! Links to their function the ops that put one of its memref arguments together again.
//!
//! MLIR gives them the location of the argument's first user. The parts of the argument share its location.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::graph::Value;
use super::links::Linker;
use crate::diff::Side::{After, Before};
use crate::diff::Sides;
use crate::engine::protocol::LinkKind;
use crate::ir::Slot;
use crate::text_engine::module::TextModule;

impl Linker<'_> {
    /// The functions must have been linked.
    pub fn link_descriptors(&mut self, modules: Sides<&TextModule>) {
        let (identity, insertion) = (self.identity, xxh3_64(b"llvm.insertvalue"));
        let after = identity.graphs[After];
        let mut locations: FxHashMap<usize, Vec<&[u8]>> = FxHashMap::default();
        let mut latest: Option<(usize, usize)> = None;
        for &new in identity.free(After).iter().filter(|&&new| after.ops[new].name == insertion) {
            let function_of_part = |&Value { op, slot }: &Value| {
                let (Slot::Argument(index), Some(old)) = (slot, self.sources[op]) else {
                    return None;
                };
                let locations = locations.entry(op).or_insert_with(|| {
                    let all = Vec::from_iter(modules[After].argument_locations(op));
                    let has_more = all.len() > modules[Before].argument_locations(old).count();
                    if has_more { all } else { Vec::new() }
                });
                let [part, next] = locations.get(index as usize..)?.first_chunk()?;
                (part == next && after.ops[op].symbol.is_some()).then_some(old)
            };
            let empty = after.definers(new).find(|&op| after.operands(op).is_empty());
            let started = after.operands(new).iter().find_map(function_of_part).zip(empty);
            let continued = latest.filter(|&(last, _)| {
                after.definers(new).any(|op| op == last)
                    && after.ops[last].location == after.ops[new].location
            });
            let Some(function) = started.map(|it| it.0).or(continued.map(|it| it.1)) else {
                continue;
            };
            for op in started.map(|it| it.1).into_iter().chain([new]) {
                self.link(function, op, LinkKind::Made, false);
            }
            latest = Some((new, function));
        }
    }
}
