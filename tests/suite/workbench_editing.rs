//! Changing the pipeline and the input in the workbench.

mod rebuilding;

use std::sync::Arc;

use passwalk::engine::Death;
use passwalk::project::PassChoice;
use passwalk::tui::Effect;

use crate::support::screen::Screen;
use crate::support::{Ran, llvm_tool};
use crate::workbench::{LARGE, SMALL, open};
use crate::{ENDLESS, desk_with};

#[test]
fn passes_are_added_moved_disabled_and_deleted_with_undo() {
    let mut screen = open("matmul.mlir", "", SMALL);
    screen.press("a cse enter a 'func.func(sccp,canonicalize)' enter i symdce enter");
    assert_eq!(screen.step_names(), ["cse", "symbol-dce", "sccp", "canonicalize"]);
    screen.press("J J t left D").shows("edited");
    assert_eq!(screen.step_names(), ["cse", "sccp", "symbol-dce"]);
    screen.shows("disabled").press("u u u u");
    assert_eq!(screen.step_names(), ["cse", "symbol-dce", "sccp", "canonicalize"]);
    screen.press("U q").shows("not saved").press("enter");
    assert_eq!((screen.step_names()[2].as_str(), &screen.app.effects[..]), ("symbol-dce", &[][..]));
    screen.press("q yes enter");
    assert_eq!(screen.app.effects, [Effect::Quit]);
}

#[test]
fn a_wrong_option_is_sent_back_with_the_nearest_names() {
    let mut screen = open("matmul.mlir", "canonicalize", SMALL);
    screen
        .press("o topdown=false enter")
        .shows("Did you mean 'top-down'?")
        .press("ctrl-u top-down=false enter");
    assert_eq!(screen.step_names(), ["canonicalize{top-down=false}"]);
}

#[test]
fn only_the_steps_after_an_edit_run_again() {
    let mut screen = open("cleanup.mlir", "", SMALL);
    let outcomes = |screen: &Screen| {
        screen.app.doc.run.progress.outcomes.iter().flatten().cloned().collect::<Vec<_>>()
    };
    let original = outcomes(&screen);
    screen.press("right a lower-affine enter");
    let kept = |screen: &Screen| {
        outcomes(screen)
            .iter()
            .map(|new| original.iter().any(|old| Arc::ptr_eq(old, new)))
            .collect::<Vec<_>>()
    };
    assert_eq!(kept(&screen), [true, true, true, false, false, false]);
    assert_eq!(kept(screen.press("u")), [true; 5]);
}

#[test]
fn an_edited_pipeline_gives_what_its_command_and_its_recipe_give() {
    let desk = desk_with("matmul.mlir");
    std::fs::rename(desk.path("in.mlir"), desk.path("it's $(here).mlir")).unwrap();
    let mut screen = Screen::open(&desk.path("it's $(here).mlir"), "@cpu", LARGE);
    // One pass of a named pipeline goes, so that its name no longer stands for the rest.
    screen.press("S expand-realloc enter D S linalg-fuse enter t $ y");
    let [Effect::Copy(command)] = &screen.app.effects[..] else { panic!("nothing was copied") };
    let command = command.replacen("mlir-opt", llvm_tool("mlir-opt").to_str().unwrap(), 1);
    let whole = Ran::of(desk.command("sh").args(["-c", &command])).exits(0).out;
    assert_eq!(screen.module().trim(), whole.trim());

    screen
        .press(&format!("esc s ctrl-u '{}' enter", desk.path("mine.toml").display()))
        .hides("edited");
    assert_eq!(desk.passwalk("run \"it's $(here).mlir\" --recipe mine.toml").exits(0).out, whole);
    let recipe = desk.read("mine.toml");
    assert!(recipe.contains("{ disabled = \"linalg-fuse-elementwise-ops\" }"), "{recipe}");
    assert!(
        recipe.find("tosa to linalg").unwrap() < recipe.find("tensors to buffers").unwrap(),
        "stages that did not apply are kept"
    );
}

#[test]
fn a_crash_costs_only_its_step() {
    let mut screen = open("old_tosa_syntax.mlir", "cse,canonicalize,symbol-dce", LARGE);
    screen
        .press("f")
        .shows("'canonicalize' crashed")
        .shows("mlir::tosa::ClampOp")
        .shows("Last good IR: 1 cse");
    screen.press("right").shows("not run: step 2 crashed").press("0").shows("tosa.clamp");
    screen.press("f t $").shows("3 steps, 0 changed").shows("After: 3 symbol-dce");
}

#[test]
fn a_hang_leaves_the_screen_alive_and_can_be_cancelled() {
    let mut screen =
        Screen::start(&crate::sample("matmul.mlir"), &format!("canonicalize,{ENDLESS},cse"), SMALL);
    screen.wait_for(|app| {
        app.doc.run.progress.running.is_some_and(|running| running.0 == 2)
            && app.doc.code.comparison.is_some()
    });
    screen.shows("running 2/3").shows("Esc cancel").shows("linalg.matmul");
    screen.press("esc f").shows("step 2 was cancelled");
    assert_eq!(screen.app.doc.run.outcome(2).unwrap().death, Some(Death::Interrupted));

    screen.press_now("R");
    screen.wait_for(|app| app.doc.run.progress.running.is_some());
    screen.press("D").shows("2 steps, 1 changed");
}

#[test]
fn states_without_a_checkpoint_are_replayed() {
    let desk = desk_with("cleanup.mlir");
    let pipeline = format!("{}inline,{}cse", "symbol-dce,".repeat(70), "sccp,".repeat(70));
    let mut screen = Screen::open(&desk.path("in.mlir"), &pipeline, SMALL);
    screen
        .press("}")
        .shows("71 inline")
        .shows("3 removed")
        .press("a loop-invariant-code-motion enter $");
    let expected = desk
        .passwalk(&format!(
            "run in.mlir -p {}",
            pipeline.replace("inline", "inline,loop-invariant-code-motion")
        ))
        .out;
    assert_eq!(screen.module().trim(), expected.trim());
}

#[test]
fn a_saved_input_reruns_and_keeps_the_place_and_the_edits() {
    let desk = desk_with("cleanup.mlir");
    let mut screen = Screen::open(&desk.path("in.mlir"), "", SMALL);
    screen.press("$ t left left / arith.muli enter");
    let text = desk.read("in.mlir");
    desk.write("in.mlir", format!("{text}broken"));
    screen.reload();
    screen.shows("does not parse");
    desk.write("in.mlir", text.replace("func.func @sum", "func.func @new(%x: i32) -> i32 {\n%y = arith.muli %x, %x : i32\nreturn %y : i32\n}\nfunc.func @sum"));
    screen.reload();
    screen.shows("Steps 2/4").is_on("arith.muli %1, %2").press("@ new enter").is_on("@new");
    assert!(!screen.app.doc.run.route.plan.steps[3].is_enabled);

    std::fs::remove_file(desk.path("in.mlir")).unwrap();
    screen.reload();
    screen.shows("STALE");
}

#[test]
fn a_saved_recipe_reruns_and_can_be_undone() {
    let desk = desk_with("cleanup.mlir");
    let recipe = desk.write("mine.toml", "passes = ['inline']");
    let mut screen = Screen::open(&desk.path("in.mlir"), &format!("@{}", recipe.display()), SMALL);
    screen.press("a sccp enter");
    desk.write("mine.toml", "passes = ['inline', 'cs']");
    screen.reload();
    screen.shows("STALE").shows("no pass 'cs'");
    desk.write("mine.toml", "passes = ['inline', 'cse']");
    screen.reload();
    assert_eq!(screen.hides("STALE").step_names(), ["inline", "cse"]);
    assert_eq!(screen.press("u").step_names(), ["inline", "sccp"]);
}

#[test]
fn exports_are_those_of_the_command_line() {
    let desk = desk_with("matmul.mlir");
    let input = desk.path("in.mlir");
    for format in ["mlir", "bytecode", "reproducer", "llvm-ir", "asm", "object", "shared-lib"] {
        let mut screen = Screen::open(&input, "canonicalize,cse", LARGE);
        screen
            .press(&format!("x {format} enter ctrl-u '{}' enter", desk.path("tui").display()))
            .shows("wrote");
        desk.passwalk(&format!(
            "export '{}' -p canonicalize,cse --step 1 --to {format} -o cli",
            input.display()
        ))
        .exits(0);
        let [tui, cli] = ["tui", "cli"].map(|name| std::fs::read(desk.path(name)).unwrap());
        assert!(tui == cli, "{format}");
        std::fs::remove_file(desk.path("tui")).unwrap();
    }
    assert_eq!(desk.read("tui.h"), desk.read("cli.h"));
    Screen::open(&input, "cse", SMALL)
        .press(&format!("x mlir enter ctrl-u '{}' enter", input.display()))
        .shows("never writes over");
}

#[test]
fn an_export_keeps_the_print_flags() {
    let desk = crate::support::Desk::new();
    let input = desk
        .write("in.mlir", "func.func private @f() attributes {map = affine_map<(d0) -> (d0 + 1)>}");
    let choice = PassChoice {
        flags: vec!["--cse".into(), "--mlir-print-local-scope".into()],
        ..PassChoice::default()
    };
    let mut screen = Screen::start_with(&input, choice, LARGE);
    screen.settle();
    screen
        .press(&format!("x mlir enter ctrl-u '{}' enter", desk.path("out.mlir").display()))
        .shows("wrote");
    let exported = desk.read("out.mlir");
    assert!(exported.contains("{map = affine_map<"), "{exported}");
}

#[test]
fn a_blocked_export_is_written_once_it_is_repaired() {
    let desk = desk_with("leftover_cast.mlir");
    let mut screen = Screen::open(&desk.path("in.mlir"), "", LARGE);
    screen.press("$ x target enter 'aarch64-linux-gnu cortex-a72' enter 'as it is' enter");
    screen
        .press(&format!("asm enter ctrl-u '{}' enter", desk.path("out.s").display()))
        .shows("'math.erf' blocks the export");
    assert!(!desk.path("out.s").exists());
    screen.press("i convert-math-to-libm,convert-to-llvm,reconcile-unrealized-casts enter");
    assert!(desk.read("out.s").contains("bl\terff"));
}
