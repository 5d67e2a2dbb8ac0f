//! MLIR's textual pipelines: `builtin.module(func.func(cse),canonicalize{top-down=false})`.

use anyhow::{Result, bail, ensure};

use crate::engine::protocol::PassCall;

const MODULE: &str = "builtin.module";

/// The outer `builtin.module(…)` is optional.
pub fn parse(text: &str) -> Result<Vec<PassCall>> {
    let mut calls = Vec::new();
    let mut nesting: Vec<String> = Vec::new();
    let mut top_level_entries = 0;
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let place = |rest: &str| format!("at '{}'", rest.chars().take(24).collect::<String>());
        let length =
            rest.find(|c: char| "(){},".contains(c) || c.is_whitespace()).unwrap_or(rest.len());
        let (name, after_name) = (&rest[..length], rest[length..].trim_start());
        top_level_entries += usize::from(nesting.is_empty() && !name.is_empty());
        rest = match (name, after_name.chars().next()) {
            ("", Some(',')) => &after_name[1..],
            ("", Some(')')) => {
                ensure!(nesting.pop().is_some(), "the pipeline has a ')' too many {}", place(rest));
                &after_name[1..]
            }
            _ if name.starts_with(['-', '\'', '"']) => bail!("a pass's name has no dash or quote before it, {}", place(rest)),
            ("", _) => bail!("the pipeline needs the name of a pass {}", place(rest)),
            (_, Some('(')) => {
                ensure!(
                    name.contains('.') || name == "any",
                    "'{name}(' must name an op, as in 'func.func(…)'; options go in braces: '{name}{{…}}'"
                );
                nesting.push(name.into());
                &after_name[1..]
            }
            (_, next) => {
                let length = if next == Some('{') { group_length(after_name) } else { Some(0) };
                let Some(length) = length else { bail!("the options of '{name}' have no closing '}}'") };
                let options = after_name.get(1..length.saturating_sub(1)).unwrap_or("");
                let options = split_options(options).collect::<Vec<_>>().join(" ");
                calls.push(PassCall { nesting: nesting.clone(), name: name.into(), options, tool_options: Vec::new() });
                &after_name[length..]
            }
        }
        .trim_start();
    }
    if let Some(open) = nesting.last() {
        bail!("the pipeline has no ')' to close '{open}('");
    }
    let is_outer =
        |call: &PassCall| call.nesting.first().is_some_and(|name| name == MODULE || name == "any");
    if top_level_entries == 1 && calls.iter().all(is_outer) {
        calls.iter_mut().for_each(|call| _ = call.nesting.remove(0));
    }
    Ok(calls)
}

/// The whole pipeline, as `--pass-pipeline` takes it.
pub fn format<'a>(calls: impl IntoIterator<Item = &'a PassCall>) -> String {
    let mut text = format!("{MODULE}(");
    let mut open: &[String] = &[];
    for call in calls {
        let shared = open.iter().zip(&call.nesting).take_while(|(a, b)| a == b).count();
        text.push_str(&")".repeat(open.len() - shared));
        if !text.ends_with('(') {
            text.push(',');
        }
        call.nesting[shared..].iter().for_each(|name| text.extend([name, "("]));
        text.push_str(&with_options(call));
        open = &call.nesting;
    }
    text + &")".repeat(open.len() + 1)
}

/// One call, in the shortest form that [`parse`] reads back the same.
pub fn format_one(call: &PassCall) -> String {
    let whole = format([call]);
    match call.nesting.first().is_some_and(|name| name == MODULE || name == "any") {
        true => whole,
        false => whole[MODULE.len() + 1..whole.len() - 1].to_owned(),
    }
}

/// `name{options}`, without its nesting.
pub fn with_options(call: &PassCall) -> String {
    if call.options.is_empty() {
        call.name.clone()
    } else {
        format!("{}{{{}}}", call.name, call.options)
    }
}

/// The options that differ from their defaults.
pub fn options_beside(options: &str, defaults: &str) -> String {
    let defaults = Vec::from_iter(split_options(defaults));
    Vec::from_iter(split_options(options).filter(|option| !defaults.contains(option))).join(" ")
}

/// Each `name=value`. Spaces inside quotes or brackets belong to the value.
pub fn split_options(mut options: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        options = options.trim_start();
        let mut end = 0;
        while let Some(next) = options[end..].chars().next().filter(|next| !next.is_whitespace()) {
            let group = if "{([\"'".contains(next) { group_length(&options[end..]) } else { None };
            end += group.unwrap_or(next.len_utf8());
        }
        let (option, rest) = options.split_at(end);
        options = rest;
        Some(option).filter(|option| !option.is_empty())
    })
}

/// The length of the bracketed or quoted group that `text` starts with, if it is closed.
fn group_length(text: &str) -> Option<usize> {
    let open = text.as_bytes()[0];
    let close = match open {
        b'{' => b'}',
        b'(' => b')',
        b'[' => b']',
        quote => quote,
    };
    let mut depth = 1;
    let closes = |byte: u8| {
        depth += if byte == close { -1 } else { i64::from(byte == open) };
        depth == 0
    };
    text.bytes().skip(1).position(closes).map(|at| at + 2)
}

/// The items of a list option, which may be in quotes.
pub fn list(call: &PassCall, option: &str) -> Vec<String> {
    let lists = split_options(&call.options)
        .filter_map(|text| text.strip_prefix(option)?.strip_prefix('='));
    let items = lists.flat_map(|list| {
        let mut is_quoted = false;
        list.trim_matches(['{', '}']).split(move |next| {
            is_quoted ^= next == '"';
            next == ',' && !is_quoted
        })
    });
    items
        .map(|item| item.trim().trim_matches('"').to_owned())
        .filter(|item| !item.is_empty())
        .collect()
}

pub fn format_list(items: &[String]) -> String {
    format!("{{{}}}", Vec::from_iter(items.iter().map(|item| format!("\"{item}\""))).join(","))
}

/// With no value, the option goes back to its default.
pub fn set_option(call: &mut PassCall, option: &str, value: Option<String>) {
    let others = split_options(&call.options).filter(|text| text.split('=').next() != Some(option));
    let all: Vec<String> =
        others.map(Into::into).chain(value.map(|value| format!("{option}={value}"))).collect();
    call.options = all.join(" ");
}
