//! The figures of `quant` are those of NumPy, of TFLite's interpreter and of its QuantizationDebugger.

use passwalk::ir::layer_names::without_function;
use serde_json::{Value, json};

use crate::corpus;
use crate::models::{script, tiny};
use crate::support::Desk;

fn reference(desk: &Desk, arguments: &[&str], result: &str) -> Vec<Value> {
    script(desk, "quantization.py", arguments);
    let rows: Vec<Value> = serde_json::from_str(&desk.read(&format!("{result}.json"))).unwrap();
    assert!(!rows.is_empty());
    rows
}

/// A file names a tensor after all the ops that were fused into it, with its own among the last.
/// `quant` shows only that one, which a weight and a result may share.
fn row_named<'a>(ours: &'a Value, row: &Value) -> Option<&'a Value> {
    let constant_kind =
        |row: &'_ Value| ["weights", "bias"].into_iter().find(|kind| row["kind"] == *kind);
    let alike =
        ours.as_array().unwrap().iter().filter(|ours| constant_kind(ours) == constant_kind(row));
    let whole = row["name"].as_str().unwrap();
    let mut names = [whole].into_iter().chain(whole.rsplit(';').map(without_function));
    names.find_map(|name| alike.clone().find(|ours| ours["name"] == name))
}

/// The largest difference in a field between each row and the one of the same name.
fn largest_gap(ours: &Value, theirs: &[Value], field: &str, is_relative: bool) -> f64 {
    let gap = |row: &Value| {
        let our_row = row_named(ours, row).unwrap_or_else(|| panic!("no {}", row["name"]));
        let expected = row[field].as_f64()?;
        // An exact copy has no SQNR.
        let actual = our_row[field]
            .as_f64()
            .filter(|_| expected < 200.0)
            .or((expected >= 200.0).then_some(expected));
        let gap = (actual.unwrap_or_else(|| panic!("no {field} for {row}")) - expected).abs();
        Some(if is_relative && gap > 0.0 { gap / expected } else { gap })
    };
    theirs.iter().filter_map(gap).fold(0.0, f64::max)
}

fn expect_weights(desk: &Desk, ours: &Value, float: &str, quantized: &str) {
    let theirs = reference(desk, &["weights", float, quantized], "weights");
    let gaps = [
        ("sqnr_db", false),
        ("worst_channel_sqnr_db", false),
        ("max_error", true),
        ("levels_used", false),
    ]
    .map(|(field, is_relative)| largest_gap(&ours["tensors"], &theirs, field, is_relative));
    println!("{} constants of {quantized}: gaps {gaps:?}", theirs.len());
    assert!(gaps.iter().all(|&gap| gap < 1e-6));
}

#[test]
fn the_published_int8_models_have_numpys_weight_figures() {
    for (float, quantized) in
        [("pretrainedResnet", "pretrainedResnet_quant"), ("ad01_fp32", "ad01_int8")]
    {
        let (desk, [float, quantized]) =
            (Desk::new(), [float, quantized].map(|name| tiny(&format!("{name}.tflite"))));
        let ours =
            desk.passwalk(&format!("quant '{quantized}' --float '{float}' --json")).exits(0).json();
        expect_weights(&desk, &ours, &float, &quantized);
    }
}

#[test]
fn layers_have_the_debuggers_figures_and_calibrating_is_as_good_as_the_converters() {
    for (model, example) in [
        ("pretrainedResnet.tflite", tiny("pretrainedResnet.input.npy")),
        ("kws_ref_model", tiny("kws_ref_model.input.npy")),
        ("ad01_fp32.tflite", String::new()),
    ] {
        let desk = Desk::new();
        let run = |words: &str| desk.passwalk(words).exits(0);
        run(&format!("export '{}' --to tflite -o float.tflite", tiny(model)));
        let mut debugger = reference(&desk, &["convert", "float.tflite", &example], "debugger");

        // From TensorFlow's own ranges, the recipe makes the very model that TensorFlow makes.
        run("export calibrated.tflite --recipe tflite-int8 --to tflite -o same.tflite");
        assert!(run("run same.tflite").out == run("run theirs.tflite").out, "{model}");
        let stepped =
            run("quant calibrated.tflite --recipe tflite-int8 --input x.npy --json").json();
        // The debugger's own passes quantize its float twin of a pool, so it sees no error there.
        debugger.retain(|row| row["op"] != "AVERAGE_POOL_2D" && row["op"] != "RESHAPE");
        let gap = largest_gap(&stepped["layers"], &debugger, "rmse_over_scale", true);
        println!(
            "{model}: RMSE over scale of {} layers within {gap:.1e} of the debugger's",
            debugger.len()
        );
        assert!(gap < 0.005);

        run("export float.tflite --recipe tflite-int8 --input x.npy --to tflite -o ours.tflite");
        let ours = run("quant ours.tflite --float float.tflite --input x.npy --json").json();
        expect_weights(&desk, &ours, "float.tflite", "ours.tflite");
        let layers = reference(&desk, &["layers", "float.tflite", "ours.tflite"], "layers");
        let gaps = ["accumulated_sqnr_db", "accumulated_cosine"]
            .map(|field| largest_gap(&ours["layers"], &layers, field, false));
        let own_range = |row: &&Value| {
            row_named(&ours["tensors"], row)
                .is_some_and(|tensor| tensor["scale_from"] == "input file")
        };
        let ranged: Vec<Value> = layers.iter().filter(own_range).cloned().collect();
        let scales = largest_gap(&ours["tensors"], &ranged, "scale", true);
        println!(
            "{model}: accumulated SQNR and cosine within {gaps:?}; {} scales within {scales:.1e}",
            ranged.len()
        );
        assert!(gaps[0] < 0.5 && gaps[1] < 1e-3 && scales < 1e-4 && ranged.len() > 8);

        run("export float.tflite --recipe tflite-16x8 --input x.npy --to tflite -o wide.tflite");
        let all = reference(
            &desk,
            &["outputs", "float.tflite", "theirs.tflite", "ours.tflite", "wide.tflite"],
            "outputs",
        );
        println!(
            "{model} on other data: the converter {}, int8 {}, 16x8 {}",
            all[0], all[1], all[2]
        );
        let figure = |at: usize, field: &str| all[at][field].as_f64().unwrap();
        assert!((1..3).all(|at| figure(at, "sqnr_db") > figure(0, "sqnr_db") - 1.0), "{model}");
    }
}

#[test]
fn every_quantizer_keeps_the_keyword_models_answers() {
    let desk = Desk::new();
    for recipe in
        ["tflite-int8-io", "tflite-dynamic", "tflite-float16", "tf-int8", "stablehlo-int8"]
    {
        let found = desk
            .passwalk(&format!(
                "quant '{}' --recipe {recipe} --random 20 --json",
                tiny("kws_ref_model")
            ))
            .exits(0)
            .json();
        let (last, sqnr) = (
            found["steps"].as_array().unwrap().last().unwrap(),
            found["outputs"][0]["sqnr_db"].as_f64().unwrap(),
        );
        println!("{recipe}: {} bytes, output {sqnr:.1} dB", last["bytes"]);
        assert!(last["bytes"].as_u64().unwrap() < 50_000 && sqnr > 25.0);
        assert!(
            found["layers"]
                .as_array()
                .unwrap()
                .iter()
                .all(|layer| layer["sqnr_db"].as_f64().is_none_or(|decibels| decibels > 25.0)),
            "{recipe}"
        );
    }
}

/// What `quant` makes of a model of the faults folder, with its data if it has any.
fn fault(model: &str, data: Option<&str>, flags: &str) -> Value {
    let folder = corpus().with_file_name("faults").join("numbers");
    let data =
        data.map(|file| format!("--recipe tflite-int8 --input '{}'", folder.join(file).display()));
    let words = format!(
        "quant '{}' {} {flags} --json",
        folder.join(model).display(),
        data.unwrap_or_default()
    );
    Desk::new().passwalk(&words).exits(0).json()
}

fn output_sqnr(found: &Value) -> f64 {
    found["outputs"][0]["sqnr_db"].as_f64().unwrap()
}

#[test]
fn the_advice_for_an_outlier_channel_restores_the_output() {
    let run = |flags: &str| fault("outlier_channel", Some("outlier_channel.npy"), flags);
    let found = run("");
    assert_eq!(found["layers"][0]["keep_float"], json!(["mix", "head"]));
    assert!(output_sqnr(&found) < 9.0);
    assert!(output_sqnr(&run("--keep-float mix --keep-float head")) > 36.0);
}

#[test]
fn a_detectors_scores_are_found_to_be_zero() {
    let found = fault("detector", Some("detector.npy"), "");
    assert_eq!(found["outputs"][0]["collapsed"]["indices"], json!([4, 5, 6]));
    assert_eq!(found["layers"][0]["op"], "tfl.quantize");
}

#[test]
fn attention_is_sound_on_both_kernels_and_blockwise_weights_are_quantized() {
    for kernels in ["xnnpack", "built-in"] {
        let found = fault(
            "attention",
            Some("attention.npz"),
            &format!("--fixed-batch --kernels {kernels}"),
        );
        assert!((34.0..35.5).contains(&output_sqnr(&found)), "{kernels}");
        assert_eq!(found["warnings"], json!([]));
    }
    let found = fault("blockwise_int4.tflite", None, "");
    assert_eq!(found["steps"][0]["quantized_layers"], 7);
    assert_eq!(found["tensors"][0]["granularity"], "per-block");
}
