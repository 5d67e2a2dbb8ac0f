//! A lit test's findings as lines, with the failing CHECK line beside the output.

use unicode_width::UnicodeWidthStr;

use crate::lit::{CaseResult, Excerpt, Finding, Verdict};
use crate::text::{printable, shortened};

/// With fewer columns than this, the output goes below the test.
const LEAST_WIDTH_BESIDE: usize = 110;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Message(Verdict),
    /// The lines that a finding is about, and what is said of them.
    Subject,
    Context,
}

pub fn sentence(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "this case passes its test",
        Verdict::Unsupported => "this case cannot be checked in full",
        Verdict::Fail => "this case fails its test",
    }
}

/// Such as "1 fail, 2 pass".
pub fn tally<'a>(results: impl IntoIterator<Item = &'a CaseResult> + Copy) -> String {
    let counts =
        [Verdict::Fail, Verdict::Unsupported, Verdict::Pass].into_iter().filter_map(|verdict| {
            let count = results.into_iter().filter(|result| result.status == verdict).count();
            (count > 0).then(|| format!("{count} {verdict}"))
        });
    Vec::from_iter(counts).join(", ")
}

/// `context` is how many lines are shown on each side of the marked ones.
pub fn finding_lines(finding: &Finding, width: usize, context: usize) -> Vec<(Role, String)> {
    let wrapped = |role, text: &str| {
        let options = textwrap::Options::new(width.max(20)).subsequent_indent("  ");
        Vec::from_iter(
            textwrap::wrap(&printable(text), options).iter().map(|line| (role, line.to_string())),
        )
    };
    let heading = match &finding.test {
        Some(test) => {
            format!("line {}: {} (RUN on line {})", test.line, finding.message, finding.run_line)
        }
        None => format!("line {}: {}", finding.run_line, finding.message),
    };
    let mut lines = wrapped(Role::Message(finding.status), &heading);
    match (&finding.test, &finding.output) {
        (Some(test), Some(output)) if width >= LEAST_WIDTH_BESIDE => {
            let half = (width - 3) / 2;
            for offset in -(context as isize)..=context as isize {
                let left = row("test", test, offset, context, half);
                let right = row("output", output, offset, context, half);
                if left.is_some() || right.is_some() {
                    let (left, right) = (left.unwrap_or_default(), right.unwrap_or_default());
                    let padding = " ".repeat(half.saturating_sub(left.width()));
                    lines.push((role(offset), format!("{left}{padding} │ {right}")));
                }
            }
        }
        (test, output) => {
            for (name, excerpt) in [("test", test), ("output", output)] {
                let rows = (-(context as isize)..=context as isize).filter_map(|offset| {
                    Some((role(offset), row(name, excerpt.as_ref()?, offset, context, width)?))
                });
                lines.extend(rows);
            }
        }
    }
    lines.extend(finding.blame.iter().flat_map(|blame| wrapped(Role::Subject, &blame.message)));
    lines.extend(finding.notes.iter().flat_map(|note| wrapped(Role::Context, note)));
    lines
}

fn role(offset: isize) -> Role {
    if offset == 0 { Role::Subject } else { Role::Context }
}

/// The line at this distance from the marked one, without the indentation that all shown lines have.
fn row(
    name: &str,
    excerpt: &Excerpt,
    offset: isize,
    context: usize,
    width: usize,
) -> Option<String> {
    let number = excerpt.line.checked_add_signed(offset)?;
    let text = excerpt.lines.get(number.checked_sub(excerpt.first_line)?)?;
    let shown = (excerpt.first_line..).zip(&excerpt.lines);
    let shown = shown.filter(|(at, line)| at.abs_diff(excerpt.line) <= context && !line.is_empty());
    let indent = shown.map(|(_, line)| line.len() - line.trim_start_matches(' ').len()).min();
    let text = text.get(indent.unwrap_or(0)..).unwrap_or_default();
    let (name, mark) = if offset == 0 { (name, '▶') } else { ("", ' ') };
    Some(shortened(&printable(&format!("{name:6} {number:>4} {mark} {text}")), width).into())
}
