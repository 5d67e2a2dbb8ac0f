//! `FILE:LINE`, as compilers and grep print it, and the op that it stands for.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;

use super::{Case, Form, Input};
use crate::ir::{ItemId, ItemKind, Outline};
use crate::text::plural;

/// Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub line: u32,
    pub column: Option<u32>,
}

impl SourceLine {
    /// Takes `:LINE` or `:LINE:COLUMN` off a file's name. The longest name that exists wins, so a
    /// file whose own name ends so is taken as it is.
    pub fn split(word: &Path) -> (&Path, Option<Self>) {
        fn without_number(name: &[u8]) -> Option<(&[u8], u32)> {
            let (rest, digits) = name.rsplit_once_str(":")?;
            let digits = digits.to_str().ok().filter(|digits| !digits.starts_with('+'))?;
            Some((rest, digits.parse().ok()?))
        }
        let whole = word.as_os_str().as_bytes();
        let one = without_number(whole.strip_suffix(b":").unwrap_or(whole));
        let two = one.and_then(|(rest, column)| Some((without_number(rest)?, column)));
        let readings = [
            Some((whole, None)),
            one.map(|(name, line)| (name, Some(Self { line, column: None }))),
            two.map(|((name, line), column)| (name, Some(Self { line, column: Some(column) }))),
        ];
        let mut readings = readings
            .into_iter()
            .flatten()
            .map(|(name, line)| (Path::new(OsStr::from_bytes(name)), line));
        let is_there = |name: &Path| name == Path::new("-") || name.symlink_metadata().is_ok();
        readings.find(|reading| is_there(reading.0)).unwrap_or((word, None))
    }

    /// The index of the case that has this line.
    pub fn case_in(self, input: &Input, cases: &[Case]) -> Result<usize> {
        let name = &input.name;
        match input.form {
            Form::Text => {}
            Form::Log => {
                bail!("{name} is a log, and a line can be named only in IR; --step names a step")
            }
            _ => bail!("{name} is not text, so it has no line {}", self.line),
        }
        ensure!(
            input.line(self.line).is_some(),
            "there is no line {}: {name} has {}",
            self.line,
            plural(input.bytes.lines().count(), "line")
        );
        Ok(cases.partition_point(|case| case.first_line < self.line as usize).saturating_sub(1))
    }

    /// The op on this line of a text. A line that has none, such as a comment, stands for the next op.
    pub fn op_in(self, text: &Outline) -> Option<ItemId> {
        let line = self.line.checked_sub(1)?;
        let is_op = |&item: &ItemId| text.item(item).kind == ItemKind::Op;
        let ops = text.ids().filter(is_op);
        let starts_by = |&item: &ItemId, column: u32| {
            let item = text.item(item);
            // In generic form, a quote comes before the name.
            item.line == line && item.name.start <= text.line_span(line).start + column
        };
        let at_column =
            self.column.and_then(|column| ops.clone().rfind(|item| starts_by(item, column)));
        let owner = || text.ancestry(text.owner(line)?).find(is_op);
        let next = || ops.clone().find(|&item| text.item(item).line >= line);
        at_column.or_else(owner).or_else(next).or_else(|| ops.clone().next_back())
    }
}
