//! The outline and the diff, which go by text alone, agree with the compiler.

use std::collections::BTreeSet;
use std::sync::Arc;

use passwalk::diff::Diff;
use passwalk::engine::Engines;
use passwalk::engine::protocol::{PrintFlags, ViewStyle};
use passwalk::input::Input;
use passwalk::ir::{ItemKind, Outline, Role};
use passwalk::project::{PassChoice, Project};
use passwalk::timeline::{Route, Snapshot, Walk};

use crate::exceptions::Findings;
use crate::support::Desk;
use crate::support::screen::Screen;
use crate::{corpus, lit_files};

#[test]
fn every_printed_op_is_found_and_every_change_is_seen() {
    let engines = Engines::new().unwrap();
    let (mut ops, mut steps, mut findings) = (0, 0, Findings::default());
    for file in ["mlir", "tensorflow"].into_iter().flat_map(lit_files) {
        let engine =
            if file.to_string_lossy().contains("lit/tensorflow") { "tensorflow" } else { "mlir" };
        let choice = PassChoice { engine: Some(engine.into()), ..PassChoice::default() };
        let project = Project::new(Arc::new(Input::read(&file).unwrap()), &choice).unwrap();
        let mut walk = Walk::new(&engines, engines.start(project.engine).unwrap(), None);
        let plan = project.plan(&engines).unwrap();
        for case in 0..project.cases.len() {
            let route = Route::new(project.source(case), plan.clone());
            let mut previous: Option<Snapshot> = None;
            for state in 0..=route.last_state() {
                let outcome =
                    walk.run(&route, state).unwrap_or_else(|| walk.load(&route.source, true));
                if !outcome.succeeded() {
                    findings.step_failed(&route, state);
                    break;
                }
                walk.prepare(&plan).unwrap();
                let mut fault = |what: String| findings.of_step(&route, state, what);
                let [custom, generic] = [false, true].map(|generic| {
                    walk.snapshot(ViewStyle { generic, locations: !generic }).unwrap()
                });
                for snapshot in [&custom, &generic] {
                    ops += snapshot.printed_ops().len();
                    disagreement(snapshot).into_iter().for_each(&mut fault);
                }
                let whole =
                    walk.print(PrintFlags { generic: true, ..PrintFlags::default() }).unwrap();
                crate::parser::disagreement(whole).into_iter().for_each(&mut fault);
                if let Some(previous) = &previous {
                    steps += 1;
                    if Diff::new(previous.outline.clone(), generic.outline.clone()).is_empty()
                        == outcome.report.changed
                    {
                        fault(format!("the diff denies that the step is {}", outcome.status()));
                    }
                }
                previous = Some(generic);
            }
        }
    }
    println!("{ops} printed ops and {steps} steps checked");
    findings.expect_only(include_str!("exceptions/outline.txt"));
}

fn disagreement(snapshot: &Snapshot) -> Option<String> {
    let outline = &snapshot.outline;
    let printed: BTreeSet<u32> = snapshot.printed_ops().iter().map(|op| op.line).collect();
    let found: BTreeSet<u32> = outline
        .items
        .iter()
        .filter(|item| item.kind == ItemKind::Op)
        .map(|item| item.line)
        .collect();
    let unresolved = outline
        .mentions
        .iter()
        .find(|mention| mention.role == Role::Use && mention.target.is_none());
    let (line, what) = match (printed.symmetric_difference(&found).next(), unresolved) {
        (Some(&line), _) => {
            (line, if printed.contains(&line) { "missed op" } else { "invented op" })
        }
        (None, Some(mention)) => (outline.line_at(mention.span.start), "unresolved name"),
        (None, None) => return None,
    };
    Some(format!(
        "{what}: {:.160}",
        String::from_utf8_lossy(outline.line(line.min(outline.line_count() - 1)))
    ))
}

/// These files are written by hand, in dialects that the built-in engine does not have.
#[test]
fn renaming_values_in_any_dialect_gives_no_diff() {
    let mut files = lit_files("tensorflow");
    for folder in ["unregistered/tfr", "unregistered/mlrt", "stablehlo/testdata"] {
        files.extend(
            std::fs::read_dir(corpus().join(folder)).unwrap().map(|entry| entry.unwrap().path()),
        );
    }
    files.retain(|file| file.extension().is_some_and(|extension| extension == "mlir"));
    let is_affected = |file: &&std::path::PathBuf| {
        let original = Outline::parse(std::fs::read(file).unwrap());
        let mut renamed = original.text.clone();
        let values =
            original.mentions.iter().filter(|mention| original.slice(mention.span)[0] == b'%');
        values
            .rev()
            .filter(|value| value.target.is_some())
            .for_each(|value| renamed.insert(value.span.start as usize + 1, b'_'));
        !Diff::new(Arc::new(original), Arc::new(Outline::parse(renamed))).is_empty()
    };
    let affected: Vec<_> = files.iter().filter(is_affected).collect();
    println!(
        "{} of {} files have no diff after renaming",
        files.len() - affected.len(),
        files.len()
    );
    assert!(affected.is_empty(), "{affected:#?}");
}

/// No engine has TFR or MLRT. In these files an op with a result starts a line, so those can be counted apart.
#[test]
fn unknown_dialects_are_outlined_searched_and_diffed() {
    let (desk, mut ops) = (Desk::new(), 0);
    let result = regex::bytes::Regex::new(r#"^\s*%[\w%:, ]+ = "?([a-z_]\w*\.[\w.]+)"#).unwrap();
    let folders = ["unregistered/tfr", "unregistered/mlrt", "stablehlo/testdata"];
    let files = folders.iter().flat_map(|folder| std::fs::read_dir(corpus().join(folder)).unwrap());
    let files: Vec<_> =
        files.map(|entry| entry.unwrap().path()).filter(|file| file.is_file()).collect();
    let mut findings = Findings::default();
    for file in &files {
        let outline = Outline::parse(std::fs::read(file).unwrap());
        let mut last = None;
        for line in 0..outline.line_count() {
            let Some(found) = result.captures(outline.line(line)) else { continue };
            let op = outline.owner(line).unwrap();
            assert!(
                outline.item(op).line == line
                    && outline.name(op) == &found[1]
                    && outline.item(op).parent.is_some(),
                "{}:{}",
                file.display(),
                line + 1
            );
            (ops, last) = (ops + 1, Some((line, String::from_utf8_lossy(&found[1]).into_owned())));
        }
        let Some((line, name)) = last else {
            findings.of_file(file, "has no op with a result");
            continue;
        };
        let mut changed = outline.text.clone();
        let at = outline.item(outline.owner(line).unwrap()).name.range().end;
        changed.insert(at, b'2');
        desk.write("changed.mlir", changed);
        let shown = desk.passwalk(&format!("diff '{}' changed.mlir", file.display())).out;
        assert!(shown.contains(&format!("{name}2")), "{}: {shown}", file.display());
    }
    println!("{ops} ops with results found in {} files with no engine", files.len());
    findings.expect_only(include_str!("exceptions/unknown-dialects.txt"));

    let file = corpus().join("unregistered/tfr/decompose.mlir");
    Screen::open(&file, "", (200, 50)).press("/ tfr.call enter").is_on("tfr.call");
}
