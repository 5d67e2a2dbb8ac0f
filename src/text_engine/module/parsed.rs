//! The ops of a text, with their names and locations.

use std::ops::Range;
use std::sync::Arc;

use bstr::ByteSlice;

use crate::engine::protocol::{Frame, Inventory, OpId, PrintedOp, Texts, VALUE_KINDS, View};
use crate::ir::{ItemId, ItemKind, Outline, aliases, locations};

pub struct TextModule {
    /// The outline of the text without its locations.
    pub outline: Arc<Outline>,
    pub ops: Vec<ItemId>,
    located: Option<Located>,
}

/// The same lines with their locations.
struct Located {
    text: Vec<u8>,
    /// Where each op's location is.
    of_ops: Vec<Range<usize>>,
    /// Where those of block arguments are, in the order of the ops that hold the blocks.
    of_arguments: Vec<(usize, Range<usize>)>,
}

pub fn plain_view(text: Vec<u8>, with_locations: bool) -> View {
    let text = match (locations::has_any(&text), with_locations) {
        (false, _) => text,
        (true, true) => aliases::locations_inlined(text),
        (true, false) => locations::without(&aliases::locations_inlined(text)),
    };
    View { text: text.into(), ..View::default() }
}

impl TextModule {
    pub fn new(text: Vec<u8>) -> Self {
        let mut found = Vec::new();
        let (bare, located) = match locations::has_any(&text) {
            true => {
                let located = aliases::locations_inlined(text);
                (locations::take_out(&located, |line, at| found.push((line, at))), Some(located))
            }
            false => (text, None),
        };
        let outline = Outline::parse(bare);
        let ops: Vec<ItemId> =
            outline.ids().filter(|&id| outline.item(id).kind == ItemKind::Op).collect();
        let located = located.map(|text| {
            let (mut of_ops, mut of_arguments) = (vec![0..0; ops.len()], Vec::new());
            for (line, range) in found {
                let mut items = outline.owner(line).into_iter().flat_map(|id| outline.ancestry(id));
                let Some(at) = items.find_map(|id| ops.binary_search(&id).ok()) else { continue };
                let ends_line =
                    text[range.end + 1..].lines().next().is_none_or(|rest| rest.trim().is_empty());
                match ends_line && outline.item(ops[at]).last_line == line {
                    true => of_ops[at] = range,
                    false => of_arguments.push((at, range)),
                }
            }
            of_arguments.sort_by_key(|argument| argument.0);
            Located { text, of_ops, of_arguments }
        });
        Self { outline: Arc::new(outline), ops, located }
    }

    pub fn is_generic(&self, at: usize) -> bool {
        self.outline.text[..self.outline.item(self.ops[at]).name.start as usize].ends_with(b"\"")
    }

    /// With its dialect, which custom syntax leaves out for the ops of the dialect around them.
    pub fn name(&self, at: usize) -> String {
        let (outline, op) = (&self.outline, self.ops[at]);
        let name = outline.name(op).to_str_lossy();
        let around = outline.function_of(op).filter(|&function| function != op);
        let dialect = around.and_then(|function| {
            Some(outline.name(function).split_once_str(".")?.0.to_str_lossy())
        });
        match (&*name, dialect) {
            (name, _) if name.contains('.') => name.into(),
            ("module" | "unrealized_conversion_cast", _) | (_, None) => format!("builtin.{name}"),
            (_, Some(dialect)) => format!("{dialect}.{name}"),
        }
    }

    /// What stands in the op's `loc(…)`, or nothing if that is unknown.
    pub fn location(&self, at: usize) -> &[u8] {
        self.located.as_ref().map_or(b"", |located| located.known(&located.of_ops[at]))
    }

    /// Those of the arguments of its blocks.
    pub fn argument_locations(&self, at: usize) -> impl Iterator<Item = &[u8]> {
        let of_op = self.located.iter().flat_map(move |located| {
            let first = located.of_arguments.partition_point(|argument| argument.0 < at);
            let arguments = located.of_arguments[first..].iter().take_while(move |it| it.0 == at);
            arguments.map(|argument| located.known(&argument.1))
        });
        of_op.filter(|location| !location.is_empty())
    }

    /// The text with what `relocate` makes of each op's location, and of those of its blocks' arguments.
    pub fn with_locations(&self, relocate: impl Fn(usize, &[u8]) -> Vec<u8>) -> Vec<u8> {
        let Some(Located { text, of_ops, of_arguments }) = &self.located else {
            return self.outline.text.clone();
        };
        let mut all =
            Vec::from_iter(of_ops.iter().cloned().enumerate().chain(of_arguments.clone()));
        all.sort_by_key(|location| location.1.start);
        let (mut out, mut copied) = (Vec::with_capacity(2 * text.len()), 0);
        for (op, range) in all.into_iter().filter(|location| !location.1.is_empty()) {
            out.extend_from_slice(&text[copied..range.start]);
            copied = range.end;
            out.extend(relocate(op, &text[range]));
        }
        out.extend_from_slice(&text[copied..]);
        out
    }

    pub fn frame(&self, at: usize) -> Option<Frame> {
        Frame::of(locations::read(&self.name(at), self.location(at)))
    }

    pub fn position_of(&self, item: ItemId) -> Option<usize> {
        self.ops.binary_search(&item).ok()
    }

    pub fn inventory(&self) -> Inventory {
        let text = &self.outline.text;
        let mut inventory = Inventory {
            values: VALUE_KINDS
                .iter()
                .map(|&(kind, prefix)| (kind.into(), text.find_iter(prefix).count()))
                .filter(|&(_, count)| count > 0)
                .collect(),
            elided: text.find_iter("dense_resource<__elided__>").count(),
            is_tflite_file: text.contains_str("tfl.schema_version"),
            is_saved_model: text.contains_str("tf_saved_model.semantics"),
            ..Inventory::default()
        };
        (0..self.ops.len()).for_each(|at| *inventory.ops.entry(self.name(at)).or_default() += 1);
        inventory
    }

    pub fn view(&self, ids: &[OpId], with_locations: bool) -> View {
        let mut texts = Texts::default();
        let printed = |(at, &id): (usize, &OpId)| PrintedOp {
            id,
            line: self.outline.item(self.ops[at]).line,
            origin: texts.add_origin(self.frame(at)),
        };
        let ops = ids.iter().enumerate().map(printed).collect();
        let located = self.located.as_ref().filter(|_| with_locations);
        let text = located.map_or(&self.outline.text, |located| &located.text).clone();
        View { text: text.into(), ops, texts, ..View::default() }
    }
}

impl Located {
    fn known(&self, range: &Range<usize>) -> &[u8] {
        Some(&self.text[range.clone()])
            .filter(|&location| location != b"unknown")
            .unwrap_or_default()
    }
}
