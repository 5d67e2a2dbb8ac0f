//! The way to XLA, held against JAX and TensorFlow themselves.

use crate::corpus;
use crate::models::script;
use crate::support::Desk;

fn shared(path: &str) -> String {
    format!("'{}'", corpus().parent().unwrap().join(path).display())
}

#[test]
fn sharded_exports_compile_as_jaxs_own_do() {
    script(&Desk::new(), "sharding.py", &[env!("CARGO_BIN_EXE_passwalk")]);
}

#[test]
fn jaxs_artifacts_export() {
    let desk = Desk::new();
    let hlo = |name: &str| {
        let file = shared(&format!("faults/xla/{name}"));
        desk.passwalk(&format!("export {file} --to stablehlo -o out")).exits(0);
        desk.passwalk(&format!("export {file} --to hlo-text -o -")).exits(0).out
    };
    assert_eq!(hlo("sharded_mlp.mlir").matches(", sharding={devices=").count(), 3);
    assert!(hlo("shard_map.mlir").contains("all-reduce("));
    assert!(hlo("any_batch.mlirbc").contains("(f32[1,8]{1,0})->f32[1,8]{1,0}"));
}

#[test]
fn both_quantizers_take_ordinary_models() {
    let nchw = ["mlir", "npy"].map(|end| shared(&format!("faults/numbers/nchw.{end}")));
    let zoo = ["mobile_block", "unet", "transformer", "from_jax"].map(|name| {
        ["saved_model", "data.npz"].map(|file| shared(&format!("zoo/built/{name}/{file}")))
    });
    for [model, data] in zoo.iter().chain([&nchw]) {
        for recipe in ["stablehlo-int8", "tf-int8"] {
            let words = format!("quant {model} --recipe {recipe} --input {data} --json");
            let report = Desk::new().passwalk(&words).exits(0).json();
            let sqnr = report["outputs"][0]["sqnr_db"].as_f64();
            assert!(sqnr.is_some_and(|sqnr| (30.0..70.0).contains(&sqnr)), "{words}: {sqnr:?}");
        }
    }
}

#[test]
fn models_without_their_values_are_refused() {
    for model in ["faults/numbers/unset_variables", "corpus/models/tf-savedmodel/half_plus_two"] {
        for format in ["stablehlo", "object", "graphdef"] {
            let words = format!("export {} --to {format} -o out", shared(model));
            Desk::new().passwalk(&words).exits(1).says("read and never set");
        }
    }
}
