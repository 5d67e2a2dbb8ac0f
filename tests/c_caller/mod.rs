//! Exports two modules, and has `main.c` call them. The suite and the conformance checks share this.

use crate::support::{Desk, Ran};

/// `emulator` is the command that runs a program of the compiler's target, if it needs one.
pub fn check(flags: &str, compiler: &str, emulator: Option<&str>) {
    let desk = Desk::new();
    desk.write("main.c", include_str!("main.c"));
    for (name, text) in
        [("model", include_str!("model.mlir")), ("tensors", include_str!("tensors.mlir"))]
    {
        desk.write(&format!("{name}.mlir"), text);
        desk.passwalk(&format!("export {name}.mlir {flags} --to object -o {name}.o")).exits(0);
    }
    let compile = |words: &str| Ran::of(desk.command(compiler).args(words.split(' '))).exits(0);

    // This leaves out the compiler's own runtime library.
    desk.write("report.c", "void report(void) {}");
    compile(
        "-shared -fPIC -nostdlib -Wl,--no-undefined model.o tensors.o report.c -lc -lm -o model.so",
    );

    compile("-std=c11 -O2 -Wall -Werror -static main.c model.o tensors.o -lm -o main");
    let mut command = desk.command(emulator.unwrap_or("env"));
    assert_eq!(Ran::of(command.arg("./main")).exits(0).out, "all agree\n", "{flags}");
}
