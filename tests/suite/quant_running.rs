//! Calibrating, measuring layers, trying fixes, and the first divergence.

use std::io::Write;

use passwalk::eval::npy;
use passwalk::numerics::{Element, Tensor};
use serde_json::{Value, json};

use crate::desk_with;
use crate::quant::named;
use crate::support::Desk;
use crate::support::screen::Screen;
use crate::workbench::{LARGE, SMALL};

const INT8: &str = "in.mlir --recipe tflite-int8";

/// Seeded, and the same whatever the shape and the type.
fn array(shape: &[u64], element: &str, skipped: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(5);
    let values = std::iter::repeat_with(|| f64::from(random.i8(..)) / 128.0).skip(skipped);
    let values = values.take(shape.iter().product::<u64>() as usize);
    npy::bytes(&Tensor::of_values(shape.into(), Element::of_mlir(element).unwrap(), values))
}

fn archive(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        writer.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn outlier() -> Desk {
    let desk = desk_with("tensorflow/outlier.mlir");
    desk.write("x.npy", array(&[60, 4], "f32", 0));
    desk
}

fn output_sqnr(found: &Value) -> f64 {
    found["outputs"][0]["sqnr_db"].as_f64().unwrap()
}

#[test]
fn the_outlier_layer_comes_first_and_keeping_it_in_float_restores_the_output() {
    for size in [SMALL, LARGE] {
        let desk = outlier();
        let found = desk.passwalk(&format!("quant {INT8} --input x.npy --json")).exits(0).json();
        assert_eq!([&found["tensors"][0]["name"], &found["layers"][0]["name"]], ["dense_2"; 2]);
        let last = named(&found["layers"], "dense_3");
        assert!(output_sqnr(&found) < 10.0 && last["sqnr_db"].as_f64().unwrap() > 35.0);

        let mut screen = Screen::open(&desk.path("in.mlir"), "@tflite-int8", size);
        screen
            .shows("calibrating needs data")
            .press("'#' nowhere.npy enter")
            .shows("cannot read nowhere.npy");
        screen
            .press(&format!("ctrl-u {} enter right Q", desk.path("x.npy").display()))
            .shows("10 simulated");
        screen
            .press("$ tab tab")
            .shows("▶!dense_2")
            .shows("It is off by")
            .shows("112 B · 3/3 layers");
        screen
            .press("f")
            .shows("184 B · 2/3 layers")
            .shows("constants 112 B, output")
            .shows("▶ dense_2");
        screen.press("tab").shows("told to keep it so").press("enter").is_on("tfl.fully_connected");
        screen
            .press(&format!("x tflite enter ctrl-u {} enter", desk.path("fixed.tflite").display()))
            .shows("wrote");
        screen.press(&format!("s ctrl-u {} enter", desk.path("fixed.toml").display()));
        for fixed in ["fixed.tflite --float in.mlir", "in.mlir --recipe fixed.toml"] {
            let found =
                desk.passwalk(&format!("quant {fixed} --input x.npy --json")).exits(0).json();
            assert!(output_sqnr(&found) > 35.0, "{fixed}");
        }
    }
}

#[test]
fn per_channel_is_switched_and_the_view_fits_any_screen() {
    let desk = outlier();
    let mut screen = Screen::open(&desk.path("in.mlir"), "@tflite-int8", LARGE);
    screen.press("'#' 'random 20' enter $ Q").shows("On 20 random samples").shows("per-axis 0");
    screen
        .press("c")
        .hides("per-axis")
        .press("c")
        .shows("per-axis 0")
        .press("tab tab f f")
        .shows("3/3 layers");
    for (width, height) in (1..40).map(|size| (size * 3 - 2, size)) {
        screen.send(crossterm::event::Event::Resize(width, height));
        screen.press("tab G").buffer();
    }
    screen.press("y").shows("no *-opt tool calibrates").press("esc").hides("Findings");
}

#[test]
fn data_gives_the_same_figures_however_it_is_saved() {
    let desk = outlier();
    desk.write("doubles.npy", array(&[60, 1, 4], "f64", 0));
    desk.write(
        "named.npz",
        archive(&[("other", array(&[9, 4], "f32", 7)), ("x", array(&[60, 4], "f32", 0))]),
    );
    desk.write(
        "labelled.npz",
        archive(&[("images", array(&[60, 4], "f16", 0)), ("labels", array(&[60], "i64", 0))]),
    );
    for at in 0..60 {
        desk.write(&format!("my data/{at:02}.npy"), array(&[4], "f32", at * 4));
    }
    desk.write("my data/._00.npy", "a Mac's own");
    desk.write("my data/notes.txt", "sixty samples");
    let figures =
        |data: &str| desk.passwalk(&format!("quant {INT8} --input {data} --json")).exits(0).out;
    let expected = figures("x.npy");
    for data in ["doubles.npy", "named.npz", "labelled.npz", "'my data'"] {
        assert!(figures(data) == expected, "{data}");
    }

    desk.write("wide.npy", array(&[60, 5], "f32", 0));
    desk.write("short.npy", &array(&[60, 4], "f32", 0)[..500]);
    let run = |data: &str| desk.passwalk(&format!("run {INT8} {data}"));
    run("").exits(1).says("calibrating needs data");
    run("--input wide.npy")
        .exits(1)
        .says("the input x is tensor<1x4xf32>, but wide.npy has the shape [60, 5]");
    run("--input short.npy").exits(1).says("its data does not have the length of its shape");
    run("--input none.npy").exits(2).says("cannot read none.npy");
    run("--random 3").exits(0).says("warning: found 4 ranges on 3 random samples");
    desk.passwalk(&format!("export {INT8} --input x.npy --to tflite -o x.npy")).exits(2);
}

#[test]
fn inputs_and_outputs_stay_float_unless_asked_and_wide_models_run() {
    let desk = outlier();
    let signature = |recipe: &str| {
        let module =
            desk.passwalk(&format!("run in.mlir --recipe {recipe} --input x.npy")).exits(0).out;
        module.lines().nth(1).unwrap().matches("!quant.uniform<i8").count()
    };
    assert_eq!([signature("tflite-int8"), signature("tflite-int8-io")], [0, 2]);
    for (recipe, least) in
        [("tflite-int8-io", 35.0), ("tflite-16x8", 42.0), ("tflite-float16", 60.0)]
    {
        let found = desk
            .passwalk(&format!("quant in.mlir --recipe {recipe} --input x.npy --json"))
            .exits(0)
            .json();
        assert!(
            named(&found["layers"], "dense_1")["sqnr_db"].as_f64().unwrap() > least,
            "{recipe}"
        );
    }
    desk.passwalk(&format!("export {INT8} --input x.npy --to tflite -o q.tflite")).exits(0);
    desk.passwalk("quant q.tflite --input x.npy")
        .exits(1)
        .says("name its float model with --float");
    desk.passwalk(&format!("export {INT8} --input x.npy --to reproducer -o r.mlir")).exits(0);
    assert_eq!(
        desk.passwalk("run r.mlir").exits(0).out,
        desk.passwalk(&format!("run {INT8} --input x.npy")).out
    );
}

#[test]
fn upstream_casts_are_measured_with_their_rounding() {
    let found =
        desk_with("quant_casts.mlir").passwalk("quant in.mlir --random 200 --json").exits(0).json();
    assert!((1.0..15.0).contains(&output_sqnr(&found)), "{found:#}");
}

#[test]
fn the_pass_that_changes_the_result_is_found() {
    let desk = desk_with("fused_multiply.mlir");
    desk.write("x.npy", array(&[4], "f32", 0));
    let found = desk.passwalk("diverge in.mlir --input x.npy --json").exits(0).json();
    assert_eq!(found["first"], json!({ "index": 2, "pass": "math-uplift-to-fma", "last_same": 0 }));
    let results = [1, 2].map(|step| {
        desk.passwalk(&format!("eval in.mlir --step {step} --input x.npy -o y.npy")).exits(0);
        npy::read(&desk.path("y.npy")).unwrap().values().all(|value| value == 0.0)
    });
    assert_eq!(results, [true, false]);
    assert!(
        desk.passwalk("diverge in.mlir --input x.npy --atol 1")
            .exits(0)
            .out
            .contains("no step changes the outputs")
    );
    let lowered = desk.passwalk("diverge in.mlir --recipe cpu --random 2").exits(0).out;
    assert!(
        lowered.contains("(ownership-based-buffer-deallocation): could not be run")
            && lowered.contains("(convert-to-llvm): the same")
    );
    desk.passwalk("diverge in.mlir").exits(2).says("give --input X.npy, or --random N");

    let mut screen = Screen::open(&desk.path("in.mlir"), "", SMALL);
    screen
        .press("= 'random 3' enter")
        .shows("On 3 random samples, the outputs first change at step 2");
    screen.press("esc").shows("math.fma");
    let found = outlier().passwalk(&format!("diverge {INT8} --input x.npy --json")).exits(0).json();
    assert_eq!(
        found["first"],
        json!({ "index": 2, "pass": "tfl-prepare-quantize", "last_same": 1 })
    );
}

#[test]
fn a_layer_is_kept_in_float_whatever_its_location_and_its_quantizer() {
    let desk = outlier();
    // A SavedModel's layers have locations of this form, which the quantizer's own list does not match.
    let fused = desk
        .read("in.mlir")
        .replace(r#"loc("dense_2")"#, r#"loc(fused["MatMul:", "net/dense_2/MatMul@f"])"#);
    assert!(fused.contains("net/dense_2"));
    desk.write("in.mlir", fused);
    for recipe in ["tflite-int8", "tflite-16x8"] {
        let words = format!("in.mlir --recipe {recipe} --input x.npy");
        let sqnr = |more: &str| {
            output_sqnr(&desk.passwalk(&format!("quant {words} {more} --json")).exits(0).json())
        };
        assert!(sqnr("") < 10.0 && sqnr("--keep-float dense_2") > 35.0, "{recipe}");
        desk.passwalk(&format!("export {words} --keep-float dense_2 --to tflite -o m.tflite"))
            .exits(0);
        let exported = desk.passwalk("run m.tflite -- --mlir-print-debuginfo").exits(0).out;
        assert!(
            exported.contains("net/dense_2/MatMul") && !exported.contains("custom"),
            "{exported}"
        );
    }
    desk.passwalk(&format!("run {INT8} --input x.npy --keep-float dense_9"))
        .exits(1)
        .says("no layer has 'dense_9' in its name");
    desk.passwalk("run in.mlir --recipe tflite --keep-float dense_2")
        .exits(2)
        .says("quantizes nothing");
}

#[test]
fn recipes_that_were_saved_with_the_passes_for_16x8_or_a_blocklist_still_run() {
    let desk = outlier();
    let passes = "calibrate{symmetric},tfl-prepare-quantize{post-training-quantize quantize-signed legacy-float-scale activation-number-of-bits=16},\
        tfl-quantize{legacy-quantize locs-blocklist=dense_2},tfl-post-quantize{emit-quant-adaptor-ops},tfl-post-quantize-remove-qdq";
    desk.write("old.toml", format!("format = 1\nengine = 'tensorflow'\npasses = '{passes}'"));
    let found =
        desk.passwalk("quant in.mlir --recipe old.toml --input x.npy --json").exits(0).json();
    assert!(output_sqnr(&found) > 35.0);
}

#[test]
fn a_fused_layer_is_shown_by_its_product_and_still_answers_to_its_old_name() {
    let (desk, old_name) = (outlier(), "net/gate/Relu@__inference_call_7");
    let location = format!(r#"loc(fused["{old_name}", "net/dense_2/MatMul@__inference_call_7"])"#);
    desk.write("in.mlir", desk.read("in.mlir").replace(r#"loc("dense_2")"#, &location));
    let quant =
        |words: &str| desk.passwalk(&format!("quant {words} --input x.npy --json")).exits(0);
    let shown = quant(INT8).out;
    assert!(shown.contains(r#""net/dense_2/MatMul""#) && !shown.contains("Relu"), "{shown}");
    assert!(!shown.contains("__inference"));
    assert!(output_sqnr(&quant(&format!("{INT8} --keep-float {old_name}")).json()) > 35.0);
    let passes = format!(
        "calibrate,tfl-prepare-quantize{{post-training-quantize quantize-signed}},keep-float{{layers=\"{old_name}\"}},\
        tfl-quantize{{locs-blocklist=\"keep-float:\"}},tfl-post-quantize{{emit-quant-adaptor-ops}},tfl-post-quantize-remove-qdq"
    );
    desk.write("old.toml", format!("format = 1\nengine = 'tensorflow'\npasses = '{passes}'"));
    assert!(output_sqnr(&quant("in.mlir --recipe old.toml").json()) > 35.0);
}
