//! Says how an op that stays differs from what it was.

use bstr::ByteSlice;
use similar::{Algorithm, DiffTag};
use xxhash_rust::xxh3::xxh3_64;

use super::identity::Identity;
use crate::diff::Side::{After, Before};
use crate::diff::Sides;
use crate::ir::lexer::{Lexer, TokenKind};
use crate::ir::{Role, Span};
use crate::text::shortened;
use crate::text_engine::module::TextModule;

const LONGEST_CHANGE: usize = 120;
/// The words of a long constant are not worth comparing.
const MOST_WORDS: usize = 400;

/// Returns one phrase for each difference.
pub fn of(identity: &Identity, modules: Sides<&TextModule>, ops: Sides<usize>) -> Vec<String> {
    let Sides([before, after]) = identity.graphs;
    let (old, new) = (&before.ops[ops[Before]], &after.ops[ops[After]]);
    let mut changes = Vec::new();
    if old.shape != new.shape {
        changes.extend(changed_words(modules, ops));
    }
    let operands = Sides::from_fn(|side| identity.graphs[side].operands(ops[side]));
    let is_alike = operands[Before].len() == operands[After].len();
    for (&old, &new) in operands[Before].iter().zip(operands[After]).filter(|_| is_alike) {
        let source = match (identity.value_after(old), new.definer()) {
            (Some(old), _) if old == new => continue,
            (_, Some(definer)) => modules[After].name(definer),
            // The arguments went with the op that held them.
            (None, None) if old.definer().is_none() => continue,
            (_, None) => "a block argument".into(),
        };
        let change = format!("an operand now comes from {source}");
        changes.extend((!changes.contains(&change)).then_some(change));
    }
    // It did not move if the op around it was replaced.
    if let Some((former, holder)) =
        old.holder.and_then(|it| identity.partner(Before, it)).zip(new.holder)
        && former != holder
    {
        changes.push(format!("moved into {}", modules[After].name(holder)));
    }
    changes
}

/// `None` if only the spelling of its name differs.
fn changed_words(modules: Sides<&TextModule>, ops: Sides<usize>) -> Option<String> {
    let words = Sides::from_fn(|side| words(modules[side], ops[side]));
    let keys = Sides::from_fn(|side| Vec::from_iter(words[side].iter().map(|word| word.0)));
    let mut phrases = Vec::new();
    for run in similar::capture_diff_slices(Algorithm::Myers, &keys[Before], &keys[After]) {
        let text = |side, range: std::ops::Range<usize>| match &words[side][range] {
            [] => String::new(),
            [first, .., last] | [first @ last] => {
                let bytes = modules[side].outline.slice(Span { end: last.1.end, ..first.1 });
                let bytes = &bytes[..bytes.len().min(4 * LONGEST_CHANGE)];
                let text = bytes.lines().next().unwrap_or_default().to_str_lossy();
                shortened(text.trim_matches([',', ' ']), LONGEST_CHANGE).into_owned()
            }
        };
        if run.tag() != DiffTag::Equal {
            let phrase = match (text(Before, run.old_range()), text(After, run.new_range())) {
                (old, new) if old.is_empty() && new.is_empty() => continue,
                (old, new) if old.is_empty() => format!("added {new}"),
                (old, new) if new.is_empty() => format!("removed {old}"),
                (old, new) if old == new => format!("{new} now stands for something else"),
                (old, new) => format!("{old} → {new}"),
            };
            phrases.extend((!phrases.contains(&phrase)).then_some(phrase));
        }
    }
    match phrases.is_empty() {
        true => (keys[After].len() == MOST_WORDS).then(|| "other data".into()),
        false => Some(phrases.join("; ")),
    }
}

/// The words after an op's name, each with a key that is equal for words that mean the same.
fn words(module: &TextModule, op: usize) -> Vec<(u64, Span)> {
    let (outline, item) = (&module.outline, module.ops[op]);
    let lines = outline.own_lines(item).map(|line| outline.line_span(line));
    let tokens = lines.flat_map(|line| Lexer::within(&outline.text, line));
    let tokens = tokens.filter(|token| token.span.start >= outline.item(item).name.end);
    let words = tokens.take(MOST_WORDS).map(|token| {
        let mut aliases =
            outline.mentions_in(token.span).iter().filter(|it| it.role == Role::AliasUse);
        let key = match (token.kind, aliases.find_map(|alias| alias.target)) {
            (TokenKind::Value | TokenKind::Label, _) => 0,
            (_, Some(alias)) => outline.item(alias.item).shape,
            _ => xxh3_64(outline.slice(token.span)),
        };
        (key, token.span)
    });
    words.collect()
}
