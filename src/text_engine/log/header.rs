//! The line that MLIR writes before each dump, in all of its spellings.

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::Regex;

use super::order::UNLOGGED;
use super::prefix::{self, Prefix};

/// One word, since the spaces of a header that was copied from a page may be no-break ones.
const MARK: &str = "Dump";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Before,
    After,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pass {
    /// As a pipeline names it, or else as its class is named.
    pub name: String,
    pub options: String,
}

#[derive(Clone, Debug)]
pub struct Header {
    pub when: When,
    pub pass: Pass,
    /// The op that the pass ran on and its symbol, where the whole module is printed in its place.
    pub scope: Option<(String, String)>,
    /// What stands before the header on its line, and so perhaps on every line.
    pub prefix: Prefix,
}

impl Header {
    /// Stands before a module that no pass has run on.
    pub fn of_input() -> Self {
        Self { when: When::Before, pass: Pass::default(), scope: None, prefix: Prefix::default() }
    }

    pub fn parse(line: &[u8]) -> Option<Self> {
        static SHAPE: LazyLock<Option<Regex>> = LazyLock::new(|| {
            let opening = r"(?:// -----// |// \*\*\* |\*\*\* )IR Dump (Before|After) ";
            Regex::new(&format!(r"^(.*?){opening}(.*?)(?: //----- //| \*\*\*)(.*)$")).ok()
        });
        static SCOPE: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r" ?\('([^']*)' operation(?:: @(.*))?\)$").ok());
        let line = prefix::without_colour(line);
        let is_padded = line.trim_end_with(char::is_control).ends_with(b" ");
        let line = line.trim_end().to_str_lossy().replace('\u{a0}', " ");
        let parts = SHAPE.as_ref()?.captures(&line)?;
        // A test that checks for a header is not a log.
        if parts[1].trim_start().starts_with("//") {
            return None;
        }
        let mut rest = format!("{}{}", &parts[3], &parts[4]);
        let scope = SCOPE.as_ref()?.captures(&rest).map(|scope| {
            let symbol = scope.get(2).map_or("", |symbol| symbol.as_str().trim_matches('"'));
            (scope[0].len(), (scope[1].to_owned(), symbol.to_owned()))
        });
        rest.truncate(rest.len() - scope.as_ref().map_or(0, |scope| scope.0));
        let failed = rest.find(" Failed").filter(|_| &parts[2] != "Before");
        failed.iter().for_each(|&at| rest.replace_range(at..at + " Failed".len(), ""));
        let when = match &parts[2] {
            "Before" => When::Before,
            _ if failed.is_some() => When::Failed,
            _ => When::After,
        };
        Some(Self {
            when,
            pass: Pass::parse(&rest),
            scope: scope.map(|scope| scope.1),
            prefix: Prefix::like(parts[1].as_bytes(), is_padded),
        })
    }
}

impl Pass {
    pub fn unlogged() -> Self {
        Self { name: UNLOGGED.into(), options: String::new() }
    }

    /// Whether a pass that is known by its class has this name, which most classes only spell otherwise.
    pub fn is_called(&self, name: &str) -> bool {
        let letters = |text: &str| {
            let letters = text.to_lowercase().replace(['-', '_'], "");
            letters.strip_suffix("pass").unwrap_or(&letters).to_owned()
        };
        let (class, name) = (letters(&self.name), letters(name));
        // `Canonicalizer` is `canonicalize`.
        class == name || class.strip_suffix('r') == Some(&name)
    }

    /// Whether it may run the other pass itself. The inliner does so only on functions.
    pub fn may_run(&self, other: &Self, is_on_module: bool) -> bool {
        let pipeline = self.options.split_once("pipeline=").map_or("", |parts| parts.1);
        match &self.name[..] {
            "inline" | "Inliner" | "InlinerPass" => !is_on_module,
            name => name.contains("fixed-point") || pipeline.contains(&other.name),
        }
    }

    /// `Class`, `Class (name)` or `Class: name{options}`.
    pub fn parse(text: &str) -> Self {
        let bracketed = text.strip_suffix(')').and_then(|text| text.rsplit_once(" ("));
        let (class, call) = text.split_once(": ").or(bracketed).unwrap_or((text, ""));
        let (name, options) = call.split_once('{').unwrap_or((call, ""));
        let outer = class.split('<').next().unwrap_or(class);
        let name = if name.is_empty() { outer.rsplit("::").next().unwrap_or(outer) } else { name };
        Self {
            name: name.trim().into(),
            options: options.strip_suffix('}').unwrap_or(options).trim().into(),
        }
    }
}

/// Each with its whole line.
pub fn headers(lines: &[u8]) -> impl Iterator<Item = (Range<usize>, Header)> {
    let mut covered = 0;
    memchr::memmem::find_iter(lines, MARK).filter_map(move |at| {
        let start =
            lines[covered.min(at)..at].rfind_byte(b'\n').map_or(covered, |end| covered + end + 1);
        covered = lines
            .get(at..)
            .filter(|_| at >= covered)?
            .find_byte(b'\n')
            .map_or(lines.len(), |end| at + end + 1);
        Some((start..covered, Header::parse(&lines[start..covered])?))
    })
}
