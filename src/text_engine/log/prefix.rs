//! Takes off what a terminal, a web page or a CI system added to each line of a log.

use std::borrow::Cow;
use std::sync::Arc;

use bstr::ByteSlice;

const NO_BREAK_SPACE: &str = "\u{a0}";

#[derive(Clone, Debug, Default)]
pub struct Prefix {
    /// The start of a line, with one `0` for each run of digits, as those differ from line to line.
    shape: Option<Arc<[u8]>>,
    /// Whether lines end in spaces, as when they are copied from a terminal.
    is_padded: bool,
}

impl Prefix {
    pub fn like(example: &[u8], is_padded: bool) -> Self {
        let mut shape: Vec<u8> =
            example.iter().map(|&byte| if byte.is_ascii_digit() { b'0' } else { byte }).collect();
        shape.dedup_by(|a, b| a == b && *a == b'0');
        Self { shape: (!shape.is_empty()).then(|| shape.into()), is_padded }
    }

    /// Whether [`Self::clean`] could change a line of this text.
    pub fn affects(&self, text: &[u8]) -> bool {
        self.shape.is_some() || self.is_padded || memchr::memchr3(0x1b, b'\r', 0xa0, text).is_some()
    }

    /// A line that does not start that way keeps its start.
    pub fn clean<'a>(&self, line: &'a [u8]) -> Cow<'a, [u8]> {
        let trim = |line: &[u8]| {
            let start = self.length_in(line).unwrap_or(0);
            start
                ..start
                    + if self.is_padded { line[start..].trim_ascii_end() } else { &line[start..] }
                        .len()
        };
        let line = match without_colour(line.strip_suffix(b"\r").unwrap_or(line)) {
            Cow::Borrowed(line) => Cow::Borrowed(&line[trim(line)]),
            Cow::Owned(line) => line[trim(&line)].to_vec().into(),
        };
        // A web page indents with these.
        match line.trim_ascii_start().starts_with(NO_BREAK_SPACE.as_bytes()) {
            true => line.replace(NO_BREAK_SPACE, " ").into(),
            false => line,
        }
    }

    fn length_in(&self, line: &[u8]) -> Option<usize> {
        let (shape, mut at) = (self.shape.as_deref()?, 0);
        for (index, &expected) in shape.iter().enumerate() {
            let digits = line[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            at += match (expected, line.get(at)) {
                (b'0', _) if digits > 0 => digits,
                (_, Some(&found)) if found == expected => 1,
                // An empty line may have lost the space after its prefix.
                (_, None) if shape[index..].trim_ascii().is_empty() => 0,
                _ => return None,
            };
        }
        Some(at)
    }
}

pub fn without_colour(line: &[u8]) -> Cow<'_, [u8]> {
    match memchr::memchr(0x1b, line) {
        Some(_) => anstream::adapter::strip_bytes(line).into_vec().into(),
        None => line.into(),
    }
}
