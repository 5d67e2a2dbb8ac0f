//! A catalogue of hard diffs.

use std::sync::Arc;

use passwalk::diff::{Diff, Side};
use passwalk::ir::Outline;
use passwalk::present::line::ShownLine;

pub fn diff(before: &str, after: &str) -> Diff {
    Diff::new(Arc::new(Outline::parse(before.into())), Arc::new(Outline::parse(after.into())))
}

/// `;` stands for a line break.
#[track_caller]
fn check(before: &str, after: &str, expected: &str) {
    assert_eq!(
        diff(&before.replace(';', "\n"), &after.replace(';', "\n")).counts.to_string(),
        expected
    );
}

fn changed_words(diff: &Diff, side: Side) -> Vec<String> {
    let lines =
        diff.rows.iter().filter_map(|row| row[side]).map(|cell| ShownLine::new(diff, side, cell));
    lines
        .flat_map(|line| {
            line.changes.iter().map(|range| line.text[range.clone()].to_owned()).collect::<Vec<_>>()
        })
        .collect()
}

#[test]
fn names_spacing_and_comments_are_not_changes() {
    check("%0:2 = a.x;a.y %0#1 // hello", "%p, %q = a.x;;a.y   %q", "no changes");
    check("#map = m<0>;#map1 = m<1>;a.x #map1", "#a = m<1>;#b = m<0>;a.x #a", "no changes");
}

#[test]
fn a_dead_op_beside_its_twins_is_the_one_removed() {
    check(
        "%0 = a.in;%1 = a.add %0, %0;%2 = a.add %0, %0;%3 = a.add %2, %0;a.out %3",
        "%0 = a.in;%1 = a.add %0, %0;%2 = a.add %1, %0;a.out %2",
        "1 removed",
    );
}

#[test]
fn cse_keeps_the_first_and_changes_the_users_of_the_second() {
    let made = diff("%0 = a.c 1\n%1 = a.c 1\na.y %1\na.x %0", "%0 = a.c 1\na.y %0\na.x %0");
    assert_eq!(made.counts.to_string(), "1 removed, 1 changed");
    assert_eq!(changed_words(&made, Side::Before), ["%1"]);
}

#[test]
fn the_same_text_with_another_meaning_is_a_change() {
    check("%0 = a.x;%1 = a.y;a.use %0", "%0 = a.y;%1 = a.x;a.use %0", "1 changed, 1 moved");
    check("#map = m<0>;a.x #map", "#map = m<1>;a.x #map", "1 changed");
    check(
        "a.x dense_resource<w>;{-#;w: \"0x01\";#-}",
        "a.x dense_resource<w>;{-#;w: \"0x02\";#-}",
        "1 changed",
    );
    check("a.x #web<http://a>", "a.x #web<http://b>", "1 changed");
}

#[test]
fn a_change_at_the_top_of_a_chain_stays_there() {
    let chain = |start: u32| {
        (1..300).fold(format!("%0 = a.c {start}"), |text, at| {
            format!("{text};%{at} = a.add %{}", at - 1)
        })
    };
    check(&chain(1), &chain(2), "1 changed");
}

#[test]
fn a_change_inside_a_region_is_not_one_of_the_op_around_it() {
    check("a.loop {;a.x 1;}", "a.loop {;a.x 2;}", "1 changed");
}

#[test]
fn ops_move_out_of_loops_between_branches_and_past_labels() {
    check("a.loop {;a.x;a.y;}", "a.x;a.loop {;a.y;}", "1 moved");
    check("a.if {;a.p;a.x;} else {;a.q;}", "a.if {;a.p;} else {;a.x;a.q;}", "1 moved");
    check("a.f {;a.p;a.x;^b:;a.q;}", "a.f {;a.p;^b:;a.x;a.q;}", "1 moved");
}

#[test]
fn functions_pair_by_symbol() {
    let function = |name: &str, body: &str| format!("func.func @{name}() {{;{body};}};");
    let (f, g) = (function("f", "a.x;a.y;a.z"), function("g", "a.x"));
    check(&format!("{f}{g}"), &format!("{g}{f}"), "1 moved");
    check(&format!("{f}{g}"), &g, "4 removed");
    check(&f, &function("renamed", "a.x;a.y;a.z"), "1 changed");
    check(&f, &format!("module {{;{f}}}"), "1 added");
    check(&f, &f.replace("func.func", "llvm.func"), "1 added, 1 removed");
}

#[test]
fn one_digit_inside_a_folded_literal_shows_in_its_summary() {
    for literal in [
        format!("dense<\"0x{}\">", "00".repeat(500)),
        format!("!quant.uniform<i8:f32:0, {{{}1}}>", "0.5:0,".repeat(200)),
    ] {
        let (start, end) = literal.split_at(literal.len() / 2);
        let made =
            diff(&format!("a.c {literal}"), &format!("a.c {start}{}", end.replacen('0', "1", 1)));
        let [before, after] = Side::BOTH.map(|side| changed_words(&made, side));
        assert!(
            before.len() == 1 && before[0].len() < 70 && before != after,
            "{before:?} {after:?}"
        );
    }
}

#[test]
fn bytes_that_are_not_utf8_are_compared_too() {
    let outline = |byte| Arc::new(Outline::parse([b"a.x \"", &[byte][..], b"\""].concat()));
    assert_eq!(changed_words(&Diff::new(outline(0xe9), outline(0xe8)), Side::After), ["\"\\E8\""]);
}

#[test]
fn hoisted_constants_have_moved_and_the_op_above_them_has_not() {
    let product = "%0 = arith.muli %a, %a : i32\n";
    let constants =
        String::from_iter((1..4).map(|at| format!("%c{at} = arith.constant {at} : i32\n")));
    check(&format!("{product}{constants}"), &format!("{constants}{product}"), "3 moved");
}
