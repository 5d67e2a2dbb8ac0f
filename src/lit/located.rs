//! Reads the `file:line:column: error: …` messages that MLIR's tools and FileCheck print.

use std::sync::LazyLock;

use regex::Regex;

pub struct Message {
    /// A file's name and a line of it.
    pub place: Option<(String, usize)>,
    pub is_error: bool,
    pub text: String,
    pub notes: Vec<Message>,
}

impl Message {
    pub fn line_in(&self, file: &str) -> Option<usize> {
        self.place.as_ref().filter(|place| place.0 == file && place.1 > 0).map(|place| place.1)
    }
}

pub fn messages(printed: &[u8]) -> Vec<Message> {
    static HEADING: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"^(?:(.*?):(\d+)(?::\d+)?: |loc\(.*?\): )?(error|warning|remark|note): (.*)")
            .ok()
    });
    let printed = String::from_utf8_lossy(printed);
    let lines: Vec<&str> = printed.lines().collect();
    let is_caret =
        |line: &&str| line.contains('^') && line.trim_matches([' ', '^', '~']).is_empty();
    let mut messages: Vec<Message> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        // The line above a caret is quoted from a file, and may look like a message.
        let is_quoted = lines.get(index + 1).is_some_and(is_caret);
        let heading = HEADING.as_ref().filter(|_| !is_quoted);
        let Some(parts) = heading.and_then(|heading| heading.captures(line)) else { continue };
        let place =
            parts.get(1).and_then(|file| Some((file.as_str().into(), parts[2].parse().ok()?)));
        let is_error = &parts[3] == "error";
        let message = Message { place, is_error, text: parts[4].into(), notes: Vec::new() };
        match messages.last_mut().filter(|_| &parts[3] == "note") {
            Some(last) => last.notes.push(message),
            None => messages.push(message),
        }
    }
    messages
}
