//! Reads what a shared library needs and offers, without loading it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectKind, ObjectSymbol};
use xxhash_rust::xxh3::xxh3_128;

use super::toolchain::{MARK, mark};
use crate::engine::{Engine, MLIR, Needs, TENSORFLOW};

/// The names of compilers' own libraries start with these.
const COMPILERS: [&str; 7] = [
    "libMLIR.so",
    "libLLVM.so",
    "libLLVM-",
    "libMLIRIR.so",
    "libLLVMSupport.so",
    "libIREECompiler.",
    "libtensorflow_",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Library {
    pub path: PathBuf,
    pub digest: u128,
    /// Whether the loader knows it by its file's name once it is loaded, from wherever.
    pub has_own_name: bool,
    pub has_pass_entry: bool,
    pub has_dialect_entry: bool,
    /// Whether it has an entry point, or may register passes as it loads.
    pub is_plugin: bool,
    pub calls_mlir: bool,
    /// What its contents show. One that is linked with nothing may show nothing.
    pub built_for: Vec<BuiltFor>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum BuiltFor {
    Engine(Engine),
    Other(String),
}

/// A library, after those that it finds by its run path.
pub fn read_with_dependencies(path: &Path) -> Result<Vec<Library>> {
    let mut libraries = Vec::new();
    add(path, &[], &mut Vec::new(), &mut libraries)?;
    Ok(libraries)
}

fn add(
    path: &Path,
    inherited: &[PathBuf],
    seen: &mut Vec<String>,
    libraries: &mut Vec<Library>,
) -> Result<()> {
    ensure!(path.metadata()?.is_file(), "it is not a file");
    let bytes = std::fs::read(path)?;
    ensure!(!bytes.is_empty(), "it is empty");
    ensure!(
        bytes.starts_with(b"\x7fELF"),
        "it is not a shared library. `passwalk plugin flags` prints the flags that build one"
    );
    let file = ElfFile64::<Endianness>::parse(&*bytes)
        .ok()
        .context("it is not a whole 64-bit library. Is it still being written?")?;
    ensure!(
        file.kind() == ObjectKind::Dynamic,
        "it is not a shared library. Link it with the flags that `passwalk plugin flags` prints"
    );
    let Needs { own_name, libraries: needed, rpath, runpath } =
        Needs::of(&*bytes, path.parent().unwrap_or(path)).context("it has no dynamic section")?;
    let folders = runpath.into_iter().chain(rpath);
    let folders: Vec<PathBuf> =
        folders.filter(|folder| folder.is_absolute()).chain(inherited.iter().cloned()).collect();

    let mut built_for = Vec::new();
    for name in needed.iter().map(|name| name.to_string_lossy().into_owned()) {
        let file_name = name.rsplit('/').next().unwrap_or_default();
        if COMPILERS.iter().any(|start| file_name.starts_with(start)) {
            built_for.push(compiler_of(file_name));
        } else if let Some(found) =
            folders.iter().map(|folder| folder.join(&name)).find(|found| found.is_file())
            && !seen.contains(&name)
        {
            seen.push(name);
            add(&found, &folders, seen, libraries)
                .with_context(|| format!("it needs {}", found.display()))?;
        }
    }

    let symbols = |is_defined: bool| {
        let chosen = file.dynamic_symbols().filter(|symbol| symbol.is_undefined() != is_defined);
        Vec::from_iter(chosen.filter_map(|symbol| symbol.name().ok()))
    };
    let (offered, wanted) = (symbols(true), symbols(false));
    let wants = |start: &str| wanted.iter().any(|symbol| symbol.starts_with(start));
    if wants("_ZN4llvm23EnableABIBreakingChecksE") {
        built_for.push(BuiltFor::Other("an MLIR with assertions".into()));
    }
    built_for.extend(offered.iter().find(|symbol| symbol.starts_with(MARK)).map(|&symbol| {
        match symbol == mark() {
            true => BuiltFor::Engine(&TENSORFLOW),
            false => BuiltFor::Other("another release of TensorFlow".into()),
        }
    }));
    if built_for.is_empty() && (wants("_ZN4mlir2TF") || wants("_ZN10tensorflow")) {
        built_for.push(BuiltFor::Engine(&TENSORFLOW));
    }
    built_for.extend(installed_headers(&bytes)?);
    let [has_pass_entry, has_dialect_entry] =
        ["mlirGetPassPluginInfo", "mlirGetDialectPluginInfo"].map(|name| offered.contains(&name));
    let registers = wants("_ZN4mlir12registerPass") || wants("_ZN4mlir20registerPassPipeline");
    libraries.push(Library {
        path: path.into(),
        digest: xxh3_128(&bytes),
        has_own_name: own_name.as_deref().map(Path::as_os_str) == path.file_name(),
        has_pass_entry,
        has_dialect_entry,
        is_plugin: has_pass_entry || has_dialect_entry || registers,
        calls_mlir: wanted.iter().any(|symbol| symbol.contains("4mlir")),
        built_for,
    });
    Ok(())
}

fn compiler_of(library: &str) -> BuiltFor {
    let release = env!("PASSWALK_MLIR_VERSION").rsplit_once('.').unwrap_or_default().0;
    match library.split_once(".so.") {
        Some(("libMLIR" | "libLLVM", version)) if version == release => BuiltFor::Engine(&MLIR),
        Some(("libMLIR" | "libLLVM", version)) => BuiltFor::Other(format!("MLIR {version}")),
        Some(("libtensorflow_cc" | "libtensorflow_framework", "2")) => {
            BuiltFor::Engine(&TENSORFLOW)
        }
        _ => BuiltFor::Other(format!("the compiler in {library}")),
    }
}

/// Assertions name the headers that they are in. TensorFlow's wheel has its own `mlir/IR`.
fn installed_headers(bytes: &[u8]) -> Result<Option<BuiltFor>> {
    let header = regex::bytes::Regex::new(r"(?-u)/llvm-(\d+)/include/mlir/IR/\w+\.h\x00")?;
    Ok(header.captures(bytes).map(|found| {
        let major = found[1].to_str_lossy();
        match env!("PASSWALK_MLIR_VERSION").split('.').next() == Some(&major) {
            true => BuiltFor::Engine(&MLIR),
            false => BuiltFor::Other(format!("MLIR {major}")),
        }
    }))
}
