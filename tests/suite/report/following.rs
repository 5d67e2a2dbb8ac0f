//! The report follows an op as the command line does.

use serde_json::{Value, json};

use super::browser::browse;
use super::evaluate;
use crate::desk_with;
use crate::support::Desk;
use crate::support::screen::Screen;

/// Goes through the steps that are listed, and gives the number and the lines after of each.
const READ_STEPS: &str = "press('z'); press('w'); press('0');
    return all('.step').map(() => {
      const step = [parseInt(texts('#about h2')), texts('.row > .cell:last-child:not(.mark5) .text')];
      return press('l'), step;
    })";

/// It has loops and blocks to surround an op, and steps that leave most ops alone.
const SUBJECT: &str = "in.mlir -p convert-elementwise-to-linalg,one-shot-bufferize,\
    convert-linalg-to-loops,convert-scf-to-cf,arith-expand";

fn assert_follows(desk: &Desk, shown: &Value, text: &str) {
    let subject = format!("{SUBJECT} --follow {text}");
    let diffs = desk.passwalk(&format!("diff {subject} --json")).exits(0).json();
    let touched = diffs["diffs"].as_array().unwrap().iter().map(|step| step["step"].clone());
    let shown = shown.as_array().unwrap();
    assert_eq!(
        Vec::from_iter(shown.iter().map(|step| step[0].clone())),
        Vec::from_iter([json!(0)].into_iter().chain(touched))
    );
    for step in shown {
        let excerpt = desk.passwalk(&format!("run {subject} --step {}", step[0])).exits(0).out;
        let expected = excerpt.lines().filter(|line| !line.starts_with("// ⋯") && !line.is_empty());
        assert_eq!(step[1], Value::from_iter(expected), "step {} of {text}", step[0]);
    }
}

#[test]
fn one_key_narrows_every_step_to_the_cursor_s_op() {
    let desk = desk_with("matmul.mlir");
    desk.passwalk(&format!("export {SUBJECT} --to html -o out.html")).exits(0);
    for op in ["linalg.matmul", "arith.maximumf"] {
        let choose = format!(
            "press('0'); all('.cell').find((cell) => cell.textContent.includes('{op}')).click()"
        );
        assert_follows(&desk, &evaluate(&desk, &format!("{choose}; press('*'); {READ_STEPS}")), op);
    }
    browse(&desk, |page| {
        page.resize(390, 844, 1);
        page.keys("0");
        page.click(".cell", "linalg.matmul");
        page.click("#buttons button", "follow");
        page.shows(".following", "Following linalg.matmul");
        page.click("#chooser button", "›");
        page.shows("#step :checked", "2 ● one-shot-bufferize");
        let address = page.text("location.hash");
        page.reopen(&address);
        page.shows(".rule", "linalg.matmul");
        page.keys("/linalg.fill Enter");
        page.shows("#status", "No match in what is shown of linalg.matmul");
        page.keys("Escape Escape");
        page.check("all('#step option').length === 6 && !one('.following')");
        page.traverse(-1);
        page.check("all('#step option').length < 6 && one('[name=follow]').ariaPressed === 'true'");
    });
}

#[test]
fn a_report_opens_on_what_it_was_told_to_follow() {
    let desk = desk_with("matmul.mlir");
    let export = format!("export {SUBJECT} -o out.html --follow");
    desk.passwalk(&format!("{export} linalg.matmal --to html")).exits(2).says("linalg.matmul");
    desk.passwalk(&format!("{export} linalg.fill --to mlir"))
        .exits(2)
        .says("--follow does not apply to mlir");
    assert!(!desk.path("out.html").exists());
    for text in ["@dense", "linalg.broadcast"] {
        desk.passwalk(&format!("{export} {text} --to html")).exits(0);
        assert_follows(&desk, &evaluate(&desk, READ_STEPS), text);
    }
    browse(&desk, |page| {
        page.keys("*");
        let address = page.text("location.hash");
        page.reopen(&address);
        page.check("all('.step').length === 6");
    });
}

#[test]
fn the_workbench_s_report_follows_what_the_workbench_does() {
    let desk = desk_with("matmul.mlir");
    let mut screen =
        Screen::open(&desk.path("in.mlir"), "cse,linalg-generalize-named-ops", (120, 30));
    screen.press("0 / linalg.fill enter *").shows("linalg.fill");
    screen.press(&format!("x html enter ctrl-u {} enter", desk.path("out.html").display()));
    screen.shows("wrote");
    browse(&desk, |page| {
        page.shows(".following", "Following linalg.fill. 1 step of 2 touches it.");
        page.shows(".rule", "1× linalg.fill → linalg.generic");
    });
}
