//! The corpus's models open, and give the numbers that TensorFlow and JAX give.

use std::path::{Path, PathBuf};

use passwalk::eval::npy;

use crate::corpus;
use crate::support::{Desk, PASSWALK, Ran};

pub fn tiny(name: &str) -> String {
    corpus().join("models/mlperf-tiny").join(name).display().to_string()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// `reference.py`, with the real TensorFlow and JAX.
pub fn reference(desk: &Desk, arguments: &[&str]) {
    script(desk, "reference.py", arguments);
}

pub fn script(desk: &Desk, name: &str, arguments: &[&str]) {
    let mut python =
        desk.command(std::env::var_os("PASSWALK_PYTHON").expect("run scripts/conformance"));
    Ran::of(
        python
            .arg(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance")).join(name))
            .args(arguments),
    )
    .exits(0);
}

#[track_caller]
fn expect_close(what: &str, result: &Path, expected: &Path, tolerance: f32) {
    let [result, expected] = [result, expected].map(|file| npy::read(file).unwrap());
    assert_eq!(result.tensor_type(), expected.tensor_type());
    let values = |data: &[u8]| {
        data.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect::<Vec<_>>()
    };
    let errors =
        values(&result.data).into_iter().zip(values(&expected.data)).map(|(a, b)| (a - b).abs());
    let largest = errors.max_by(f32::total_cmp).unwrap();
    println!("{what}: largest error {largest:e}");
    assert!(largest <= tolerance, "{what}");
}

#[test]
fn every_model_and_every_valid_graph_opens() {
    let desk = Desk::new();
    let mut files: Vec<PathBuf> =
        entries(&corpus().join("models")).iter().flat_map(|folder| entries(folder)).collect();
    files.extend(
        ["graphs", "stablehlo/portable"]
            .into_iter()
            .flat_map(|folder| entries(&corpus().join(folder))),
    );
    files.retain(|file| {
        !file.to_string_lossy().contains("LICENSE")
            && file.extension().is_none_or(|ending| ending != "npy")
    });
    let refused =
        files.iter().filter(|file| desk.passwalk(&format!("run '{}'", file.display())).code != 0);
    assert_eq!(
        refused.map(|file| file.file_name().unwrap()).collect::<Vec<_>>(),
        ["graph-malformed.pbtxt"]
    );
    println!("{} of {} models, graphs and artifacts open", files.len() - 1, files.len());
}

#[test]
fn models_give_their_expected_numbers() {
    let desk = Desk::new();
    desk.passwalk(&format!(
        "export {} --to tflite -o again.tflite",
        tiny("pretrainedResnet.tflite")
    ))
    .exits(0);
    let kws = tiny("kws_ref_model");
    for (what, name, words) in [
        ("kws on the CPU", "kws_ref_model", format!("{kws} --recipe cpu")),
        ("kws on XLA", "kws_ref_model", kws.clone()),
        ("ResNet, imported and exported", "pretrainedResnet", "again.tflite".into()),
    ] {
        desk.passwalk(&format!("eval {words} --input {}.input.npy -o y.npy", tiny(name))).exits(0);
        expect_close(
            what,
            &desk.path("y.npy"),
            tiny(&format!("{name}.expected.npy")).as_ref(),
            1e-4,
        );
    }
    // Nothing but the C and math libraries.
    desk.passwalk(&format!("export {kws} --to object -o kws.o")).exits(0);
    Ran::of(desk.command("cc").args(["-shared", "-Wl,--no-undefined", "kws.o", "-lm"])).exits(0);
}

#[test]
fn the_tflite_recipe_agrees_with_tensorflows_converter() {
    let (desk, kws, input) = (Desk::new(), tiny("kws_ref_model"), tiny("kws_ref_model.input.npy"));
    desk.passwalk(&format!("export {kws} --recipe tflite --no-lower --to tflite -o ours.tflite"))
        .exits(0);
    reference(&desk, &["tflite", &kws, &input]);
    let ops = desk.read("ours.ops");
    assert!(ops == desk.read("theirs.ops") && ops.contains("DEPTHWISE_CONV_2D"), "{ops}");
    expect_close(
        &format!("the converter's {} ops", ops.lines().count()),
        &desk.path("ours.npy"),
        &desk.path("theirs.npy"),
        0.0,
    );
}

#[test]
fn exports_for_a_tpu_run_in_jax() {
    let desk = Desk::new();
    let formats = ["stablehlo", "hlo", "hlo-text"];
    for format in formats {
        desk.passwalk(&format!("export {} --to {format} -o {format}", tiny("kws_ref_model")))
            .exits(0);
    }
    reference(&desk, &["jax", &tiny("kws_ref_model.input.npy")]);
    for format in formats {
        expect_close(
            &format!("{format} in JAX"),
            &desk.path(&format!("{format}.npy")),
            tiny("kws_ref_model.expected.npy").as_ref(),
            1e-4,
        );
    }
}

#[test]
fn signatures_are_listed_and_missing_variables_named() {
    let (desk, model) = (Desk::new(), corpus().join("models/tf-savedmodel/half_plus_two"));
    let run = |signature: &str| {
        desk.passwalk(&format!("run '{}' --signature {signature}", model.display()))
    };
    assert!(run("regress_x_to_y").exits(0).out.contains("regress_x_to_y"));
    run("serving").exits(2).says("There are: classify_x2_to_y3");
    desk.write("bare/saved_model.pb", std::fs::read(tiny("kws_ref_model/saved_model.pb")).unwrap());
    desk.passwalk("run bare").exits(2).says("without its variables");
}

#[test]
fn an_engine_is_installed_once_by_two_at_a_time_and_from_a_wheel() {
    let desk = Desk::new();
    let install = |data: &str| {
        let mut command = std::process::Command::new(PASSWALK);
        command.args(["engines", "install", "iree"]).env("XDG_DATA_HOME", desk.path(data));
        command
    };
    let said = std::thread::scope(|scope| {
        [0; 2]
            .map(|_| scope.spawn(|| Ran::of(&mut install("a")).exits(0).err))
            .map(|run| run.join().unwrap())
    });
    assert_eq!(
        said.iter().filter(|said| said.contains("installed already")).count(),
        1,
        "{said:?}"
    );

    let wheel = &passwalk::engine::IREE.wheels[0];
    let mut pip = std::process::Command::new(std::env::var_os("PASSWALK_PYTHON").unwrap());
    pip.args([
        "-m",
        "pip",
        "download",
        "--no-deps",
        "--only-binary=:all:",
        "--python-version=3.11",
        "iree-base-compiler==3.10.0",
        "-d",
    ]);
    Ran::of(pip.arg(desk.path("wheels"))).exits(0);
    assert!(
        !Ran::of(install("b").arg("--wheel").arg(desk.path("wheels").join(wheel.file)))
            .exits(0)
            .err
            .contains("fetching")
    );
    for data in ["a", "b"] {
        assert_eq!(entries(&desk.path(data).join("passwalk/engines")).len(), 1);
        Ran::of(
            desk.command(PASSWALK)
                .args(["passes", "--engine", "iree"])
                .env("XDG_DATA_HOME", desk.path(data)),
        )
        .exits(0);
    }
}
