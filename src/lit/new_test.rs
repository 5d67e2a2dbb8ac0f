//! Writes a test of what some steps do. It is run before it is handed over.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use rustc_hash::FxHashSet;

use super::check_lines::{check_lines, literal};
use super::opt::{OptCall, OptRun};
use super::{Checker, located};
use crate::engine::messages;
use crate::engine::plugin::{load_flags_for_lit, take_load_flags};
use crate::engine::protocol::PrintFlags;
use crate::input::{Input, shell};
use crate::passes::{Flags, syntax};
use crate::timeline::{Route, Walk};

const NAME: &str = "test.mlir";

/// What the input says to lit, to FileCheck or to `--run-reproducer`, which the new test replaces.
const INSTRUCTIONS: [&str; 3] = [
    r"(?m)^[ \t]*//.*(?:RUN:|DEFINE:|REQUIRES:|UNSUPPORTED:|XFAIL:|CHECK[-\w{}]*:|expected-(?:error|warning|remark|note)).*\n?|^// configuration:.*\n?|^[ \t]*// *[A-Z][-A-Z0-9_]*-(?:LABEL|NEXT|SAME|DAG|NOT):.*\n?",
    r"(?m)[ \t]*// *(?:CHECK[-\w{}]*:|expected-(?:error|warning|remark|note)).*$",
    r#"\{-#\s*external_resources:\s*\{\s*mlir_reproducer:\s*\{(?:\s*\w+:\s*(?:"[^"]*"|\w+),?)*\s*\}\s*\}\s*#-\}"#,
];

/// For a walk with no module: the input, with a RUN line of the passes up to a state and checks of
/// what comes of them. `folder` is where it will be saved.
pub fn new_test(
    walk: &mut Walk,
    route: &Route,
    state: usize,
    print: PrintFlags,
    folder: Option<&Path>,
) -> Result<String> {
    let (start, text) = walk.text_for_one_tool(route, state)?;
    let mut body = String::from_utf8(text).context("the input is not UTF-8")?.replace("\r\n", "\n");
    for pattern in INSTRUCTIONS {
        body = Regex::new(pattern)?.replace_all(&body, "").into();
    }
    let body = format!("{}\n", body.trim_matches('\n'));
    let command =
        command(route, start..state, print)? + &load_flags_for_lit(route.engine(state), folder);
    let mut checker = Checker::new(&walk.engines, Some(route.engine(state)), walk.limit);
    checker.cancel_token = walk.cancel_token();

    let run = run_command(&checker, &command, &body)?;
    let test = match run.death {
        Some(death) if run.has_crashed() => {
            return Ok(format!(
                "// RUN: {command}\n\n// The test passes once this is mended: the tool {death}.\n\n{body}"
            ));
        }
        Some(_) => of_failure(&checker, &command, &body, &run)?,
        None => {
            let checks = check_lines(&String::from_utf8_lossy(&run.stdout), true);
            let checks: String = checks.iter().map(|check| check.comment("CHECK") + "\n").collect();
            let checks =
                if checks.is_empty() { "// CHECK: module {\n// CHECK-NEXT: }\n" } else { &checks };
            format!("// RUN: {command} | FileCheck %s\n\n{checks}\n{body}")
        }
    };
    let results = checker.check(&Arc::new(Input::of_text(NAME, test.clone().into())));
    if let Some(finding) = results.iter().flat_map(|result| &result.findings).next() {
        bail!("the test would not pass, so it was not written: {}", finding.message);
    }
    Ok(test)
}

/// Expects each diagnostic on its own line, or else checks the first error's text.
fn of_failure(checker: &Checker, command: &str, body: &str, run: &OptRun) -> Result<String> {
    let verifying = format!("{command} --verify-diagnostics");
    let verified = run_command(checker, &verifying, body)?;
    let mut errors = located::messages(&verified.stderr);
    errors.retain(|message| message.is_error);
    let expectations = errors.iter().map(|error| {
        let text = messages::unexpected_diagnostic(&error.text)?;
        let severity = error.text.split([' ', ':']).nth(1)?;
        Some((
            error.line_in(&verified.name)?,
            format!("// expected-{severity} @below {{{{{text}}}}}\n"),
        ))
    });
    let Some(expectations) = expectations.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
    else {
        let error = located::messages(&run.stderr).into_iter().find(|message| message.is_error);
        let error = error.context("the step fails without an error that a test could expect")?;
        let check = literal(&error.text);
        return Ok(format!(
            "// RUN: not {command} 2>&1 | FileCheck %s\n\n// CHECK: error: {check}\n\n{body}"
        ));
    };
    // One expectation matches every diagnostic with its text, and a second would go unmet.
    let mut seen = FxHashSet::default();
    let expectations =
        Vec::from_iter(expectations.iter().filter(|&expected| seen.insert(expected)));
    let mut test = format!("// RUN: {verifying}\n\n");
    for (number, line) in (1..).zip(body.lines()) {
        let indent = &line[..line.len() - line.trim_start().len()];
        for (_, comment) in expectations.iter().filter(|expected| expected.0 == number) {
            test.extend([indent, comment]);
        }
        test.extend([line, "\n"]);
    }
    Ok(test)
}

fn command(route: &Route, steps: std::ops::Range<usize>, print: PrintFlags) -> Result<String> {
    let (engine, mut settings) = (route.engine(steps.end), route.source.settings);
    settings.allow_unregistered |= steps.start > 0;
    let calls = route.plan.calls(steps);
    let is_own = |name: &str| name.starts_with("passwalk-") || name == crate::passes::iree::COMPILE;
    if let Some(own) = calls.iter().find(|call| is_own(&call.name)) {
        bail!("{} is passwalk's own pass, so no *-opt tool could run the test", own.name);
    }
    let program = shlex::split(engine.opt_tool).into_iter().flatten().next().unwrap_or_default();
    let tool = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    let mut words = vec![tool.into_owned(), "%s".into()];
    words.extend(Flags::words_for(settings).into_iter().map(Into::into));
    // Locations name the test's own path, which differs from machine to machine.
    words.extend(Flags::words_for_printing(PrintFlags { locations: false, ..print }));
    let mut options = Flags::opt_options(&calls);
    if !calls.is_empty() {
        let anchor = if settings.no_implicit_module { "any" } else { "builtin.module" };
        options.push((
            "pass-pipeline".into(),
            syntax::format(&calls).replacen("builtin.module", anchor, 1),
        ));
    }
    for (name, value) in options {
        ensure!(!value.contains('\n'), "a RUN line cannot hold the line break in --{name}");
        words.push(format!("--{name}={}", shlex::try_quote(&value)?.replace('%', "%%")));
    }
    Ok(words.join(" "))
}

fn run_command(checker: &Checker, command: &str, text: &str) -> Result<OptRun> {
    let commands = shell::commands(&command.replace("%%", "%"))?;
    let command = commands.first().context("the command is empty")?;
    let mut words = command.arguments.clone();
    take_load_flags(&mut words);
    let call = OptCall::new(command.name(), &words, checker.engine, false)?;
    call.run(checker, NAME, text.as_bytes())
}
