//! Builds each engine's `libMLIR-C.so`: MLIR's C API and our glue, over that engine's compiler.

use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, fs, thread};

const GLUE: &str = "src/worker/glue";
const SHARED_SOURCES: [&str; 3] = ["module", "passes", "tracing"];

struct Engine {
    name: &'static str,
    sources: &'static [&'static str],
    /// Parts of MLIR that the compiler's libraries lack.
    archives: &'static [&'static str],
    /// The libraries of its wheel. Empty for the engine that uses the installed MLIR.
    wheel_libraries: &'static [&'static str],
}

const ENGINES: [Engine; 3] = [
    Engine {
        name: "mlir",
        sources: &["mlir", "llvm_export"],
        archives: &["MLIRCAPIIR"],
        wheel_libraries: &[],
    },
    Engine {
        name: "tensorflow",
        sources: &[
            "tensorflow/converter",
            "tensorflow/flatbuffer",
            "tensorflow/formats",
            "tensorflow/importers",
            "tensorflow/lists",
            "tensorflow/refinement",
            "tensorflow/registry",
        ],
        archives: &["MLIRCAPIIR", "MLIRCAPIQuant", "MLIRBytecodeWriter"],
        wheel_libraries: &["libtensorflow_cc.so.2", "libtensorflow_framework.so.2"],
    },
    Engine {
        name: "iree",
        sources: &["iree"],
        archives: &[],
        wheel_libraries: &["libIREECompiler.so"],
    },
];

fn main() {
    println!("cargo::rerun-if-changed={GLUE}");
    if variable("MLIR_SYS_LINK_SHARED") != "1" {
        fail("set MLIR_SYS_LINK_SHARED=1: a worker with MLIR linked in can load no other engine");
    }
    let prefix = PathBuf::from(variable("MLIR_SYS_220_PREFIX"));
    if !prefix.join("lib/libMLIRCAPIIR.a").exists() {
        fail(&format!("{} has no MLIR: install MLIR 22 as README.md says", prefix.display()));
    }
    let out = PathBuf::from(variable("OUT_DIR"));

    thread::scope(|scope| {
        for source in SHARED_SOURCES.iter().chain(ENGINES.iter().flat_map(|engine| engine.sources))
        {
            scope.spawn(|| compile(source, &prefix, &out));
        }
    });
    fs::write(out.join(format!("mlir-{}", version(&prefix))), "")
        .unwrap_or_else(|error| fail(&error.to_string()));
    ENGINES.iter().for_each(|engine| link(engine, &prefix.join("lib"), &out));

    println!("cargo::rustc-env=PASSWALK_MLIR_VERSION={}", version(&prefix));
    println!("cargo::rustc-link-search={}", out.join("mlir").display());
    // The compiler must call the worker's `free`: see `worker/edge/allocations.rs`.
    println!("cargo::rustc-link-arg-bin=passwalk-worker=-Wl,--export-dynamic-symbol=free");
}

fn version(prefix: &Path) -> String {
    let said = Command::new(prefix.join("bin/llvm-config")).arg("--version").output();
    let said = said.unwrap_or_else(|error| fail(&format!("cannot run llvm-config: {error}")));
    String::from_utf8_lossy(&said.stdout).trim().into()
}

fn object(source: &str, out: &Path) -> PathBuf {
    out.join(source.replace('/', "-")).with_extension("o")
}

/// Whether an object is newer than its source, the glue's headers and this script. Each takes seconds.
fn is_fresh(source: &str, prefix: &Path, out: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let folders = [GLUE.into(), format!("{GLUE}/tensorflow")].map(fs::read_dir);
    let files = folders.into_iter().flatten().flatten().flatten().map(|entry| entry.path());
    let headers =
        files.filter(|file| file.extension().is_some_and(|end| end == "h" || end == "inc"));
    let inputs = [Path::new(GLUE).join(source).with_extension("cpp"), "build.rs".into()];
    let built = modified(&object(source, out));
    // A package keeps its files' own dates, so a marker tells which MLIR the objects were built with.
    out.join(format!("mlir-{}", version(prefix))).exists()
        && headers.chain(inputs).all(|input| modified(&input) < built)
}

fn compile(source: &str, prefix: &Path, out: &Path) {
    if is_fresh(source, prefix, out) {
        return;
    }
    run(compiler()
        .args(["-c", "-O1", "-fPIC", "-std=c++17", "-DNDEBUG", "-Wall", "-Wno-invalid-offsetof"])
        // IREE is built without either.
        .args(["-fno-exceptions", "-fno-rtti"])
        // Taking a pipeline apart needs members that MLIR keeps private.
        .arg("-fno-access-control")
        .arg("-isystem")
        .arg(prefix.join("include"))
        .arg(Path::new(GLUE).join(source).with_extension("cpp"))
        .arg("-o")
        .arg(object(source, out)));
}

fn link(engine: &Engine, libraries: &Path, out: &Path) {
    let folder = out.join(engine.name);
    fs::create_dir_all(&folder).unwrap_or_else(|error| fail(&error.to_string()));
    let mut command = compiler();
    command
        .args(["-shared", "-s", "-Wl,-soname,libMLIR-C.so", "-o"])
        .arg(folder.join("libMLIR-C.so"))
        .arg(format!("-Wl,--version-script={GLUE}/exports.map"))
        .args(SHARED_SOURCES.iter().chain(engine.sources).map(|source| object(source, out)))
        .arg("-Wl,--whole-archive")
        .args(engine.archives.iter().map(|name| libraries.join(format!("lib{name}.a"))))
        .args(["-Wl,--no-whole-archive", "-Wl,--no-as-needed"]);
    if engine.wheel_libraries.is_empty() {
        let libraries = libraries.display();
        command.args([format!("-L{libraries}"), format!("-Wl,-rpath,{libraries}")]);
        command.args(["-Wl,--no-undefined", "-lMLIR", "-lLLVM"]);
    }
    // Empty stand-ins record the names, so that the wheel need not be here.
    for name in engine.wheel_libraries {
        let stand_in = out.join(name);
        run(compiler()
            .args(["-shared", "-xc++", "/dev/null", &format!("-Wl,-soname,{name}"), "-o"])
            .arg(&stand_in));
        command.arg(stand_in);
    }
    run(&mut command);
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
