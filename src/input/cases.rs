//! Divides a test file at its `// -----` lines.

use std::ops::Range;

use bstr::ByteSlice;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case {
    pub bytes: Range<usize>,
    /// The file's first line is 0.
    pub first_line: usize,
}

impl Case {
    /// Its first symbol, or else its first line of IR.
    pub fn title(&self, file: &[u8]) -> String {
        let mut code = file[self.bytes.clone()]
            .lines()
            .map(<[u8]>::trim_ascii)
            .filter(|line| !line.is_empty() && !line.starts_with(b"//"));
        let line =
            code.clone().find(|line| line.contains(&b'@')).or(code.next()).unwrap_or(b"(empty)");
        let symbol = line
            .find_byte(b'@')
            .and_then(|at| line[at..].split(|byte| b"( ".contains(byte)).next());
        symbol.unwrap_or(line).chars().take(80).collect()
    }
}

pub fn split(file: &[u8], marker: Option<&str>) -> Vec<Case> {
    let mut cases = vec![Case { bytes: 0..file.len(), first_line: 0 }];
    let Some(marker) = marker.filter(|marker| !marker.is_empty()) else { return cases };
    for at in file.find_iter(marker) {
        let start = file[..at].rfind_byte(b'\n').map_or(0, |end| end + 1);
        let end = file[at..].find_byte(b'\n').map_or(file.len(), |end| at + end + 1);
        if let Some(last) =
            cases.last_mut().filter(|_| file[start..end].trim_ascii() == marker.as_bytes())
        {
            last.bytes.end = start;
            let first_line =
                last.first_line + memchr::memchr_iter(b'\n', &file[last.bytes.start..end]).count();
            cases.push(Case { bytes: end..file.len(), first_line });
        }
    }
    cases
}
