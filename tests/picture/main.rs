//! Draws `docs/workbench.svg` from the real workbench, in a pseudo-terminal.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

use support::pty::Pty;
use support::{Desk, PASSWALK};
use vt100::{Cell, Color};

const SIZE: (u16, u16) = (170, 34);
const CELL: (u16, u16) = (9, 19);

fn main() {
    let (desk, root) = (Desk::new(), env!("CARGO_MANIFEST_DIR"));
    let mut command = desk.command(PASSWALK);
    command.args(["learn", "matmul"]).env("COLORTERM", "truecolor").env_remove("NO_COLOR");
    let mut pty = Pty::spawn(&command, SIZE);
    pty.shows("6 changed the IR").shows("Note 1/").send(".").shows("Note 2/").send(".");
    pty.shows("Think first").send(".").shows("Note 3/").send(".").shows("Think first");
    pty.send(".").shows("Note 4/").shows("2× linalg.generic → scf.for");
    while pty.read(std::time::Duration::from_millis(500)).is_some() {}

    let (width, height) = (SIZE.0 * CELL.0, SIZE.1 * CELL.1);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' font-size='15' \
         font-family='DejaVu Sans Mono, Menlo, Consolas, monospace' shape-rendering='crispEdges'>\n"
    );
    for row in 0..SIZE.1 {
        let cell = |column: u16| pty.parser.screen().cell(row, column);
        svg += &draw_row(&Vec::from_iter((0..SIZE.0).filter_map(cell)), row * CELL.1);
    }
    std::fs::write(format!("{root}/docs/workbench.svg"), svg + "</svg>\n").unwrap();
}

fn draw_row(cells: &[&Cell], y: u16) -> String {
    let ground = |cell: &Cell| colour(cell.bgcolor());
    let ink = |cell: &Cell| (!cell.contents().trim().is_empty()).then(|| colour(cell.fgcolor()));
    let mut svg = String::new();
    for (x, run) in runs(cells, ground) {
        let (width, height) = (run.len() as u16 * CELL.0, CELL.1);
        svg += &format!(
            "<rect x='{x}' y='{y}' width='{width}' height='{height}' fill='{}'/>",
            ground(run[0])
        );
    }
    for (x, run) in runs(cells, ink) {
        let Some(fill) = ink(run[0]) else { continue };
        let text = String::from_iter(run.iter().map(|cell| cell.contents()));
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let (y, length) = (y + 14, run.len() as u16 * CELL.0);
        svg += &format!("<text x='{x}' y='{y}' textLength='{length}' fill='{fill}'>{text}</text>");
    }
    svg + "\n"
}

/// Neighbours that look alike, with where they start.
fn runs<'a, Look: PartialEq>(
    cells: &'a [&'a Cell],
    look: impl Fn(&Cell) -> Look,
) -> impl Iterator<Item = (u16, &'a [&'a Cell])> {
    let runs = cells.chunk_by(move |a, b| look(a) == look(b));
    runs.scan(0, |x, run| Some((std::mem::replace(x, *x + run.len() as u16 * CELL.0), run)))
}

fn colour(colour: Color) -> String {
    match colour {
        Color::Rgb(r, g, b) => format!("#{r:02x}{g:02x}{b:02x}"),
        _ => "gray".into(),
    }
}
