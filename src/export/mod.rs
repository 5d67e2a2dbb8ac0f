//! Turns a module into files.

mod c_interface;
mod c_types;
mod formats;
mod header;
mod identifiers;
mod link;
mod runtime;
mod target_defaults;
mod wrappers;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::engine::protocol::{Code, Compile, EntryPoint, Function, Report, Target, request};
use crate::engine::{Engines, MLIR, Worker};
use crate::files::{self, Staged};
use c_interface::Interface;
pub use formats::Format;
use runtime::Runtime;
pub use target_defaults::TargetDefaults;

/// An export that leaves MLIR, which is a step of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ExportStep {
    pub format: Format,
    pub target: Target,
}

#[derive(Debug, Default)]
pub struct Product {
    pub bytes: Vec<u8>,
    pub header: Option<String>,
}

impl From<String> for Product {
    fn from(text: String) -> Self {
        Self { bytes: text.into(), header: None }
    }
}

impl ExportStep {
    /// The format whose lowering it needs. StableHLO that is to be run goes on to HLO.
    pub fn lowered_as(&self) -> Format {
        match self.format {
            Format::Stablehlo if self.target.is_for_running => Format::Hlo,
            format => format,
        }
    }
}

/// The symbol by which C calls a function of a module in the LLVM dialect, if its indexes have 64 bits.
pub fn c_symbol(worker: &mut Worker, function: &str) -> Result<Option<String>> {
    let functions: Vec<Function> = worker.ask(request::Functions)?;
    let mut entries = Interface::of(&functions).entries.into_iter();
    Ok(entries
        .find(|entry| entry.function.name == function && entry.signature.index_bits == 64)
        .map(|entry| entry.symbol))
}

/// Refuses a triple or a CPU that LLVM does not have, before any time is spent on lowering.
/// Returns how many bits its pointers have.
pub fn check_target(engines: &Engines, target: &Target) -> Result<u32> {
    engines.with_blank(&MLIR, |worker| Ok(worker.ask(request::CheckTarget(target.clone()))?))
}

/// Compiles the worker's module. There is no product if the report says that it failed.
pub fn compile(
    worker: &mut Worker,
    export: &ExportStep,
    entry: Option<&EntryPoint>,
    limit: Option<std::time::Duration>,
) -> Result<(Report, Option<Product>)> {
    let functions: Vec<Function> = worker.ask(request::Functions)?;
    let mut interface = Interface::of(&functions);
    entry.into_iter().for_each(|entry| interface.restore_signs(entry));
    let (support, extensions) = (wrappers::support_modules(&interface), interface.extensions());
    let mut compile_to = |code, runtime: &Runtime| {
        let job = Compile {
            code,
            target: export.target.clone(),
            support: support.clone(),
            hidden: interface.hidden.clone(),
            extensions: extensions.clone(),
            runtime: runtime.llvm_ir(),
        };
        worker.ask_within(request::Compile(job), limit)
    };

    // Only an object tells which routines the code generator calls, and those may call others.
    let code = export.format.code().unwrap_or(Code::Object);
    let (mut runtime, mut object, mut calls) = (Runtime::default(), None, None);
    let mut needs_object = matches!(code, Code::Object | Code::Assembly);
    while needs_object {
        let (_, bytes) = object.insert(compile_to(Code::Object, &runtime)?);
        calls = runtime::undefined_symbols(bytes);
        let triple = export.target.triple.as_deref().unwrap_or(std::env::consts::ARCH);
        // What the module itself declares is the user's to define.
        let mut wanted = calls.clone().unwrap_or_default();
        wanted.retain(|name| interface.imports.iter().all(|import| import.name != *name));
        needs_object = runtime.provide(&wanted, triple);
    }
    let (report, bytes) = match object.filter(|_| code == Code::Object) {
        Some(object) => object,
        None => compile_to(code, &runtime)?,
    };
    if !report.succeeded {
        return Ok((report, None));
    }
    let bytes = match export.format {
        Format::SharedLib => link::shared_library(&bytes, &export.target, &worker.scratch()?)?,
        _ => bytes.into_vec(),
    };
    let calls = calls.unwrap_or_else(|| {
        let imports = interface.imports.iter().map(|function| function.name.clone());
        imports.filter(|name| name != wrappers::MEMREF_COPY).collect()
    });
    let header = export.format.has_header().then(|| header::header(&interface, entry, &calls));
    Ok((report, Some(Product { bytes, header })))
}

/// Where an export goes.
#[derive(Clone, Debug)]
pub struct Destination {
    pub path: PathBuf,
    pub header: Option<PathBuf>,
}

impl Destination {
    /// Refuses to replace an input, or a header that the user did not name and passwalk did not write.
    pub fn new(
        format: Format,
        path: &Path,
        header: Option<&Path>,
        inputs: &[PathBuf],
    ) -> Result<Self> {
        let beside = path.with_extension("h");
        if format.has_header() && header.is_none() {
            ensure!(
                !beside.exists()
                    || files::read(&beside)?.starts_with(header::FIRST_LINE.as_bytes()),
                "the header would replace {}, which passwalk did not write; choose another name",
                beside.display()
            );
        }
        let header = format.has_header().then(|| header.map_or(beside, Into::into));
        ensure!(
            header.as_deref() != Some(path),
            "{} cannot be both the code and its header",
            path.display()
        );
        for output in header.iter().map(PathBuf::as_path).chain([path]) {
            files::ensure_distinct(output, inputs)?;
        }
        Ok(Self { path: path.into(), header })
    }

    /// No file appears until all are written in full.
    pub fn write(&self, product: &Product) -> Result<()> {
        let mut staged = vec![Staged::new(&self.path, &product.bytes)?];
        if let Some((path, header)) = self.header.as_ref().zip(product.header.as_ref()) {
            staged.push(Staged::new(path, header.as_bytes())?);
        }
        staged.into_iter().try_for_each(Staged::commit)
    }
}

impl std::fmt::Display for Destination {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}", self.path.display())?;
        self.header.iter().try_for_each(|header| write!(formatter, " and {}", header.display()))
    }
}
