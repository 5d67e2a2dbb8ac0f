//! Tells whether a changed op has other operands, other types or other attributes.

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
}

pub struct AspectFinder<'a> {
    outlines: Sides<&'a Outline>,
    pairs: &'a Pairs,
    /// A step makes the same change to many ops, and equal shapes have equal words.
    by_shapes: FxHashMap<Sides<u64>, Aspects>,
}

impl Aspects {
    pub fn names(self) -> Vec<&'static str> {
        let all =
            [(self.operands, "operands"), (self.types, "types"), (self.attributes, "attributes")];
        all.into_iter().filter_map(|(differs, name)| differs.then_some(name)).collect()
    }
}

impl<'a> AspectFinder<'a> {
    pub fn new(outlines: Sides<&'a Outline>, pairs: &'a Pairs) -> Self {
        Self { outlines, pairs, by_shapes: FxHashMap::default() }
    }

    /// The two ops must differ.
    pub fn of(&mut self, ids: Sides<ItemId>) -> Aspects {
        let Self { outlines, pairs, .. } = *self;
        let shapes = Sides::from_fn(|side| outlines[side].item(ids[side]).shape);
        let of_words = *self.by_shapes.entry(shapes).or_insert_with(|| {
            let keys =
                Sides::from_fn(|side| words::meaning(outlines[side], pairs, side, ids[side]));
            let (types, attributes) =
                (keys[Before].types != keys[After].types, keys[Before].rest != keys[After].rest);
            Aspects { operands: false, types, attributes }
        });
        let operands = !verdict::has_same_operands(outlines, pairs, ids);
        // What is left when operands and types agree is the op's own syntax, such as its number of results.
        Aspects {
            operands,
            attributes: of_words.attributes || !(operands || of_words.types),
            ..of_words
        }
    }
}
