//! Reads what `--log-actions-to` writes. It names each pattern that is tried, and not whether that matched.

use bstr::ByteSlice;
use xxhash_rust::xxh3::Xxh3Default;

use crate::ir::lexer::{Lexer, TokenKind};
use crate::ir::locations;

const BEGINNING: &str = ") Action ";
const END: &str = "] completed `";
const PATTERN: &str = "`apply-pattern pattern: ";

#[derive(Default)]
pub struct ActionLog {
    /// In the order in which they began, which is how the debug counter numbers them.
    pub attempts: Vec<Attempt>,
    pub has_run_pass: bool,
    pub has_greedy_driver: bool,
}

pub struct Attempt {
    pub pattern: String,
    pub op: String,
    pub location: Vec<u8>,
    /// A hash of the op's text, without the names of its values.
    pub likeness: u64,
    pub driver: Driver,
    /// The attempt during which it was made.
    pub parent: Option<usize>,
    pub depth: u16,
    /// How many attempts had begun when it ended. `None` if it never did.
    pub end: Option<usize>,
}

/// What applies the patterns. The number tells one run of a driver from the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    /// It leaves whole IR after each pattern, as the greedy driver does.
    Direct,
    Conversion(usize),
    /// Older tools do not log their conversions.
    Unlogged(usize),
}

#[derive(Clone, Copy)]
struct OpenAction {
    driver: Driver,
    /// The innermost attempt that it is, or is inside.
    attempt: Option<usize>,
    is_attempt: bool,
}

impl ActionLog {
    pub fn parse(text: &[u8]) -> Self {
        let (mut log, mut open) = (Self::default(), Vec::<OpenAction>::new());
        // A pass may have begun the line, and the tool's end may have cut it.
        let lines = text.lines_with_terminator().filter_map(|line| line.strip_suffix(b"\n"));
        for (number, line) in lines.filter_map(|line| line.split_once_str("[thread ")).enumerate() {
            let Some((_, action)) = line.1.split_once_str(BEGINNING) else {
                let ended = line.1.contains_str(END).then(|| open.pop()).flatten();
                if let Some(at) = ended.filter(|it| it.is_attempt).and_then(|it| it.attempt) {
                    log.attempts[at].end = Some(log.attempts.len());
                }
                continue;
            };
            let outside = OpenAction { driver: Driver::Direct, attempt: None, is_attempt: false };
            let around =
                OpenAction { is_attempt: false, ..open.last().copied().unwrap_or(outside) };
            open.push(log.begin(action, number, around));
        }
        log
    }

    /// The next attempt on the same op, which shows that this one did not succeed.
    /// `first` is the first of the attempts on that op.
    pub fn next_on_op(&self, at: usize, first: usize) -> Option<usize> {
        let (attempt, next) = (&self.attempts[at], self.attempts[at].end?);
        let other = self.attempts.get(next)?;
        // The list of patterns starts again for another op that reads the same.
        let is_restart = other.pattern == self.attempts[first].pattern
            && (attempt.driver == Driver::Direct || !other.pattern.is_empty());
        let is_same_op = (other.parent, other.driver, other.likeness)
            == (attempt.parent, attempt.driver, attempt.likeness);
        (is_same_op && !is_restart).then_some(next)
    }

    fn begin(&mut self, action: &[u8], number: usize, around: OpenAction) -> OpenAction {
        let driver = if let Some(rest) = action.strip_prefix(PATTERN.as_bytes()) {
            let depth = around.attempt.map_or(0, |at| self.attempts[at].depth.saturating_add(1));
            self.attempts.push(Attempt::parse(rest, around, depth));
            return OpenAction {
                attempt: Some(self.attempts.len() - 1),
                is_attempt: true,
                ..around
            };
        } else if action.starts_with(b"`pass-execution`") {
            self.has_run_pass = true;
            Driver::Unlogged(number)
        } else if action.starts_with(b"apply-conversion") {
            Driver::Conversion(number)
        } else if action.starts_with(b"GreedyPatternRewrite")
            || action.starts_with(b"walk-and-apply")
        {
            self.has_greedy_driver |= action.starts_with(b"Greedy");
            Driver::Direct
        } else {
            around.driver
        };
        OpenAction { driver, ..around }
    }
}

impl Attempt {
    /// Takes `NAME (OP)` and a backquote, with the op in generic form.
    fn parse(text: &[u8], around: OpenAction, depth: u16) -> Self {
        let start = [" (%", " (\""].iter().filter_map(|opening| text.find(opening)).min();
        let (pattern, op) = start.map_or((text, &b""[..]), |at| (&text[..at], &text[at + 2..]));
        let op = op.strip_suffix(b")`").unwrap_or(op);
        let (mut lexer, mut hasher) = (Lexer::new(op), Xxh3Default::new());
        while let Some(token) = lexer.next() {
            if token.kind != TokenKind::Value {
                hasher.update(lexer.text(token));
            }
        }
        let location =
            locations::in_line(op).pop().map(|at| &op[at.start + " loc(".len()..at.end - 1]);
        Self {
            pattern: pattern.to_str_lossy().into_owned(),
            op: op.split_str("\"").nth(1).unwrap_or_default().to_str_lossy().into_owned(),
            location: location.filter(|&it| it != b"unknown").unwrap_or_default().into(),
            likeness: hasher.digest(),
            driver: around.driver,
            parent: around.attempt,
            depth,
            end: None,
        }
    }
}
