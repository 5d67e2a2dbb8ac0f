//! `REQUIRES`, `UNSUPPORTED` and `XFAIL`. Most features are set by a project's `lit.cfg.py`, which
//! passwalk does not run, so a condition is true, false or not known.

use std::iter::Peekable;

use bstr::ByteSlice;
use regex::Regex;

use super::{Finding, Verdict};
use crate::input::lit;

/// Brackets and `!` recurse, so a condition with more tokens than this is not read.
const MOST_TOKENS: usize = 500;

/// The line that says that the test must fail, if there is one. The error is why it cannot be run.
pub fn read(file: &[u8]) -> Result<Option<usize>, Box<Finding>> {
    let mut expected_failure = None;
    for (number, line) in lit::script_lines(file) {
        let unsupported =
            |reason: String| Box::new(Finding::new(Verdict::Unsupported, number, reason));
        if lit::directive(line).is_some() {
            continue;
        }
        if line.contains_str("RUN:") {
            return Err(unsupported(
                "lit takes this for a RUN line, though no comment starts with it".into(),
            ));
        }
        let keywords = ["REQUIRES:", "UNSUPPORTED:", "XFAIL:"];
        let found = keywords.into_iter().find_map(|key| Some((key, line.split_once_str(key)?.1)));
        let Some((keyword, conditions)) = found else { continue };
        for condition in conditions.to_str_lossy().split(',').map(str::trim) {
            match (keyword, evaluate(condition)) {
                _ if condition.is_empty() => {}
                ("REQUIRES:", Some(true)) | ("UNSUPPORTED:" | "XFAIL:", Some(false)) => {}
                ("XFAIL:", Some(true)) => expected_failure = Some(number),
                (_, Some(_)) => {
                    return Err(unsupported(format!(
                        "'{keyword} {condition}' rules out this machine"
                    )));
                }
                (_, None) => {
                    return Err(unsupported(format!(
                        "'{keyword} {condition}' depends on the project's lit configuration"
                    )));
                }
            }
        }
    }
    Ok(expected_failure)
}

fn evaluate(condition: &str) -> Option<bool> {
    let token = Regex::new(r"&&|\|\||(?:\{\{.+?\}\}|[-+=._\w])+|\S").ok()?;
    let tokens: Vec<&str> = token.find_iter(condition).map(|found| found.as_str()).collect();
    let mut tokens = Some(tokens).filter(|all| all.len() <= MOST_TOKENS)?.into_iter().peekable();
    any_of(&mut tokens).filter(|_| tokens.next().is_none())
}

type Tokens<'a> = Peekable<std::vec::IntoIter<&'a str>>;

fn any_of(tokens: &mut Tokens) -> Option<bool> {
    joined(tokens, "||", true, |tokens| joined(tokens, "&&", false, operand))
}

/// One operand with the `decisive` value settles it, whatever is unknown of the others.
fn joined(
    tokens: &mut Tokens,
    operator: &str,
    decisive: bool,
    read: fn(&mut Tokens) -> Option<bool>,
) -> Option<bool> {
    let mut values = vec![read(tokens)];
    while tokens.next_if_eq(&operator).is_some() {
        values.push(read(tokens));
    }
    match values.contains(&Some(decisive)) {
        true => Some(decisive),
        false => values.iter().all(Option::is_some).then_some(!decisive),
    }
}

fn operand(tokens: &mut Tokens) -> Option<bool> {
    match tokens.next()? {
        "!" => operand(tokens).map(|value| !value),
        "(" => {
            let value = any_of(tokens);
            tokens.next_if_eq(&")").and(value)
        }
        "*" | "true" | "system-linux" => Some(true),
        "false" => Some(false),
        system if system.starts_with("system-") && !system.contains("{{") => Some(false),
        feature => {
            // Patterns stand between `{{` and `}}`, so they are every other part.
            let parts =
                feature.strip_prefix("target=")?.split("{{").flat_map(|part| part.split("}}"));
            let parts = parts.enumerate().map(|(index, part)| match index % 2 {
                0 => regex::escape(part),
                _ => format!("(?:{part})"),
            });
            let pattern = Regex::new(&format!("^{}$", String::from_iter(parts))).ok()?;
            Some(pattern.is_match(&format!("{}-unknown-linux-gnu", std::env::consts::ARCH)))
        }
    }
}
