//! `check` gives the verdict of the real tools, on each lit file and on a seeded mutation of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use regex::Regex;
use serde_json::Value;

use crate::lit_files;
use crate::support::lit::real_runs;
use crate::support::{Desk, PASSWALK, Ran, llvm_tool};

/// Four files have a RUN line that the built-in engine cannot follow. A mutant is also unsupported
/// where a case with ops of MLIR's test dialect fails.
const MOST_UNSUPPORTED: usize = 10;

#[test]
fn check_agrees_with_mlir_opt_and_filecheck() {
    let (desk, originals) = (Desk::new(), lit_files("mlir"));
    let mutants = mutants(&desk, &originals, |lines, random| {
        let is_check = |line: &str| line.contains("CHECK") && !line.contains("RUN:");
        let is_code = |line: &str| line.contains(" = ") && !line.contains("//");
        let kinds: [&dyn Fn(&str) -> bool; 3] =
            [&|line| line.contains("expected-"), &is_code, &is_check];
        let line = kinds[random.usize(..3)..].iter().chain(&kinds).find_map(|is_kind| {
            random.choice(Vec::from_iter((0..lines.len()).filter(|&line| is_kind(&lines[line]))))
        })?;
        let letters = lines[line].match_indices(char::is_alphanumeric).map(|(at, _)| at);
        match (random.choice(Vec::from_iter(letters)), random.u8(..3)) {
            (Some(at), 1..) => lines[line].insert(at, '7'),
            _ => lines[line].clear(),
        }
        Some(line)
    });
    assert_eq!(mutants.len(), originals.len());
    for (name, tests) in [("files", originals), ("mutants", mutants.keys().cloned().collect())] {
        let (ours, mut counts) = (check(&desk, &tests, &[]), BTreeMap::new());
        let mut wrong = Vec::new();
        for (test, real) in tests.iter().zip(real_runs(&desk, &tests)) {
            let verdict = verdict(&ours[test]);
            *counts.entry(verdict).or_insert(0) += 1;
            if verdict == "unsupported" {
                // The real tool has MLIR's test passes and its test dialect, but is no mlir-translate.
                let tool = ["--trust-input".into(), "--engine".into(), llvm_tool("mlir-opt")];
                let second = self::verdict(&check(&desk, std::slice::from_ref(test), &tool)[test]);
                println!("unsupported: {}; with mlir-opt: {second}", test.display());
                let translates = std::fs::read_to_string(test).unwrap().contains("mlir-translate");
                if second != if real.code == 0 { "pass" } else { "fail" }
                    && !(translates && second == "unsupported")
                {
                    wrong.push(format!("{}: with mlir-opt, check says {second}", test.display()));
                }
            }
            if verdict == if real.code == 0 { "fail" } else { "pass" } {
                wrong.push(format!("{}: check says {verdict}", test.display()));
            }
            wrong.extend(
                mutants.get(test).and_then(|&line| other_failure(&ours[test], line, &real.err)),
            );
        }
        println!("{} MLIR {name}: {counts:?}", tests.len());
        assert!(wrong.is_empty(), "{wrong:#?}");
        assert!(counts.get("unsupported").is_none_or(|&count| count <= MOST_UNSUPPORTED));
        assert!(
            name == "files" || counts["fail"] > tests.len() / 3,
            "the mutations break too little"
        );
    }
}

/// No wheel has TensorFlow's tools. Its tests pass upstream, and a line that asks for a word which
/// is never printed must fail.
#[test]
fn check_passes_tensorflows_tests_and_fails_their_mutants() {
    let (desk, originals) = (Desk::new(), lit_files("tensorflow"));
    let positive =
        Regex::new(r"^\s*// CHECK(-NEXT|-SAME|-DAG|-LABEL)?: |// expected-\w+ ?(@\S+)? *\{\{")
            .unwrap();
    let mutants = mutants(&desk, &originals, |lines, random| {
        let has =
            |word: &str| lines.iter().any(|line| line.contains("RUN:") && line.contains(word));
        let is_live = |line: &str| match line.contains("expected-") {
            true => has("verify-diagnostics"),
            false => has("FileCheck") && !has("check-prefix"),
        };
        let live = (0..lines.len())
            .filter(|&line| positive.is_match(&lines[line]) && is_live(&lines[line]));
        let line = random.choice(Vec::from_iter(live))?;
        let end = positive.find(&lines[line])?.end();
        lines[line].insert_str(end, "never printed");
        Some(line)
    });
    let ours = check(&desk, &Vec::from_iter(originals.iter().chain(mutants.keys()).cloned()), &[]);
    let mut wrong = Vec::new();
    for (test, cases) in &ours {
        if verdict(cases) != if mutants.contains_key(test) { "fail" } else { "pass" } {
            wrong.push(format!("{}: check says {}", test.display(), verdict(cases)));
        }
        wrong.extend(mutants.get(test).and_then(|&line| other_failure(cases, line, "")));
    }
    println!("{} TensorFlow files and {} mutants", originals.len(), mutants.len());
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Each mutant's path, with the line that was changed, counting from 0.
fn mutants(
    desk: &Desk,
    tests: &[PathBuf],
    mutate: impl Fn(&mut [String], &mut fastrand::Rng) -> Option<usize>,
) -> BTreeMap<PathBuf, usize> {
    let mutant = |(test, seed): (&PathBuf, u64)| {
        let mut lines =
            Vec::from_iter(std::fs::read_to_string(test).unwrap().lines().map(String::from));
        let line = mutate(&mut lines, &mut fastrand::Rng::with_seed(seed))?;
        let name = format!("{seed}-line-{}-{}", line + 1, test.file_name().unwrap().display());
        Some((desk.write(&name, lines.join("\n") + "\n"), line))
    };
    tests.iter().zip(0..).filter_map(mutant).collect()
}

fn check(desk: &Desk, tests: &[PathBuf], flags: &[PathBuf]) -> BTreeMap<PathBuf, Vec<Value>> {
    let answer =
        Ran::of(desk.command(PASSWALK).args(["check", "--json"]).args(flags).args(tests)).json();
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for case in answer["cases"].as_array().unwrap() {
        files.entry(case["file"].as_str().unwrap().into()).or_default().push(case.clone());
    }
    assert_eq!(files.len(), tests.len());
    files
}

fn verdict(cases: &[Value]) -> &'static str {
    let has = |status: &&str| cases.iter().any(|case| case["status"] == *status);
    ["fail", "unsupported"].into_iter().find(has).unwrap_or("pass")
}

/// A case that fails though the changed line is in another, and the real tools report nothing in it.
fn other_failure(cases: &[Value], line: usize, real_errors: &str) -> Option<String> {
    let changed = cases.iter().rfind(|case| case["line"].as_u64().unwrap() <= line as u64 + 1)?;
    let is_reported = |case: &Value| {
        real_errors.contains(&format!(".mlir:{}:", case["findings"][0]["test"]["line"]))
    };
    let other = cases
        .iter()
        .find(|case| case["status"] == "fail" && *case != changed && !is_reported(case))?;
    Some(format!(
        "{}: case {} fails too: {}",
        other["file"], other["case"], other["findings"][0]["message"]
    ))
}
