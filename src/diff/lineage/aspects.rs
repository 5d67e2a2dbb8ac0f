//! Tells whether a changed op has other operands, types or attributes, or another place.

use rustc_hash::FxHashMap;

use crate::diff::Side::{After, Before};
use crate::diff::pairs::Pairs;
use crate::diff::{Sides, verdict, words};
use crate::ir::{ItemId, Outline};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Aspects {
    operands: bool,
    types: bool,
    attributes: bool,
    place: bool,
    /// Nothing else differs, as when an op is printed with its dialect only on one side.
    spelling: bool,
}

pub struct AspectFinder<'a> {
    outlines: Sides<&'a Outline>,
    pairs: &'a Pairs,
    /// A step makes the same change to many ops, and equal shapes have equal words.
    by_shapes: FxHashMap<Sides<u64>, Aspects>,
}

impl Aspects {
    pub fn names(self) -> Vec<&'static str> {
        let all = [
            (self.operands, "operands"),
            (self.types, "types"),
            (self.attributes, "attributes"),
            (self.place, "place"),
            (self.spelling, "spelling"),
        ];
        all.into_iter().filter_map(|(differs, name)| differs.then_some(name)).collect()
    }
}

impl<'a> AspectFinder<'a> {
    pub fn new(outlines: Sides<&'a Outline>, pairs: &'a Pairs) -> Self {
        Self { outlines, pairs, by_shapes: FxHashMap::default() }
    }

    /// The two ops must differ.
    pub fn of(&mut self, ids: Sides<ItemId>, has_moved: bool) -> Aspects {
        let Self { outlines, pairs, .. } = *self;
        let shapes = Sides::from_fn(|side| outlines[side].item(ids[side]).shape);
        let of_words = *self.by_shapes.entry(shapes).or_insert_with(|| {
            let keys =
                Sides::from_fn(|side| words::meaning(outlines[side], pairs, side, ids[side]));
            let (types, attributes) =
                (keys[Before].types != keys[After].types, keys[Before].rest != keys[After].rest);
            Aspects { types, attributes, ..Aspects::default() }
        });
        let operands = !verdict::has_same_operands(outlines, pairs, ids);
        let spelling = !(operands || of_words.types || of_words.attributes);
        Aspects { operands, place: has_moved, spelling, ..of_words }
    }
}
