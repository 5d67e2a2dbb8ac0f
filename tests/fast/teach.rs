use passwalk::teach::samples::SAMPLES;
use passwalk::teach::types;

#[test]
fn every_sample_is_in_the_binary() {
    let names = |folder: &str| {
        let files =
            std::fs::read_dir(crate::root().join("samples").join(folder)).unwrap().flatten();
        let files = files.filter(|entry| entry.path().is_file());
        Vec::from_iter(files.map(|entry| format!("{folder}{}", entry.file_name().display())))
    };
    let mut files = [names(""), names("tensorflow/")].concat();
    files.sort();
    assert_eq!(files, Vec::from_iter(SAMPLES.iter().map(|(name, _)| *name)));
}

#[test]
fn types_are_put_in_words() {
    for (spelling, expected) in [
        ("tensor<2x3xf32>", "2 × 3 = 6"),
        ("tensor<*xf32>", "rank"),
        ("memref<4x8xf32, strided<[16, 1], offset: 2>>", "16"),
        ("!quant.uniform<i8:f32, 0.5:-128>", "0.500 × (q + 128)"),
    ] {
        let line = format!("%0 = test.op : () -> {spelling}");
        assert_eq!(types::find(&line).first(), Some(&spelling));
        let words = types::explain(spelling).unwrap();
        assert!(words.contains(expected), "{spelling}: {words}");
    }
}
