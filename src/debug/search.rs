//! Counts the ops that match something, step by step.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::bytes::Regex;
use regex::escape;
use rustc_hash::FxHashSet;

use crate::engine::protocol::ViewStyle;
use crate::ir::{ItemKind, Outline, Role};
use crate::timeline::Walk;

pub const SYNTAX: &str = "An op (scf.for), a dialect (linalg), a type (f16, memref<4x), a symbol (@main) or a \
    regular expression (/alignment = \\d+/). op:, dialect:, type:, symbol: or regex: in front settles which.";

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub text: String,
    /// Finds it in the text.
    pub regex: Regex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PatternKind {
    Op,
    Dialect,
    /// One word, which may be a dialect or an op without its dialect.
    Name,
    Type,
    Symbol,
    Regex,
}

/// The states in which something is there and was not before, and the reverse.
#[derive(serde::Serialize)]
pub struct Transitions {
    pub appears: Vec<usize>,
    pub goes: Vec<usize>,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self> {
        let (kind, text) = classify(text.trim());
        let text = if kind == PatternKind::Symbol { text.trim_start_matches('@') } else { text };
        ensure!(!text.is_empty(), "there is nothing to look for");
        let word = escape(text.trim_matches('"'));
        let source = match kind {
            PatternKind::Op => format!(r"\b{word}\b"),
            PatternKind::Dialect => format!(r"\b{word}\.[\w.]+"),
            PatternKind::Name => format!(r"\b{word}\.[\w.]+|\b{word}\b"),
            // An element type follows an x.
            PatternKind::Type if text.ends_with(char::is_alphanumeric) && !text.contains('<') => {
                format!(r"(?:^|[^\w.%@#]|[\d?*\]]x){word}\b")
            }
            PatternKind::Type => escape(text).replace(", ", ",").replace(',', ", ?"),
            PatternKind::Symbol => format!(r#"@{word}(?:[^\w.$]|$)|(?:@|sym_name = )"{word}""#),
            PatternKind::Regex => text.into(),
        };
        let regex = Regex::new(&format!("(?m){source}"))
            .with_context(|| format!("cannot look for '{text}'"))?;
        Ok(Self { kind, text: text.into(), regex })
    }

    /// Whether an op of this name matches.
    pub fn names(&self, op: &str) -> bool {
        let (dialect, bare) = op.split_once('.').unwrap_or((op, op));
        match self.kind {
            PatternKind::Op => op == self.text || bare == self.text,
            PatternKind::Dialect => dialect == self.text,
            PatternKind::Name => dialect == self.text || bare == self.text,
            PatternKind::Regex => self.regex.is_match(op.as_bytes()),
            PatternKind::Type | PatternKind::Symbol => false,
        }
    }

    pub fn count(&self, walk: &mut Walk, style: ViewStyle) -> Result<usize> {
        let style = match self.kind {
            PatternKind::Op | PatternKind::Dialect | PatternKind::Name => {
                let ops = walk.inventory()?.ops;
                return Ok(ops.iter().filter(|(name, _)| self.names(name)).map(|op| op.1).sum());
            }
            // Custom syntax leaves types out.
            PatternKind::Type => ViewStyle { generic: true, locations: false },
            PatternKind::Symbol => ViewStyle::default(),
            PatternKind::Regex => style,
        };
        Ok(self.count_in(&walk.snapshot(style)?.outline))
    }

    /// A match in an alias counts for each op that uses it, and one in a label for the op around it.
    fn count_in(&self, outline: &Outline) -> usize {
        let lines = self
            .regex
            .find_iter(&outline.text)
            .map(|hit| outline.line_at(hit.end().saturating_sub(1).max(hit.start()) as u32));
        let mut items: FxHashSet<_> = lines.filter_map(|line| outline.owner(line)).collect();
        for used in outline.mentions.iter().filter(|mention| mention.role == Role::AliasUse) {
            if used.target.is_some_and(|alias| items.contains(&alias.item)) {
                items.insert(used.owner);
            }
        }
        let op_of = |&id: &u32| match outline.item(id).kind {
            ItemKind::Op | ItemKind::Line => Some(id),
            ItemKind::Label => outline.item(id).parent,
            ItemKind::Alias => None,
        };
        items.iter().filter_map(op_of).collect::<FxHashSet<_>>().len()
    }
}

impl Transitions {
    /// Takes each state's count. A state that a log lacks has none.
    pub fn of(counts: &[Option<usize>]) -> Self {
        let (mut transitions, mut was_there) =
            (Self { appears: Vec::new(), goes: Vec::new() }, false);
        for (state, count) in counts.iter().enumerate() {
            match count.map(|count| count > 0).filter(|&is_there| is_there != was_there) {
                Some(true) => transitions.appears.push(state),
                Some(false) => transitions.goes.push(state),
                None => continue,
            }
            was_there ^= true;
        }
        transitions
    }
}

impl std::fmt::Display for Transitions {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut parts = Vec::new();
        for (at, &state) in self.appears.iter().enumerate() {
            parts.push(match (at, state) {
                (_, 0) => "is in the input".into(),
                (0, _) => format!("appears at step {state}"),
                _ => format!("is back at step {state}"),
            });
            parts.push(
                self.goes.get(at).map_or("stays".into(), |state| format!("goes at step {state}")),
            );
        }
        formatter.write_str(&if parts.is_empty() {
            "is in no step".into()
        } else {
            parts.join(", ")
        })
    }
}

fn classify(text: &str) -> (PatternKind, &str) {
    static TYPE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r"^(!|(tensor|memref|vector|complex|tuple)<|([su]?i|[bt]?f)\d+\w*$|index$|none$)",
        )
        .ok()
    });
    let prefixes = [
        ("op:", PatternKind::Op),
        ("dialect:", PatternKind::Dialect),
        ("type:", PatternKind::Type),
        ("symbol:", PatternKind::Symbol),
        ("regex:", PatternKind::Regex),
    ];
    let stated =
        prefixes.into_iter().find_map(|(prefix, kind)| Some((kind, text.strip_prefix(prefix)?)));
    let name = text.trim_matches(['"', '\'']);
    let is_name = name.chars().all(|c| c.is_alphanumeric() || "_.$".contains(c));
    match text.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
        _ if let Some(stated) = stated => stated,
        Some(regex) => (PatternKind::Regex, regex),
        None if text.starts_with('@') => (PatternKind::Symbol, text),
        None if TYPE.iter().any(|types| types.is_match(text.as_bytes())) => {
            (PatternKind::Type, text)
        }
        None if is_name && name.ends_with('.') => (PatternKind::Dialect, &name[..name.len() - 1]),
        None if is_name && name.contains('.') => (PatternKind::Op, name),
        None if is_name => (PatternKind::Name, name),
        None => (PatternKind::Regex, text),
    }
}
