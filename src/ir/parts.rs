//! Tells which words of an op's line are its name, its operands, its attributes and its types.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartKind {
    /// The results, the name, the operands and the custom syntax among them.
    Head,
    /// One attribute. Its first word is its name.
    Attribute,
    /// The type of an argument of a function or a block.
    ArgumentType,
    OperandTypes,
    ResultTypes,
    /// The brackets and commas of a list of attributes.
    Separator,
    Location,
    /// The brackets that open a region.
    Opening,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub kind: PartKind,
    /// Indices into the line's words.
    pub words: Range<usize>,
}

/// Splits a line, given as its words. Every word is in one part, and the parts are in order.
pub fn parts(words: &[&[u8]]) -> Vec<Part> {
    // Only a label or a function has its name right before the parenthesis.
    let opener = words.iter().position(|word| *word == b"(").filter(|&at| at > 0);
    let declares_arguments = opener.is_some_and(|at| matches!(words[at - 1], [b'^' | b'@', ..]));
    let mut splitter =
        Splitter { words, closers: closers(words), declares_arguments, parts: Vec::new() };
    let results = words.iter().position(|word| *word == b"=").filter(|_| is_value(words[0]));
    let start = results.map_or(0, |equals| equals + 1);
    splitter.push(PartKind::Head, 0..start);
    splitter.split(start..words.len(), PartKind::Head, true);
    splitter.parts
}

struct Splitter<'a> {
    words: &'a [&'a [u8]],
    /// For each word, the last word of the brackets that it opens, or else itself.
    closers: Vec<usize>,
    declares_arguments: bool,
    parts: Vec<Part>,
}

impl Splitter<'_> {
    /// Parentheses are split in turn, but only those of the op itself, so this does not go deep.
    fn split(&mut self, range: Range<usize>, around: PartKind, is_top: bool) {
        let (mut at, mut kind) = (range.start, around);
        while at < range.end {
            let mut end = self.after(at).min(range.end);
            let is_closed = end > at + 1;
            match (self.word(at), self.word(at + 1)) {
                (b"{", _) if is_closed => self.split_attributes(at..end, 1),
                (b"<", b"{") if is_closed => self.split_attributes(at..end, 2),
                (b"attributes", b"{") => self.push(PartKind::Separator, at..end),
                (b"{", _) | (b"(", b"{") if !is_closed => self.push(PartKind::Opening, at..end),
                (b"loc", b"(") => {
                    end = self.after(at + 1).min(range.end);
                    self.push(PartKind::Location, at..end);
                }
                (b"(", _) if is_closed && is_top => {
                    self.push(kind, at..at + 1);
                    self.split(at + 1..end - 1, kind, false);
                    self.push(kind, end - 1..end);
                }
                (name, b"=") if is_top && kind == PartKind::Head && is_name(name) => {
                    end = self.end_of_value(at + 2, range.end);
                    let has_operand = self.words[at..end].iter().any(|word| is_value(word));
                    self.push(if has_operand { kind } else { PartKind::Attribute }, at..end);
                }
                (b",", _)
                    if self.parts.last().is_some_and(|part| part.kind == PartKind::Attribute) =>
                {
                    let is_between = is_top && is_name(self.word(at + 1));
                    kind = if is_top { kind } else { around };
                    self.push(if is_between { PartKind::Separator } else { kind }, at..end);
                }
                (b",", name)
                    if is_top
                        && kind == PartKind::Head
                        && is_name(name)
                        && self.word(at + 2) == b"=" =>
                {
                    self.push(PartKind::Separator, at..end)
                }
                // This is the value of a global, which follows its type.
                (b"=", _) if is_top && kind != PartKind::Head => {
                    let ends = |&at: &usize| matches!(self.word(at), b"{" | b"loc");
                    end = self.outer_words(at..range.end).find(ends).unwrap_or(range.end);
                    self.push(PartKind::Attribute, at..end);
                }
                (word, next) => {
                    kind = match word {
                        b":" if is_top && at + 1 == range.end => around,
                        b":" if is_top && self.has_results_after(at) => PartKind::OperandTypes,
                        b":" | b"->" if is_top => PartKind::ResultTypes,
                        b":" if self.declares_arguments && is_value(self.word(at - 1)) => {
                            PartKind::ArgumentType
                        }
                        b":" if at > 0 && is_value(self.word(at - 1)) => PartKind::OperandTypes,
                        b"to" | b"into" if kind == PartKind::OperandTypes => PartKind::ResultTypes,
                        b"," if is_value(next) => around,
                        _ => kind,
                    };
                    self.push(kind, at..end);
                }
            }
            at = end;
        }
    }

    /// `brackets` is how many words open the list, and so how many close it.
    fn split_attributes(&mut self, range: Range<usize>, brackets: usize) {
        let (mut start, last) = (range.start + brackets, range.end - brackets);
        self.push(PartKind::Separator, range.start..start.min(range.end));
        while start < last {
            let end =
                self.outer_words(start..last).find(|&at| self.word(at) == b",").unwrap_or(last);
            self.push(PartKind::Attribute, start..end);
            self.push(PartKind::Separator, end..(end + 1).min(last));
            start = (end + 1).min(last);
        }
        self.push(PartKind::Separator, start..range.end);
    }

    /// Where the value of an attribute in custom syntax ends.
    fn end_of_value(&self, first: usize, limit: usize) -> usize {
        let ends =
            |&at: &usize| matches!(self.word(at), b"," | b":" | b"{") || is_value(self.word(at));
        self.outer_words(first..limit).skip(1).find(ends).unwrap_or(limit)
    }

    fn has_results_after(&self, colon: usize) -> bool {
        let mut words = self.outer_words(colon..self.words.len());
        words.any(|at| matches!(self.word(at), b"->" | b"to" | b"into"))
    }

    /// The words of a range that no brackets in it hold.
    fn outer_words(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&at| Some(self.after(at)))
            .take_while(move |&at| at < range.end)
    }

    fn after(&self, at: usize) -> usize {
        self.closers.get(at).unwrap_or(&at) + 1
    }

    fn word(&self, at: usize) -> &[u8] {
        self.words.get(at).copied().unwrap_or_default()
    }

    fn push(&mut self, kind: PartKind, words: Range<usize>) {
        match self.parts.last_mut() {
            _ if words.is_empty() => {}
            Some(last) if last.kind == kind && kind != PartKind::Attribute => {
                last.words.end = words.end
            }
            _ => self.parts.push(Part { kind, words }),
        }
    }
}

fn closers(words: &[&[u8]]) -> Vec<usize> {
    let (mut closers, mut open): (Vec<usize>, Vec<usize>) =
        ((0..words.len()).collect(), Vec::new());
    for (at, word) in words.iter().enumerate() {
        let opener: &[u8] = match *word {
            b"(" | b"[" | b"{" | b"<" => {
                open.push(at);
                continue;
            }
            b")" => b"(",
            b"]" => b"[",
            b"}" => b"{",
            b">" => b"<",
            _ => continue,
        };
        if let Some(start) = open.pop_if(|start| words[*start] == opener) {
            closers[start] = at;
        }
    }
    closers
}

fn is_value(word: &[u8]) -> bool {
    word.starts_with(b"%")
}

fn is_name(word: &[u8]) -> bool {
    word.first().is_some_and(|first| first.is_ascii_alphabetic() || *first == b'_')
}
