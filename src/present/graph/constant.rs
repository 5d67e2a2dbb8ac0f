//! Reads a constant's value from its text, in any dialect.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::diff::is_constant_name;

/// The value of a `dense<…>`, of an attribute named for it, or the one that follows the op's name.
static VALUE: LazyLock<Option<[Regex; 3]>> = LazyLock::new(|| {
    let literal = r#"(-?\d[\w.+-]*|true\b|false\b|"(?:[^"\\]|\\.)*"|@[\w.$-]+|\[[^:]*\])"#;
    let patterns = [
        r#"\b(?:dense|dense_resource)<((?:"(?:[^"\\]|\\.)*"|[^>])*)"#.to_owned(),
        format!(r"\bvalues? = {literal}"),
        format!(r"^[^=]*= [\w.]+[ (]{literal}"),
    ];
    patterns
        .iter()
        .map(|pattern| Regex::new(pattern).ok())
        .collect::<Option<Vec<_>>>()?
        .try_into()
        .ok()
});
static PADDED_FLOAT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\b\d\.\d+[eE][+-]\d+\b").ok());

/// `None` unless the op is named as constants are. Floats lose the zeros that pad them.
pub fn value(name: &str, line: &str) -> Option<String> {
    let line = line.split(" loc(").next().filter(|_| is_constant_name(name.as_bytes()))?;
    let value = VALUE.as_ref()?.iter().find_map(|pattern| pattern.captures(line)?.get(1))?.as_str();
    if value.contains('"') {
        return Some(value.into());
    }
    // The digest of a constant that the engine withheld says nothing to a reader.
    let value = value.split_once(" #").map_or(value, |(size, _)| size);
    let shortest = |found: &Captures| match found[0].parse::<f64>() {
        Ok(number) if number.is_normal() || found[0].starts_with('0') => format!("{number:?}"),
        _ => found[0].to_owned(),
    };
    Some(PADDED_FLOAT.as_ref()?.replace_all(value, shortest).into_owned())
        .filter(|value| !value.is_empty())
}
