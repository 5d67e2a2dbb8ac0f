//! Rewrites the CHECK lines of a test that no longer hold, and leaves the others as they are.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use super::check_lines::{CheckLine, check_lines};
use super::runner::{self, Checked, TestRun};
use super::{Checker, Verdict};
use crate::input::Input;

/// The lines to replace, counting from 0, and what takes the place of the CHECK lines among them.
type Replacement = (Range<usize>, Vec<CheckLine>);

/// The test's new text, or `None` if no case fails. The new text has been run, and none fails in it.
pub fn updated(checker: &Checker, test: &Arc<Input>) -> Result<Option<String>> {
    let run = runner::run(checker, test);
    let findings = || run.results.iter().flat_map(|result| &result.findings);
    if findings().all(|finding| finding.status != Verdict::Fail) {
        return match findings().next() {
            Some(finding) => {
                bail!("line {} cannot be checked: {}", finding.run_line, finding.message)
            }
            None => Ok(None),
        };
    }
    let mut remaining = String::new();
    for is_by_function in [true, false] {
        let mut text = String::from_utf8(test.bytes.clone()).context("the test is not UTF-8")?;
        let mut latest = None;
        // One failure may hide the next, and each rewrite moves the lines below it.
        for _ in 0..=text.matches("-LABEL:").count() + run.results.len() * run.checked.len() {
            let current: &TestRun = latest.as_ref().unwrap_or(&run);
            let Some(rewritten) = rewrite_one(&text, current, is_by_function)? else { break };
            if rewritten == text {
                break;
            }
            text = rewritten;
            let input = Input {
                path: test.path.clone(),
                ..Input::of_text(&test.name, text.clone().into())
            };
            latest = Some(runner::run(checker, &Arc::new(input)));
        }
        let mut findings =
            latest.as_ref().unwrap_or(&run).results.iter().flat_map(|result| &result.findings);
        match findings.find(|finding| finding.status == Verdict::Fail) {
            Some(finding) => remaining = finding.message.clone(),
            None => return Ok(Some(text)),
        }
    }
    bail!("new CHECK lines would not make the test pass: {remaining}")
}

/// Rewrites the function or the case of the first CHECK line that fails.
fn rewrite_one(text: &str, run: &TestRun, is_by_function: bool) -> Result<Option<String>> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    for (case, result) in run.results.iter().enumerate() {
        for finding in result.findings.iter().filter(|finding| finding.status == Verdict::Fail) {
            let checked = run.checked.iter().find(|checked| checked.run_line == finding.run_line);
            let Some((checked, test)) = checked.zip(finding.test.as_ref()) else { continue };
            let failing = test.line - 1;
            let line = lines.get(failing).copied().unwrap_or_default();
            for prefix in &checked.prefixes {
                let suffixes = r"(?:-(?:LABEL|NEXT|SAME|NOT|DAG|EMPTY|COUNT-\d+))?(?:\{LITERAL\})?";
                let directive =
                    Regex::new(&format!(r"\s*//+\s*{}{suffixes}:.*", regex::escape(prefix)))?;
                if !directive.is_match(line) {
                    continue;
                }
                let shares = |other: &Checked| {
                    other.prefixes.contains(prefix) && other.outputs != checked.outputs
                };
                ensure!(
                    checked.prefixes.len() == 1 && !run.checked.iter().any(shares),
                    "line {} has the prefix {prefix}, which is mixed with others or checks several outputs, so it needs your own edit",
                    test.line
                );
                let is_divided = checked.outputs.len() == run.results.len();
                let end =
                    run.results.get(case + 1).filter(|_| is_divided).map(|next| next.line - 1);
                let whole =
                    if is_divided { result.line - 1 } else { 0 }..end.unwrap_or(lines.len());
                let output =
                    String::from_utf8_lossy(&checked.outputs[if is_divided { case } else { 0 }]);
                let label = format!("{prefix}-LABEL:");
                let function = is_by_function
                    .then(|| of_function(&lines, whole.clone(), failing, &label, &output));
                let replacement =
                    function.flatten().unwrap_or_else(|| (whole, check_lines(&output, true)));
                return Ok(Some(replace(&lines, replacement, prefix, &directive)));
            }
        }
    }
    Ok(None)
}

/// The lines from the label above the failing one to the next, if that label names one function.
fn of_function(
    lines: &[&str],
    case: Range<usize>,
    failing: usize,
    label: &str,
    output: &str,
) -> Option<Replacement> {
    let start = (case.start..=failing).rfind(|&line| lines[line].contains(label))?;
    let end = (failing + 1..case.end).find(|&line| lines[line].contains(label)).unwrap_or(case.end);
    let wanted = lines[start].split_once(label)?.1;
    let name = |text: &str| {
        let symbol = text.rsplit('@').next().unwrap_or(text).trim();
        symbol.split(['(', ' ']).next().unwrap_or_default().to_owned()
    };
    let is_label = |check: &CheckLine| check.suffix == "-LABEL";
    let mut checks = check_lines(output, false).into_iter();
    let first = checks.find(|check| is_label(check) && name(&check.pattern) == name(wanted))?;
    Some((
        start..end,
        [first].into_iter().chain(checks.take_while(|check| !is_label(check))).collect(),
    ))
}

fn replace(
    lines: &[&str],
    (range, checks): Replacement,
    prefix: &str,
    directive: &Regex,
) -> String {
    let (mut text, mut checks) = (String::new(), Some(checks));
    for (index, line) in lines.iter().enumerate() {
        let Some(found) = directive.find(line).filter(|_| range.contains(&index)) else {
            text.push_str(line);
            continue;
        };
        let ending = if line.ends_with("\r\n") { "\r\n" } else { "\n" };
        let indent = &line[..line.len() - line.trim_start().len()];
        for check in checks.take().into_iter().flatten() {
            text.extend([indent, &check.comment(prefix), ending]);
        }
        // A CHECK comment may follow code on its line.
        if found.start() > 0 {
            text.extend([&line[..found.start()], ending]);
        }
    }
    text
}
