//! The corpus's own failing cases behave as its README says, headless and in the workbench.

use crate::corpus;
use crate::support::Desk;
use crate::support::screen::Screen;

const SIZES: [(u16, u16); 2] = [(80, 24), (200, 50)];

#[test]
fn leftover_casts_block_the_export() {
    let (desk, file) = (Desk::new(), corpus().join("cases/leftover_cast.mlir"));
    let passes = "cse,convert-func-to-llvm,convert-arith-to-llvm,canonicalize";
    let export = format!("export '{}' -p {passes} --to object -o out.o", file.display());
    desk.passwalk(&format!("steps '{}' -p {passes}", file.display())).exits(0);
    desk.passwalk(&format!("{export} --no-lower"))
        .exits(1)
        .says("'builtin.unrealized_conversion_cast' blocks the export: LLVM cannot take it (2 ops)")
        .says("'memref.load' blocks")
        .says("'math.erf' blocks");
    desk.passwalk(&export).exits(0);
    for size in SIZES {
        let mut screen = Screen::open(&file, passes, size);
        screen.press(&format!(
            "$ x 'as it is' enter object enter ctrl-u '{}' enter",
            desk.path("tui.o").display()
        ));
        screen
            .shows("3 errors")
            .is_on("unrealized_conversion_cast")
            .press("! ! !")
            .is_on("math.erf")
            .press("!")
            .is_on("memref.load");
    }
}

#[test]
fn bufferizing_fails_on_the_yield() {
    let file = corpus().join("cases/loop_yield.mlir");
    let passes =
        "cse,convert-elementwise-to-linalg,one-shot-bufferize{bufferize-function-boundaries}";
    let steps = Desk::new()
        .passwalk(&format!("steps '{}' -p '{passes}' --json", file.display()))
        .exits(1)
        .json();
    assert_eq!(steps["steps"][2]["status"], "failed");
    assert_eq!(steps["steps"][2]["diagnostics"][0]["op"], "scf.yield");
    for size in SIZES {
        Screen::open(&file, passes, size).press("f").shows("step 3 failed").is_on("scf.yield");
    }
}

#[test]
fn a_segfault_costs_one_step() {
    let file = corpus().join("cases/old_tosa_syntax.mlir");
    let steps = Desk::new()
        .passwalk(&format!("steps '{}' -p cse,canonicalize --json", file.display()))
        .exits(1)
        .json();
    assert_eq!(steps["steps"][1]["status"], "crashed");
    for size in SIZES {
        let mut screen = Screen::open(&file, "cse,canonicalize", size);
        screen
            .press("f")
            .shows("SIGSEGV")
            .shows("tosa.clamp")
            .press("t a symbol-dce enter")
            .shows("3 steps, 0 changed");
    }
}

#[test]
fn tensorflows_cases_behave_too() {
    let steps = |name: &str, passes: &str, code| {
        let file = corpus().join("cases").join(name);
        Desk::new().passwalk(&format!("steps '{}' {passes} --json", file.display())).exits(code)
    };
    assert_eq!(
        steps("tpu_cluster.mlir", "--recipe tpu-bridge", 0).json()["steps"]
            .as_array()
            .unwrap()
            .len(),
        57
    );
    steps("tpu_validate_segfault.mlir", "-p tf-tpu-validate-inputs", 1).says("SIGSEGV");
    let passes =
        "-p tfl-prepare-tf,tfl-legalize-tf,tfl-prepare-quantize,tfl-quantize,tfl-post-quantize";
    assert_eq!(steps("fake_quant_matmul.mlir", passes, 0).out.matches("\"warning\"").count(), 2);
}
