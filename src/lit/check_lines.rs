//! Turns printed IR into CHECK lines that name no SSA value and no alias.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

use crate::ir::lexer::{Lexer, Token, TokenKind};

/// A longer string holds a tensor's data, which would make its pattern unreadable and slow.
const LONGEST_STRING: usize = 1000;
const ANY_NAME: &str = "[^ ,:]+";

/// A directive without its prefix, such as `-NEXT`, and its pattern.
pub struct CheckLine {
    pub suffix: &'static str,
    pub pattern: String,
}

#[derive(Default)]
struct Variables {
    values: Vec<Value>,
    /// From an alias to its variable, or to `None` if no CHECK line defines that.
    aliases: FxHashMap<String, Option<String>>,
    counts: FxHashMap<String, usize>,
}

struct Value {
    name: String,
    variable: String,
    /// It goes out of scope at a line that is indented by less than this.
    depth: usize,
    line: usize,
}

/// With `defines_aliases` off, an alias matches any other, so each function's lines stand alone.
pub fn check_lines(output: &str, defines_aliases: bool) -> Vec<CheckLine> {
    let (mut variables, mut checks) = (Variables::default(), Vec::new());
    let (mut follows_match, mut is_in_wrapper) = (false, false);
    for (index, line) in output.lines().take_while(|line| *line != "{-#").enumerate() {
        let code = line.trim();
        let tokens: Vec<Token> = Lexer::new(code.as_bytes()).collect();
        let is_alias = code == line && code.starts_with(['#', '!']) && code.contains(" = ");
        if is_alias && !defines_aliases {
            variables.aliases.extend(code.split(' ').next().map(|name| (name.into(), None)));
        }
        let is_wrapper = line == "module {" || (is_in_wrapper && line == "}");
        is_in_wrapper ^= is_wrapper;
        if code.is_empty() || is_wrapper || (is_alias && !defines_aliases) {
            follows_match = false;
            continue;
        }
        let depth = line.len() - line.trim_start().len();
        // A block's label and a closing brace are indented as the op that holds them is.
        let inside = depth + usize::from(code.starts_with(['^', '}']));
        variables.values.retain(|value| value.depth <= inside + usize::from(inside > depth));

        let (mut start, mut suffix) = (0, if follows_match { "-NEXT" } else { "" });
        if let Some(end) = label_end(code, &tokens) {
            checks.push(CheckLine { suffix: "-LABEL", pattern: literal(&code[..end]) });
            variables.values.clear();
            variables.counts.clear();
            (start, suffix) = (end, "-SAME");
        }
        let pattern = variables.pattern(code, &tokens, start, (index, depth), is_alias);
        if !pattern.trim().is_empty() {
            checks.push(CheckLine { suffix, pattern: pattern.trim().into() });
        }
        follows_match = true;
    }
    checks
}

impl CheckLine {
    pub fn comment(&self, prefix: &str) -> String {
        let directive = format!("{prefix}{}:", self.suffix);
        format!("// {directive:width$} {}", self.pattern, width = prefix.len() + "-LABEL:".len())
    }
}

impl Variables {
    /// The pattern of a line from `start` on.
    fn pattern(
        &mut self,
        code: &str,
        tokens: &[Token],
        mut start: usize,
        (line, depth): (usize, usize),
        is_alias: bool,
    ) -> String {
        let results = code.split_once(" = ").filter(|_| code.starts_with('%'));
        let mut pattern = String::new();
        for token in tokens {
            let at = token.span.start as usize;
            let Some(mut text) = code.get(token.span.range()).filter(|_| at >= start) else {
                continue;
            };
            let replacement = match token.kind {
                TokenKind::Value => {
                    text = text.split('#').next().unwrap_or(text);
                    let op = results.filter(|(names, _)| at < names.len());
                    self.value(text, op, line, depth)
                }
                TokenKind::Alias if is_alias && at == 0 => {
                    // A variable that starts with `$` outlives a label under --enable-var-scope.
                    let variable = format!("${}_{}", stem(&text[1..]), self.aliases.len());
                    self.aliases.insert(text.into(), Some(variable.clone()));
                    format!("{}[[{variable}:[^ ]+]]", &text[..1])
                }
                TokenKind::Alias if let Some(variable) = self.aliases.get(text) => match variable {
                    Some(variable) => format!("{}[[{variable}]]", &text[..1]),
                    None => format!("{}{{{{{ANY_NAME}}}}}", &text[..1]),
                },
                TokenKind::String if text.len() > LONGEST_STRING => "\"{{.*}}\"".into(),
                _ => continue,
            };
            pattern.extend([literal(&code[start..at]), replacement]);
            start = at + text.len();
        }
        pattern + &literal(&code[start..])
    }

    /// `op` has the results and the rest of the op, if this value is one of those results.
    fn value(&mut self, name: &str, op: Option<(&str, &str)>, line: usize, depth: usize) -> String {
        match self.values.iter().rfind(|value| value.name == name).filter(|_| op.is_none()) {
            // FileCheck can refer back to only a few variables within one line.
            Some(value) if value.line == line => format!("%{{{{{ANY_NAME}}}}}"),
            Some(value) => format!("%[[{}]]", value.variable),
            None => {
                let op_name = op.and_then(|(_, rest)| rest.split([' ', '(', '<']).next());
                let stem =
                    op_name.map_or("ARG".into(), |op| stem(op.rsplit('.').next().unwrap_or(op)));
                let count = self.counts.entry(stem.clone()).or_default();
                let variable = format!("{stem}_{}", std::mem::replace(count, *count + 1));
                let any = if op.is_some_and(|(names, _)| names == name) { ".*" } else { ANY_NAME };
                let definition = format!("%[[{variable}:{any}]]");
                let depth = depth + if op.is_some() { 0 } else { 2 };
                self.values.push(Value { name: name.into(), variable, depth, line });
                definition
            }
        }
    }
}

/// Where the name of a function ends, with the bracket after it, if the line starts one.
fn label_end(code: &str, tokens: &[Token]) -> Option<usize> {
    let is_function = code.split(' ').next()?.ends_with("func");
    let name = tokens.iter().find(|token| token.kind != TokenKind::Word)?;
    let end = name.span.end as usize;
    (is_function && name.kind == TokenKind::Symbol && code.get(end..)?.starts_with('('))
        .then_some(end + 1)
}

/// The letters of a name, as the start of a variable's.
fn stem(name: &str) -> String {
    let letters = name.chars().filter(|letter| letter.is_ascii_alphabetic() || *letter == '_');
    Some(String::from_iter(letters).to_uppercase())
        .filter(|stem| !stem.is_empty())
        .unwrap_or("VAL".into())
}

/// Text as FileCheck must be given it, since `[[` and `{{` start its own syntax.
pub fn literal(text: &str) -> String {
    static OPENING: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"[\[{]*(?:\[\[|\{\{)[\[{]*").ok());
    let escape = |found: &Captures| format!("{{{{{}}}}}", regex::escape(&found[0]));
    OPENING.as_ref().map_or(text.into(), |opening| opening.replace_all(text, escape).into())
}
