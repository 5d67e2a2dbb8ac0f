//! A rebuilt plug-in, from the end of its link to its diff on screen.

use std::cell::RefCell;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::support::pty::Pty;
use crate::support::{Desk, PASSWALK};
use crate::{Target, row};

/// Each build has one of the pass's patterns, and only that build makes this op.
const BUILDS: [(&str, &str); 2] = [("MulToShl", "arith.shli"), ("DivToShr", "arith.shrsi")];

pub fn rows(desk: &Desk, inputs: &Path) {
    let read = |name| std::fs::read_to_string(inputs.join("../faults/own-compiler").join(name));
    desk.write("strength.mlir", read("strength.mlir").unwrap());
    let flags = desk.passwalk("plugin flags").exits(0).out;
    let libraries = BUILDS.map(|(pattern, _)| {
        let source = read("strength.cpp").unwrap().replace("MulToShl, DivToShr", pattern);
        desk.write("strength.cpp", source);
        desk.link("strength.so", &format!("strength.cpp {flags}"));
        std::fs::read(desk.path("strength.so")).unwrap()
    });
    let words = ["strength.mlir", "--plugin", "strength.so", "-p", "strength"];
    let mut pty = Pty::spawn(desk.command(PASSWALK).args(words), (200, 50));
    pty.shows(BUILDS[1].1);

    let workbench = RefCell::new((pty, 0_usize));
    let ours = || {
        let (pty, count) = &mut *workbench.borrow_mut();
        // A linker makes a new file. The count makes it one that passwalk has never loaded.
        let library = [&libraries[*count % 2][..], &count.to_le_bytes()].concat();
        std::fs::remove_file(desk.path("strength.so")).unwrap();
        desk.write("strength.so", library);
        let linked = Instant::now();
        pty.shows(BUILDS[*count % 2].1);
        let time = linked.elapsed().as_secs_f64();
        *count += 1;
        while pty.read(Duration::from_millis(200)).is_some() {}
        time
    };
    let theirs = || {
        let started = Instant::now();
        let plugin = "--load-pass-plugin=./strength.so --pass-pipeline=builtin.module(strength)";
        desk.mlir_opt(&format!("strength.mlir {plugin}")).exits(0);
        started.elapsed().as_secs_f64()
    };
    let job = "A rebuilt plug-in to the new diff on screen";
    row(job, "mlir-opt with that plug-in", 21, Target::AtMost(3.0), &theirs, &ours);
}
