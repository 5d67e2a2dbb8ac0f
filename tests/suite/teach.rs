use passwalk::pipeline::{Recipe, TOURS};

use crate::support::screen::Screen;
use crate::support::{Desk, PASSWALK, pty::Pty};
use crate::{desk_with, sample};

#[test]
fn every_note_of_every_tour_speaks_of_ops_that_are_there() {
    let desk = Desk::new();
    let listed = desk.passwalk("learn").exits(0).out;
    for (name, _) in TOURS {
        assert!(listed.contains(name), "{listed}");
        desk.passwalk(&format!("learn {name} --check")).exits(0);
    }
}

#[test]
fn a_note_on_an_op_or_a_step_that_is_not_there_fails_the_check() {
    let desk = desk_with("matmul.mlir");
    let tour = |step: &str, op: &str| {
        let note = format!("[[note]]\nstep = '{step}'\ntext = 'See `{op}`.'");
        desk.write("own.toml", format!("input = 'in.mlir'\npasses = 'cse'\n{note}"));
        desk.passwalk("learn own.toml --check")
    };
    tour("cse", "linalg.matmul").exits(0);
    tour("cse", "scf.for").exits(1).says("there is no scf.for at step 1 (cse)");
    tour("cse#2", "linalg.matmul").exits(1).says("there is no step 'cse#2'");
    desk.passwalk("learn matmull").exits(2).says("matmul");
}

#[test]
fn each_note_shows_whole_in_a_small_terminal() {
    // The terminal would not wait for the compiler.
    passwalk::teach::sample_plugin::built(|| ()).unwrap();
    for (name, _) in TOURS {
        let desk = Desk::new();
        let mut pty = Pty::spawn(desk.command(PASSWALK).args(["learn", name]), (80, 24));
        let notes = Recipe::find(name).unwrap().notes;
        for text in notes.iter().flat_map(|note| note.ask.iter().chain([&note.text])) {
            let bare = |text: &str| text.replace([' ', '\n', '`'], "");
            pty.wait_for(text, |pty| bare(&pty.parser.screen().contents()).contains(&bare(text)));
            pty.send(".");
        }
        pty.shows("Take a tour");
    }
}

#[test]
fn the_start_screen_opens_a_tour() {
    let desk = Desk::new();
    let mut pty = Pty::spawn(&desk.command(PASSWALK), (100, 30));
    pty.shows("tour 1: basics").shows("cleanup.mlir").send("tour 2\r").shows("Note 1/9");
}

#[test]
fn a_note_written_in_the_workbench_is_saved_as_a_tour() {
    let desk = desk_with("matmul.mlir");
    let mut screen = Screen::open(&desk.path("in.mlir"), "cse,canonicalize,cse", (100, 30));
    screen.press(r#"$ '"' 'Nothing for `arith.addf` here.' enter q"#).shows("notes are not saved");
    screen.press(&format!("esc s ctrl-u {} enter", desk.path("own.toml").display()));
    let saved = desk.read("own.toml");
    assert!(saved.contains("format = 2") && saved.contains("input = \"in.mlir\""), "{saved}");
    let checked = desk.passwalk("learn own.toml --check").exits(0).out;
    assert_eq!(checked, "1. cse#2\nNothing for `arith.addf` here.\n");
}

#[test]
fn each_step_says_what_it_did() {
    let desk = desk_with("bare_matmul.mlir");
    let steps = desk.passwalk("steps in.mlir --recipe matmul --json").exits(0).json();
    let said = |at: usize| steps["steps"][at]["summary"].as_str().unwrap();
    assert!(said(1).contains("fewer tensors, more memrefs"), "{}", said(1));
    assert!(
        said(2).contains("removed 2 linalg.generic") && said(2).contains("5 scf.for"),
        "{}",
        said(2)
    );
}

#[test]
fn one_key_explains_the_dialect_the_types_and_the_pass() {
    let mut screen = Screen::open(&sample("matmul.mlir"), "canonicalize", (120, 50));
    screen.press("/ linalg.matmul enter Y").shows("of the linalg dialect").shows("4 × 8 = 32");
    screen.shows("Canonicalize operations").shows("max-iterations");
}

#[test]
fn a_click_on_the_chart_goes_to_that_step() {
    use crossterm::event::{MouseButton, MouseEventKind};
    let mut screen = Screen::open(&sample("bare_matmul.mlir"), "@matmul", (80, 30));
    let text = screen.press("0 %").shows("linalg").text();
    let (row, axis) = text.lines().enumerate().find(|line| line.1.contains("step ▲0")).unwrap();
    let column = axis.chars().position(|character| character == '4').unwrap();
    screen.mouse(MouseEventKind::Down(MouseButton::Left), column as u16, row as u16 - 2);
    assert_eq!(screen.app.doc.state, 4);
}

#[test]
fn the_graph_has_an_edge_for_each_use_and_then_the_blocks() {
    let desk = Desk::new();
    let text = "func.func @f(%x: f32) -> f32 {\n  %0 = arith.negf %x : f32\n  %1 = arith.addf %0, %x : f32\n  return %1 : f32\n}";
    desk.write("in.mlir", text);
    let dot = desk.passwalk("export in.mlir --to dot -o -").exits(0).out;
    assert_eq!(dot.matches(" -> ").count(), 4, "{dot}");
    let mut screen = Screen::open(&sample("bare_matmul.mlir"), "@matmul", (160, 50));
    screen.press("0 / linalg.matmul enter M").shows("Dataflow").shows("linalg.fill");
    screen.press("esc S convert-scf enter M").shows("Blocks").shows("^bb1");
}

#[test]
fn the_pictures_are_drawn_at_every_small_size() {
    let mut screen = Screen::open(&sample("bare_matmul.mlir"), "@matmul", (80, 24));
    for key in ["%", "M"] {
        screen.press(&format!("0 {key}"));
        for size in (1..16).flat_map(|width| [1, 9, 40].map(|height| (width, height))) {
            screen.send(crossterm::event::Event::Resize(size.0, size.1));
            assert_eq!(screen.buffer().area, screen.app.screen);
        }
    }
}

#[test]
fn the_graph_puts_a_constant_just_above_its_user_and_adds_no_edge() {
    let desk = Desk::new();
    let body = "%c = arith.constant 2.0 : f32\n%0 = math.exp %x : f32\n%1 = math.log %0 : f32
        %2 = math.sin %1 : f32\n%3 = arith.mulf %2, %c : f32\nreturn %3 : f32";
    let input = desk.write("in.mlir", format!("func.func @f(%x: f32) -> f32 {{\n{body}\n}}"));
    let text = Screen::open(&input, "", (120, 90)).press("M").text();
    let graph = text.split_once("Dataflow").unwrap().1;
    let row_of = |name| graph.lines().position(|row| row.contains(name)).unwrap();
    assert_eq!(row_of("arith.constant"), row_of("math.sin"), "{graph}");
    assert_eq!(graph.matches('↓').count(), 6, "{graph}");
}
