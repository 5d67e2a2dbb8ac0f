//! Times the workbench from outside, through a pseudo-terminal.

use std::time::{Duration, Instant};

use crate::support::pty::Pty;
use crate::support::{Desk, PASSWALK};

const SIZE: (u16, u16) = (200, 50);
/// Each frame ends by hiding the cursor.
const END_OF_FRAME: &[u8] = b"\x1b[?25l";

fn open(desk: &Desk, pipeline: &str) -> Pty {
    Pty::spawn(
        desk.command(PASSWALK).args(["kernels.mlir", "-p", pipeline]).env("COLORTERM", "truecolor"),
        SIZE,
    )
}

/// Measures the time from the start of the program until step 1 has run and its IR is on screen.
pub fn first_diff(desk: &Desk, pipeline: &str) -> f64 {
    let started = Instant::now();
    let mut pty = open(desk, pipeline);
    pty.shows("Before: the input").shows("linalg.matmul");
    let time = started.elapsed().as_secs_f64();
    pty.send("q").child.wait().unwrap();
    time
}

/// The time from each key to the end of its frame, in order, and the most lines in a step.
pub fn key_presses(desk: &Desk, pipeline: &str) -> (Vec<f64>, usize) {
    let mut pty = open(desk, pipeline);
    pty.shows("changed the IR").send("$");
    while pty.read(Duration::from_secs(2)).is_some() {}

    // On the last eight steps, which are the largest.
    let mut rng = fastrand::Rng::with_seed(1);
    let moves = ["j", "k", "]", "[", "\x1b[6~", "\x1b[5~", "G", "g", "z"];
    let steps = ["\x1b[D"; 7].into_iter().chain(["\x1b[C"; 7]).cycle().take(280);
    let keys: Vec<&str> = steps
        .flat_map(|step| [step, rng.choice(moves).unwrap(), rng.choice(moves).unwrap()])
        .collect();
    let mut times = Vec::new();
    for key in keys {
        pty.raw.clear();
        let pressed = Instant::now();
        pty.send(key);
        let mut drawn = pressed;
        while !pty.raw.ends_with(END_OF_FRAME) {
            drawn = pty.read(crate::support::PATIENCE).unwrap();
        }
        times.push((drawn - pressed).as_secs_f64());
        assert!(!pty.parser.screen().contents().contains("printing…"), "a frame had no IR in it");
        while pty.read(Duration::from_millis(3)).is_some() {}
    }
    times.sort_by(f64::total_cmp);
    (times, desk.passwalk(&format!("run kernels.mlir -p '{pipeline}'")).out.lines().count())
}
