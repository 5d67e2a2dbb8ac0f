//! The chart on the screen.

use std::collections::HashSet;

use passwalk::tui::{Colours, Theme};

use crate::support::Desk;
use crate::support::screen::Screen;
use crate::workbench::{LARGE, open};

#[test]
fn the_chart_names_the_largest_dialects_under_their_steps() {
    let mut screen = open("bare_matmul.mlir", "@matmul", LARGE);
    let text = screen.press("0 %").shows("log scale").text();
    let largest = text.lines().find(|line| line.contains(" most ")).unwrap();
    assert!(largest.contains("linalg") && largest.contains("llvm"), "{text}");
}

#[test]
fn every_dialect_is_named_and_only_grey_is_shared() {
    let ops = (0..14).flat_map(|at| vec![format!("\"d{at}.op\"() : () -> ()\n"); 20 - at]);
    let text =
        format!("// RUN: mlir-opt %s --allow-unregistered-dialect\n{}", String::from_iter(ops));
    let desk = Desk::new();
    let mut screen = Screen::open(&desk.write("in.mlir", text), "", LARGE);
    screen.press("%").shows("d0 20 █ d1 19").shows("d13 7").shows("builtin 1").hides("others");
    for colours in [Colours::True, Colours::Indexed, Colours::None] {
        screen.app.theme = Theme::load("dark", colours).unwrap();
        let buffer = screen.buffer();
        let legend = screen.app.layout.picture.rows().rev().take(2).flat_map(|row| row.positions());
        let cells = Vec::from_iter(legend.map(|at| &buffer[at]));
        let keys = cells.windows(3).filter(|key| key[1].symbol() == " " && key[2].symbol() == "d");
        let swatches: HashSet<_> = keys.map(|key| (key[0].symbol(), key[0].fg)).collect();
        assert_eq!(swatches.len(), 13, "{colours:?}");
    }
}
