//! The numbers and the interface of code for a CPU.

#[path = "../c_caller/mod.rs"]
mod c_caller;

use crate::export::{numbers, run_from_c};
use crate::support::Desk;
use crate::support::screen::Screen;
use crate::workbench::LARGE;

/// Calls `@main` of `in.mlir` on one vector of floats, and returns the one vector that it gives.
fn call(module: &str, input: &[f32]) -> Vec<f32> {
    let desk = Desk::new();
    desk.write("in.mlir", module);
    let list = format!("{input:?}").replace(['[', ']'], "");
    let body = format!(
        r#"float x[] = {{{list}}};
        memref_1d_float in = {{x, x, 0, {{{}}}, {{1}}}}, out;
        _mlir_ciface_main(&out, &in);
        for (int i = 0; i < out.sizes[0]; i++) printf("%.4f ", out.aligned[out.offset + i]);
        free(out.allocated);"#,
        input.len()
    );
    numbers(&run_from_c(&desk, "--to object -o model.o", &body))
}

fn round_trip(quantized: &str) -> String {
    format!(
        "!real = tensor<2x3xf32>
         !q = tensor<2x3x!quant.uniform<{quantized}>>
         func.func @main(%x: tensor<6xf32>) -> tensor<6xf32> {{
           %0 = tensor.expand_shape %x [[0, 1]] output_shape [2, 3] : tensor<6xf32> into !real
           %1 = quant.qcast %0 : !real to !q
           %2 = quant.dcast %1 : !q to !real
           %3 = tensor.collapse_shape %2 [[0, 1]] : !real into tensor<6xf32>
           return %3 : tensor<6xf32>
         }}"
    )
}

#[test]
fn quant_casts_round_to_nearest_and_clamp() {
    let input = [0.4, 0.9, -0.9, 1.6, 200.0, -200.0];
    for (quantized, expected) in [
        ("i8:f32, 1.0", [0.0, 1.0, -1.0, 2.0, 127.0, -128.0]),
        ("i8<-127:127>:f32, 1.0", [0.0, 1.0, -1.0, 2.0, 127.0, -127.0]),
        ("u8:f32, 0.5:200", [0.5, 1.0, -1.0, 1.5, 27.5, -100.0]),
        ("i4:f32, 0.25:-2", [0.5, 1.0, -1.0, 1.5, 2.25, -1.5]),
        ("i32:f32, 0.125", [0.375, 0.875, -0.875, 1.625, 200.0, -200.0]),
        ("i8:f32:1, {1.0, 0.5:3, 2.0}", [0.0, 1.0, 0.0, 2.0, 62.0, -200.0]),
        ("u8:f32:{0:1, 1:3}, {{0.25:1}, {4.0:10}}", [0.5, 1.0, -0.25, 0.0, 200.0, -40.0]),
    ] {
        assert_eq!(call(&round_trip(quantized), &input), expected, "{quantized}");
    }
}

#[test]
fn diverge_blames_the_passes_that_get_quant_casts_wrong() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "!q = tensor<?x!quant.uniform<u8:f32, 0.01:200>>
         func.func @main(%x: tensor<8xf32>) -> (!q, tensor<?xf32>) {
           %any = tensor.cast %x : tensor<8xf32> to tensor<?xf32>
           %0 = quant.qcast %any : tensor<?xf32> to !q
           %1 = quant.dcast %0 : !q to tensor<?xf32>
           return %0, %1 : !q, tensor<?xf32>
         }",
    );
    for (pipeline, pass) in
        [("canonicalize", "canonicalize"), ("func.func(lower-quant-ops)", "lower-quant-ops")]
    {
        let said = desk.passwalk(&format!("diverge in.mlir -p '{pipeline}' --random 2")).out;
        assert!(said.contains(&format!("first change at step 1 ({pass})")), "{said}");
    }
    let right = "passwalk-lower-quant-casts,passwalk-strip-quant-types,canonicalize";
    let said = desk.passwalk(&format!("diverge in.mlir -p {right} --random 2")).exits(0).out;
    assert!(said.contains("step 2 (passwalk-strip-quant-types): the same"), "{said}");
}

#[test]
fn c_owns_each_result_and_needs_no_runtime_library() {
    c_caller::check("", "cc", None);
}

#[test]
fn a_wrapper_that_the_pipeline_made_also_separates_results() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "func.func @same(%x: memref<f32>) -> memref<f32> attributes {llvm.emit_c_interface} {
           return %x : memref<f32>
         }",
    );
    let body = r#"float x = 3;
        memref_0d_float in = {&x, &x, 0}, out;
        _mlir_ciface_same(&out, &in);
        x = 4;
        printf("%g", *out.aligned);
        free(out.allocated);"#;
    assert_eq!(run_from_c(&desk, "--to object -o model.o", body), "3");
}

#[test]
fn a_triple_gets_its_floats_and_its_index_width() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "func.func @square(%x: f32) -> f32 {
           %0 = arith.mulf %x, %x : f32
           return %0 : f32
         }
         func.func @buffer(%n: index) -> memref<?xf32> {
           %0 = memref.alloc(%n) : memref<?xf32>
           return %0 : memref<?xf32>
         }",
    );
    let export = |flags: &str| desk.passwalk(&format!("export in.mlir {flags}")).exits(0).out;
    for (triple, instruction) in [
        ("arm-linux-gnueabihf", "vmul.f32\ts0, s0, s0"),
        ("thumbv7em-none-eabihf", "vmul.f32\ts0, s0, s0"),
        ("arm-linux-gnueabi", "__aeabi_fmul"),
        ("riscv64-linux-gnu", "fmul.s\tfa0, fa0, fa0"),
    ] {
        assert!(
            export(&format!("--to asm --target {triple} -o -")).contains(instruction),
            "{triple}"
        );
    }
    // A pipeline of the user's keeps its index width, and the header follows it.
    for (passes, index) in
        [("", "int32_t"), ("--recipe cpu", "int32_t"), ("-p convert-to-llvm", "int64_t")]
    {
        let flags = format!("{passes} --target powerpc-linux-gnu");
        assert!(export(&format!("{flags} --to llvm-ir -o -")).contains("declare ptr @malloc(i32"));
        export(&format!("{flags} --to object -o model.o"));
        let header = desk.read("model.h");
        assert!(header.contains(&format!("{index} sizes[1];")), "{header}");
        assert!(header.contains(&format!("{index} arg0")), "{header}");
    }
}

#[test]
fn the_header_has_the_models_names() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        r#"!t = tensor<1xf32>
        func.func @main(%a: !t {onnx.name = "in:0"}, %b: !t {onnx.name = "in/0"}, %c: !t {onnx.name = "int"},
                        %d: !t {onnx.name = "*/\0A#error"})
            -> (!t {onnx.name = "class scores"}, !t {onnx.name = "result0"}) {
          %0 = arith.subf %a, %b : !t
          return %0, %c : !t, !t
        }"#,
    );
    let body = r#"float x = 5, y = 3;
        memref_1d_float a = {&x, &x, 0, {1}, {1}}, b = {&y, &y, 0, {1}, {1}};
        mlir_ciface_main_results out;
        _mlir_ciface_main(&out, &a, &b, &b, &b);
        printf("%g %g %g", *out.class_scores.aligned, *out.result0.aligned, *out.result0_2.aligned);"#;
    assert_eq!(run_from_c(&desk, "--to object -o model.o", body), "2 2 3");
    let header = desk.read("model.h");
    for parameter in [r#"*in_0 /* "in:0", memref<1xf32> */"#, r#"*in_0_2 /* "in/0""#, "*int_ "] {
        assert!(header.contains(parameter), "{header}");
    }
}

/// A function from six floats to as many as the last op gives, which is named `%y`.
fn stablehlo(ops: &str, length: usize) -> String {
    format!(
        "!x = tensor<6xf32>\n!s = tensor<f32>\n!y = tensor<{length}xf32>
         func.func @main(%x: !x) -> !y {{\n{ops}\nreturn %y : !y\n}}"
    )
}

const ADD: &str =
    "({ ^bb0(%a: !s, %b: !s): %c = stablehlo.add %a, %b : !s stablehlo.return %c : !s })";

#[test]
fn stablehlo_keeps_its_meaning_at_the_edges() {
    let input = [3.0, 1.0, 3.0, 2.0, 1.0, 3.0];
    let running_total = |padding: &str| {
        format!(
            r#"%zero = stablehlo.constant dense<0.0> : !s
            %y = "stablehlo.reduce_window"(%x, %zero) <{{padding = dense<[{padding}]> : tensor<1x2xi64>,
                window_dimensions = array<i64: 6>}}> {ADD} : (!x, !s) -> !y"#
        )
    };
    let scatter = format!(
        r#"%at = stablehlo.constant dense<[[0], [5], [-1], [0], [99999999], [4]]> : tensor<6x1xi32>
        %two = stablehlo.broadcast_in_dim %x, dims = [0] : (!x) -> tensor<6x2xf32>
        %y = "stablehlo.scatter"(%x, %at, %two) <{{scatter_dimension_numbers = #stablehlo.scatter<
            update_window_dims = [1], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}>
            {ADD} : (!x, tensor<6x1xi32>, tensor<6x2xf32>) -> !y"#
    );
    let gather = r#"%at = stablehlo.constant dense<[[-7], [3], [99999999]]> : tensor<3x1xi32>
        %y = "stablehlo.gather"(%x, %at) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0],
            start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1>}>
            : (!x, tensor<3x1xi32>) -> !y"#;
    let argsort = r#"%at = stablehlo.iota dim = 0 : !x
        %sorted, %y = "stablehlo.sort"(%x, %at) <{dimension = 0 : i64, is_stable = true}> ({
          ^bb0(%a: !s, %b: !s, %i: !s, %j: !s):
            %less = stablehlo.compare LT, %a, %b : (!s, !s) -> tensor<i1>
            stablehlo.return %less : tensor<i1>
        }) : (!x, !x) -> (!x, !y)"#;
    let top_k = "%fifty = stablehlo.constant dense<50.0> : !x
        %large = stablehlo.multiply %x, %fifty : !x
        %bytes = stablehlo.convert %large : (!x) -> tensor<6xui8>
        %top, %at = stablehlo.custom_call @mhlo.topk(%bytes) {mhlo.attributes = {k = 4 : i64, largest = true}}
            : (tensor<6xui8>) -> (tensor<4xui8>, tensor<4xi32>)
        %y = stablehlo.convert %at : (tensor<4xi32>) -> !y";
    let fourier =
        "%bins = stablehlo.fft %x, type = RFFT, length = [6] : (!x) -> tensor<4xcomplex<f32>>
        %power = stablehlo.multiply %bins, %bins : tensor<4xcomplex<f32>>
        %y = stablehlo.fft %power, type = IRFFT, length = [6] : (tensor<4xcomplex<f32>>) -> !y";
    let circular = (0..6).map(|n| (0..6).map(|k| input[k] * input[(n + 6 - k) % 6]).sum());
    let quantized = "%twice = stablehlo.add %x, %x : !x
        %q = quant.qcast %twice : !x to tensor<6x!quant.uniform<i8<-1:1>:f32, 3.0>>
        %y = quant.dcast %q : tensor<6x!quant.uniform<i8<-1:1>:f32, 3.0>> to !y";
    let cases: [(&str, Vec<f32>); 8] = [
        (&running_total("[5, 0]"), vec![3.0, 4.0, 7.0, 9.0, 10.0, 13.0]),
        (&running_total("[0, 5]"), vec![13.0, 10.0, 9.0, 6.0, 4.0, 3.0]),
        (&scatter, vec![8.0, 6.0, 3.0, 2.0, 4.0, 6.0]),
        (gather, vec![3.0, 2.0, 3.0]),
        (argsort, vec![1.0, 4.0, 3.0, 0.0, 2.0, 5.0]),
        (top_k, vec![0.0, 2.0, 5.0, 3.0]),
        (fourier, circular.collect()),
        (quantized, vec![3.0; 6]),
    ];
    for (ops, expected) in cases {
        assert_eq!(call(&stablehlo(ops, expected.len()), &input), expected, "{ops}");
    }
}

#[test]
fn the_workbench_lowers_for_the_chosen_target_as_the_command_line_does() {
    let desk = crate::desk_with("matmul.mlir");
    let mut screen = Screen::open(&desk.path("in.mlir"), "@cpu", LARGE);
    for (triple, index) in [("arm-linux-gnueabihf", "int32_t"), ("riscv64-linux-gnu", "int64_t")] {
        let path = desk.path(&format!("{index}.o"));
        screen.press(&format!("$ x target enter ctrl-u '{triple}' enter object enter"));
        screen.press(&format!("ctrl-u '{}' enter", path.display())).shows("wrote");
        desk.passwalk(&format!(
            "export in.mlir --recipe cpu --target {triple} --to object -o cli.o"
        ))
        .exits(0);
        assert!(std::fs::read(path).unwrap() == std::fs::read(desk.path("cli.o")).unwrap());
        assert!(desk.read(&format!("{index}.h")).contains(&format!("{index} offset;")));
    }
}
