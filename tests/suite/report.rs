//! The HTML report, in headless Chromium.

use serde_json::Value;

use crate::desk_with;
use crate::support::{Desk, Ran};

const HELPERS: &str = "
  const press = (key) => document.dispatchEvent(new KeyboardEvent('keydown', { key }));
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((own) => own.textContent);";

/// Runs a function's body on the report once it is drawn, and gives what that returns.
fn browse(desk: &Desk, body: &str) -> Value {
    let driver = format!(
        "<script>{HELPERS} const go = () => all('.row').length
           ? document.documentElement.replaceChildren(encodeURIComponent(JSON.stringify((() => {{ {body} }})())))
           : setTimeout(go, 10); go()</script>"
    );
    let page = desk.write("driven.html", desk.read("out.html") + &driver);
    let flags = "--headless --no-sandbox --window-size=1400,900 --virtual-time-budget=60000 \
        --dump-dom --no-proxy-server '--host-resolver-rules=MAP * ~NOTFOUND'";
    let flags = shlex::split(flags).unwrap();
    let dom = Ran::of(desk.command("chromium").args(flags).arg(page)).exits(0).out;
    let answer = dom.split_once("<html lang=\"en\">").unwrap().1.split('<').next().unwrap();
    let answer = url::form_urlencoded::parse(answer.as_bytes()).next();
    serde_json::from_str(&answer.unwrap_or_else(|| panic!("{dom}")).0).unwrap()
}

#[test]
fn the_page_has_the_text_of_every_step() {
    let desk = desk_with("matmul.mlir");
    desk.passwalk("export in.mlir --recipe cpu --to html -o out.html").exits(0);
    let shown = browse(
        &desk,
        "press('z'); press('0'); return all('.step').map(() => {
           const lines = texts('.row > .cell:last-child .text'); press('l'); return lines.join('\\n') })",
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
    let seen = browse(
        &desk,
        "const seen = [texts('.cursor .text'), texts('#diagnostics p'), texts('.note')];
         all('.cursor')[0].click(); seen.push(texts('#lineage .link'));
         all('#lineage p')[0].click(); return [...seen, texts('#about h2')].map(String)",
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
    let weights = Vec::from_iter((1..=90).map(|own| format!("{own}4242"))).join(", ");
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
    let seen = browse(
        &desk,
        "return [all('img').length, document.title, texts('.note')[0], texts('#code')[0]]",
    );
    assert_eq!((&seen[0], &seen[1], &seen[2]), (&0.into(), &"<b>.mlir".into(), &markup.into()));
    let code = seen[3].as_str().unwrap();
    assert!(code.contains(markup) && !code.contains("504242"), "{code}");
}

#[test]
fn the_quantization_tables_rank_the_worst_layer_first() {
    let desk = desk_with("tensorflow/outlier.mlir");
    desk.passwalk("export in.mlir --recipe tflite-int8 --random 50 --to html -o out.html").exits(0);
    let seen = browse(
        &desk,
        "press('Q'); return all('#code h2').find((own) => own.textContent === 'Layers').nextSibling.rows[1].textContent",
    );
    assert!(seen.as_str().unwrap().contains("dense_2"), "{seen}");
}
