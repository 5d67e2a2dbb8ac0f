//! Finds the IR in the text after a header, among whatever else was written there.
//!
//! MLIR indents all that is inside an op but for labels and closing braces, so any other line at the
//! margin is someone else's.

use std::borrow::Cow;

use bstr::ByteSlice;
use xxhash_rust::xxh3::xxh3_64;

use super::prefix::Prefix;
use crate::engine::messages;
use crate::ir::layout::{Head, indentation, opens_region, starts_op};
use crate::ir::locations;

/// Stands for a function's symbol.
pub type Name = u64;

#[derive(Default)]
pub struct Scan<'a> {
    pub ir: Cow<'a, [u8]>,
    /// The lines that are not IR.
    pub rest: Vec<u8>,
    pub summary: Summary,
    /// Whether the text ends inside an op.
    pub is_cut: bool,
    /// Where another op starts, after this one.
    pub next_op: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub op: Vec<u8>,
    pub symbol: Vec<u8>,
    /// Whether it is a module, or several ops that stand for one.
    pub is_module: bool,
    pub is_generic: bool,
    pub has_locations: bool,
    pub op_count: usize,
    /// The functions with bodies that it is or has, and those of them that are in an inner module.
    pub functions: Vec<Name>,
    pub nested: Vec<Name>,
    pub has_inner_module: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Aliases,
    Body,
    /// After an op, where more aliases and the metadata may stand.
    Closed,
    /// After an empty line too, where only the metadata may.
    Spaced,
    Metadata,
    Over,
}

/// `takes_several` is for a file that holds nothing but IR, which may be several ops.
pub fn scan<'a>(text: &'a [u8], prefix: &Prefix, takes_several: bool) -> Scan<'a> {
    let needs_cleaning = prefix.affects(text);
    if let Some(report) = messages::crash_inside_line(text).filter(|_| !needs_cleaning) {
        let mended = [&text[..report.start], &text[report.end..]].concat();
        let Scan { ir, rest, summary, is_cut, next_op } = scan(&mended, prefix, takes_several);
        let next_op = next_op.map(|at| if at < report.start { at } else { at + report.len() });
        let (ir, rest) = (ir.into_owned().into(), [&text[report], &rest].concat());
        return Scan { ir, rest, summary, is_cut, next_op };
    }
    let mut scanner = Scanner {
        stage: Stage::Aliases,
        summary: Summary::default(),
        inner_module: None,
        takes_several,
    };
    // While nothing has been left out, the IR is one run of the text and is not copied.
    let (mut ir, mut run, mut rest) = (needs_cleaning.then(Vec::new), 0..0, Vec::new());
    let (mut start, mut next_op) = (0, None);
    for end in
        memchr::memchr_iter(b'\n', text).chain((!text.ends_with(b"\n")).then_some(text.len()))
    {
        let raw = &text[start..end];
        let line = if needs_cleaning { prefix.clean(raw) } else { raw.into() };
        if !scanner.takes(&line) {
            if scanner.stage == Stage::Over && next_op.is_none() && is_op(&line) {
                next_op = Some(start);
            }
            if !line.is_empty() {
                rest.extend_from_slice(&line);
                rest.push(b'\n');
            }
        } else if ir.is_none() && (run.is_empty() || run.end == start) && end < text.len() {
            run = if run.is_empty() { start } else { run.start }..end + 1;
        } else {
            let ir = ir.get_or_insert_with(|| text[run.clone()].to_vec());
            ir.extend_from_slice(&line);
            ir.push(b'\n');
        }
        start = end + 1;
    }
    let (ir, summary) = (ir.map_or(text[run].into(), Cow::Owned), &mut scanner.summary);
    if summary.symbol.is_empty() && summary.functions.is_empty() && !summary.is_module {
        summary.functions.extend(symbols_set(&ir).map(xxh3_64));
        summary.functions.sort_unstable();
    }
    Scan {
        ir,
        rest,
        next_op,
        is_cut: matches!(scanner.stage, Stage::Aliases | Stage::Body | Stage::Metadata),
        summary: scanner.summary,
    }
}

struct Scanner {
    stage: Stage,
    summary: Summary,
    /// The indentation of the outermost inner module that is open.
    inner_module: Option<usize>,
    takes_several: bool,
}

impl Scanner {
    /// Whether the line is part of the IR.
    #[inline]
    fn takes(&mut self, line: &[u8]) -> bool {
        match (self.stage, line.first()) {
            (Stage::Body, Some(b' ')) => {
                let depth = indentation(line);
                self.note(depth, &line[depth..]);
                true
            }
            (Stage::Body, Some(b'^')) => true,
            (Stage::Body, Some(b'}')) => {
                // In old generic form, an op's attributes follow its regions.
                if self.summary.symbol.is_empty() && self.summary.is_generic {
                    self.summary.symbol = Head::of(&[b"\"\"", line].concat()).symbol.into();
                }
                self.summary.has_locations |= locations::has_any(line);
                self.stage = if opens_region(line) { Stage::Body } else { Stage::Closed };
                true
            }
            (Stage::Metadata, Some(b' ' | b'#')) => {
                self.stage = if line.starts_with(b"#-}") { Stage::Closed } else { Stage::Metadata };
                true
            }
            (Stage::Aliases | Stage::Closed, Some(b'#' | b'!')) => is_alias(line),
            (Stage::Aliases | Stage::Closed | Stage::Spaced, Some(b'{'))
                if line.starts_with(b"{-#") =>
            {
                if !line.ends_with(b"#-}") && self.stage != Stage::Aliases {
                    self.stage = Stage::Metadata;
                }
                self.stage != Stage::Aliases
            }
            (Stage::Aliases, Some(_)) => self.begin(line),
            (Stage::Closed, Some(_)) if self.takes_several => self.begin(line),
            // The compiler's own result may follow the last dump, with aliases of its own.
            (Stage::Closed, None) if !self.takes_several => {
                self.stage = if self.summary.is_module { Stage::Spaced } else { Stage::Over };
                false
            }
            (Stage::Closed | Stage::Spaced, Some(_)) if is_op(line) => {
                self.stage = Stage::Over;
                false
            }
            _ => false,
        }
    }

    fn begin(&mut self, line: &[u8]) -> bool {
        if !is_op(line) {
            return false;
        }
        let (head, summary) = (Head::of(line), &mut self.summary);
        summary.is_module = head.is_module() || self.stage == Stage::Closed;
        (summary.op, summary.symbol, summary.is_generic) =
            (head.op.into(), head.symbol.into(), line[0] == b'"');
        summary.has_locations |= locations::has_any(line);
        self.stage = if opens_region(line) { Stage::Body } else { Stage::Closed };
        self.note(0, line);
        true
    }

    #[inline]
    fn note(&mut self, depth: usize, line: &[u8]) {
        if !starts_op(line) {
            self.inner_module.take_if(|open| depth <= *open && line.starts_with(b"}"));
            return;
        }
        self.summary.op_count += 1;
        if line[0] == b'%' || !opens_region(line) {
            return;
        }
        let head = Head::of(line);
        if head.is_module() && depth > 0 {
            self.summary.has_inner_module = true;
            self.inner_module.get_or_insert(depth);
        } else if head.is_function() {
            self.summary.functions.push(xxh3_64(head.symbol));
            self.summary.nested.extend(self.inner_module.map(|_| xxh3_64(head.symbol)));
        }
    }
}

/// An op with no name, such as an initializer, is known by the globals that it sets.
fn symbols_set(ir: &[u8]) -> impl Iterator<Item = &[u8]> {
    ir.lines()
        .map(|line| line.trim_ascii())
        .filter(|line| !line.starts_with(b"%"))
        .filter_map(|line| line[line.find(" @")? + 1..].split(|byte| b" (,".contains(byte)).next())
}

fn is_alias(line: &[u8]) -> bool {
    line.split_once_str(" = ").is_some_and(|(name, _)| !name.contains(&b' ') && name.len() > 1)
}

/// An op at the margin has a dialect or is a module, and its name ends at a space or a bracket.
fn is_op(line: &[u8]) -> bool {
    let head = Head::of(line);
    let after =
        line.get(head.op.len() + 2 * usize::from(line.starts_with(b"\""))..).unwrap_or_default();
    let is_named = head.is_module() || head.op == b"func" || head.op.contains(&b'.');
    let is_followed = match line.starts_with(b"\"") {
        true => after.starts_with(b"("),
        false => after.starts_with(b" ") && (opens_region(line) || !head.symbol.is_empty()),
    };
    is_named && is_followed
}
