//! Builds the built-in engine's `libMLIR-C.so`: MLIR's C API and our glue, over `libMLIR.so`.

use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, thread};

const GLUE: &str = "src/worker/glue";
const SOURCES: [&str; 4] = ["module", "passes", "mlir_engine", "llvm_export"];

fn main() {
    println!("cargo::rerun-if-changed={GLUE}");
    if variable("MLIR_SYS_LINK_SHARED") != "1" {
        fail("set MLIR_SYS_LINK_SHARED=1: a worker with MLIR linked in can load no other engine");
    }
    let prefix = PathBuf::from(variable("MLIR_SYS_220_PREFIX"));
    let libraries = prefix.join("lib");
    let c_api = libraries.join("libMLIRCAPIIR.a");
    if !c_api.exists() {
        fail(&format!("{} is missing: install MLIR 22 as README.md says", c_api.display()));
    }
    let out = PathBuf::from(variable("OUT_DIR"));

    let objects = SOURCES.map(|name| out.join(name).with_extension("o"));
    thread::scope(|scope| {
        for (name, object) in SOURCES.iter().zip(&objects) {
            scope.spawn(|| {
                compile(&Path::new(GLUE).join(*name).with_extension("cpp"), object, &prefix)
            });
        }
    });
    run(compiler()
        .args(["-shared", "-s", "-Wl,-soname,libMLIR-C.so", "-Wl,--no-undefined", "-o"])
        .arg(out.join("libMLIR-C.so"))
        .args(&objects)
        .arg("-Wl,--whole-archive")
        .arg(c_api)
        .arg("-Wl,--no-whole-archive")
        .arg(format!("-L{}", libraries.display()))
        .arg(format!("-Wl,-rpath,{}", libraries.display()))
        .args(["-lMLIR", "-lLLVM"]));

    println!("cargo::rustc-link-search={}", out.display());
    // The compiler must call the worker's `free`: see `worker/edge/allocations.rs`.
    println!("cargo::rustc-link-arg-bin=passwalk-worker=-Wl,--export-dynamic-symbol=free");
}

fn compile(source: &Path, object: &Path, prefix: &Path) {
    run(compiler()
        .args(["-c", "-O1", "-fPIC", "-std=c++17", "-DNDEBUG", "-fno-exceptions", "-Wall"])
        // Taking a pipeline apart needs members that MLIR keeps private.
        .arg("-fno-access-control")
        .arg("-isystem")
        .arg(prefix.join("include"))
        .arg(source)
        .arg("-o")
        .arg(object));
}

fn compiler() -> Command {
    Command::new(cc::Build::new().cpp(true).cargo_metadata(false).get_compiler().path())
}

fn run(command: &mut Command) {
    if !command.status().is_ok_and(|status| status.success()) {
        fail(&format!("this command failed: {command:?}"));
    }
}

fn variable(name: &str) -> String {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).unwrap_or_else(|_| fail(&format!("set {name} as README.md says")))
}

fn fail(message: &str) -> ! {
    eprintln!("{message}");
    exit(1)
}
