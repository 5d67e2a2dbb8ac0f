//! The report behaves as a web page should.

use super::browser::{Browser, browse};
use crate::desk_with;
use crate::support::Desk;

const SUM: &str = "func.func @Sum(%a: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %0 = arith.addi %a, %zero : i32
  %1 = arith.subi %0, %a : i32
  %2 = arith.muli %0, %0 : i32
  return %2 : i32
}
";

pub fn report(module: impl AsRef<[u8]>, options: &str, exit_code: i32) -> Desk {
    let desk = Desk::new();
    let input = desk.write("in.mlir", module);
    desk.passwalk(&format!("export {} {options} --to html -o out.html", input.display()))
        .exits(exit_code);
    desk
}

pub fn matmul_report() -> Desk {
    let desk = desk_with("matmul.mlir");
    desk.passwalk("export in.mlir --recipe cpu --to html -o out.html").exits(0);
    desk
}

/// Checks each key that scrolls, on a pane that has the focus and more than it can show.
#[track_caller]
pub fn keys_scroll(page: &mut Browser, pane: &str) {
    page.keys("Home");
    for keys in [["j", "k"], ["Down", "Up"], ["PageDown", "PageUp"], ["G", "g"], ["End", "Home"]] {
        for (key, comparison) in keys.into_iter().zip([">", "<"]) {
            page.keys(key);
            page.check(&format!("one('{pane}').scrollTop {comparison} 1 /* after {key} */"));
        }
    }
}

#[test]
fn the_ir_keeps_its_room_at_every_size() {
    let desk = desk_with("failed_lowering.mlir");
    desk.passwalk("export in.mlir --recipe debugging --to html -o out.html").exits(1);
    browse(&desk, |page| {
        // A note, a diagnostic and a lineage all compete with the IR.
        page.keys("Enter");
        for (width, height, zoom) in
            [(1400, 900, 2), (390, 844, 1), (844, 390, 1), (320, 568, 1), (1400, 900, 1)]
        {
            page.resize(width, height, zoom);
            let is_split = width / zoom > 1200;
            assert_eq!(page.text("one('[name=split]').ariaPressed"), is_split.to_string());
            for key in ["j", "%", "%"] {
                page.keys(key);
                page.check(
                    "box('#code').height > innerHeight * 0.37 && box('.cursor').width > 280",
                );
                page.check("box('.cursor').bottom > box('#code').top && box('.cursor').top < box('#code').bottom");
                page.check("document.documentElement.scrollWidth <= innerWidth");
                page.check(
                    "box('#lineage').bottom <= innerHeight + 1 && box('#lineage').height > 20",
                );
            }
            page.keys("k");
        }
        page.resize(390, 844, 1);
        page.keys("0");
        page.click("#chooser button", "›");
        page.shows("#about h2", "1 inline");
        page.shows("#step :checked", "inline");
    });
}

#[test]
fn the_address_and_the_history_name_the_step_the_view_and_the_op() {
    browse(&matmul_report(), |page| {
        page.reopen("#3");
        page.keys("l G k k Enter");
        let (address, cursor) = (page.text("location.hash"), page.text("texts('.cursor')"));
        let op = page.text("texts('.cursor .text')");
        assert!(address.starts_with("#4&op="), "{address}");
        page.click("#steps a", " 9");
        page.keys("?");
        page.traverse(-1);
        page.shows("#about h2", "9 ");
        page.check("one('.row') && document.title.includes(' 9 ')");
        page.traverse(-1);
        assert_eq!(page.text("location.hash, texts('.cursor')"), format!("{address}|{cursor}"));
        page.traverse(-1);
        page.shows(".step.selected", "  3");
        page.traverse(3);
        page.shows("#code h2", "Keys");

        page.run("location.hash = '#12'");
        page.wait_for("one('#about h2').textContent.startsWith('12 ') && one('.row')");
        for wrong in ["#999", "#-1", "#1.5", "#cse"] {
            page.run(&format!("location.hash = '{wrong}'"));
            page.wait_for(&format!("one('#status').textContent.includes('no step {wrong}.')"));
        }
        page.reopen(&address);
        assert_eq!(page.text("texts('.cursor .text')"), op);
        page.shows("#lineage", "Lineage");
    });
}

#[test]
fn search_marks_every_match_in_any_case_and_tells_of_a_miss() {
    browse(&report(SUM, "-p canonicalize,convert-arith-to-llvm", 0), |page| {
        for form in ["side by side", "unified"] {
            // Only the side before has this op, and the cursor starts after.
            page.keys("G /ARITH.SUBI Enter");
            assert_eq!(
                page.text("texts('.found'), texts('.cursor .found')"),
                "arith.subi|arith.subi",
                "{form}"
            );
            page.keys("/muli Enter");
            for (key, expected) in [
                ("n", "Match 2 of 2|%arg0, %arg0"),
                ("n", "Match 1 of 2|%0, %0"),
                ("N", "Match 2 of 2|%arg0, %arg0"),
            ] {
                page.keys(key);
                assert_eq!(
                    page.text(
                        "texts('#status'), one('.cursor').textContent.match(/muli (.*) :/)[1]"
                    ),
                    expected,
                    "{form}"
                );
            }
            page.keys("/@sum( Enter");
            page.shows(".cursor .found", "@Sum(");
            page.shows("#status", "Match 1 of 1");
            page.keys("Escape v");
            page.check("!one('.found')");
        }
        page.keys("/a.*i Enter");
        page.shows("#status", "No match here, or in any step.");
        page.keys("/llvm.mul Enter");
        page.click("#status a", "step 2");
        page.shows(".found", "llvm.mul");
    });
}

#[test]
fn keys_go_to_what_has_the_focus() {
    browse(&matmul_report(), |page| {
        page.run("one('[name=folds]').focus()");
        for (key, is_pressed) in [("Enter", "false"), ("Space", "true")] {
            page.keys(key);
            assert_eq!(
                page.text("one('[name=folds]').ariaPressed, texts('#lineage')"),
                format!("{is_pressed}|")
            );
        }
        page.keys("j Enter");
        page.shows("#lineage", "Lineage");
        page.run("all('.step')[4].focus()");
        page.keys("Tab Enter");
        page.shows(".step.selected", "  5");

        page.resize(1400, 900, 2);
        page.click("#buttons button", "help");
        keys_scroll(page, "#code");
        page.keys("? 0 /linalg.matmul Enter Enter Tab");
        page.check("document.activeElement.closest('#lineage')");
        keys_scroll(page, "#lineage");
    });
}

#[test]
fn an_input_that_does_not_parse_opens_on_its_source() {
    let module = SUM.replace("%1 = arith.subi %0,", "%1 = \"é😀\" %0,").replace('\n', "\r\n");
    let desk = report(format!("// A case.\n// -----\n{module}"), "--case 2 -p cse", 1);
    browse(&desk, |page| {
        assert_eq!(page.text("texts('.cursor .number'), texts('.cursor mark')"), "6   |%");
        page.shows("#code", "return %2 : i32");
        page.shows("#diagnostics .source", "in.mlir:6:");
        page.shows(".step.selected", "✗");
        page.keys("Escape l");
        page.shows("#code", "return %2 : i32");
    });
    browse(&report(b"ML\xefR\x0d\x00broken", "-p cse", 1), |page| page.shows("#code", "error: "));
}

#[test]
fn a_position_leads_to_its_line_of_a_source_that_has_no_weights_or_folders() {
    let rows = Vec::from_iter((10..40).map(|row| format!("    [{row}4242, {row}4243]")));
    let module = format!(
        "func.func @f(%a: tensor<30x2xi32>) -> tensor<30x2xi32> {{
           %0 = arith.constant dense<[\n{}]> : tensor<30x2xi32>
           %1 = arith.constant dense<\"0x{}\"> : tensor<30x2xi32> loc(\"/home/ada/net.py\":7:1)
           %2 = arith.addi %a, %0 : tensor<30x2xi32>
           %3 = arith.muli %1, %2 : tensor<30x2xi32>
           return %3 : tensor<30x2xi32>
         }}",
        rows.join(", // A row.\n"),
        "ABCD0123".repeat(60)
    );
    browse(&report(module, "-p convert-elementwise-to-linalg", 0), |page| {
        for link in ["#lineage h2 .source", "#lineage p .source"] {
            page.click(".cell.mark4, .cell.mark2:last-child", "linalg.generic");
            page.click(link, "in.mlir:34");
            page.shows(".cursor", "34  ");
            page.shows(".cursor", "%2 = arith.addi %a, %0");
            page.traverse(-1);
        }
        page.keys("e");
        let source = page.text("texts('#code')");
        assert!(source.contains("…/net.py") && source.contains("return %3"), "{source}");
        for secret in ["ada", "204242", "394243", &"ABCD0123".repeat(4)] {
            assert!(!source.contains(secret), "{secret} in {source}");
        }
    });
}

#[test]
fn every_sign_is_explained_and_what_is_cut_can_be_read_in_full() {
    let name = "encoder/block".repeat(10);
    let named = SUM.replace("%0, %0 : i32", &format!("%0, %0 : i32 loc(\"{name}\")"));
    browse(&report(named, "-p 'canonicalize{top-down=false},cse'", 0), |page| {
        assert_eq!(
            page.text("all('.text[title]').map((line) => line.title)"),
            format!("{name}|{name}")
        );
        page.check("all('.step .name')[1].title.includes('top-down=false')");
        page.keys("Enter");
        let signs = page.run("return all('.sign').filter((sign) => sign.textContent.trim()).map((sign) => sign.textContent + sign.title)");
        assert!(signs.as_array().unwrap().len() > 5, "{signs}");
        page.keys("?");
        let explained = page.run("return texts('.signs tr')");
        for sign in signs.as_array().unwrap() {
            assert!(explained.as_array().unwrap().contains(sign), "{sign} is not in {explained}");
        }
    });
    browse(&matmul_report(), |page| {
        page.keys("0 /linalg.matmul Enter Enter");
        let events = page.text("texts('#lineage p')");
        assert!(events.contains(" more"), "{events}");
        page.click("#lineage a", "open in full");
        assert_eq!(page.text("texts('#code p')"), events);
        page.click(".relative", "llvm.icmp");
        page.shows(".cursor", "llvm.icmp");
    });
}
