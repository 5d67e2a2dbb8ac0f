//! An export keeps all that a TFLite file has, as LiteRT's own reader and interpreter see it.

use crate::corpus;
use crate::models::script;
use crate::support::{Desk, PASSWALK};

#[test]
fn a_file_is_kept_whole_or_refused() {
    script(
        &Desk::new(),
        "tflite_files.py",
        &[PASSWALK, corpus().parent().unwrap().to_str().unwrap()],
    );
}

#[test]
fn a_model_that_was_saved_without_its_weights_is_refused() {
    let model = corpus().parent().unwrap().join("faults/numbers/unset_variables");
    let words = format!("export '{}' --to tflite -o m.tflite", model.display());
    Desk::new().passwalk(&words).exits(1).says("8 variables are read and never set");
}
