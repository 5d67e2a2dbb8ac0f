//! What the HTML report says, in Chromium and Firefox.

mod behaviour;
mod browser;
mod following;
mod layout;

use std::cell::RefCell;

use serde_json::Value;

use crate::desk_with;
use crate::support::Desk;
use browser::browse;

/// Runs the body of a function on the report, and gives what that returns in both browsers.
fn evaluate(desk: &Desk, body: &str) -> Value {
    let answers = RefCell::new(Vec::new());
    browse(desk, |page| answers.borrow_mut().push(page.run(body)));
    let [first, second] = answers.into_inner().try_into().unwrap();
    assert_eq!(first, second);
    first
}

#[test]
fn the_page_has_the_text_of_every_step() {
    let desk = desk_with("matmul.mlir");
    desk.passwalk("export in.mlir --recipe cpu --to html -o out.html").exits(0);
    let shown = evaluate(
        &desk,
        "press('z'); press('w'); press('0'); return all('.step').map(() => {
           const lines = texts('.row > .cell:last-child:not(.mark5) .text'); press('l'); return lines.join('\\n') })",
    );
    assert_eq!(shown.as_array().unwrap().len(), 30);
    for (step, text) in shown.as_array().unwrap().iter().enumerate() {
        let run = desk.passwalk(&format!("run in.mlir --recipe cpu --step {step}")).exits(0);
        assert_eq!(
            text.as_str().unwrap().trim_end(),
            run.out.replace(" \n", "\n").trim_end(),
            "step {step}"
        );
    }
}

#[test]
fn a_failure_opens_on_its_op_and_a_click_follows_that_back() {
    let desk = desk_with("failed_lowering.mlir");
    let input = desk.path("in.mlir");
    desk.passwalk(&format!("export {} --recipe debugging --to html -o out.html", input.display()))
        .exits(1);
    let seen = evaluate(
        &desk,
        "const seen = [texts('.cursor .text'), texts('#diagnostics p'), texts('.note')];
         all('.cursor')[0].click(); seen.push(texts('#lineage p'));
         one('#lineage p a').click(); return [...seen, texts('#about h2')].map(String)",
    );
    let expected = [
        "tosa.abs",
        "failed to legalize operation 'tosa.abs' in.mlir:4:8",
        "Failed to legalize",
        "1 inline",
        "0 input",
    ];
    for (at, expected) in expected.iter().enumerate() {
        assert!(seen[at].as_str().unwrap().contains(expected), "no {expected} in {}", seen[at]);
    }
}

#[test]
fn markup_stays_text_and_weights_are_left_out() {
    let (desk, markup) = (Desk::new(), "</script><img src=x onerror=alert(1)>/*data*/");
    let weights = Vec::from_iter((1..=90).map(|number| format!("{number}4242"))).join(", ");
    let module = format!(
        "func.func @f() -> tensor<90xi32> attributes {{a = \"{markup}\"}} {{\n  \
         %0 = arith.constant dense<[{weights}]> : tensor<90xi32>\n  return %0 : tensor<90xi32>\n}}"
    );
    desk.write("<b>.mlir", module);
    desk.write(
        "notes.toml",
        format!("passes = 'cse'\n[[note]]\nstep = 'input'\ntext = '{markup}'"),
    );
    desk.passwalk("export <b>.mlir --recipe notes.toml --to html -o out.html").exits(0);
    let seen = evaluate(
        &desk,
        "const seen = [all('img').length, texts('#title')[0], texts('.note')[0], texts('#code')[0]];
         press('e'); return [...seen, texts('#code')[0]]",
    );
    assert_eq!((&seen[0], &seen[1], &seen[2]), (&0.into(), &"<b>.mlir".into(), &markup.into()));
    for code in [&seen[3], &seen[4]].map(|code| code.as_str().unwrap()) {
        assert!(code.contains(markup) && !code.contains("504242"), "{code}");
    }
}

#[test]
fn the_worst_layer_is_pointed_out_and_the_keys_scroll_the_tables() {
    let desk = desk_with("tensorflow/outlier.mlir");
    desk.passwalk("export in.mlir --recipe tflite-int8 --random 50 --to html -o out.html").exits(0);
    browse(&desk, |page| {
        page.keys("$");
        page.click("#about a", "dense_2");
        page.shows(".worst", "The worst layer is ");
        page.shows(".worst a", "dense_2");
        page.shows(".layers tr:nth-child(2).poor", "dense_2");
        page.check("all('td').every((cell) => cell.textContent.endsWith(cell.title))");
        page.check("all('th').filter((cell) => cell.textContent.includes('SQNR')).every((cell) => cell.title.includes('dB'))");
        page.resize(1400, 900, 2);
        behaviour::keys_scroll(page, "#code");
        page.keys("/DENSE_2 Enter n");
        page.shows("#status", "Match 2 of ");
        page.click(".worst a", "dense_2");
        page.shows(".cell.cursor", "dense_2");
    });
}

#[test]
fn the_page_tells_each_op_s_history_as_why_does() {
    let desk = desk_with("matmul.mlir");
    let input = desk.path("in.mlir");
    let subject = format!("{} --recipe cpu", input.display());
    desk.passwalk(&format!("export {subject} --to html -o out.html")).exits(0);
    let shown = evaluate(
        &desk,
        "press('z'); press('$');
         const loads = () => all('.row > .cell:last-child').filter((cell) => cell.textContent.includes('llvm.load'));
         return loads().map((_, at) => { loads()[at].click(); return texts('#lineage p > :last-child') })",
    );
    let told = desk.passwalk(&format!("why {subject} --op llvm.load --json")).exits(0).json();
    let folder = format!("{}/", input.parent().unwrap().display());
    let sentence = |event: &Value| {
        let doubt = if event["guess"] == true { " (a guess)" } else { "" };
        format!(" {}{doubt}", event["text"].as_str().unwrap().replace(&folder, ""))
    };
    let history =
        |op: &Value| Value::from_iter(op["history"].as_array().unwrap().iter().map(sentence));
    assert_eq!(shown, Value::from_iter(told["ops"].as_array().unwrap().iter().map(history)));
    assert!(shown[1].to_string().contains(" at in.mlir:"), "{shown}");
}

#[test]
fn the_page_tells_a_merged_op_from_a_made_one() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "func.func @f(%a: f32) -> (f32, f32) {
           %0 = arith.negf %a : f32
           %1 = arith.negf %a : f32
           return %0, %1 : f32, f32
         }",
    );
    desk.passwalk("export in.mlir -p cse --to html -o out.html").exits(0);
    let seen = evaluate(
        &desk,
        "all('.cell').find((cell) => cell.textContent.includes('%1 = arith.negf')).click();
         return [texts('#lineage p'), all('.related').length]",
    );
    assert_eq!(seen[0][1], "◆ 1 cse merged this op into arith.negf");
    // The op that stays is marked on both sides, and the one that goes on one.
    assert_eq!(seen[1], 3);
}

#[test]
fn a_quantized_input_is_compared_with_the_float_model() {
    let desk = desk_with("tensorflow/outlier.mlir");
    desk.passwalk("export in.mlir --recipe tflite-int8 --random 20 --to tflite -o q.tflite")
        .exits(0);
    let export = "export q.tflite --float in.mlir --random 20";
    desk.passwalk(&format!("{export} --to html -o out.html")).exits(0);
    let seen = evaluate(&desk, "press('Q'); return texts('#code h2')");
    assert!(seen.as_array().unwrap().contains(&"Layers".into()), "{seen}");

    let float = desk.read("in.mlir");
    desk.passwalk(&format!("{export} --to html -o in.mlir")).exits(2);
    assert_eq!(desk.read("in.mlir"), float);
    desk.passwalk(&format!("{export} --to mlir -o -"))
        .exits(2)
        .says("--float does not apply to mlir");
}
