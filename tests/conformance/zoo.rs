//! Ordinary models, each held against what TensorFlow itself makes of it.

use std::path::PathBuf;

use crate::corpus;
use crate::support::{Desk, PASSWALK, Ran};

fn shared(path: &str) -> PathBuf {
    corpus().join("..").join(path)
}

fn check(jobs: &[&str], count: usize) {
    let mut python =
        Desk::new().command(std::env::var_os("PASSWALK_PYTHON").expect("run scripts/conformance"));
    python
        .env_remove("TMPDIR")
        .current_dir(shared("zoo"))
        .args(["-B", "check.py", PASSWALK, "built"]);
    let ran = Ran::of(python.args(jobs.iter().flat_map(|job| ["--job", job]))).exits(0);
    assert!(ran.out.starts_with(&format!("{count} of {count} jobs are right")), "{}", ran.out);
}

#[test]
fn every_model_gives_tensorflows_answer_in_every_runtime() {
    check(&["eval", "eval-cpu", "eval-tflite"], 50);
}

#[test]
fn every_conversion_is_as_good_as_the_converters() {
    check(&["float", "int8", "dynamic", "float16", "16x8"], 78);
}

#[test]
fn the_error_that_quant_reports_is_that_of_the_export() {
    check(&["quant"], 16);
}

fn output_sqnr(words: &str) -> (f64, u64) {
    let words = words.replace('@', &shared("faults/numbers/").display().to_string());
    let found =
        Desk::new().passwalk(&format!("quant {words} --recipe tflite-int8 --json")).exits(0).json();
    (found["outputs"][0]["sqnr_db"].as_f64().unwrap(), found["samples"]["count"].as_u64().unwrap())
}

#[test]
fn labels_that_have_the_inputs_shape_are_left_out() {
    let (sqnr, samples) = output_sqnr("@reg.tflite --input @reg_labels.npz");
    assert!(samples == 50 && sqnr > 30.0, "{samples} samples, {sqnr} dB");
}

#[test]
fn layers_of_a_saved_model_stay_in_float() {
    let sqnr = |kept: &str| {
        output_sqnr(&format!("@outlier_channel --input @outlier_channel.npy {kept}")).0
    };
    assert_eq!(
        ["", "--keep-float mix --keep-float head"].map(|kept| sqnr(kept).round()),
        [8.0, 38.0]
    );
}

#[test]
fn a_quantized_file_is_measured_against_its_saved_model() {
    let (desk, home) = (Desk::new(), shared("zoo/built/cnn_flatten").display().to_string());
    let (model, data) = (format!("{home}/saved_model"), format!("--input {home}/data.npz"));
    let figures = |words: String| {
        let found = desk.passwalk(&format!("quant {words} {data} --json")).exits(0).json();
        (
            found["outputs"][0]["sqnr_db"].as_f64().unwrap().round(),
            found["layers"].as_array().unwrap().len(),
        )
    };
    desk.passwalk(&format!("export {model} --recipe tflite-int8 {data} --to tflite -o m.tflite"))
        .exits(0);
    assert_eq!(
        figures(format!("m.tflite --float {model}")),
        figures(format!("{model} --recipe tflite-int8"))
    );
}
