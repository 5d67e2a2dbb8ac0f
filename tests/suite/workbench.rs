//! Reading a timeline in the workbench. `INSTA_UPDATE=always` rewrites the snapshots.

use crossterm::event::{Event as Input, MouseButton, MouseEventKind};
use insta::assert_snapshot;
use passwalk::tui::{Colours, Effect, Theme};

use crate::support::Desk;
use crate::support::screen::Screen;

pub const SMALL: (u16, u16) = (80, 24);
pub const LARGE: (u16, u16) = (200, 50);

pub const REMARKS: &str = r#"module attributes {transform.with_named_sequence} {
  func.func @f(%a: i32) -> i32 {
    %0 = arith.addi %a, %a : i32 loc(callsite("layer.py":10:1 at callsite("model.py":20:1 at "main.py":30:1)))
    %1 = arith.addi %0, %a : i32
    %2 = arith.addi %1, %1 : i32
    return %2 : i32
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %sums = transform.structured.match ops{["arith.addi"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.debug.emit_remark_at %sums, "an addition" : !transform.any_op
    transform.yield
  }
}"#;

/// Opens a sample by a relative path, so that the screen is the same in every checkout.
pub fn open(sample: &str, pipeline: &str, size: (u16, u16)) -> Screen {
    Screen::open(&std::path::Path::new("samples").join(sample), pipeline, size)
}

/// Forty functions, of which only the last has a dead op.
fn long_file() -> String {
    let function = |at| {
        let dead = if at == 39 { "  %dead = arith.subi %a, %a : i32\n" } else { "" };
        format!(
            "func.func @f{at}(%a: i32) -> i32 {{\n{dead}  %0 = arith.muli %a, %a : i32\n  return %0 : i32\n}}\n"
        )
    };
    (0..40).map(function).collect()
}

#[test]
fn the_views_look_as_they_did() {
    assert_snapshot!("unified", open("cleanup.mlir", "", SMALL).press("right").text());
    assert_snapshot!("moved", open("cleanup.mlir", "", (120, 30)).press("} }").text());
    assert_snapshot!(
        "side_by_side",
        open("matmul.mlir", "@cpu", LARGE).press("S 'one-shot' enter").text()
    );
    assert_snapshot!("failure", open("loop_yield.mlir", "", SMALL).press("f").text());
    assert_snapshot!("no_pipeline", open("matmul.mlir", "", SMALL).text());
    assert_snapshot!("pass_picker", open("matmul.mlir", "", SMALL).press("a canonicalize").text());
    assert_snapshot!("palette", open("matmul.mlir", "", SMALL).press(": fold").text());
    assert_snapshot!("help", open("matmul.mlir", "", SMALL).press("?").text());
    assert_snapshot!("export", open("matmul.mlir", "", SMALL).press("x").text());
    assert_snapshot!(
        "generic_with_locations",
        open("cleanup.mlir", "", SMALL).press("right P L").text()
    );
}

#[test]
fn the_cursor_stays_on_its_op() {
    let mut screen = open("cleanup.mlir", "", SMALL);
    screen.press("right / 'addi %arg1' enter").is_on("arith.addi %arg1, %arg2");
    // It is hoisted out of the loop.
    screen
        .press("right")
        .is_on("    %0 = arith.addi %arg1, %arg2")
        .press("P")
        .is_on("\"arith.addi\"(%arg1, %arg2)");

    let mut screen = open("matmul.mlir", "@cpu", LARGE);
    screen.press("/ linalg.matmul enter");
    for _ in 0..14 {
        screen.press("right").is_on("linalg.matmul");
    }
    screen.press("$").is_on("llvm.").press("0").is_on("linalg.matmul");
}

#[test]
fn an_op_that_reuses_an_address_is_another_op() {
    let mut screen = open("matmul.mlir", "@cpu", LARGE);
    let mut names = std::collections::HashMap::new();
    for _ in 0..screen.app.doc.run.route.last_state() {
        let snapshot = screen.app.doc.code.comparison.as_ref().unwrap().snapshots.0[1].clone();
        for op in snapshot.printed_ops() {
            let name = snapshot.outline.name(snapshot.outline.owner(op.line).unwrap());
            let name = name.strip_prefix(b"func.").unwrap_or(name).to_vec();
            assert_eq!(names.entry(op.id).or_insert(name.clone()), &name);
        }
        screen.press("right");
    }
    assert!(names.len() > 200);
}

#[test]
fn any_two_steps_can_be_compared() {
    let mut screen = open("cleanup.mlir", "", LARGE);
    screen
        .press("c $")
        .shows("Before: 1 inline")
        .shows("After: 4 symbol-dce")
        .shows("1 removed, 1 changed, 1 moved");
    screen.press("esc").shows("Before: 3 loop").shows("no changes");
}

#[test]
fn unchanged_runs_and_regions_fold() {
    let desk = Desk::new();
    let mut screen = Screen::open(&desk.write("in.mlir", long_file()), "cse", SMALL);
    screen
        .is_on("arith.subi")
        .shows("⋯ 155 unchanged lines")
        .press("g enter")
        .shows("@f0")
        .hides("unchanged lines");
    screen
        .press("@ f7 enter")
        .is_on("@f7(")
        .press("space")
        .shows("⋯ 2 unchanged lines")
        .press("space")
        .hides("⋯");
    screen
        .press("Z G")
        .shows("3 lines folded, 1 with changes")
        .press("]")
        .is_on("arith.subi")
        .hides("with changes");
}

#[test]
fn values_lead_to_their_definitions_and_uses() {
    let mut screen = open("cleanup.mlir", "", SMALL);
    screen
        .press("0 / func.call enter d")
        .shows("Definitions")
        .press("@scale enter")
        .is_on("func.func private @scale");
    screen.press("r @scale enter").is_on("func.call").press("r").is_on("%5 = arith.addi %4, %3");
    screen.press("d down enter").is_on("%3 = arith.addi").press("ctrl-o").is_on("%5 = arith.addi");
    screen.press("/ nowhere enter").shows("no match");
}

#[test]
fn large_constants_fold_and_open() {
    let desk = Desk::new();
    let list =
        |count: usize| (0..count).map(|value| format!("{value}.5")).collect::<Vec<_>>().join(", ");
    let text = format!(
        "func.func private @f(tensor<50x!quant.uniform<i8:f32:0, {{{}}}>>)\nmemref.global constant @w : memref<500xf32> = dense<[{}]>",
        list(50),
        list(500)
    );
    let mut screen = Screen::open(&desk.write("in.mlir", text), "", LARGE);
    screen.shows("…50 values #").shows("dense<…2000 bytes #").hides("4.950000e+01");
    screen.press("j enter").shows("4.950000e+01").press("esc j enter G").shows("4.995000e+02");
}

/// The workbench just after Enter on a large constant, whose last value is 499.5.
fn opening_a_constant(desk: &Desk) -> Screen {
    let values: Vec<String> = (0..500).map(|value| format!("{value}.5")).collect();
    let text =
        format!("memref.global constant @w : memref<500xf32> = dense<[{}]>", values.join(", "));
    let mut screen = Screen::open(&desk.write("in.mlir", text), "", LARGE);
    screen.press("/ memref.global enter").press_now("enter");
    screen.shows("printing the constant…");
    screen
}

#[test]
fn a_late_result_waits_for_the_prompt_that_is_being_typed_in() {
    let desk = Desk::new();
    let mut screen = opening_a_constant(&desk);
    screen.press_now("/");
    screen.press_now("mem");
    screen.settle();
    screen.shows("› mem").hides("Line 2").press("ref").shows("› memref");
    screen.press("enter").shows("Line 2").press("G").shows("4.995000e+02");
}

#[test]
fn escape_stops_the_opening_of_a_constant() {
    let desk = Desk::new();
    let mut screen = opening_a_constant(&desk);
    screen.press("esc").shows("stopped").hides("Line 2");
    assert!(screen.app.popup.is_none());
    assert!(screen.app.doc.code.search.is_some(), "Esc ends one thing at a time");
    screen.press("enter G").shows("4.995000e+02");
}

#[test]
fn a_command_that_the_engine_cannot_run_is_not_offered() {
    const WIDE: (u16, u16) = (300, 50);
    const REFUSAL: &str = "has only the IR after";
    let mut screen = open("cleanup.mlir", "cse", WIDE);
    screen.shows("p patterns").press(": open-step").hides(REFUSAL).press("enter").shows("Inside 1");

    let module = std::fs::read_to_string(crate::sample("cleanup.mlir")).unwrap();
    let flags = "--mlir-print-ir-before-all --mlir-print-ir-after-all";
    let desk = crate::logs::logged(&module, "builtin.module(cse)", flags);
    let mut screen = Screen::open(&desk.path("build.log"), "", WIDE);
    screen.shows("W why").hides("p patterns").press(": open-step").shows(REFUSAL);
    screen.press("esc").hides(REFUSAL).press("p").shows(REFUSAL).hides("Inside 1");
}

#[test]
fn diagnostics_lead_to_each_of_their_ops() {
    let desk = Desk::new();
    let mut screen = Screen::open(&desk.write("in.mlir", REMARKS), "transform-interpreter", SMALL);
    screen
        .shows("remark ×3: [arith.addi] an addition")
        .shows("called from main.py:30:1, through 1 more call");
    screen
        .press("!")
        .is_on("%0 = ")
        .press("! !")
        .is_on("%2 = ")
        .shows("3 of 3")
        .press("O")
        .shows("called from model.py:20:1");
}

#[test]
fn invalid_ir_is_shown_in_generic_form_beside_the_last_good() {
    let mut screen = open("matmul.mlir", "convert-arith-to-llvm", LARGE);
    screen
        .shows("failed and left invalid IR")
        .is_on("\"linalg.matmul\"")
        .shows("expected add/mul op in the body");
    screen.shows("\"arith.mulf\"").shows("\"llvm.fmul\"").press("left").hides("\"linalg");
}

#[test]
fn a_file_that_does_not_parse_opens_at_its_error() {
    let desk = Desk::new();
    let good = long_file();
    let path = desk.write("in.mlir", good.replace("arith.subi", "arith.sub"));
    let mut screen = Screen::open(&path, "cse", SMALL);
    screen
        .shows("the input does not parse")
        .shows("custom op 'arith.sub' is unknown")
        .is_on("%dead")
        .press("e");
    assert!(matches!(&screen.app.effects[..], [Effect::Edit(position)] if position.line == 158));
    desk.write("in.mlir", good);
    screen.reload();
    screen.shows("1 removed");
}

#[test]
fn cases_can_be_chosen() {
    let desk = Desk::new();
    let path =
        desk.write("in.mlir", "func.func private @one()\n// -----\nfunc.func private @two()\n");
    Screen::open(&path, "cse", SMALL)
        .shows("case 1/2")
        .hides("@two")
        .press("C two enter")
        .shows("case 2/2")
        .shows("@two")
        .hides("@one");
}

#[test]
fn the_mouse_selects_and_scrolls() {
    let click = MouseEventKind::Down(MouseButton::Left);
    let mut screen = open("cleanup.mlir", "", LARGE);
    screen.mouse(click, 10, 4);
    screen.shows("After: 2 cse").mouse(click, 70, 14);
    screen.is_on("%3 = arith.addi").mouse(MouseEventKind::ScrollDown, 10, 20);
    screen.shows("After: 3 loop");
}

#[test]
fn themes_load_and_colour_the_changes() {
    let desk = Desk::new();
    let plist = "<plist version=\"1.0\"><dict><key>settings</key><array><dict><key>settings</key><dict>\
        <key>background</key><string>#FFFFEE</string></dict></dict></array></dict></plist>";
    let user_theme = desk.write("user.tmTheme", plist);
    let mut screen = open("cleanup.mlir", "", SMALL);
    let mut looks = std::collections::HashSet::new();
    for name in ["dark", "light", "colour-blind", user_theme.to_str().unwrap()] {
        screen.app.theme = Theme::load(name, Colours::True).unwrap();
        screen.app.highlighter.forget();
        let cells = screen.buffer();
        let (unchanged, removed) = (&cells[(70, 7)], &cells[(70, 9)]);
        assert_ne!(unchanged.bg, removed.bg, "{name}");
        assert!(
            name.contains('/') || cells[(11, 9)].fg != cells[(17, 9)].fg,
            "{name}: a value and an op"
        );
        assert!(looks.insert((unchanged.bg, removed.bg)), "{name}");
    }
    assert!(
        Theme::load("drak", Colours::True)
            .err()
            .unwrap()
            .to_string()
            .contains("Did you mean 'dark'?")
    );
}

#[test]
fn random_keys_clicks_and_sizes_do_no_harm() {
    // Every key but those that write files.
    let keys = "left right down enter enter esc esc tab space j k J K { } [ ] 0 $ S f c R C g G ! / n N @ d r b Z z L P v w < > O T a i o t D u U y e : ? q loop ctrl-o ctrl-d ctrl-u W B F p H X + Y M M % . , \" ~ Q = V A";
    let keys: Vec<&str> = keys.split(' ').collect();
    for (seed, sample) in
        ["cleanup.mlir", "loop_yield.mlir", "old_tosa_syntax.mlir", "quant_casts.mlir"]
            .into_iter()
            .cycle()
            .take(crate::rounds(500) as usize / 125)
            .enumerate()
    {
        let mut rng = fastrand::Rng::with_seed(seed as u64);
        let mut screen = open(sample, "", SMALL);
        for _ in 0..700 {
            match rng.u8(..12) {
                0 if rng.bool() => screen.send(Input::Resize(rng.u16(1..12), rng.u16(1..8))),
                0 => screen.send(Input::Resize(rng.u16(1..220), rng.u16(1..60))),
                1 => screen.mouse(
                    *rng.choice(&[
                        MouseEventKind::Down(MouseButton::Left),
                        MouseEventKind::ScrollUp,
                        MouseEventKind::ScrollDown,
                    ])
                    .unwrap(),
                    rng.u16(..100),
                    rng.u16(..30),
                ),
                // The palette could reach the commands that write.
                _ => match *rng.choice(&keys).unwrap() {
                    ":" => _ = screen.press(": esc"),
                    key => screen.press_now(key),
                },
            }
            screen.wait_for(|app| !app.tasks.holds_keys());
            assert_eq!(screen.buffer().area, screen.app.screen);
        }
    }
}

#[test]
fn stepping_keeps_the_cursor_and_still_shows_a_change() {
    let desk = Desk::new();
    let op = |at: usize| {
        format!("%v{} = math.{} %v{at} : f32\n", at + 1, if at == 6 { "absf" } else { "exp" })
    };
    let body = String::from_iter((0..60).map(op));
    let function = format!("func.func @f(%v0: f32) -> f32 {{\n{body}return %v60 : f32\n}}");
    let input = desk.write("in.mlir", format!("func.func private @unused()\n{function}"));
    let mut screen = Screen::open(&input, "cse,symbol-dce", (80, 24));
    screen.press("z / absf enter").press(&"j ".repeat(20)).press(&"k ".repeat(20));
    screen.hides("@unused").press("right").is_on("math.absf").shows("@unused");
}
