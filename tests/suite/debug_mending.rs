//! What is left to lower, and the passes that are offered for it.

use serde_json::{Value, json};

use crate::debug_lineage::HALF_LOWERED;
use crate::desk_with;
use crate::support::screen::Screen;
use crate::support::{PASSWALK, Ran};
use crate::workbench::{LARGE, SMALL, open};

fn pipelines(suggestions: &Value) -> Vec<&str> {
    suggestions.as_array().unwrap().iter().map(|way| way["pipeline"].as_str().unwrap()).collect()
}

#[test]
fn casts_are_tied_to_their_pass_and_their_keeper() {
    let desk = desk_with("leftover_cast.mlir");
    let left = desk
        .passwalk(&format!("blockers in.mlir -p {HALF_LOWERED} --to cpu --json"))
        .exits(0)
        .json();
    let groups: Vec<Value> = left["blockers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|group| json!([group["name"], group["count"]]))
        .collect();
    assert_eq!(
        json!(groups),
        json!([["builtin.unrealized_conversion_cast", 2], ["math.erf", 1], ["memref.load", 1]])
    );
    for cast in left["blockers"][0]["ops"].as_array().unwrap() {
        assert_eq!(
            (&cast["created_by"]["index"], &cast["kept_alive_by"]["name"]),
            (&json!(2), &json!("memref.load"))
        );
    }
    assert!(
        desk.passwalk("blockers in.mlir --recipe cpu --to llvm-ir")
            .exits(0)
            .out
            .contains("LLVM can take every op")
    );
    desk.passwalk("blockers in.mlir --to mlir").exits(2).says("give cpu, tpu or tflite");
}

#[test]
fn taking_the_suggestions_in_the_workbench_lets_it_export() {
    for size in [SMALL, LARGE] {
        let desk = desk_with("leftover_cast.mlir");
        let mut screen = Screen::open(&desk.path("in.mlir"), HALF_LOWERED, size);
        screen.press("$ X").shows("LLVM cannot take 4 ops").shows("kept alive by 'memref.load'");
        screen
            .press("enter")
            .shows("tried every pass")
            .shows("- %1 = builtin.unrealized_conversion_cast");
        screen.press("enter X enter enter X enter enter X").shows("LLVM can take every op");
        assert_eq!(
            screen.step_names()[4..],
            [
                "convert-to-llvm",
                "reconcile-unrealized-casts",
                "convert-math-to-libm",
                "convert-to-llvm"
            ]
        );
        screen.press(&format!(
            "esc x 'as it is' enter object enter ctrl-u '{}' enter",
            desk.path("out.o").display()
        ));
        assert!(desk.path("out.o").exists());
    }
}

#[test]
fn a_layout_pass_is_offered_for_a_convolution_with_its_channels_first() {
    let desk = desk_with("nchw_conv.mlir");
    let left = &desk.passwalk("blockers in.mlir --to tflite --suggest --json").exits(0).json()["blockers"]
        [0];
    assert_eq!(
        [&left["name"], &left["ops"][0]["attributes"]["data_format"]],
        ["tf.Conv2D", "\"NCHW\""]
    );
    let best = pipelines(&left["suggestions"])[0];
    assert_eq!(best, "tf-layout-assignment{force-data-format=NHWC},tfl-prepare-tf,tfl-legalize-tf");
    desk.passwalk(&format!("export in.mlir -p 'tfl-prepare-tf,tfl-legalize-tf,{best}' --to tflite --no-lower -o out.tflite")).exits(0);
}

#[test]
fn a_failed_step_is_mended_by_an_option_or_a_pass() {
    let desk = desk_with("loop_yield.mlir");
    let found = desk
        .passwalk("suggest in.mlir -p convert-elementwise-to-linalg,one-shot-bufferize --json")
        .exits(0)
        .json();
    let ways = pipelines(&found["suggestions"]);
    assert!(
        ways.contains(&"one-shot-bufferize{allow-return-allocs-from-loops}")
            && ways.contains(&"convert-scf-to-cf"),
        "{ways:?}"
    );
    let mut screen = Screen::open(
        &desk.path("in.mlir"),
        "convert-elementwise-to-linalg,one-shot-bufferize",
        SMALL,
    );
    screen.press("f + allow-return enter").shows("2 steps, 2 changed");
    assert_eq!(screen.step_names()[1], "one-shot-bufferize{allow-return-allocs-from-loops}");
}

#[test]
fn the_picker_narrows_to_the_passes_that_change_the_ir() {
    let mut screen = open("cleanup.mlir", "symbol-dce", LARGE);
    screen
        .press("a")
        .shows("only passes that change this IR")
        .press("ctrl-f")
        .shows("tried every pass");
    screen.press("symbol-dce").shows(" 0/").press("ctrl-u inline enter");
    assert_eq!(screen.step_names(), ["symbol-dce", "inline"]);
}

#[test]
fn candidates_that_crash_are_dropped_and_none_writes_a_file() {
    let desk = desk_with("old_tosa_syntax.mlir");
    let found = Ran::of(
        desk.command(PASSWALK)
            .env("PASSWALK_UNCONFINED", "1")
            .args(["suggest", "in.mlir", "-p", "cse", "--json"]),
    );
    let found = found.exits(0).json();
    let ways = pipelines(&found["suggestions"]);
    assert!(ways.contains(&"symbol-privatize") && !ways.contains(&"canonicalize"), "{ways:?}");
    desk.expect_nothing_left();

    let mut walk = {
        let engines = passwalk::engine::Engines::new().unwrap();
        passwalk::timeline::Walk::new(
            &engines,
            engines.start(&passwalk::engine::MLIR).unwrap(),
            None,
        )
    };
    // This pass writes into the scratch folder, with no option given.
    let input = std::sync::Arc::new(passwalk::input::Input::read(&desk.path("in.mlir")).unwrap());
    let choice = passwalk::project::PassChoice {
        pipelines: vec!["snapshot-op-locations".into()],
        ..Default::default()
    };
    let project = passwalk::project::Project::new(input, &choice).unwrap();
    let route =
        passwalk::timeline::Route::new(project.source(0), project.plan(&walk.engines).unwrap());
    walk.replay(&route, None, 0, false).unwrap();
    assert!(walk.spare().unwrap().run(&route, 1).unwrap().succeeded());
    walk.seal().unwrap();
    assert!(!walk.spare().unwrap().run(&route, 1).unwrap().succeeded());
}
