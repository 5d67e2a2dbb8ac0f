use crate::desk_with;
use crate::support::{Desk, Ran};

/// Exports `in.mlir`, links it with a C program, and returns what that prints.
pub fn run_from_c(desk: &Desk, export: &str, body: &str) -> String {
    desk.passwalk(&format!("export in.mlir {export}")).exits(0);
    desk.write("main.c", format!("#include <stdio.h>\n#include <stdlib.h>\n#include \"model.h\"\nint main(void) {{\n{body}\n}}\n"));
    let code = desk.path(export.rsplit(' ').next().unwrap());
    Ran::of(
        desk.command("cc")
            .args(["-std=c11", "-Wall", "-Werror", "main.c", "-o", "main"])
            .arg(code)
            .arg("-lm"),
    )
    .exits(0);
    Ran::of(&mut desk.command(desk.path("main"))).exits(0).out
}

pub fn numbers(printed: &str) -> Vec<f32> {
    printed.split_whitespace().map(|number| number.parse().unwrap()).collect()
}

#[test]
fn an_exported_matmul_gives_the_right_numbers_from_c() {
    let body = r#"
        float x[32], w[24], bias[3] = {0.5f, -1, 2};
        for (int i = 0; i < 32; i++) x[i] = i % 5 - 2;
        for (int i = 0; i < 24; i++) w[i] = i % 7 - 3;
        memref_2d_float a = {x, x, 0, {4, 8}, {8, 1}}, b = {w, w, 0, {8, 3}, {3, 1}}, out;
        memref_1d_float c = {bias, bias, 0, {3}, {1}};
        _mlir_ciface_dense(&out, &a, &b, &c);
        for (int i = 0; i < out.sizes[0] * out.sizes[1]; i++) printf("%f ", out.aligned[out.offset + i]);
        free(out.allocated);"#;
    let dot = |row: i32, column: i32| {
        (0..8).map(|k| ((row * 8 + k) % 5 - 2) * ((k * 3 + column) % 7 - 3)).sum::<i32>() as f32
    };
    let expected: Vec<f32> = (0..12)
        .map(|at| (dot(at / 3, at % 3) + [0.5, -1.0, 2.0][at as usize % 3]).max(0.0))
        .collect();
    assert!(expected.contains(&0.0) && expected.iter().any(|&value| value > 5.0));

    let desk = desk_with("matmul.mlir");
    let own_lowering = "convert-elementwise-to-linalg,one-shot-bufferize{bufferize-function-boundaries},llvm-request-c-wrappers";
    for export in [
        "--to object -o model.o",
        "--recipe cpu --no-lower --to shared-lib --cpu native -o model.so",
        &format!("-p '{own_lowering}' --to object -O0 -o model.o"),
    ] {
        assert_eq!(numbers(&run_from_c(&desk, export, body)), expected, "{export}");
    }
}

#[test]
fn the_cpu_recipe_lowers_tosa() {
    let desk = Desk::new();
    desk.write("in.mlir", r#"func.func @main(%x: tensor<2x2xf32>) -> (tensor<2x4xf32>, tensor<1x2xf32>) {
      %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
      %edges = tosa.const_shape {values = dense<[0, 0, 1, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
      %twice = tosa.add %x, %x : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
      %padded = tosa.pad %twice, %edges, %zero : (tensor<2x2xf32>, !tosa.shape<4>, tensor<1xf32>) -> tensor<2x4xf32>
      %half = tosa.sigmoid %padded : (tensor<2x4xf32>) -> tensor<2x4xf32>
      %sums = tosa.reduce_sum %x {axis = 0 : i32} : (tensor<2x2xf32>) -> tensor<1x2xf32>
      return %half, %sums : tensor<2x4xf32>, tensor<1x2xf32>
    }"#);
    let body = r#"
        float x[4] = {0, 1, -1, 2};
        memref_2d_float a = {x, x, 0, {2, 2}, {2, 1}};
        mlir_ciface_main_results out;
        _mlir_ciface_main(&out, &a);
        for (int i = 0; i < 8; i++) printf("%.3f ", out.result0.aligned[i]);
        for (int i = 0; i < 2; i++) printf("%.3f ", out.result1.aligned[i]);"#;
    assert_eq!(
        numbers(&run_from_c(&desk, "--to object -o model.o", body)),
        [0.5, 0.5, 0.881, 0.5, 0.5, 0.119, 0.982, 0.5, -1.0, 3.0]
    );
}

#[test]
fn the_cpu_recipe_lowers_affine_scf_vector_and_math() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        r#"func.func @mix(%m: memref<2x4xf32>, %n: i32) -> f32 {
      %c0 = arith.constant 0 : index
      %pad = arith.constant 0.0 : f32
      %copy = memref.alloc() : memref<2x4xf32>
      affine.for %i = 0 to 2 {
        affine.for %j = 0 to 4 {
          %v = affine.load %m[%i, %j] : memref<2x4xf32>
          %root = math.sqrt %v : f32
          affine.store %root, %copy[%i, 3 - %j] : memref<2x4xf32>
        }
      }
      %all = vector.transfer_read %copy[%c0, %c0], %pad : memref<2x4xf32>, vector<2x4xf32>
      memref.dealloc %copy : memref<2x4xf32>
      %sum = vector.multi_reduction <add>, %all, %pad [0, 1] : vector<2x4xf32> to f32
      %two = arith.constant 2 : i32
      %up = arith.ceildivsi %n, %two : i32
      %cube = math.ipowi %two, %up : i32
      %is_eight = arith.cmpi ugt, %cube, %n : i32
      %result = scf.if %is_eight -> f32 {
        %one = math.erf %sum : f32
        %more = arith.addf %sum, %one : f32
        scf.yield %more : f32
      } else {
        scf.yield %sum : f32
      }
      return %result : f32
    }"#,
    );
    let body = r#"
        float x[8] = {0, 1, 4, 9, 16, 25, 36, 49};
        memref_2d_float a = {x, x, 0, {2, 4}, {4, 1}};
        printf("%f %f", _mlir_ciface_mix(&a, 5), _mlir_ciface_mix(&a, 4));"#;
    assert_eq!(
        numbers(&run_from_c(&desk, "--recipe cpu --no-lower --to shared-lib -o model.so", body)),
        [29.0, 28.0]
    );
}

#[test]
fn the_target_can_be_chosen() {
    let desk = desk_with("matmul.mlir");
    let export = |rest: &str| desk.passwalk(&format!("export in.mlir {rest}"));
    assert!(
        export("--to asm --target aarch64-linux-gnu --cpu cortex-a72 -o -")
            .exits(0)
            .out
            .contains("fmul")
    );
    assert!(
        export("--to llvm-ir --target riscv64-linux-gnu -o -")
            .exits(0)
            .out
            .contains("target triple = \"riscv64-unknown-linux-gnu\"")
    );
    export("--to shared-lib --target aarch64-linux-gnu -o arm.so").exits(0);
    // ET_DYN, for EM_AARCH64.
    assert_eq!(std::fs::read(desk.path("arm.so")).unwrap()[16..20], [3, 0, 183, 0]);
    export("--to asm --target pdp11 -o -").exits(2).says("no back end for the triple 'pdp11'");
    export("--to asm --cpu z80 -o -").exits(2).says("knows no CPU 'z80'");
}

#[test]
fn any_step_can_be_saved_and_read_by_mlir_opt() {
    let desk = desk_with("cleanup.mlir");
    let expected = desk.passwalk("run in.mlir --step 2").out;
    for (format, flag) in [("mlir", ""), ("bytecode", ""), ("reproducer", "--run-reproducer")] {
        desk.passwalk(&format!("export in.mlir --step 2 --to {format} -o out")).exits(0);
        assert_eq!(desk.mlir_opt(&format!("out {flag}")).exits(0).out, expected, "{format}");
    }
}

#[test]
fn the_reproducer_of_a_failure_fails() {
    let desk = desk_with("loop_yield.mlir");
    desk.passwalk("export in.mlir --to reproducer -o out.mlir").exits(1).says("wrote out.mlir");
    desk.mlir_opt("out.mlir --run-reproducer")
        .exits(1)
        .says("out.mlir:8:5: error: Yield operand #0");
    let desk = desk_with("old_tosa_syntax.mlir");
    desk.passwalk("export in.mlir --to reproducer -o out.mlir").exits(1);
    desk.passwalk("run out.mlir").exits(1).says("SIGSEGV");
}

#[test]
fn a_blocked_export_lists_its_ops_and_keeps_the_old_file() {
    let desk = desk_with("leftover_cast.mlir");
    desk.write("out.ll", "earlier");
    desk.passwalk("export in.mlir --no-lower --to llvm-ir -o out.ll")
        .exits(1)
        .says("step 5 (export llvm-ir) failed")
        .says("in.mlir:5:8: error: 'math.erf' blocks");
    assert_eq!(desk.read("out.ll"), "earlier");
}

#[test]
fn inputs_and_other_peoples_headers_are_never_replaced() {
    let desk = desk_with("matmul.mlir");
    let original = desk.read("in.mlir");
    std::os::unix::fs::symlink("in.mlir", desk.path("link")).unwrap();
    desk.write("mine.toml", "passes = 'cse'");
    for output in ["in.mlir", "./tmp/../in.mlir", "link", "mine.toml"] {
        desk.passwalk(&format!("export in.mlir --recipe mine.toml --to mlir -o {output}"))
            .exits(2)
            .says("never writes over");
    }
    desk.write("model.h", "// mine");
    desk.passwalk("export in.mlir --to object -o model.o")
        .exits(2)
        .says("which passwalk did not write");
    desk.passwalk("export in.mlir --to object -o model.o --header nowhere/model.h")
        .exits(2)
        .says("folder does not exist");
    assert!(!desk.path("model.o").exists());
    assert_eq!([desk.read("in.mlir"), desk.read("model.h")], [original, "// mine".into()]);
}

#[test]
fn a_name_cannot_inject_code_into_the_header() {
    let desk = Desk::new();
    desk.write("in.mlir", "func.func @\"a*/\\0A#error b\"(%x: i32) -> i1 {\n%y = arith.trunci %x : i32 to i1\nreturn %y : i1\n}");
    assert_eq!(
        run_from_c(
            &desk,
            "--to object -o model.o",
            r#"printf("%d", _mlir_ciface_a____error_b(6));"#
        ),
        "0"
    );
}
