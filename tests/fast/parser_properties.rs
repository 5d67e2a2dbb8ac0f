//! Our own parsers on seeded mutations of good text.

use std::sync::Arc;

use passwalk::config::Config;
use passwalk::diff::Diff;
use passwalk::input::Input;
use passwalk::ir::Outline;
use passwalk::passes::{Flags, syntax};
use passwalk::pipeline::{Recipe, TOURS, recipe_text};
use passwalk::project::{PassChoice, Project};
use passwalk::teach::{samples::SAMPLES, types};

use crate::seeded::mutants;

#[test]
fn any_text_has_an_outline_that_equals_itself() {
    mutants(&Vec::from_iter(SAMPLES.iter().map(|(_, text)| *text)), |text| {
        let [a, b] = [(); 2].map(|()| Arc::new(Outline::parse(text.to_vec())));
        assert!(Diff::new(a, b).is_empty());
        for line in String::from_utf8_lossy(text).lines() {
            types::find(line).into_iter().for_each(|found| drop(types::explain(found)));
        }
    });
}

#[test]
fn a_pipeline_that_parses_is_written_as_it_was_meant() {
    let seeds = [
        "builtin.module(cse,func.func(canonicalize{max-iterations=3 top-down=true},any(sccp)))",
        "--pass-pipeline='inline{default-pipeline=\"cse,sccp\" op-pipelines={func.func(cse)}}'",
        "-cse --canonicalize=\"region-simplify=disabled\" \\\n --mlir-print-op-generic",
    ];
    mutants(&seeds, |text| {
        let text = String::from_utf8_lossy(text);
        let _ = Flags::default().add_pipeline(&text);
        if let Ok(calls) = syntax::parse(&text) {
            assert_eq!(syntax::parse(&syntax::format(&calls)).unwrap(), calls);
        }
    });
}

/// Saved alone, such a pass would be read back as a flag.
#[test]
fn a_pass_with_a_dash_before_it_is_refused() {
    let error = syntax::parse("cse,-sccp").unwrap_err();
    assert_eq!(error.to_string(), "a pass's name has no dash or quote before it, at '-sccp'");
}

#[test]
fn run_lines_and_reproducers_give_a_project_or_a_reason() {
    let seeds = [
        "// DEFINE: %{a} = -cse\n// REDEFINE: %{a} = %{a} -sccp\n// RUN: not mlir-opt %s %{a} \\\n// RUN: -split-input-file -pass-pipeline='builtin.module(cse)' 2>&1 | mlir-opt -inline | FileCheck %s\nmodule {}\n// -----\nmodule {}",
        "module {}\n{-#\n external_resources: {\n mlir_reproducer: {\n pipeline: \"builtin.module(cse{a=\\22b\\22})\",\n disable_threading: false,\n verify_each: true\n }\n }\n#-}",
    ];
    mutants(&seeds, |text| {
        let input = Arc::new(Input::of_text("in.mlir", text.into()));
        match Project::new(input.clone(), &PassChoice::default()) {
            Ok(project) => {
                assert!(project.cases.iter().all(|case| input.case_bytes(case).len() <= text.len()))
            }
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    });
}

#[test]
fn a_recipe_that_opens_is_saved_whole() {
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &[u8]| {
        let path = folder.path().join("a.toml");
        std::fs::write(&path, text).unwrap();
        Recipe::read(&path)
    };
    let staged = "flags = ['--allow-unregistered-dialect']\npasses = ['func.func(cse)', { disabled = 'sccp' }]\n[[stage]]\nname = 'a'\nwhen = ['tensor']\npasses = 'inline'";
    mutants(&[staged, TOURS[0].1, TOURS[2].1, TOURS[3].1], |text| {
        if let Ok(recipe) = read(text) {
            let saved = recipe_text(&recipe);
            let again = read(saved.as_bytes()).unwrap();
            assert_eq!((recipe_text(&again), again.notes), (saved, recipe.notes));
        }
    });
}

#[test]
fn a_config_is_taken_or_refused_with_a_line() {
    let seed =
        "theme = 'light'\n[keys]\nx = 'quit'\n[limits]\nmemory_mib = 9\n[engines]\na = ['b', 'c']";
    mutants(&[seed], |text| {
        if let (Err(error), Ok(_)) = (Config::parse(text), str::from_utf8(text)) {
            assert!(error.to_string().contains(" line "), "{error}");
        }
    });
}
