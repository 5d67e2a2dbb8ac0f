//! Running models: names, unknown sizes, signatures and LiteRT's process.

use std::collections::BTreeMap;
use std::io::Read;

use passwalk::eval::npy;
use passwalk::numerics::{Element, Tensor};

use crate::support::{Desk, PASSWALK, Ran, wait_until};

/// Two signatures as an importer leaves them. The inputs of the first are not in the order of their names.
const SIGNATURES: &str = r#"module attributes {tf_saved_model.semantics} {
  func.func @serving_default(%b: tensor<?x2xf32> {tf_saved_model.index_path = ["b"]}, %a: tensor<?x2xf32> {tf_saved_model.index_path = ["a"]})
      -> (tensor<?x2xf32> {tf_saved_model.index_path = ["gap"]}, tensor<?x2xf32> {tf_saved_model.index_path = ["again"]}, tensor<?x2xf32> {tf_saved_model.index_path = ["echo"]})
      attributes {tf.entry_function = {inputs = "b:0,a:0", outputs = "y:0,y:1,y:2"}, tf_saved_model.exported_names = ["serving_default"]} {
    %gap = tfl.sub %a, %b {fused_activation_function = "NONE"} : tensor<?x2xf32>
    return %gap, %gap, %a : tensor<?x2xf32>, tensor<?x2xf32>, tensor<?x2xf32>
  }
  func.func @positives(%x: tensor<4xf32> {tf_saved_model.index_path = ["x"]}) -> (tensor<?x1xi64> {tf_saved_model.index_path = ["places"]})
      attributes {tf.entry_function = {inputs = "x:0", outputs = "z:0"}, tf_saved_model.exported_names = ["positives"]} {
    %zero = arith.constant dense<0.0> : tensor<f32>
    %double = tfl.add %x, %x {fused_activation_function = "NONE"} : tensor<4xf32>
    %above = "tfl.greater"(%double, %zero) : (tensor<4xf32>, tensor<f32>) -> tensor<4xi1>
    %places = "tfl.where"(%above) : (tensor<4xi1>) -> tensor<?x1xi64>
    return %places : tensor<?x1xi64>
  }
}"#;

/// Doubles its input three times.
const LOOP: &str = r#"func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %zero = arith.constant dense<0> : tensor<i32>
  %all:2 = "tfl.while"(%zero, %x) ({
  ^bb0(%counter: tensor<i32>, %y: tensor<1x2xf32>):
    %go = func.call @test(%counter, %y) : (tensor<i32>, tensor<1x2xf32>) -> tensor<i1>
    "tfl.yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%counter: tensor<i32>, %y: tensor<1x2xf32>):
    %next:2 = func.call @body(%counter, %y) : (tensor<i32>, tensor<1x2xf32>) -> (tensor<i32>, tensor<1x2xf32>)
    "tfl.yield"(%next#0, %next#1) : (tensor<i32>, tensor<1x2xf32>) -> ()
  }) : (tensor<i32>, tensor<1x2xf32>) -> (tensor<i32>, tensor<1x2xf32>)
  return %all#1 : tensor<1x2xf32>
}
func.func private @test(%counter: tensor<i32>, %y: tensor<1x2xf32>) -> tensor<i1> {
  %limit = arith.constant dense<3> : tensor<i32>
  %go = tfl.less(%counter, %limit) : (tensor<i32>, tensor<i32>) -> tensor<i1>
  return %go : tensor<i1>
}
func.func private @body(%counter: tensor<i32>, %y: tensor<1x2xf32>) -> (tensor<i32>, tensor<1x2xf32>) {
  %one = arith.constant dense<1> : tensor<i32>
  %next = tfl.add %counter, %one {fused_activation_function = "NONE"} : tensor<i32>
  %double = tfl.add %y, %y {fused_activation_function = "NONE"} : tensor<1x2xf32>
  return %next, %double : tensor<i32>, tensor<1x2xf32>
}"#;

fn floats(shape: &[u64], values: &[f64]) -> Tensor {
    Tensor::of_values(shape.into(), Element::SINGLE, values.iter().copied())
}

fn save(desk: &Desk, file: &str, arrays: &[(&str, Tensor)]) {
    desk.write(file, npy::archive(arrays.iter().map(|(name, array)| (*name, array))).unwrap());
}

fn results(desk: &Desk, words: &str) -> BTreeMap<String, Vec<f64>> {
    desk.passwalk(&format!("eval {words} -o y.npz")).exits(0);
    let mut archive =
        zip::ZipArchive::new(std::fs::File::open(desk.path("y.npz")).unwrap()).unwrap();
    let length = archive.len();
    let array = |at: usize| {
        let (mut member, mut bytes) = (archive.by_index(at).unwrap(), Vec::new());
        member.read_to_end(&mut bytes).unwrap();
        let name = member.name().unwrap().trim_end_matches(".npy").to_owned();
        (name, npy::parse(&bytes).unwrap().values().collect())
    };
    (0..length).map(array).collect()
}

fn two_signatures() -> Desk {
    let desk = Desk::new();
    desk.write("in.mlir", SIGNATURES);
    let (a, b) =
        (floats(&[3, 2], &[9., 8., 7., 6., 5., 4.]), floats(&[3, 2], &[1., 1., 2., 2., 3., 3.]));
    for (name, array) in [("first", &a), ("second", &b), ("a", &a), ("b", &b)] {
        desk.write(&format!("{name}.npy"), npy::bytes(array));
    }
    save(&desk, "both.npz", &[("labels", b.clone()), ("a", a.clone()), ("b", b.clone())]);
    save(&desk, "unnamed.npz", &[("arr_0", a), ("arr_1", b)]);
    save(&desk, "x.npz", &[("x", floats(&[4], &[1., -1., 0., 2.]))]);
    desk.passwalk("export in.mlir --to tflite -o m.tflite").exits(0);
    desk
}

#[test]
fn inputs_and_results_go_by_name_with_any_batch() {
    let desk = two_signatures();
    let gap = vec![8., 7., 5., 4., 2., 1.];
    for model in ["in.mlir", "m.tflite", "m.tflite --kernels built-in"] {
        for data in [
            "both.npz",
            "b=second.npy a=first.npy",
            "a.npy b.npy",
            "a=unnamed.npz:arr_0 second.npy",
        ] {
            let found = results(&desk, &format!("{model} --input {data}"));
            assert_eq!([&found["gap"], &found["again"]], [&gap; 2], "{model} {data}");
            assert_eq!(found["echo"], [9., 8., 7., 6., 5., 4.]);
        }
    }
    let run = |data: &str| desk.passwalk(&format!("eval m.tflite --input {data} -o y.npy"));
    for data in ["first.npy second.npy", "unnamed.npz"] {
        run(data).exits(2).says("could be swapped. Name them, as in --input b=X.npy a=X.npy");
    }
    run("c=a.npy b.npy").exits(2).says("there is no input 'c'");
    run("both.npz").exits(0).says("wrote y.2.npy: echo is tensor<3x2xf32>");
}

#[test]
fn any_signature_runs_with_sizes_that_depend_on_data() {
    let desk = two_signatures();
    assert_eq!(results(&desk, "m.tflite --signature positives --input x.npz")["places"], [0., 3.]);
    save(&desk, "none.npz", &[("x", floats(&[4], &[-1.; 4]))]);
    assert!(results(&desk, "m.tflite --signature positives --input none.npz")["places"].is_empty());
    desk.passwalk("run m.tflite --signature positive").exits(2).says("Did you mean 'positives'");
}

#[test]
fn each_signature_is_calibrated_on_its_own_data_or_stays_in_float() {
    let desk = two_signatures();
    for (recipe, integers) in [
        ("tflite-int8", "tensor<4x!quant.uniform<i8"),
        ("tflite-16x8", "tensor<4x!quant.uniform<i16"),
    ] {
        let run = |data: &str| {
            desk.passwalk(&format!("run m.tflite --recipe {recipe} --input {data}")).exits(0)
        };
        let partly =
            run("both.npz").says("the signature positives has no data, so it stays in float");
        assert!(partly.out.contains("@positives") && !partly.out.contains(integers));
        assert!(run("both.npz x.npz").says("on 3 samples and 1 sample").out.contains(integers));
    }
}

#[test]
fn a_loop_is_calibrated_over_all_its_turns() {
    let desk = Desk::new();
    desk.write("in.mlir", LOOP);
    desk.write("x.npy", npy::bytes(&floats(&[1, 2], &[-0.5, 1.])));
    let calibrated = desk.passwalk("run in.mlir -p calibrate --input x.npy").exits(0).out;
    for range in ["[-2.000000e+00, 4.000000e+00]", "[-4.000000e+00, 8.000000e+00]"] {
        assert!(calibrated.split("@body(%arg0").nth(1).unwrap().contains(range), "{calibrated}");
    }
    let words = "in.mlir --recipe tflite-int8 --input x.npy";
    let quantized = desk.passwalk(&format!("run {words}")).exits(0).out;
    assert!(
        quantized
            .lines()
            .any(|line| line.contains("tfl.add") && line.contains("!quant.uniform<i8"))
    );
    let found = &results(&desk, words)["result0"];
    assert!((found[0] + 4.).abs() < 0.2 && (found[1] - 8.).abs() < 0.2, "{found:?}");
}

#[test]
fn labels_are_never_taken_for_data() {
    let desk = Desk::new();
    desk.write("in.mlir", LOOP);
    let (data, labels) = (floats(&[5, 2], &[0.5; 10]), floats(&[5, 2], &[900.; 10]));
    let run = |data: &str| desk.passwalk(&format!("run in.mlir -p calibrate --input {data}"));
    save(&desk, "named.npz", &[("labels", labels.clone()), ("inputs", data.clone())]);
    save(&desk, "unnamed.npz", &[("arr_0", data.clone()), ("arr_1", labels.clone())]);
    save(
        &desk,
        "misfit.npz",
        &[("images", floats(&[5, 3], &[0.; 15])), ("classes", labels.clone())],
    );
    desk.write("set/x_train.npy", npy::bytes(&data));
    desk.write("set/y_train.npy", npy::bytes(&labels));
    for data in ["named.npz", "unnamed.npz:arr_0", "set"] {
        assert!(!run(data).exits(0).says("on 5 samples").out.contains("9.000000e+02"), "{data}");
    }
    for data in ["unnamed.npz", "misfit.npz"] {
        run(data).exits(1).says("it is not clear which array");
    }
    run("set/x_train.npy set/y_train.npy").exits(1).says("seems to hold labels");
    let one = floats(&[2], &[0.5; 2]);
    save(&desk, "each.npz", &["arr_0", "arr_1", "arr_2"].map(|name| (name, one.clone())));
    run("each.npz").exits(0).says("on 3 samples");
}

#[test]
fn a_model_that_never_returns_is_stopped_with_its_python() {
    let desk = Desk::new();
    desk.write("in.mlir", LOOP.replace("dense<1> :", "dense<0> :"));
    desk.write("x.npy", npy::bytes(&floats(&[1, 2], &[0., 0.])));
    let mut command = desk.command(PASSWALK);
    let mut running =
        command.args(["eval", "in.mlir", "--input", "x.npy", "-o", "y.npy"]).spawn().unwrap();
    let pythons = || {
        let is_python = |process: &std::path::PathBuf| {
            std::fs::read_link(process.join("exe"))
                .is_ok_and(|program| program.to_string_lossy().contains("python"))
        };
        desk.workers().into_iter().filter(is_python).count()
    };
    wait_until("the server has made a copy", || pythons() == 2);
    running.kill().unwrap();
    running.wait().unwrap();
    desk.expect_nothing_left();
}

#[test]
fn a_file_that_litert_refuses_is_not_written() {
    let desk = Desk::new();
    // LiteRT's own sigmoid needs one scale for its result. XNNPACK takes any, but only of 8 bits.
    let export = |storage: &str| {
        let quantized = format!("tensor<4x!quant.uniform<{storage}:f32, 0.5>>");
        let body = format!(r#"%y = "tfl.logistic"(%x) : ({quantized}) -> {quantized}"#);
        desk.write("in.mlir", format!("func.func @main(%x: {quantized}) -> {quantized} {{ {body}\n return %y : {quantized} }}"));
        desk.passwalk("export in.mlir --to tflite -o m.tflite --kernels built-in")
    };
    export("i16").exits(1).says("would not load, so it was not written");
    assert!(!desk.path("m.tflite").exists());
    export("i8").exits(0).says("loads only with XNNPACK");
}

#[test]
fn without_python_passes_still_step_and_the_remedy_is_named() {
    let desk = Desk::new();
    desk.write("in.mlir", LOOP);
    let tensorflow = passwalk::engine::TENSORFLOW.folder().unwrap();
    let link = desk.path("data/passwalk/engines").join(tensorflow.file_name().unwrap());
    std::fs::create_dir_all(link.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(tensorflow, link).unwrap();
    let bare = |words: &str| {
        let mut command = desk.command(PASSWALK);
        Ran::of(
            command
                .args(words.split(' '))
                .env("XDG_DATA_HOME", desk.path("data"))
                .env("PATH", desk.path("tmp")),
        )
    };
    bare("run in.mlir --recipe tflite-float16").exits(0);
    bare("export in.mlir --to tflite -o m.tflite").exits(2).says("passwalk engines install litert");
    bare("engines install tensorflow")
        .exits(2)
        .says("tensorflow is installed, but litert is not")
        .says("needs one of Python 3.11");
}

#[test]
fn a_recipe_that_changes_nothing_says_so() {
    let desk = crate::desk_with("matmul.mlir");
    desk.passwalk("run in.mlir --recipe tflite").exits(0).says("the recipe changed nothing");
    desk.write(
        "n.mlir",
        "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> { return %x : tensor<2xf32> }",
    );
    for command in [
        "run",
        "steps",
        "diff",
        "find func.return",
        "quant",
        "diverge --random 1",
        "blockers --to cpu",
        "export --to html -o n.html",
    ] {
        let (command, options) = command.split_once(' ').unwrap_or((command, ""));
        let said = desk.passwalk(&format!("{command} n.mlir {options} --recipe cleanup")).err;
        assert_eq!(said.matches("the recipe changed nothing").count(), 1, "{command}: {said}");
    }
    crate::support::screen::Screen::open(&desk.path("n.mlir"), "@cleanup", crate::workbench::SMALL)
        .shows("the recipe changed nothing");
    let desk = crate::desk_with("tensorflow/outlier.mlir");
    desk.passwalk("run in.mlir --recipe tflite-dynamic").exits(0).says("nothing was quantized");
}

#[test]
fn an_input_with_one_value_for_each_row_is_cut_with_the_others() {
    for rows in [1, 2] {
        let desk = Desk::new();
        let (matrix, vector) = (format!("tensor<{rows}x2xf32>"), format!("tensor<{rows}xf32>"));
        let module = format!(
            r#"func.func @main(%x: {matrix}, %step: {vector}) -> ({matrix}, {vector}) {{
              %y = "tfl.abs"(%x) : ({matrix}) -> {matrix}
              %z = "tfl.abs"(%step) : ({vector}) -> {vector}
              return %y, %z : {matrix}, {vector} }}"#
        );
        desk.write("in.mlir", module);
        save(
            &desk,
            "x.npz",
            &[("arg0", floats(&[6, 2], &[1.; 12])), ("arg1", floats(&[6], &[1.; 6]))],
        );
        desk.passwalk("run in.mlir -p calibrate --input x.npz")
            .exits(0)
            .says(&format!("on {} samples", 6 / rows));
    }
}
