//! The report on a model's layers, beside TensorFlow's QuantizationDebugger.

use std::path::Path;
use std::time::Instant;

use passwalk::eval::npy;
use passwalk::numerics::{Element, Tensor};

use crate::support::{Desk, Ran};
use crate::{Target, row};

pub fn rows(desk: &Desk, inputs: &Path, python: &Path) {
    let model = inputs.join("../corpus/models/mlperf-tiny/pretrainedResnet.tflite");
    let values = std::iter::repeat_with(|| fastrand::u8(..).into()).take(100 * 32 * 32 * 3);
    desk.write(
        "x.npy",
        npy::bytes(&Tensor::of_values(vec![100, 32, 32, 3], Element::SINGLE, values)),
    );
    let timed = |run: &dyn Fn() -> Ran| {
        let started = Instant::now();
        (run().exits(0).out, started.elapsed().as_secs_f64())
    };
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/quantization_peer.py");
    let theirs = || timed(&|| Ran::of(desk.command(python).arg(script).arg(&model).arg("x.npy")));
    let ours = |words: &str| {
        timed(&|| desk.passwalk(&words.replace("FLOAT", &format!("'{}'", model.display())))).1
    };
    let (peer, target) = ("QuantizationDebugger", || Target::Faster(2.0));
    let whole = || ours("quant FLOAT --recipe tflite-int8 --input x.npy");
    row("Calibrating, then each layer's error", peer, 3, target(), &|| theirs().1, &whole);

    ours("export FLOAT --recipe tflite-int8 --input x.npy --to tflite -o int8.tflite");
    let alone = || {
        ours("quant int8.tflite --float FLOAT --input x.npy")
            - ours("quant int8.tflite --float FLOAT")
    };
    row(
        "Each layer's error, without start-up",
        peer,
        7,
        target(),
        &|| theirs().0.trim().parse().unwrap(),
        &alone,
    );
}
