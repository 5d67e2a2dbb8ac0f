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
    /// The same lines with their locations, if there are any, and where each op's own is.
    located: Option<(Vec<u8>, Vec<Range<usize>>)>,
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
        let (bare, located) = match locations::has_any(&text) {
            true => {
                let located = aliases::locations_inlined(text);
                (locations::without(&located), Some(located))
            }
            false => (text, None),
        };
        let outline = Outline::parse(bare);
        let ops: Vec<ItemId> =
            outline.ids().filter(|&id| outline.item(id).kind == ItemKind::Op).collect();
        let located = located.map(|text| {
            let starts: Vec<usize> = [0]
                .into_iter()
                .chain(memchr::memchr_iter(b'\n', &text).map(|end| end + 1))
                .collect();
            let place_of = |&op: &ItemId| {
                let start = starts[outline.item(op).last_line as usize];
                let line = text[start..].lines().next().unwrap_or_default();
                let last =
                    locations::in_line(line).pop().filter(|last| last.end == line.trim_end().len());
                last.map_or(0..0, |last| start + last.start..start + last.end)
            };
            let places = ops.iter().map(place_of).collect();
            (text, places)
        });
        Self { outline: Arc::new(outline), ops, located }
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

    /// The op's location, or nothing if that is unknown.
    pub fn location(&self, at: usize) -> &[u8] {
        let location =
            self.located.as_ref().map_or(&[][..], |(text, places)| &text[places[at].clone()]);
        if location == b" loc(unknown)" { b"" } else { location }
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

    pub fn view(self, ids: &[OpId], with_locations: bool) -> View {
        let mut texts = Texts::default();
        let printed = |(at, &id): (usize, &OpId)| PrintedOp {
            id,
            line: self.outline.item(self.ops[at]).line,
            origin: texts.add_origin(self.frame(at)),
        };
        let ops = ids.iter().enumerate().map(printed).collect();
        let text = self
            .located
            .filter(|_| with_locations)
            .map_or_else(|| self.outline.text.clone(), |located| located.0);
        View { text: text.into(), ops, texts, ..View::default() }
    }
}
