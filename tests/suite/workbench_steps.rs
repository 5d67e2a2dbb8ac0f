//! The list of steps: which are listed, what a row has room for, and where the workbench opens.

use crossterm::event::{MouseButton, MouseEventKind};

use crate::support::Desk;
use crate::support::screen::Screen;
use crate::workbench::{LARGE, REMARKS, SMALL, open};

/// Only steps 2 and 5 change `first_steps.mlir`.
const MOSTLY_IDLE: &str = "symbol-dce,canonicalize,symbol-dce,symbol-dce,cse,symbol-dce";

fn states_visited(screen: &mut Screen, key: &str, presses: usize) -> Vec<usize> {
    (0..presses).map(|_| screen.press(key).app.doc.state).collect()
}

#[test]
fn the_keys_skip_hidden_steps() {
    let mut screen = open("first_steps.mlir", MOSTLY_IDLE, LARGE);
    screen.press("-").shows("Steps 1/6, 3 hidden");
    assert_eq!(states_visited(&mut screen, "right", 3), [2, 5, 5]);
    screen.shows("4 hidden").hides("· symbol-dce");
    assert_eq!(states_visited(&mut screen, "left", 3), [2, 0, 0]);
    screen.press("$").shows("Steps 5/6");
    screen.mouse(MouseEventKind::Down(MouseButton::Left), 10, 3);
    screen.shows("Steps 2/6");
    // A step that is asked for by name is listed while it is selected.
    screen.press("S '4 sym' enter").shows("Steps 4/6, 3 hidden").shows("▶4 · symbol-dce");
    screen.press("- left").shows("Steps 3/6").hides("hidden");
}

#[test]
fn failures_diagnostics_output_and_disabled_steps_are_never_hidden() {
    let desk = Desk::new();
    let failing = "transform-interpreter{entry-point=missing}";
    let pipeline = format!(
        "func.func(cse),transform-interpreter,print-op-stats,func.func(cse),func.func(cse),{failing},cse"
    );
    let mut screen = Screen::open(&desk.write("in.mlir", REMARKS), &pipeline, LARGE);
    screen.press("S '5 cse' enter t 0 -");
    assert_eq!(screen.app.doc.listed_states(), [0, 2, 3, 5, 6, 7]);
}

#[test]
fn a_group_is_hidden_with_its_steps() {
    let mut screen =
        open("first_steps.mlir", "canonicalize,func.func(loop-invariant-code-motion),cse", LARGE);
    screen.shows("▾ func.func").press("-").hides("▾ func.func").shows("3 ● cse");
}

#[test]
fn the_pane_with_the_focus_is_zoomed() {
    for size in [LARGE, SMALL] {
        let desk = Desk::new();
        let mut screen =
            Screen::open(&desk.write("in.mlir", REMARKS), "transform-interpreter", size);
        screen.press("/ '%1, %1' enter esc _").shows("zoomed").shows("arith.addi %1, %1");
        screen.hides("Steps 1/1").hides("Diagnostics");
        assert_eq!(screen.app.layout.code.as_size(), (size.0, size.1 - 2).into());
        screen.press("tab").shows("Steps 1/1").hides("arith.addi").hides("Diagnostics");
        screen.press("tab").shows("an addition").hides("Steps 1/1");
        screen.press("tab M").shows("Dataflow").hides("func.func");
        screen.press("M esc").hides("zoomed").shows("Steps 1/1").is_on("arith.addi %1, %1");
    }
}

#[test]
fn a_long_name_takes_the_columns_that_say_nothing() {
    let long = "func.func(loop-invariant-code-motion)";
    let mut screen = open("first_steps.mlir", &format!("cse,{long}"), (170, 30));
    screen.shows("2 ·  loop-invariant-code-motion ");
}

#[test]
fn options_with_their_default_values_show_only_when_zoomed() {
    let pipeline = "canonicalize{max-iterations=10 top-down=false test-convergence=false}";
    let mut screen = open("first_steps.mlir", pipeline, (100, 30));
    screen.shows("canonicalize {top-down=false}").hides("max-iterations");
    screen.press("tab _").shows("{max-iterations=10 top-down=false");
}

#[test]
fn a_recipe_opens_on_its_first_change_unless_the_user_has_chosen_a_step() {
    let desk = Desk::new();
    let recipe = |passes: &str| {
        format!("@{}", desk.write("recipe.toml", format!("passes = '{passes}'")).display())
    };
    open("first_steps.mlir", &recipe(MOSTLY_IDLE), SMALL).shows("Steps 2/6");
    open("first_steps.mlir", &recipe("symbol-dce,symbol-dce"), SMALL).shows("Steps 1/2");
    let failing = recipe("symbol-dce,transform-interpreter,cse");
    open("first_steps.mlir", &failing, SMALL).shows("Steps 2/3").shows("step 2 failed");
    // Passes that the user typed open on the first, whose doing nothing is an answer too.
    open("first_steps.mlir", MOSTLY_IDLE, SMALL).shows("Steps 1/6");

    let mut screen = Screen::start(&crate::sample("first_steps.mlir"), &recipe(MOSTLY_IDLE), SMALL);
    screen.press("0").shows("Steps 0/6");
}
