//! Small helpers for text that people read.

use std::borrow::Cow;
use std::time::Duration;

/// Makes text safe for a terminal: control characters become their visible pictures.
/// Line breaks stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.as_bytes().iter().all(is_plain)
        || text.chars().all(|character| picture(character).is_none())
    {
        return Cow::Borrowed(text);
    }
    text.chars().map(|character| picture(character).unwrap_or(character)).collect()
}

/// Printable ASCII.
#[inline]
pub fn is_plain(byte: &u8) -> bool {
    (b' '..=b'~').contains(byte)
}

fn picture(character: char) -> Option<char> {
    match character {
        '\n' => None,
        // One column, so that columns in diagnostics stay true.
        '\t' => Some(' '),
        '\0'..='\x1f' => char::from_u32(0x2400 + character as u32),
        // The second range and the third reorder the text around them.
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => Some('\u{fffd}'),
        _ => None,
    }
}

/// Ends a sentence about a name that does not exist, with the nearest names that do.
pub fn nearest_hint<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let likeness = |name: &str| {
        let spelling = strsim::normalized_damerau_levenshtein(wrong, name);
        // People also leave out words, as in `linalg-to-loops`.
        let has_words = wrong.len() > 2 && wrong.split(['-', '_']).all(|word| name.contains(word));
        if has_words { 0.7 + 0.3 * spelling } else { spelling }
    };
    let mut ranked: Vec<(f64, &str)> =
        names.into_iter().map(|name| (likeness(name), name)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    let floor = ranked.first().map_or(0.0, |best| best.0 - 0.15).max(0.5);
    let nearest: Vec<String> = ranked
        .iter()
        .take_while(|name| name.0 >= floor)
        .take(3)
        .map(|name| format!("'{}'", name.1))
        .collect();
    if nearest.is_empty() {
        ".".into()
    } else {
        format!(". Did you mean {}?", nearest.join(" or "))
    }
}

/// Cut to this many characters, the last of them an ellipsis.
pub fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    let mut ends = text.char_indices().skip(most.saturating_sub(1));
    match (ends.next(), ends.next()) {
        (Some((at, _)), Some(_)) => format!("{}…", &text[..at]).into(),
        _ => text.into(),
    }
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The text takes at most six columns.
pub fn short_duration(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds < 0.00995 => format!("{:.1}ms", seconds * 1e3),
        seconds if seconds < 0.9995 => format!("{:.0}ms", seconds * 1e3),
        seconds if seconds < 100.0 => format!("{seconds:.1}s"),
        seconds => format!("{seconds:.0}s"),
    }
}

/// Three or four significant digits, in at most nine columns.
pub fn figure(value: f64) -> String {
    match value.abs() {
        size if size == 0.0 || !size.is_finite() => (value + 0.0).to_string(),
        0.001..10_000.0 => {
            let decimals = (2 - value.abs().log10().floor() as i32).max(0) as usize;
            format!("{value:.decimals$}")
        }
        _ => format!("{value:.2e}"),
    }
}

pub fn byte_size(bytes: u64) -> String {
    match bytes {
        0..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{} kB", figure(bytes as f64 / 1e3)),
        _ => format!("{} MB", figure(bytes as f64 / 1e6)),
    }
}
