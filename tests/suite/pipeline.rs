use passwalk::pipeline::{Recipe, recipe_text};

use crate::desk_with;

#[test]
fn mistakes_get_the_nearest_names() {
    let desk = desk_with("matmul.mlir");
    let run = |pipeline: &str| desk.passwalk(&format!("run in.mlir {pipeline}")).exits(2);
    run("-p canonicalise").says("there is no pass 'canonicalise'. Did you mean 'canonicalize'?");
    run("-- --linalg-to-loops").says("'convert-linalg-to-loops'");
    run("-p 'canonicalize{topdown=true}'").says("Did you mean 'top-down'?");
    run("-p 'canonicalize{region-simplify=agressive}'").says("Did you mean 'aggressive'?");
    run("-p 'canonicalize{max-iterations=many}'").says("'many'");
    run("-p 'func.func(one-shot-bufferize)'").says("cannot be nested under 'func.func'");
    run("--recipe cpus").says("Did you mean 'cpu'?");
    run("--engine mlri").says("Did you mean 'mlir'?");
}

#[test]
fn named_and_nested_pipelines_become_single_steps() {
    let desk = desk_with("matmul.mlir");
    let pipeline = "func.func(cse,convert-elementwise-to-linalg),one-shot-bufferize{bufferize-function-boundaries},buffer-deallocation-pipeline";
    let steps = desk.passwalk(&format!("steps in.mlir -p '{pipeline}' --json")).exits(0).json();
    let steps = steps["steps"].as_array().unwrap();
    assert_eq!(steps.len(), 11);
    assert_eq!(steps[1]["groups"][0], "func.func");
    assert_eq!(
        [&steps[3]["pass"], &steps[3]["options"], &steps[3]["groups"][0]],
        ["expand-realloc", "emit-deallocs=false", "buffer-deallocation-pipeline"]
    );
    let whole =
        desk.mlir_opt(&format!("in.mlir --pass-pipeline='builtin.module({pipeline})'")).exits(0);
    assert_eq!(desk.passwalk(&format!("run in.mlir -p '{pipeline}'")).out, whole.out);
}

#[test]
fn function_passes_are_nested_for_the_user() {
    let steps = desk_with("matmul.mlir")
        .passwalk("steps in.mlir -p affine-loop-tile,linalg-detensorize --json")
        .exits(0)
        .json();
    assert_eq!(
        [&steps["steps"][0]["groups"][0], &steps["steps"][1]["groups"][0]],
        ["func.func", "any"]
    );
}

/// Format 1, as users have it on disk. It must open like this in every later release.
const FORMAT_1: &str = r#"format = 1
description = "Tidy up"
engine = "mlir"
flags = ["--allow-unregistered-dialect"]
passes = "cse"

[[stage]]
name = "only for tosa"
when = ["tosa"]
passes = ["tosa-infer-shapes"]

[[stage]]
name = "always"
passes = ["func.func(canonicalize{top-down=false})", { disabled = "inline" }]
"#;

#[test]
fn a_recipe_of_format_1_opens_whole() {
    let desk = desk_with("matmul.mlir");
    let recipe = Recipe::read(&desk.write("config/passwalk/recipes/tidy.toml", FORMAT_1)).unwrap();
    let again = Recipe::read(&desk.write("again.toml", recipe_text(&recipe))).unwrap();
    assert_eq!(Recipe { path: None, ..again }, Recipe { path: None, ..recipe });

    assert!(desk.passwalk("recipes").out.contains("Tidy up"));
    let steps = desk.passwalk("steps in.mlir --recipe tidy --json").exits(0).json();
    let steps = steps["steps"].as_array().unwrap();
    assert_eq!(
        steps.iter().map(|step| step["pass"].as_str().unwrap()).collect::<Vec<_>>(),
        ["cse", "canonicalize", "inline"]
    );
    assert_eq!(steps[2]["status"], "skipped");
}

#[test]
fn a_wrong_recipe_names_its_line() {
    let desk = desk_with("matmul.mlir");
    for (text, expected) in [
        ("\npases = ['cse']", "line 2"),
        ("\n\npasses = ['func.func(cse']", "line 3"),
        ("passes = [1]", "expected a pipeline in quotes"),
        ("format = 3\nfuture = true", "needs a later passwalk"),
        ("description = 'nothing'", "neither `passes` nor"),
    ] {
        desk.write("r.toml", text);
        desk.passwalk("run in.mlir --recipe r.toml").exits(2).says("r.toml").says(expected);
    }
}

#[test]
fn a_later_pass_of_a_nest_may_repair_the_module() {
    let desk = crate::support::Desk::new();
    // The first pass changes the callee's type, and the second removes its only use.
    let file = desk.write(
        "in.mlir",
        r#"func.func @callee(%x: tensor<4xui8>) -> tensor<4xui8> {
      return %x : tensor<4xui8>
    }
    func.func @caller() {
      %unused = func.constant @callee : (tensor<4xui8>) -> tensor<4xui8>
      return
    }"#,
    );
    let breaks = "tosa-convert-integer-type-to-signless";
    for (pipeline, code) in [
        (format!("func.func({breaks},canonicalize)"), 0),
        (format!("func.func({breaks}),canonicalize"), 1),
    ] {
        let whole = desk
            .mlir_opt(&format!("in.mlir --pass-pipeline='builtin.module({pipeline})'"))
            .exits(code);
        assert_eq!(
            desk.passwalk(&format!("run in.mlir -p '{pipeline}'")).exits(code).out,
            whole.out
        );
    }
    let mut screen = crate::support::screen::Screen::open(&file, breaks, crate::workbench::LARGE);
    screen
        .shows("step 1 failed")
        .press("a 'func.func(canonicalize)' enter")
        .shows("2 steps, 2 changed")
        .press("u")
        .shows("step 1 failed");
}
