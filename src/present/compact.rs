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
    if whole.text.width() <= width || width < LEAST_ROOM || words.is_empty() {
        add_layer(&mut whole, layer, width);
        return whole;
    }
    let indent = whole.text.len() - whole.text.trim_start().len();
    let mut builder = Builder {
        outline,
        words,
        texts: texts_of(outline, words),
        left_out: Vec::new(),
        line: ShownLine::default(),
    };
    builder.line.text = " ".repeat(indent.min(width / 4));
    let parts = parts(&builder.texts);
    let of_kind = |kind| parts.iter().filter(move |part| part.kind == kind);
    let is_head = |part: &&Part| matches!(part.kind, PartKind::Head | PartKind::ArgumentType);
    let head_parts = parts.iter().filter(is_head);
    let has_change = |part: &&Part| words[part.words.clone()].iter().any(|word| word.is_changed);
    let opening =
        of_kind(PartKind::Opening).map(|part| builder.width_of(&part.words)).sum::<usize>();
    let width = width.saturating_sub(opening).max(LEAST_ROOM);

    // The operands give way to the types, up to a third of the line.
    let types =
        of_kind(PartKind::ResultTypes).map(|part| builder.width_of(&part.words)).sum::<usize>();
    let head = builder.width()
        + head_parts.clone().map(|part| builder.width_of(&part.words)).sum::<usize>();
    if head + types > width {
        of_kind(PartKind::ResultTypes).for_each(|part| builder.leave_out_tensor(part));
    }
    let types =
        of_kind(PartKind::ResultTypes).map(|part| builder.width_of(&part.words)).sum::<usize>();
    let head_width = if head + types > width { width - types.min(width / 3) - 1 } else { width };
    // Once one word of the head is left out, a later one that happens to fit would only confuse.
    head_parts.fold(false, |is_cut, part| builder.add(part, if is_cut { 0 } else { head_width }));
    of_kind(PartKind::ResultTypes).for_each(|part| {
        _ = builder.add(part, if head + types > width { width - 1 } else { width })
    });
    let is_secondary = |part: &&Part| {
        !is_head(part) && !matches!(part.kind, PartKind::ResultTypes | PartKind::Opening)
    };
    for part in parts.iter().filter(is_secondary).filter(has_change) {
        builder.add_space();
        builder.add(part, builder.width() + CHANGED_PART_WIDTH);
    }

    // The layer tells more than the attributes do, so it has the first claim on what is left.
    let layer_width = layer.map_or(0, |layer| layer.width() + LAYER_PREFIX);
    let (dim_start, limit) = (builder.line.text.len(), width.saturating_sub(layer_width + 4));
    let is_minor = |part: &&Part| {
        matches!(part.kind, PartKind::Attribute | PartKind::Location) && !has_change(part)
    };
    for part in parts.iter().filter(is_minor) {
        if builder.width() + builder.texts[part.words.start].len() + LEAST_ROOM < limit
            && !builder.is_empty_attribute(part)
        {
            builder.add_space();
            builder.add(part, limit);
        }
    }
    if !builder.line.text.ends_with('…') && builder.width() + 2 <= width {
        builder.line.text.push_str(" …");
    }
    builder.line.dimmed.push(dim_start..builder.line.text.len());
    of_kind(PartKind::Opening).for_each(|part| _ = builder.add(part, usize::MAX));
    add_layer(&mut builder.line, layer, width + opening);
    builder.line
}

fn add_layer(line: &mut ShownLine, layer: Option<&str>, width: usize) {
    let room = width.saturating_sub(line.text.width() + LAYER_PREFIX);
    if let Some(layer) = layer.filter(|layer| room >= LEAST_ROOM.min(layer.width())) {
        line.add_layer(&end_of(layer, room));
    }
}

impl Builder<'_> {
    fn width(&self) -> usize {
        self.line.text.width()
    }

    fn width_of(&self, words: &Range<usize>) -> usize {
        words.clone().map(|at| self.piece(at).width() + usize::from(self.follows_space(at))).sum()
    }

    /// A word as it is shown.
    fn piece(&self, at: usize) -> String {
        let mut piece = ShownLine::default();
        self.push_word(&mut piece, at);
        piece.text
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
            width += self.width_of(&(at..at + 1));
            is_full |= width > limit;
            if is_full && !self.must_show(at, &part.words) {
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

    fn must_show(&self, at: usize, part: &Range<usize>) -> bool {
        let near = at.saturating_sub(WORDS_AROUND_CHANGE).max(part.start)
            ..(at + WORDS_AROUND_CHANGE + 1).min(part.end);
        let has_change = |words: Range<usize>| self.words[words].iter().any(|word| word.is_changed);
        // An op's name follows its results, and an attribute's name leads its part.
        let is_name = part.start == 0
            && at > 0
            && self.texts[at - 1] == b"="
            && self.texts[..at - 1].iter().all(|text| *text != b"=");
        has_change(near)
            || is_name
            || self.is_quoted_name(at)
            || (at == part.start && has_change(part.clone()))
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
