//! An op on one line of a narrow pane: its results, name, operands and result types, then what changed.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::line::ShownLine;
use crate::diff::{Word, texts_of};
use crate::ir::Outline;
use crate::ir::parts::{Part, PartKind, parts};

/// So many words stay on each side of a changed one, when the rest of its part is left out.
const WORDS_AROUND_CHANGE: usize = 2;
/// A changed attribute is shown whole up to this width.
const CHANGED_PART_WIDTH: usize = 32;
/// Less room than this would show nothing of use.
const LEAST_ROOM: usize = 10;
const LAYER_PREFIX: usize = "  // ".len();
const EMPTY_VALUES: [&[u8]; 6] = [b"\"\"", b"[]", b"{}", b"false", b"none", b"unit"];

struct Builder<'a> {
    outline: &'a Outline,
    words: &'a [Word],
    texts: Vec<&'a [u8]>,
    /// The indices of words that say too little to be given room.
    left_out: Vec<usize>,
    /// The words of all results but the first, if there is no room for them.
    other_results: Range<usize>,
    line: ShownLine,
}

/// A line that fits in `width` columns is left as it is. No changed word is left out, so the result can still be wider.
pub fn compact(
    outline: &Outline,
    line: u32,
    words: &[Word],
    layer: Option<&str>,
    width: usize,
) -> ShownLine {
    let mut whole = ShownLine::of_words(outline, line, words);
    // An alias is all attributes, and is better cut than picked from.
    let is_alias = whole.text.starts_with(['#', '!']);
    if whole.text.width() <= width || width < LEAST_ROOM || words.is_empty() || is_alias {
        add_layer(&mut whole, layer, width);
        return whole;
    }
    let texts = texts_of(outline, words);
    let parts = parts(&texts);
    let indent = whole.text.len() - whole.text.trim_start().len();
    let line = ShownLine { text: " ".repeat(indent.min(width / 4)), ..ShownLine::default() };
    let mut builder =
        Builder { outline, words, texts, left_out: Vec::new(), other_results: 0..0, line };
    let of_kinds =
        |kinds: &[PartKind]| Vec::from_iter(parts.iter().filter(|part| kinds.contains(&part.kind)));
    let opening = of_kinds(&[PartKind::Opening]);
    let room = width.saturating_sub(builder.width_of(&opening)).max(LEAST_ROOM);

    builder.add_signature(
        &of_kinds(&[PartKind::Head, PartKind::ArgumentType]),
        &of_kinds(&[PartKind::ResultTypes]),
        room,
    );
    let rest = of_kinds(&[
        PartKind::Attribute,
        PartKind::OperandTypes,
        PartKind::Separator,
        PartKind::Location,
    ]);
    let (changed, unchanged): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|part| builder.has_change(part.words.clone()));
    for part in changed {
        builder.add_space();
        builder.add(part, builder.width() + CHANGED_PART_WIDTH);
    }
    // The layer tells more than the attributes do, so it has the first claim on what is left.
    let layer_width = layer.map_or(0, |layer| layer.width() + LAYER_PREFIX);
    builder.add_dimmed(&unchanged, room.saturating_sub(layer_width + 2), room);
    opening.iter().for_each(|part| _ = builder.add(part, usize::MAX));
    add_layer(&mut builder.line, layer, width);
    builder.line
}

fn add_layer(line: &mut ShownLine, layer: Option<&str>, width: usize) {
    let room = width.saturating_sub(line.text.width() + LAYER_PREFIX);
    if let Some(layer) = layer.filter(|layer| room >= LEAST_ROOM.min(layer.width())) {
        line.add_layer(&end_of(layer, room));
    }
}

impl Builder<'_> {
    /// The operands give way to the result types, up to a third of the line.
    fn add_signature(&mut self, head: &[&Part], types: &[&Part], room: usize) {
        let is_crowded = |builder: &Self| {
            builder.width() + builder.width_of(head) + builder.width_of(types) > room
        };
        if is_crowded(self) {
            types.iter().for_each(|part| self.leave_out_tensor(part));
            let results = self.name_index().map_or(&[][..], |name| &self.texts[..name - 1]);
            self.other_results =
                results.iter().position(|text| *text == b",").unwrap_or(results.len())
                    ..results.len();
        }
        let limit =
            if is_crowded(self) { room - self.width_of(types).min(room / 3) - 1 } else { room };
        // Once one word is left out, a later one that happens to fit would only confuse.
        head.iter().fold(false, |is_cut, part| self.add(part, if is_cut { 0 } else { limit }));
        // A shape is one word, and its start is worth showing even if the pane cuts it.
        types.iter().for_each(|part| _ = self.add(part, room + CHANGED_PART_WIDTH / 2));
    }

    /// Adds the attributes that fit before `limit`, and a sign that the line has more.
    fn add_dimmed(&mut self, parts: &[&Part], limit: usize, room: usize) {
        let start = self.line.text.len();
        for part in parts
            .iter()
            .filter(|part| matches!(part.kind, PartKind::Attribute | PartKind::Location))
        {
            let has_room = self.width() + self.texts[part.words.start].len() + LEAST_ROOM < limit;
            if has_room && !self.is_empty_attribute(part) {
                self.add_space();
                self.add(part, limit);
            }
        }
        if !self.line.text.ends_with('…') && self.width() + 2 <= room {
            self.line.text.push_str(" …");
        }
        self.line.dimmed.push(start..self.line.text.len());
    }

    fn width(&self) -> usize {
        self.line.text.width()
    }

    fn width_of(&self, parts: &[&Part]) -> usize {
        parts.iter().flat_map(|part| part.words.clone()).map(|at| self.word_width(at)).sum()
    }

    fn word_width(&self, at: usize) -> usize {
        if self.other_results.contains(&at) {
            return usize::from(at == self.other_results.start);
        }
        let mut shown = ShownLine::default();
        self.push_word(&mut shown, at);
        shown.text.width() + usize::from(self.follows_space(at))
    }

    fn has_change(&self, words: Range<usize>) -> bool {
        self.words[words].iter().any(|word| word.is_changed)
    }

    /// The index of the name of an op that has results.
    fn name_index(&self) -> Option<usize> {
        let equals = self.texts.iter().position(|text| *text == b"=");
        Some(equals.filter(|_| self.texts[0].starts_with(b"%"))? + 1)
    }

    fn push_word(&self, line: &mut ShownLine, at: usize) {
        if !self.left_out.contains(&at) {
            line.push_word(self.outline, &self.words[at]);
        }
    }

    fn follows_space(&self, at: usize) -> bool {
        at > 0 && self.words[at - 1].span.end < self.words[at].span.start
    }

    /// Most types of a model are tensors, so `<1x8xf32>` is enough.
    fn leave_out_tensor(&mut self, part: &Part) {
        let is_plain = |&at: &usize| self.texts[at] == b"tensor" && !self.words[at].is_changed;
        let found: Vec<usize> = part.words.clone().filter(is_plain).collect();
        self.left_out.extend(found);
    }

    fn add_space(&mut self) {
        if !self.line.text.ends_with(' ') {
            self.line.text.push(' ');
        }
    }

    /// Adds a part's words until the line is `limit` wide, and after that only those that must be seen.
    /// Returns whether it came to the limit.
    fn add(&mut self, part: &Part, limit: usize) -> bool {
        let (mut width, mut is_full) = (self.width(), false);
        for at in part.words.clone() {
            width += self.word_width(at);
            is_full |= width > limit;
            if (is_full || self.other_results.contains(&at)) && !self.must_show(at, part) {
                if !self.line.text.ends_with('…') {
                    self.line.text.push('…');
                }
                continue;
            }
            if self.follows_space(at) {
                self.add_space();
            }
            let mut line = std::mem::take(&mut self.line);
            self.push_word(&mut line, at);
            self.line = line;
        }
        is_full
    }

    fn must_show(&self, at: usize, part: &Part) -> bool {
        let Range { start, end } = part.words;
        if part.kind == PartKind::Head {
            let is_name = self.name_index().is_some_and(|name| at == name || at + 1 == name);
            return self.words[at].is_changed || at == 0 || is_name || self.is_quoted_name(at);
        }
        let near = at.saturating_sub(WORDS_AROUND_CHANGE).max(start)
            ..(at + WORDS_AROUND_CHANGE + 1).min(end);
        // An attribute's name leads its part.
        self.has_change(if at == start { start..end } else { near })
    }

    fn is_quoted_name(&self, at: usize) -> bool {
        matches!(self.texts[at], [b'"', _, .., b'"'])
            && self.texts.get(at + 1).is_some_and(|next| *next == b"(")
    }

    /// Dialects write out many attributes that say nothing.
    fn is_empty_attribute(&self, part: &Part) -> bool {
        let value = self.texts[part.words.clone()].get(2..).unwrap_or_default();
        let is_empty = value.len() <= 2 && EMPTY_VALUES.contains(&&value.concat()[..]);
        is_empty || matches!(value, [_, b"<", b"none", b">"])
    }
}

/// The layers of a model share the start of their names, so that is what is cut.
fn end_of(layer: &str, room: usize) -> String {
    if layer.width() <= room {
        return layer.into();
    }
    // The last part of a name mostly repeats the op's.
    let name = layer.rsplit_once('/').map_or(layer, |(scope, _)| scope);
    let fits = |&at: &usize| name[at..].width() < room;
    let scope = name.match_indices('/').map(|(at, _)| at + 1).find(fits);
    match scope.or_else(|| name.char_indices().map(|(at, _)| at).find(fits)) {
        Some(0) => format!("{name}…"),
        Some(at) => format!("…{}", &name[at..]),
        None => String::new(),
    }
}
