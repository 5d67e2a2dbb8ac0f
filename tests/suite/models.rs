//! Importing, exporting and running models.

use passwalk::eval::npy;
use passwalk::numerics::{Element, Tensor};

use crate::support::Desk;
use crate::{desk_with, sample};

fn desk_with_graph() -> Desk {
    let desk = Desk::new();
    desk.write("dense.pbtxt", std::fs::read(sample("tensorflow/dense.pbtxt")).unwrap());
    desk.write("x.npy", floats(&[2, 2], &[1.0, 2.0, -1.0, -0.5]));
    desk
}

fn floats(shape: &[u64], values: &[f32]) -> Vec<u8> {
    let data = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    npy::bytes(&Tensor { shape: shape.into(), element: Element::of_mlir("f32").unwrap(), data })
}

#[track_caller]
fn expect_dense_layer(desk: &Desk, words: &str) {
    let ran = desk.passwalk(&format!("eval {words} --input x.npy -o y.npy")).exits(0);
    assert!(!ran.err.contains("error"), "{}", ran.err);
    let result = npy::read(&desk.path("y.npy")).unwrap();
    assert_eq!(
        result,
        npy::parse(&floats(&[2, 3], &[5.0, 0.0, 0.0, 0.0, 1.0, 1.0])).unwrap(),
        "{words}"
    );
}

#[test]
fn every_runtime_gives_the_right_numbers() {
    let desk = desk_with_graph();
    for recipe in ["", "--recipe tpu", "--recipe tflite", "--recipe cpu", "--recipe cpu --step 60"]
    {
        expect_dense_layer(&desk, &format!("dense.pbtxt {recipe}"));
    }
}

#[test]
fn exported_models_open_again_and_give_the_same_numbers() {
    let desk = desk_with_graph();
    // The TFLite model keeps its dynamic batch.
    for (options, file) in [
        ("tflite", "m.tflite"),
        ("graphdef", "m.pb"),
        ("stablehlo --input-shape x=2x2 --target-version 1.0.0", "m.bc"),
    ] {
        desk.passwalk(&format!("export dense.pbtxt --to {options} -o {file}")).exits(0);
        expect_dense_layer(&desk, file);
    }
    assert!(
        String::from_utf8_lossy(&std::fs::read(desk.path("m.bc")).unwrap())
            .contains("StableHLO_v1.0.0")
    );
    assert!(
        desk.passwalk("export dense.pbtxt --to hlo-text -o -")
            .exits(0)
            .out
            .starts_with("HloModule")
    );
    desk.passwalk("export dense.pbtxt --to stablehlo --target-version 0.1.0 -o m.bc")
        .exits(1)
        .says("0.1.0");
}

#[test]
fn plain_mlir_runs_natively() {
    let desk = desk_with("matmul.mlir");
    desk.write("x.npy", floats(&[4, 8], &[1.0; 32]));
    desk.write("w.npy", floats(&[8, 3], &[0.5; 24]));
    desk.write("b.npy", floats(&[3], &[1.0, -9.0, 0.0]));
    desk.passwalk("eval in.mlir --input x.npy w.npy b.npy -o y.npy").exits(0);
    assert_eq!(
        std::fs::read(desk.path("y.npy")).unwrap(),
        floats(&[4, 3], &[5.0, 0.0, 4.0].repeat(4))
    );
    desk.passwalk("eval in.mlir --input x.npy -o y.npy").exits(2).says("takes 3 inputs");
    desk.passwalk("eval in.mlir --input x.npy w.npy b.npy -o b.npy")
        .exits(2)
        .says("never writes over");
}

#[test]
fn a_wrong_input_is_refused_with_both_types() {
    let desk = desk_with_graph();
    desk.write("wide.npy", floats(&[1, 3], &[0.0; 3]));
    desk.passwalk("eval dense.pbtxt --input wide.npy -o y.npy")
        .exits(2)
        .says("x is tensor<?x2xf32>")
        .says("tensor<1x3xf32>");
    desk.write(
        "double.npy",
        npy::bytes(&Tensor {
            shape: vec![1, 2],
            element: Element::of_mlir("f64").unwrap(),
            data: vec![0; 16],
        }),
    );
    desk.passwalk("eval dense.pbtxt --input double.npy -o y.npy")
        .exits(2)
        .says("xf32>, but double.npy holds tensor<1x2xf64>");
    desk.passwalk("eval dense.pbtxt --input dense.pbtxt -o y.npy").exits(2).says("not a .npy file");
}

#[test]
fn any_order_of_a_npy_file_reads_the_same() {
    let clean = floats(&[2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    let header = String::from_utf8_lossy(&clean[10..clean.len() - 24])
        .replace("False", "True ")
        .replace("<f4", ">f4");
    let columns: Vec<u8> =
        [1f32, 4.0, 2.0, 5.0, 3.0, 6.0].iter().flat_map(|value| value.to_be_bytes()).collect();
    assert_eq!(
        npy::parse(&[&clean[..10], header.as_bytes(), &columns].concat()).unwrap(),
        npy::parse(&clean).unwrap()
    );
}

#[test]
fn inputs_outputs_and_shapes_are_taken_or_chosen() {
    let desk = desk_with_graph();
    let run = |flags: &str| desk.passwalk(&format!("run dense.pbtxt {flags}"));
    run("")
        .exits(0)
        .says("placeholders as inputs: x")
        .says("unused results as outputs: dense/relu");
    let cut = run("--outputs dense/product --input-shape 7x2").exits(0).out;
    assert!(cut.contains("@main(%arg0: tensor<7x2xf32>)") && !cut.contains("tf.Relu"), "{cut}");
    assert!(!run("--inputs dense/product").exits(0).out.contains("tf.MatMul"));
    run("--outputs relu")
        .exits(2)
        .says("Did you mean 'dense/relu'? There are: x, dense/weights, dense/product, dense/relu");
    run("--input-shape y=1x2").exits(2).says("There are: x");
    run("--signature serve").exits(2).says("only to a SavedModel");
}

#[test]
fn a_file_that_is_no_use_gets_one_message() {
    let desk = desk_with_graph();
    for (name, bytes, expected) in [
        (
            "model.pb",
            &b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"[..],
            "run `git lfs pull`",
        ),
        ("model.h5", b"\x89HDF\r\n\x1a\n", "is a Keras model"),
        ("model.keras", b"PK\x03\x04", "model.export"),
        ("model.onnx", b"\x08\x07\x12\x07pytorch", "is an ONNX model"),
        ("model.tflite", b"", "not a TFLite model"),
        ("saved/saved_model.pb", b"\x08\x01 VarHandleOp", "without its variables"),
    ] {
        desk.write(name, bytes);
        assert_eq!(
            desk.passwalk(&format!("steps {name}")).exits(2).says(expected).err.lines().count(),
            1
        );
    }
    for (format, file) in
        [("tflite", "cut.tflite"), ("graphdef", "cut.pb"), ("stablehlo", "cut.bc")]
    {
        desk.passwalk(&format!("export dense.pbtxt --to {format} -o {file}")).exits(0);
        let whole = std::fs::read(desk.path(file)).unwrap();
        desk.write(file, &whole[..whole.len() * 2 / 3]);
        assert_eq!(
            desk.passwalk(&format!("run {file}"))
                .exits(1)
                .says("cut short or corrupt")
                .err
                .matches("error:")
                .count(),
            1,
            "{file}"
        );
    }
}

#[test]
fn an_imported_onnx_model_runs_on_the_cpu() {
    let (desk, tensor) = (Desk::new(), "!torch.vtensor<[?,2],f32>");
    let body = format!(
        "%0 = torch.operator \"onnx.Relu\"(%x) : ({tensor}) -> {tensor}
        %1 = torch.operator \"onnx.Mul\"(%0, %x) : ({tensor}, {tensor}) -> {tensor}
        return %1 : {tensor}"
    );
    let versions = "attributes {torch.onnx_meta.ir_version = 8 : si64, torch.onnx_meta.opset_version = 17 : si64}";
    desk.write(
        "in.mlir",
        format!("func.func @net(%x: {tensor}) -> {tensor} {versions} {{\n{body}\n}}"),
    );
    desk.write("x.npy", floats(&[2, 2], &[1.0, -2.0, 3.0, 0.5]));
    desk.passwalk("eval in.mlir --input x.npy -o y.npy").exits(0);
    assert_eq!(*npy::read(&desk.path("y.npy")).unwrap().singles(), [1.0, 0.0, 9.0, 0.25]);
    let scalar = passwalk::numerics::TensorType::parse("!torch.vtensor<[],si64>");
    assert_eq!(scalar.unwrap().to_string(), "tensor<i64>");
}

#[test]
fn a_reshape_with_two_unknown_sizes_runs_on_the_cpu() {
    let desk = Desk::new();
    let text = "func.func @main(%x: tensor<?xf32>, %like: tensor<?x?xf32>) -> tensor<?x?xf32> {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %m = tensor.dim %like, %c0 : tensor<?x?xf32>
        %n = tensor.dim %like, %c1 : tensor<?x?xf32>
        %0 = tensor.expand_shape %x [[0, 1]] output_shape [%m, %n] : tensor<?xf32> into tensor<?x?xf32>
        %1 = arith.addf %0, %like : tensor<?x?xf32>
        return %1 : tensor<?x?xf32>
    }";
    desk.write("in.mlir", text);
    desk.write("x.npy", floats(&[4], &[1.0, 2.0, 3.0, 4.0]));
    desk.write("like.npy", floats(&[2, 2], &[10.0, 20.0, 30.0, 40.0]));
    desk.passwalk("eval in.mlir --input x.npy like.npy -o y.npy").exits(0);
    assert_eq!(*npy::read(&desk.path("y.npy")).unwrap().singles(), [11.0, 22.0, 33.0, 44.0]);
}
