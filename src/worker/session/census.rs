//! Takes stock of the module after each step: which ops it has, and whether anything changed.

use melior::ir::operation::OperationLike;
use melior::ir::{BlockLike, Identifier, Location, RegionLike, Type, TypeLike, Value, ValueLike};
use passwalk::engine::protocol::{Inventory, OpId, OpIds, VALUE_KINDS};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3Default;

use crate::edge::allocations::{Watch, allocation};
use crate::edge::constant::is_elided;
use crate::edge::editing::{Op, walk};
use crate::edge::maps::ByAddress;
use crate::edge::module::{Module, dialect_of, element_of, hash_attributes};
use crate::edge::ops::{address_of, arguments_of, text_of};

#[derive(Default)]
pub struct Census {
    /// The module's ops, in the order of a walk from the top.
    pub ops: Vec<Record>,
    /// This hash is equal for two modules of one context that differ at most in locations.
    pub structure: u64,
    pub locations: u64,
    pub next_id: OpId,
    /// How many values have each type.
    types: Vec<(Type<'static>, usize)>,
}

/// What is known about an op, even after it is gone.
pub struct Record {
    pub id: OpId,
    pub name: Identifier<'static>,
    pub location: Location<'static>,
    pub address: usize,
    allocation: usize,
}

impl Census {
    /// An op of `previous` keeps its ID if `watch` shows that it has not been freed.
    pub fn take(module: &Module, previous: &Self, watch: Option<&Watch>) -> Self {
        let survives = |op: &&Record| watch.is_some_and(|watch| watch.is_live(op.allocation));
        let watched = watch.map_or(0, |_| previous.ops.len());
        let mut survivors = ByAddress::with_capacity_and_hasher(watched, Default::default());
        survivors.extend(previous.ops.iter().filter(survives).map(|op| (op.address, op.id)));
        let mut census = Self { next_id: previous.next_id, ..Self::default() };
        census.ops.reserve(previous.ops.len());
        let mut digest = Digest::with_capacity(previous.ops.len() * 2);
        module.for_each_op(|op| {
            let address = address_of(op);
            let id = survivors.get(&address).copied().unwrap_or_else(|| {
                census.next_id += 1;
                census.next_id
            });
            let record = Record {
                id,
                name: op.name(),
                location: op.location(),
                address,
                allocation: allocation(op),
            };
            digest.add_op(op);
            census.ops.push(record);
        });
        census.types = std::mem::take(&mut digest.types).into_values().collect();
        (census.structure, census.locations) =
            (digest.structure.finish(), digest.locations.finish());
        // Ops that were built again just as they were count as the same ops.
        if census.structure == previous.structure {
            census.inherit(&previous.ids().ids, previous.next_id);
        }
        census
    }

    pub fn inventory(&self, module: &Module) -> Inventory {
        let is_tflite_file = crate::tflite::is_converted(module.top());
        let is_saved_model = module.root.has_attribute("tf_saved_model.semantics");
        let (mut inventory, mut names) = (
            Inventory { is_saved_model, is_tflite_file, ..Inventory::default() },
            FxHashMap::default(),
        );
        for op in &self.ops {
            names.entry(op.name.to_raw().ptr).or_insert((op.name, 0)).1 += 1;
        }
        inventory.elided = count_elided(module, names.values().map(|&(name, _)| name));
        inventory.ops = names.into_values().map(|(name, count)| (text_of(name), count)).collect();
        for &(value_type, count) in &self.types {
            let Some(kind) = kind_of(value_type) else { continue };
            *inventory.values.entry(VALUE_KINDS[kind].0.into()).or_default() += count;
        }
        inventory
    }

    pub fn ids(&self) -> OpIds {
        OpIds { ids: self.ops.iter().map(|op| op.id).collect(), last: self.next_id }
    }

    pub fn ids_by_address(&self) -> ByAddress<OpId> {
        self.ops.iter().map(|op| (op.address, op.id)).collect()
    }

    /// Takes over another module's IDs if it had as many ops, and otherwise keeps clear of them.
    pub fn inherit(&mut self, ids: &[OpId], last: OpId) {
        let is_same = ids.len() == self.ops.len();
        for (at, op) in self.ops.iter_mut().enumerate() {
            op.id = if is_same { ids[at] } else { op.id + last };
        }
        self.next_id = if is_same { last } else { self.next_id + last };
    }

    pub fn watch(&self) -> Watch {
        Watch::start(self.ops.iter().map(|op| op.allocation))
    }
}

/// Returns an index into [`VALUE_KINDS`]. Printing the type to tell would be slow.
fn kind_of(value_type: Type<'static>) -> Option<usize> {
    let element = element_of(value_type);
    let dialect = dialect_of(element);
    [
        dialect == b"quant",
        value_type.is_tensor(),
        value_type.is_mem_ref() || value_type.is_unranked_mem_ref(),
        value_type.is_vector(),
        dialect == b"llvm",
    ]
    .iter()
    .position(|&applies| applies)
}

pub struct StructureDigest {
    pub hash: u64,
    pub op_count: usize,
}

/// Hashes the structure of an op and of all the ops inside it.
pub fn digest(root: Op) -> StructureDigest {
    let (mut digest, mut count) = (Digest::with_capacity(0), 0);
    walk(root, |op| {
        digest.add_op(op);
        count += 1;
    });
    StructureDigest { hash: digest.structure.finish(), op_count: count }
}

/// Types, attributes and locations are unique in their context, so their addresses stand for them.
/// Values and blocks are numbered as they are met, so an op that is built again counts as the same.
struct Digest {
    numbers: ByAddress<usize>,
    types: FxHashMap<usize, (Type<'static>, usize)>,
    structure: WordHasher,
    locations: WordHasher,
}

impl Digest {
    fn with_capacity(values: usize) -> Self {
        let numbers = ByAddress::with_capacity_and_hasher(values, Default::default());
        Self {
            numbers,
            types: FxHashMap::default(),
            structure: WordHasher::default(),
            locations: WordHasher::default(),
        }
    }

    fn add_op(&mut self, op: Op) {
        let [attributes, properties] = hash_attributes(op).map(|hash| hash as usize);
        self.structure.add([op.name().to_raw().ptr.addr(), attributes, properties]);
        self.structure.add([
            op.operand_count(),
            op.result_count(),
            op.successor_count(),
            op.region_count(),
        ]);
        self.locations.add([op.location().to_raw().ptr.addr()]);
        self.add_number(op.block().map_or(0, |block| block.to_raw().ptr.addr()));
        op.operands().for_each(|operand| self.add_number(operand.to_raw().ptr.addr()));
        op.successors().for_each(|block| self.add_number(block.to_raw().ptr.addr()));
        op.results().for_each(|result| self.add_definition(result.into()));
        for region in op.regions() {
            for block in std::iter::successors(region.first_block(), |block| block.next_in_region())
            {
                self.add_number(block.to_raw().ptr.addr());
                self.structure.add([block.argument_count()]);
                for argument in arguments_of(block) {
                    self.add_definition(argument);
                    self.locations.add([argument.location().to_raw().ptr.addr()]);
                }
            }
            self.structure.add([usize::MAX]);
        }
    }

    fn add_definition(&mut self, value: Value<'static, '_>) {
        let value_type = value.r#type();
        self.types.entry(value_type.to_raw().ptr.addr()).or_insert((value_type, 0)).1 += 1;
        self.add_number(value.to_raw().ptr.addr());
        self.structure.add([value_type.to_raw().ptr.addr()]);
    }

    fn add_number(&mut self, address: usize) {
        let next = self.numbers.len();
        let number = *self.numbers.entry(address).or_insert(next);
        self.structure.add([number]);
    }
}

/// Gathers words, since the hash is far quicker on long runs of them.
#[derive(Default)]
struct WordHasher {
    pending: Vec<u8>,
    hash: Xxh3Default,
}

impl WordHasher {
    fn add<const COUNT: usize>(&mut self, words: [usize; COUNT]) {
        self.pending.extend_from_slice(words.map(usize::to_ne_bytes).as_flattened());
        if self.pending.len() > 16 << 10 {
            self.finish();
        }
    }

    fn finish(&mut self) -> u64 {
        self.hash.update(&self.pending);
        self.pending.clear();
        self.hash.digest()
    }
}

/// Looks only at the ops that are named like constants or globals.
fn count_elided(module: &Module, names: impl Iterator<Item = Identifier<'static>>) -> usize {
    let holds_values = |name: &Identifier| {
        ["const", "global"].iter().any(|word| text_of(*name).to_lowercase().contains(word))
    };
    let (holders, mut count) =
        (Vec::from_iter(names.filter(holds_values).map(|name| name.to_raw().ptr)), 0);
    if holders.is_empty() {
        return 0;
    }
    module.for_each_op(|op| {
        if holders.contains(&op.name().to_raw().ptr) {
            let values = ["value", "values", "initial_value"]
                .iter()
                .find_map(|name| op.attribute(name).ok());
            count += usize::from(values.is_some_and(is_elided));
        }
    });
    count
}
