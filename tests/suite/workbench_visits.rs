//! Coming back to a file, and opening one at a step or a line.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use passwalk::input::SourceLine;
use passwalk::tui::{self, Destination, Opening, Store};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::pty::Pty;
use crate::support::screen::Screen;
use crate::support::{Desk, PASSWALK};
use crate::workbench::{LARGE, SMALL};

const PASSES: &str = "symbol-dce,cse,canonicalize,cse";
const MODULE: &str = "func.func @f(%a: i32, %b: i32) -> i32 {
  %two = arith.constant 2 : i32
  // A square, twice.
  %0 = arith.muli %a, %a : i32
  %1 = arith.muli %a, %a : i32
  %2 = arith.muli %b, %two : i32
  %3 = arith.addi %0, %1 : i32 loc(\"model.py\":1:1)
  %4 = \"arith.addi\"(%3, %2) : (i32, i32) -> i32 loc(\"model.py\":1:1)
  return %4 : i32
}
";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("in.mlir", MODULE);
    desk
}

fn visit_at(desk: &Desk, file: &str, passes: &str, destination: Destination) -> Screen {
    let mut screen = Screen::start(&desk.path(file), passes, LARGE);
    screen.app.store = Some(Store::below(&desk.path("state")));
    tui::open(&mut screen.app, Opening::Input { destination, others: Vec::new(), followed: None });
    screen.send(crossterm::event::Event::FocusGained);
    screen.settle();
    screen
}

fn visit(desk: &Desk, passes: &str) -> Screen {
    visit_at(desk, "in.mlir", passes, Destination::default())
}

fn leave(screen: &mut Screen) {
    tui::end_visit(&mut screen.app).unwrap();
}

fn at(line: Option<u32>, step: Option<&str>) -> Destination {
    let line = line.map(|line| SourceLine { line, column: None });
    Destination { line, step: step.map(Into::into), names_case: false }
}

fn state_files(desk: &Desk) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(desk.path("state/passwalk/visits-v1")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn start(desk: &Desk, words: &str) -> Pty {
    let mut command = desk.command(PASSWALK);
    command.args(shlex::split(words).unwrap()).env("XDG_STATE_HOME", desk.path("state"));
    Pty::spawn(&command, SMALL)
}

#[test]
fn a_file_reopens_on_its_step_op_and_view() {
    let desk = desk();
    leave(visit(&desk, PASSES).press("$ / 'muli %arg1' enter esc v - M"));
    let mut screen = visit(&desk, PASSES);
    screen.shows("back at step 4 (cse)").shows("hidden").shows("Dataflow").is_on("muli %arg1");
    assert_eq!(screen.app.wants_split, Some(false));

    let last_line = screen.press("M G").app.doc.code.cursor_line();
    leave(&mut screen);
    assert_eq!(visit(&desk, PASSES).app.doc.code.cursor_line(), last_line);

    leave(visit(&desk, PASSES).press("S '3 canon' enter p"));
    assert!(visit(&desk, PASSES).app.view.list().is_some());
    let mode = |path: &PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(Vec::from_iter(state_files(&desk).iter().map(mode)), [0o600]);
    assert_eq!(mode(&desk.path("state/passwalk")), 0o700);
}

#[test]
fn the_op_and_the_case_are_found_in_a_file_that_has_changed() {
    let desk = desk();
    let other = |name: &str| format!("func.func @{name}() {{\n  return\n}}\n// -----\n");
    desk.write("in.mlir", other("first") + MODULE);
    leave(visit(&desk, PASSES).press("C '2 @f' enter / 'muli %arg1' enter esc"));
    let longer = MODULE.replace("  // A", "  %new = arith.muli %b, %b : i32\n  // A");
    desk.write("in.mlir", other("first") + &other("second") + &longer);
    let mut screen = visit(&desk, PASSES);
    leave(screen.shows("case 3/3").shows("the file has changed").is_on("muli %arg1, %c2"));

    // A file that does not parse for a while does not cost the place.
    desk.write("in.mlir", "func.func @f(");
    leave(visit(&desk, PASSES).shows("does not parse"));
    desk.write("in.mlir", MODULE.replace("muli", "subi"));
    visit(&desk, PASSES).shows("the cursor's op is gone");
}

#[test]
fn the_command_line_wins_over_the_last_place_and_that_over_the_first_change() {
    let desk = desk();
    let write_recipe = |passes: &str| desk.write("own.toml", format!("passes = '{passes}'"));
    let recipe = format!("@{}", write_recipe(PASSES).display());
    // A visit in which no step could run leaves no place.
    desk.write("in.mlir", "func.func @f(");
    leave(&mut visit(&desk, &recipe));
    desk.write("in.mlir", MODULE);
    leave(visit(&desk, &recipe).shows("Steps 2/4").press("$"));
    visit(&desk, &recipe).shows("Steps 4/4");
    visit_at(&desk, "in.mlir", &recipe, at(None, Some("canonicalize"))).shows("Steps 3/4");
    visit_at(&desk, "in.mlir", &recipe, at(Some(6), None)).shows("Steps 0/4").is_on("muli %arg1");
    // Each pipeline has a place of its own.
    leave(visit(&desk, PASSES).shows("Steps 1/4"));
    visit(&desk, &recipe).shows("Steps 4/4");
    write_recipe("symbol-dce,symbol-dce,cse");
    visit(&desk, &recipe).shows("cse#2, which is not a step now").shows("Steps 3/3");
}

#[test]
fn a_line_leads_to_its_op_and_on_to_a_step() {
    let desk = desk();
    let open = |line, step| visit_at(&desk, "in.mlir", PASSES, at(Some(line), step));
    let expected =
        [(1, "func.func"), (3, "%0 ="), (5, "%1 ="), (7, "%3 ="), (8, "%4 ="), (10, "func.func")];
    for (line, op) in expected {
        open(line, None).is_on(op);
    }
    open(8, Some("4")).shows("Steps 4/4").is_on("addi %2, %1");
    open(5, Some("cse#2")).shows("step 2 (cse) replaced or removed the op from line 5");
    desk.write("in.mlir", MODULE.replace("%b, %two", "%b, %nothing"));
    open(4, Some("2")).shows("does not parse").is_on("%0 = arith.muli %a");
}

#[test]
fn a_name_that_really_has_a_colon_is_taken_as_it_is() {
    let desk = desk();
    desk.write("in.mlir:2", MODULE.replace("@f", "@colon"));
    let split = |word: &str| {
        let word = desk.path(word);
        let (file, line) = SourceLine::split(&word);
        let name = file.file_name().unwrap().to_str().unwrap().to_owned();
        (name, line.map(|at| (at.line, at.column)))
    };
    assert_eq!(split("in.mlir:2"), ("in.mlir:2".into(), None));
    assert_eq!(split("in.mlir:2:4"), ("in.mlir:2".into(), Some((4, None))));
    assert_eq!(split("in.mlir:3:4:"), ("in.mlir".into(), Some((3, Some(4)))));
    assert_eq!(split("lost.mlir:3"), ("lost.mlir:3".into(), None));
    start(&desk, "in.mlir:2").shows("@colon");

    desk.write("cases.mlir", format!("{MODULE}// -----\n{}", MODULE.replace("@f", "@g")));
    start(&desk, "cases.mlir:12").shows("case 2/2").shows("@g");
    desk.passwalk("cases.mlir:12 --case 1").exits(2).says("that line is in case 2");
    desk.passwalk("in.mlir:11").exits(2).says("there is no line 11: in.mlir has 10 lines");
    desk.passwalk("in.mlir:0").exits(2).says("there is no line 0");
    desk.passwalk("in.mlir -p cse --step 2").exits(2).says("the pipeline has 1 step");
    desk.passwalk("in.mlir -p cse --step csee").exits(2).says("Did you mean 'cse'?");
}

#[test]
fn edits_are_offered_until_they_are_saved_undone_or_discarded() {
    let desk = desk();
    let mut edited = visit(&desk, PASSES);
    edited.press("t $ a 'func.func(sccp)' enter q").shows("they are offered next time");
    leave(&mut edited);
    let offer = "- symbol-dce, + symbol-dce (disabled), + sccp";
    leave(visit(&desk, PASSES).shows(offer).press("esc").shows("/4").press("0"));
    leave(visit(&desk, "cse").hides("not saved"));

    let mut screen = visit(&desk, PASSES);
    screen.press("enter").shows("Steps 5/5").shows("edited");
    assert_eq!(screen.app.doc.run.route.plan, edited.app.doc.run.route.plan);
    leave(screen.press("u").shows("/4"));
    let mut screen = visit(&desk, PASSES);
    screen
        .hides("not saved")
        .press(&format!("D s ctrl-u {} enter", desk.path("own.toml").display()));
    leave(&mut screen);
    leave(visit(&desk, PASSES).hides("not saved").press("$ D"));
    leave(visit(&desk, PASSES).press("discard enter"));
    visit(&desk, PASSES).hides("not saved");
}

#[test]
fn two_workbenches_lose_none_of_each_others_edits() {
    let desk = desk();
    let [mut first, mut second, mut idle] = [(); 3].map(|()| visit(&desk, PASSES));
    first.press("a sccp enter");
    second.press("a inline enter");
    [&mut first, &mut second, &mut idle].into_iter().for_each(leave);
    leave(visit(&desk, PASSES).shows("+ sccp").shows("+ inline").press("+ space sccp enter u"));
    visit(&desk, PASSES).shows("+ inline").hides("+ sccp");
}

#[test]
fn passes_that_went_on_from_a_log_come_back_on_their_step() {
    let desk = desk();
    let flags =
        "--symbol-dce --cse --canonicalize --mlir-print-ir-after-all --mlir-print-ir-module-scope";
    desk.write("run.log", desk.mlir_opt(&format!("in.mlir {flags} --mlir-disable-threading")).err);
    let open = || visit_at(&desk, "run.log", "", Destination::default());
    let mut edited = open();
    leave(edited.press("$ left a sccp enter"));
    let mut screen = open();
    assert_eq!(screen.press("enter").step_names(), edited.step_names());
    assert_eq!(screen.app.doc.state, edited.app.doc.state);
}

#[test]
fn a_broken_store_is_reported_and_keeps_no_file_closed() {
    let desk = desk();
    leave(visit(&desk, PASSES).press("$"));
    std::fs::write(&state_files(&desk)[0], "{\"path\": ").unwrap();
    leave(
        visit(&desk, PASSES)
            .shows("your last place here is lost")
            .shows("Steps 1/4")
            .press("right"),
    );
    visit(&desk, PASSES).shows("back at step 2");

    // Permissions would not stop root, so a file stands where the folder belongs.
    std::fs::remove_dir_all(desk.path("state")).unwrap();
    desk.write("state", "");
    visit(&desk, PASSES)
        .press("D")
        .shows("edits are lost on leaving")
        .press("q")
        .shows("lose them");
    let mut pty = start(&desk, "in.mlir -p cse");
    pty.shows("Steps 1/1").send("q").shows("your place is not remembered");
    assert!(pty.child.wait().unwrap().success());
}

#[test]
fn the_start_screen_reopens_a_recent_file_from_any_folder_and_watches_it() {
    let desk = desk();
    desk.write("own.toml", format!("passes = '{PASSES}'"));
    let mut pty = start(&desk, "in.mlir --recipe own.toml --step 3");
    pty.shows("Steps 3/4");
    kill_process(Pid::from_raw(pty.child.process_id().unwrap() as i32).unwrap(), Signal::HUP)
        .unwrap();
    pty.child.wait().unwrap();

    let mut command = desk.command(PASSWALK);
    command.current_dir(desk.path("tmp")).env("XDG_STATE_HOME", desk.path("state"));
    let mut pty = Pty::spawn(&command, LARGE);
    pty.shows("▶ in.mlir").shows("own.toml · just now").send("\r").shows("back at step 3");
    desk.write("in.mlir", MODULE.replace("@f", "@saved"));
    pty.shows("@saved");
}

#[test]
fn edits_outlast_a_kill_and_nothing_is_kept_if_the_config_says_so() {
    let desk = desk();
    start(&desk, "in.mlir -p cse,sccp").shows("Steps 1/2").send("D").shows("Steps 1/1");
    start(&desk, "in.mlir -p cse,sccp").shows("- cse");

    let desk = self::desk();
    desk.write("config/passwalk/config.toml", "remember = false");
    let mut pty = start(&desk, "in.mlir -p cse");
    assert!(pty.shows("Steps 1/1").send("q").child.wait().unwrap().success());
    assert!(!desk.path("state").exists());
}
