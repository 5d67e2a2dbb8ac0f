//! Writing lit tests, and updating them. The real tools judge each result.

use crate::lit::FOLDING;
use crate::support::lit::real_verdicts;
use crate::support::pty::Pty;
use crate::support::{Desk, PASSWALK, Ran};

const LOOPS: &str = "\
func.func @loops(%m: memref<4xf32, affine_map<(d0) -> (d0 + 1)>>, %n: index) -> (tensor<1x2xi32>, index) {
  %t = arith.constant dense<[[1, 2]]> : tensor<1x2xi32>
  %r:2 = scf.for %i = %n to %n step %n iter_args(%a = %n, %b = %n) -> (index, index) {
    scf.yield %b, %i : index, index
  }
  scf.for %i = %n to %r#0 step %n {
    %v = memref.load %m[%i] : memref<4xf32, affine_map<(d0) -> (d0 + 1)>>
    memref.store %v, %m[%n] : memref<4xf32, affine_map<(d0) -> (d0 + 1)>>
  }
  return %t, %r#1 : tensor<1x2xi32>, index
}
";

fn passes(desk: &Desk, name: &str) -> bool {
    real_verdicts(desk, &[desk.path(name)])[0]
}

#[test]
fn an_exported_test_names_no_value_and_catches_a_change() {
    let desk = Desk::new();
    desk.write("in.mlir", LOOPS);
    let named = regex::Regex::new(r"(?m)^// CHECK.*(%\w|#map)").unwrap();
    for step in 0..=2 {
        desk.passwalk(&format!(
            "export in.mlir -p cse,convert-scf-to-cf --step {step} --to lit-test -o t.mlir"
        ))
        .exits(0);
        let test = desk.read("t.mlir");
        assert!(passes(&desk, "t.mlir"), "{test}");
        assert!(!named.is_match(&test), "{test}");
        desk.write("t.mlir", test.replace("%v, %m[%n]", "%v, %m[%i]"));
        assert!(!passes(&desk, "t.mlir"), "{test}");
    }
}

#[test]
fn a_reduced_failure_becomes_a_test_that_expects_its_error() {
    let desk = Desk::new();
    desk.write("in.mlir", include_str!("../../samples/loop_yield.mlir"));
    desk.passwalk("reduce in.mlir -o small.mlir").exits(0);
    desk.passwalk("export small.mlir --to lit-test -o t.mlir").says("wrote t.mlir");
    let test = desk.read("t.mlir");
    assert!(test.contains("expected-error") && !test.contains("mlir_reproducer"), "{test}");
    assert!(passes(&desk, "t.mlir"), "{test}");
}

#[test]
fn an_update_is_shown_first_and_rewrites_only_what_fails() {
    let desk = Desk::new();
    for test in [FOLDING.into(), FOLDING.replace("// -----\n", "").replace('\n', "\r\n")] {
        desk.write("t.mlir", &test);
        let shown = desk
            .passwalk("export t.mlir --to lit-test --update")
            .exits(1)
            .says("nothing was written")
            .out;
        assert!(shown.contains("-// CHECK: arith.constant 4"), "{shown}");
        assert_eq!(desk.read("t.mlir"), test);
        desk.passwalk("export t.mlir --to lit-test --update --yes").exits(0);
        let updated = desk.read("t.mlir");
        assert!(passes(&desk, "t.mlir"), "{updated}");
        assert!(
            updated.contains("// CHECK-LABEL: func @kept")
                && updated.contains("// CHECK-LABEL: func @last")
        );
        desk.passwalk("export t.mlir --to lit-test --update").exits(0).says("passes as it is");
    }
}

#[test]
fn an_update_is_written_only_after_a_yes_at_a_terminal() {
    let (desk, update) = (Desk::new(), ["export", "t.mlir", "--to", "lit-test", "--update"]);
    let ask = || {
        desk.write("t.mlir", FOLDING);
        let mut pty = Pty::spawn(desk.command(PASSWALK).args(update), (120, 50));
        pty.shows("Write this change? [y/N]").shows("-// CHECK: arith.constant 4");
        pty
    };
    for refusal in ["\n", "n\n", "yesterday\n", "\x04"] {
        let status = ask().send(refusal).shows("nothing was written").child.wait().unwrap();
        assert_eq!((status.exit_code(), desk.read("t.mlir")), (1, FOLDING.into()), "{refusal:?}");
    }
    assert!(!ask().send("\x03").child.wait().unwrap().success());
    assert_eq!(desk.read("t.mlir"), FOLDING);
    for consent in ["y\n", " Yes \n"] {
        assert!(ask().send(consent).shows("wrote t.mlir").child.wait().unwrap().success());
        assert!(passes(&desk, "t.mlir"));
    }

    let (mut pty, edited) = (ask(), format!("{FOLDING}// An edit.\n"));
    desk.write("t.mlir", &edited);
    assert!(!pty.send("y\n").shows("has changed meanwhile").child.wait().unwrap().success());
    let piped = std::fs::File::open(desk.write("answer", "y\n")).unwrap();
    Ran::of(desk.command(PASSWALK).args(update).stdin(piped)).exits(1).says("--yes");
    assert_eq!(desk.read("t.mlir"), edited);
}

#[test]
fn a_diagnostic_that_comes_twice_on_a_line_is_expected_once() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    transform.debug.emit_remark_at %root, \"seen\" : !transform.any_op
    transform.debug.emit_remark_at %root, \"seen\" : !transform.any_op
    %loop = transform.cast %root : !transform.any_op to !transform.op<\"scf.for\">
    transform.yield
  }
}",
    );
    desk.passwalk("export in.mlir -p transform-interpreter --to lit-test -o test.mlir");
    assert_eq!(desk.read("test.mlir").matches("expected-remark").count(), 1);
    desk.passwalk("check test.mlir").exits(0);
}
