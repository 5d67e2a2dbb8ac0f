//! How programs say that they crashed, raised an exception or failed in a pass.

use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

use super::crash_start;

/// The lines that give the cause of a crash.
const CAUSES: &str = r"Assertion `.*' failed|Assertion failed: |UNREACHABLE executed|LLVM ERROR: |\bF\d{4} [\d:.]+ .*\] |: F \S+:\d+\] |terminate called |ERROR: \w+Sanitizer: |Fatal Python error: |double free or corruption|(?:free|malloc|realloc)\(\): (?:invalid|corrupted|double|unaligned)";
/// What a shell or a signal handler says of it afterwards.
const SIGNALS: &str = r"(?:^|\d +)(Segmentation fault|Aborted|Bus error|Illegal instruction|Floating point exception|Killed)(?:$| +\(core dumped\)|  )|\*\*\* (SIG[A-Z]+) ";
const TRACEBACK: &str = "Traceback (most recent call last):";

static SHAPES: LazyLock<[Option<Regex>; 2]> =
    LazyLock::new(|| [CAUSES, SIGNALS].map(|shape| Regex::new(&format!("(?m-u){shape}")).ok()));

/// Where the report of a crash starts, and the line that says most about its cause.
pub fn crash(text: &[u8]) -> Option<(usize, Option<String>)> {
    let [cause, signal] = SHAPES.each_ref().map(|shape| first_line(text, shape.as_ref()?));
    let start = [cause, signal, crash_start(text)].into_iter().flatten().min()?;
    // A shell's line also has the whole command.
    let name = |line: usize| {
        let name = SHAPES[1].as_ref()?.captures(&text[line..])?.iter().flatten().nth(1)?;
        Some(name.as_bytes().to_str_lossy().into_owned())
    };
    Some((start, cause.map(|line| sentence(&text[line..])).or_else(|| name(signal?))))
}

pub fn tells_of_signal(text: &[u8]) -> bool {
    SHAPES[1].as_ref().is_some_and(|shape| first_line(text, shape).is_some())
}

/// Where the first Python traceback starts, and the last exception.
pub fn exception(text: &[u8]) -> Option<(usize, String)> {
    static PYTEST: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?m-u)^(?:E   +|FAILED \S+ - )([\w.]*(?:Error|Exception)\b)").ok()
    });
    let (Some(first), Some(last)) = (text.find(TRACEBACK), text.rfind(TRACEBACK)) else {
        let found = PYTEST.as_ref()?.captures(text)?;
        return Some((found.get(0)?.start(), sentence(&text[found.get(1)?.start()..])));
    };
    // A launcher of several processes puts their rank before each line.
    let margin = &text[line_start(text, last)..last];
    let lines = text[last..].lines().skip(1).map(|line| line.strip_prefix(margin).unwrap_or(line));
    let raised = bstr::join("\n", lines.skip_while(|line| line.starts_with(b" ")).take(2));
    let raised = raised.split_once_str(".<locals>.").map_or(&raised[..], |parts| parts.1);
    let message = Some(sentence(raised)).filter(|message| !message.is_empty());
    Some((line_start(text, first), message.unwrap_or("Python raised an exception".into())))
}

/// The classes of the passes that MLIR's note on a reproducer says were running.
pub fn running_passes(note: &str) -> Option<Vec<&str>> {
    let passes = note.strip_prefix("Pipeline failed while executing ")?;
    let passes = passes.split_once(": reproducer generated").map_or(passes, |parts| parts.0);
    Some(passes.split('`').skip(1).step_by(2).collect())
}

/// Such words are also in the strings and comments of IR and of quoted source.
fn first_line(text: &[u8], shape: &Regex) -> Option<usize> {
    shape.find_iter(text).find_map(|found| {
        let start = line_start(text, found.start());
        let before = &text[start..found.start()];
        (!before.contains(&b'"') && !before.trim_start().starts_with(b"//")).then_some(start)
    })
}

fn line_start(text: &[u8], at: usize) -> usize {
    text[..at].rfind_byte(b'\n').map_or(0, |end| end + 1)
}

/// The first line, with the second if that goes on from it.
fn sentence(text: &[u8]) -> String {
    let mut lines = text.lines().map(|line| line.trim().to_str_lossy());
    match (lines.next().unwrap_or_default(), lines.next()) {
        (first, Some(second)) if first.ends_with(':') || second.starts_with("what():") => {
            format!("{first} {second}")
        }
        (first, _) => first.into_owned(),
    }
}
