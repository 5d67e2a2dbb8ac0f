//! A folder of lit tests, beside mlir-opt and FileCheck.

use std::path::Path;
use std::time::Instant;

use crate::support::lit::real_verdicts;
use crate::support::{Desk, PASSWALK, Ran};
use crate::{Target, row};

pub fn rows(desk: &Desk, inputs: &Path) {
    let folder = inputs.join("../corpus/lit/mlir");
    let tests = passwalk::lit::find_tests(&folder).unwrap();
    let timed = |run: &dyn Fn()| {
        let started = Instant::now();
        run();
        started.elapsed().as_secs_f64()
    };
    row(
        &format!("`check` on {} lit tests", tests.len()),
        "mlir-opt and FileCheck, two at a time",
        3,
        Target::Faster(2.0),
        &|| timed(&|| _ = real_verdicts(desk, &tests)),
        &|| timed(&|| _ = Ran::of(desk.command(PASSWALK).arg("check").arg(&folder)).exits(0)),
    );
}
