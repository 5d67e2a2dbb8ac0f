//! Real compilers, each in confined worker processes. Nothing here loads one.

mod failure;
pub mod protocol;
mod sandbox;
pub mod wire;
mod worker;

use std::sync::Arc;

use anyhow::{Result, bail};

pub use failure::{Death, Failure};
pub use worker::{Interrupter, Output, Worker};

use crate::text::nearest_hint;
use sandbox::Sandbox;

/// An engine is a `libMLIR-C.so` that offers MLIR's C API and our glue over one compiler.
pub struct EngineKind {
    pub name: &'static str,
    /// The tool whose output it matches.
    pub opt_tool: &'static str,
    library: &'static [u8],
}

pub const ENGINES: &[EngineKind] = &[EngineKind {
    name: "mlir",
    opt_tool: "mlir-opt",
    library: include_bytes!(concat!(env!("OUT_DIR"), "/libMLIR-C.so")),
}];

/// Starts workers. When the last clone and the last worker go, so does their scratch folder.
#[derive(Clone)]
pub struct Engine {
    pub kind: &'static EngineKind,
    sandbox: Arc<Sandbox>,
}

impl Engine {
    pub fn open(name: Option<&str>) -> Result<Self> {
        let name = name.unwrap_or(ENGINES[0].name);
        let Some(kind) = ENGINES.iter().find(|kind| kind.name == name) else {
            let names = || ENGINES.iter().map(|kind| kind.name);
            let all = names().collect::<Vec<_>>().join(", ");
            bail!(
                "there is no engine '{name}'{} The engines are: {all}",
                nearest_hint(name, names())
            );
        };
        Ok(Self { kind, sandbox: Arc::new(Sandbox::new(kind.library)?) })
    }

    /// For a program that is about to end while other threads still hold workers.
    pub fn shut_down(&self) {
        self.sandbox.clear();
    }

    pub fn start(&self) -> Result<Worker> {
        Worker::spawn(self.sandbox.clone())
    }
}
