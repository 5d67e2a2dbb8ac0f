//! The report lays a diff out by lineage, as `passwalk diff` does.

use super::behaviour::{matmul_report, report};
use super::browser::browse;
use super::evaluate;

const ARITHMETIC: &str = "func.func @f(%a: i32, %b: i32) -> i32 {
  %0 = arith.ceildivsi %a, %b : i32
  %1 = arith.floordivsi %0, %b : i32
  %2 = arith.ceildivsi %1, %a : i32
  return %2 : i32
}";

#[test]
fn the_rules_and_the_unified_lines_are_those_of_the_text_diff() {
    let desk = matmul_report();
    let shown = evaluate(
        &desk,
        "press('z'); press('w'); press('v'); press('0');
         const line = (cell) => {
           const [mark, guess] = [...cell.querySelectorAll('.sign')].map((sign) => sign.textContent);
           const words = [...cell.lastChild.childNodes].map((node) => node.tagName ? `«${node.textContent}»` : node.textContent);
           return `${guess ?? mark}${words.join('')}`.trimEnd();
         };
         return all('.step').slice(1).map(() => (press('l'), [...texts('.rule'), ...all('.cell').map(line)]))",
    );
    let mut signs = String::new();
    let printed = desk.passwalk("diff in.mlir --recipe cpu --context 999").exits(0).out;
    let printed =
        printed.replace("[-", "«").replace("{+", "«").replace("-]", "»").replace("+}", "»");
    for (printed, shown) in printed.split("\nstep ").zip(shown.as_array().unwrap()) {
        let line = |line: &str| match line.split_at_checked(2)? {
            ("# ", rule) => (!rule.starts_with("untouched")).then(|| rule.to_owned()),
            (sign, text) if sign.contains('?') => Some(format!("?{text}")),
            (sign, text) => Some(format!("{}{text}", &sign[..1]).trim_end().to_owned()),
        };
        let expected = Vec::from_iter(printed.lines().skip(1).filter_map(line));
        let shown = shown.as_array().unwrap().iter().map(|line| line.as_str().unwrap());
        if !expected.is_empty() {
            assert_eq!(
                Vec::from_iter(shown.filter(|line| !line.is_empty())),
                expected,
                "{printed}"
            );
        }
        signs.extend(expected.iter().filter_map(|line| line.chars().next()));
    }
    assert!("+-~<>=?".chars().all(|sign| signs.contains(sign)), "{signs}");
}

#[test]
fn groups_are_set_apart_and_a_rule_steps_through_its_examples() {
    browse(&report(ARITHMETIC, "-p arith-expand", 0), |page| {
        let op =
            "one('.cursor').closest('.group').textContent.match(/%\\d = arith.(ceil|floor)/)[0]";
        let ops = ["%0 = arith.ceil", "%1 = arith.floor", "%2 = arith.ceil"];
        for form in ["side by side", "unified"] {
            page.keys("Escape g");
            for expected in ops {
                page.keys("]");
                assert_eq!(page.text(op), expected, "{form}");
            }
            page.check("all('.group').every((group, at, groups) =>
                !at || group.getBoundingClientRect().top > groups[at - 1].getBoundingClientRect().bottom)");
            page.click(".rule", "2× arith.ceildivsi → arith.select");
            for (key, example, expected) in [("", 1, ops[0]), ("]", 2, ops[2]), ("]", 1, ops[0])] {
                page.keys(key);
                page.shows("#status", &format!("Example {example} of 2"));
                assert_eq!(page.text(op), expected, "{form}");
            }
            page.keys(";");
            page.shows(".rule[aria-pressed=true]", "1× arith.floordivsi");
            assert_eq!(page.text(op), ops[1], "{form}");
            page.keys("v");
        }
        page.keys("Escape ] *");
        assert_eq!(page.text("texts('.rule')"), "1 of 2× arith.ceildivsi → arith.select");
    });
}

#[test]
fn runs_of_constants_fold_and_say_what_they_hide() {
    let lines = |line: fn(u32) -> String| String::from_iter((100..130).map(line));
    let module = format!(
        "func.func @f(%s99: i32) -> i32 {{\n{}{}return %s129 : i32\n}}",
        lines(|at| format!("%c{at} = arith.constant {at} : i32\n")),
        lines(|at| format!("%s{at} = arith.muli %s{}, %c{at} : i32\n", at - 1)),
    );
    browse(&report(module, "-p convert-arith-to-llvm", 0), |page| {
        page.shows(".gap", "30 constants replaced");
        page.shows(".cursor", "llvm.mul");
        page.keys("k");
        page.shows(".cursor", "func.func");
        page.keys("/(117 Enter");
        page.shows(".cursor", "llvm.mlir.constant(117");
        page.keys("Escape G");
        page.click(".gap", "30 constants replaced");
        page.keys("G");
        page.check("!one('.gap') && one('#code').textContent.includes('constant(117')");
    });
}

#[test]
fn a_long_line_is_compact_but_for_its_changes_until_the_cursor_is_on_it() {
    let attributes = Vec::from_iter((0..20).map(|at| format!("setting_{at} = {at}"))).join(", ");
    let module = format!(
        "func.func @f(%a: f32) -> f32 {{
           %0 = arith.negf %a : f32
           %1 = arith.negf %a : f32
           %2 = arith.addf %0, %1 {{{attributes}}} : f32
           return %2 : f32
         }}"
    );
    browse(&report(module, "-p cse", 0), |page| {
        for (keys, is_whole) in [("g", false), ("w", true), ("w", false), ("G k k k", true)] {
            page.keys(keys);
            let line = page.text("texts('.mark2:last-child .text')");
            assert_eq!(line.contains("setting_9"), is_whole, "{line}");
            assert!(line.contains("arith.addf %0, %0") && line.contains(": f32"), "{line}");
            assert_eq!(page.text("texts('.mark2 mark')"), "%1|%0");
        }
    });
}
