//! Folds long literals to a summary: constants, lists of scales and serialized data.

use std::fmt::Write;

use bstr::ByteSlice;
use xxhash_rust::xxh3::xxh3_64;

/// Lists and hexadecimal strings longer than this are folded.
const LONGEST_NUMBERS: usize = 96;
/// Other strings are usually meant to be read.
const LONGEST_STRING: usize = 400;
const PREVIEW_BYTES: usize = 24;

/// A long literal, and what to show in its place.
pub struct Folded {
    pub length: usize,
    /// Ends in a digest of every byte, so that a change anywhere changes the summary.
    pub summary: String,
}

/// Folds the string or the list of numbers that `text` starts with, if it is long.
/// Otherwise gives the number of bytes in which no long literal can start.
pub fn fold(text: &[u8], string_length: usize) -> Result<Folded, usize> {
    let (length, amount) = if text[0] == b'"' {
        let is_hex = text.starts_with(b"\"0x");
        match string_length {
            length if is_hex && length > LONGEST_NUMBERS => {
                (length, format!("{} bytes", (length - 4) / 2))
            }
            length if length > LONGEST_STRING => (length, format!("{} characters", length - 2)),
            length => return Err(length),
        }
    } else {
        let (length, count) = measure_list(text)?;
        (length, format!("{count} values"))
    };
    let preview = &text[..PREVIEW_BYTES];
    let preview = &preview[..preview.rfind_byte(b',').map_or(PREVIEW_BYTES, |comma| comma + 1)];
    let mut summary = preview.to_str_lossy().into_owned();
    let digest = xxh3_64(&text[..length]);
    let _ = write!(summary, "…{amount} #{:08x}{}", digest >> 32, text[length - 1] as char);
    Ok(Folded { length, summary })
}

/// A quick test that is false for most lines, but true for any that [`fold`] would fold a part of.
pub fn may_fold(line: &[u8]) -> bool {
    let starts = line.len().saturating_sub(LONGEST_NUMBERS);
    memchr::memchr3_iter(b'"', b'[', b'{', &line[..starts])
        .any(|at| line[at] == b'"' || measure_list(&line[at..]).is_ok())
}

/// What an engine prints inside `dense<…>` for a constant that it keeps to itself.
pub fn withheld(bytes: usize, digest: u64) -> String {
    format!("…{bytes} bytes #{digest:016x}")
}

/// The digests of the constants that an engine withheld from a line.
pub fn withheld_digests(line: &[u8]) -> impl Iterator<Item = u64> {
    line.find_iter(" bytes #").filter_map(|at| {
        let digits = line.get(at + " bytes #".len()..)?.get(..16)?;
        u64::from_str_radix(digits.to_str().ok()?, 16).ok()
    })
}

/// The length of a long bracketed list that holds only numbers, and how many it holds.
fn measure_list(text: &[u8]) -> Result<(usize, usize), usize> {
    let (mut depth, mut commas) = (0usize, 0);
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'[' | b'{' | b'(' => depth += 1,
            b']' | b'}' | b')' if depth > 1 => depth -= 1,
            b']' | b'}' | b')' if at >= LONGEST_NUMBERS => return Ok((at + 1, commas + 1)),
            b',' => commas += 1,
            b' ' | b'.' | b'+' | b'-' | b':' | b'x' => {}
            // The letters that `true` and `false` add to the hexadecimal digits.
            b't' | b'r' | b'u' | b'l' | b's' => {}
            _ if byte.is_ascii_hexdigit() => {}
            _ => return Err(at),
        }
    }
    Err(text.len())
}
