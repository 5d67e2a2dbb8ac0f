//! Completes the names and the values of a pass's options as they are typed.

use std::ops::Range;

use super::{PassInfo, PassOption, syntax};

/// What may stand in the place of the word at the cursor.
pub struct Completions<'a> {
    /// The bytes that a candidate replaces.
    pub word: Range<usize>,
    pub candidates: Vec<Candidate<'a>>,
    /// The option whose value the word is, if it is a value.
    pub option: Option<&'a PassOption>,
}

pub struct Candidate<'a> {
    /// A name with its `=`, or a value.
    pub text: String,
    pub description: String,
    pub option: &'a PassOption,
}

impl PassInfo {
    /// `cursor` counts bytes. Options that the text has already are not offered again.
    pub fn complete(&self, text: &str, cursor: usize) -> Completions<'_> {
        // Options are often pasted with their braces.
        let inner =
            text.strip_prefix('{').map_or(text, |rest| rest.strip_suffix('}').unwrap_or(rest));
        let given: Vec<(usize, &str)> = syntax::split_options(inner)
            .filter_map(|given| Some((text.substr_range(given)?.start, given)))
            .collect();
        let is_at_cursor =
            |&(start, given): &(usize, &str)| (start..=start + given.len()).contains(&cursor);
        let (start, word) = given.iter().copied().find(is_at_cursor).unwrap_or((cursor, ""));
        let name = word.split('=').next().unwrap_or(word);
        let after_name = word.len().min(name.len() + 1);
        if word.contains('=') && cursor >= start + after_name {
            let option = self.options.iter().find(|option| option.name == name);
            return values(option, text, start + after_name..start + word.len(), cursor);
        }
        let is_unset = |option: &&PassOption| {
            let mut others = given.iter().filter(|other| other.0 != start);
            others.all(|other| other.1.split('=').next() != Some(&option.name))
        };
        let candidates = self.options.iter().filter(is_unset).map(|option| Candidate {
            text: format!("{}=", option.name),
            description: option.description.clone(),
            option,
        });
        let candidates = matching(candidates, name.trim_start_matches('-'));
        Completions { word: start..start + after_name, candidates, option: None }
    }
}

impl Completions<'_> {
    /// The text with a candidate in it, and the cursor's new place. After a value at the end comes a space.
    pub fn apply(&self, text: &str, candidate: &Candidate) -> (String, usize) {
        let (before, after) = (&text[..self.word.start], &text[self.word.end..]);
        let is_open = before.matches('{').count() > before.matches('}').count();
        let space = if self.option.is_some() && after.is_empty() && !is_open { " " } else { "" };
        let before = format!("{before}{}{space}", candidate.text);
        (format!("{before}{after}"), before.len())
    }
}

/// In a list, only the item at the cursor is completed.
fn values<'a>(
    option: Option<&'a PassOption>,
    text: &str,
    value: Range<usize>,
    cursor: usize,
) -> Completions<'a> {
    let start =
        text[value.start..cursor].rfind([',', '{']).map_or(value.start, |at| value.start + at + 1);
    let end = text[cursor..value.end].find([',', '}']).map_or(value.end, |at| cursor + at);
    let Some(option) = option else {
        return Completions { word: start..end, candidates: Vec::new(), option };
    };
    let known: Vec<(&str, &str)> = match option.kind.as_str() {
        "bool" => vec![("true", ""), ("false", "")],
        _ if option.choices.is_empty() => {
            let default = option.default.as_deref().filter(|_| start == value.start);
            Vec::from_iter(default.map(|default| (default, "")))
        }
        _ => option
            .choices
            .iter()
            .zip(&option.meanings)
            .map(|(a, b)| (a.as_str(), b.as_str()))
            .collect(),
    };
    // A value that is whole can be exchanged for any other.
    let typed = Some(&text[start..end]).filter(|&typed| known.iter().all(|known| known.0 != typed));
    let candidates = known.into_iter().map(|(value, meaning)| {
        let remark = if option.default.as_deref() == Some(value) { "(default) " } else { "" };
        Candidate { text: value.into(), description: format!("{remark}{meaning}"), option }
    });
    let candidates = matching(candidates, typed.unwrap_or_default());
    Completions { word: start..end, candidates, option: Some(option) }
}

/// The candidates that start with what was typed come before those that only hold it.
fn matching<'a>(
    candidates: impl Iterator<Item = Candidate<'a>>,
    typed: &str,
) -> Vec<Candidate<'a>> {
    let place = |candidate: &Candidate| candidate.text.to_lowercase().find(&typed.to_lowercase());
    let mut found: Vec<_> = candidates.filter(|candidate| place(candidate).is_some()).collect();
    found.sort_by_key(|candidate| place(candidate) != Some(0));
    found
}
