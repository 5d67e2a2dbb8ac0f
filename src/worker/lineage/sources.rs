//! Finds out which op a pass makes from which, by the locations that it hands on.
//!
//! This spoils the locations, so only a copy of the worker does it.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use anyhow::Result;
use melior::ir::operation::OperationLike;
use melior::ir::{Location, TypeLike, ValueLike};
use passwalk::engine::protocol::{OpId, PassCall, Skeleton, Sources};
use rustc_hash::FxHashSet;
use similar::{Algorithm, DiffOp};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::descriptors::{Descriptors, uses_previous};
use crate::edge::compiler::Compiler;
use crate::edge::editing::{Op, mutable, relocate_argument};
use crate::edge::maps::ByAddress;
use crate::edge::module::{Module, name_bytes};
use crate::edge::ops::{arguments_of, blocks_of};
use crate::ir::locations::position;
use crate::session::Session;

/// A tag is a caller in this file, with the op's ID for its line. TensorFlow reads names from the
/// callee alone, and would stop folding constants if the location were fused with something.
const TAG_FILE: &str = "<passwalk's tag>";
/// A memref argument's tag has a column of its own, so that its location is no other value's.
const COLUMN: usize = 1;
const MEMREF_COLUMN: usize = 2;
const ALIGNING: Duration = Duration::from_secs(1);

pub fn find(
    session: &mut Session,
    compiler: &Compiler,
    call: &PassCall,
    part: usize,
) -> Result<Sources> {
    // With threads, making each location would take a lock.
    let mut descriptors = session.without_threads(|| tag_all(session));
    let manager = session.manager(compiler, call, part)?.0;
    manager.enable_verifier(false);
    session.module.run(&manager);

    let (mut parents, mut position) = (Vec::new(), 0);
    let (owners, mut reader) = (LazyCell::new(|| owners(session)), TagReader::default());
    let skeleton = skeleton(&session.module, |op| {
        let first = parents.len();
        if let Some(holder) = descriptors.holder_of(op) {
            if uses_previous(op) {
                while parents.pop_if(|&mut (at, _)| at + 1 == position).is_some() {}
                parents.push((position - 1, holder));
            }
            parents.push((position, holder));
            position += 1;
            return;
        }
        reader.read(op.location(), |id| parents.push((position, id)));
        // Some passes take just the file and line out of a location.
        if parents.len() == first {
            let owner = owners.get(&op.location().to_raw().ptr.addr()).copied().flatten();
            parents.extend(owner.map(|id| (position, id)));
        }
        position += 1;
    });
    Ok(Sources { skeleton, parents })
}

/// Finds the op of this module that each op of the copy's result stands for, and says whether
/// the match is sure.
pub fn align(theirs: &Skeleton, module: &Module) -> (Vec<Option<usize>>, bool) {
    let ours = skeleton(module, |_| {});
    if ours == *theirs {
        return ((0..ours.names.len()).map(Some).collect(), true);
    }
    let mut places = vec![None; theirs.names.len()];
    let deadline = Some(Instant::now() + ALIGNING);
    for run in similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &theirs.names,
        &ours.names,
        deadline,
    ) {
        if let DiffOp::Equal { old_index, new_index, len } = run {
            (0..len).for_each(|at| places[old_index + at] = Some(new_index + at));
        }
    }
    (places, false)
}

fn tag_all(session: &Session) -> Descriptors {
    let (mut records, mut descriptors) = (session.census.ops.iter(), Descriptors::default());
    session.module.for_each_op(|op| {
        let Some(record) = records.next() else { return };
        mutable(op).set_location(tagged(session, op.location(), record.id, COLUMN));
        for argument in blocks_of(op).flat_map(arguments_of) {
            let is_memref =
                argument.r#type().is_mem_ref() || argument.r#type().is_unranked_mem_ref();
            let column = if is_memref { MEMREF_COLUMN } else { COLUMN };
            let location = tagged(session, argument.location(), record.id, column);
            relocate_argument(argument, location);
            if is_memref {
                descriptors.note_argument(location, record.id);
            }
        }
    });
    descriptors
}

/// The op that had each file and line, if only one had it.
fn owners(session: &Session) -> ByAddress<Option<OpId>> {
    let mut owners = ByAddress::default();
    for op in session.census.ops.iter().filter(|op| op.location.is_file_line_col_range()) {
        owners
            .entry(op.location.to_raw().ptr.addr())
            .and_modify(|shared| *shared = None)
            .or_insert(Some(op.id));
    }
    owners
}

/// A name stays on the outside, where TensorFlow's passes look for it.
fn tagged(
    session: &Session,
    location: Location<'static>,
    id: OpId,
    column: usize,
) -> Location<'static> {
    let context = session.module.context;
    let wrap =
        |inner| Location::call_site(inner, Location::new(context, TAG_FILE, id as usize, column));
    let name = location.is_name().then(|| location.name_value());
    match name.as_ref().and_then(|name| name.as_string_ref().as_str().ok()) {
        Some(name) => Location::name(context, name, wrap(location.name_child_location())),
        None => wrap(location),
    }
}

/// Keeps its buffers from op to op.
#[derive(Default)]
struct TagReader {
    parts: Vec<Location<'static>>,
    seen: FxHashSet<usize>,
}

impl TagReader {
    fn read(&mut self, location: Location<'static>, mut found: impl FnMut(OpId)) {
        let Self { parts, seen } = self;
        seen.clear();
        // Clearing takes as long as the set is large, so one vast location must not leave it so.
        seen.shrink_to(64);
        parts.push(location);
        while let Some(part) = parts.pop() {
            if !seen.insert(part.to_raw().ptr.addr()) {
                continue;
            }
            if part.is_file_line_col_range() {
                let (file, line, _) = position(part);
                if name_bytes(file) == TAG_FILE.as_bytes() {
                    found(line.into());
                }
            } else if part.is_call_site() {
                parts.extend([part.call_site_caller(), part.call_site_callee()]);
            } else if part.is_name() {
                parts.push(part.name_child_location());
            } else if part.is_fused() {
                parts.extend((0..part.fused_num_locations()).map(|at| part.fused_location(at)));
            }
        }
    }
}

/// Attributes are left out, since some hold names that were read from locations.
/// A walk of a large module is slow, so `visit` is given each op on the way.
fn skeleton(module: &Module, mut visit: impl FnMut(Op)) -> Skeleton {
    let (mut skeleton, mut numbers) =
        (Skeleton { names: Vec::new(), wiring: 0 }, ByAddress::default());
    module.for_each_op(|op| {
        visit(op);
        skeleton.names.push(xxh3_64(name_bytes(op.name())));
        for value in op.operands().chain(op.results().map(Into::into)) {
            let next = numbers.len();
            let number: usize = *numbers.entry(value.to_raw().ptr.addr()).or_insert(next);
            skeleton.wiring = xxh3_64_with_seed(&number.to_le_bytes(), skeleton.wiring);
        }
    });
    skeleton
}
