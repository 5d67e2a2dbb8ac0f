//! What a module is compiled to when it leaves MLIR.

use serde::{Deserialize, Serialize};

/// A function of the LLVM dialect. Types are in MLIR's syntax.
#[derive(Debug, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub is_public: bool,
    pub has_body: bool,
    /// Whether MLIR was asked to make its `_mlir_ciface_` wrapper.
    pub has_wrapper: bool,
    pub llvm_inputs: Vec<String>,
    pub llvm_result: Option<String>,
    /// Its inputs and results when it was last a `func.func`.
    pub source_types: Option<(Vec<String>, Vec<String>)>,
}

#[derive(Serialize, Deserialize)]
pub struct Compile {
    pub code: Code,
    pub target: Target,
    /// Modules of functions to add, in the LLVM dialect. They replace those of the same names.
    pub support: Vec<String>,
    /// Functions that the result must not export.
    pub hidden: Vec<String>,
    pub extensions: Vec<Extension>,
    /// The functions that the code generator calls, in LLVM IR.
    pub runtime: String,
}

/// For each input and result of a function, whether it is signed, if it is a small integer.
#[derive(Clone, Serialize, Deserialize)]
pub struct Extension {
    pub function: String,
    pub inputs: Vec<Option<bool>>,
    pub results: Vec<Option<bool>>,
}

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Code {
    LlvmIr,
    Assembly,
    Object,
    Tflite,
    Stablehlo,
    Hlo,
    HloText,
    GraphDef,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    /// This machine's if there is none.
    pub triple: Option<String>,
    /// The triple's baseline if there is none.
    pub cpu: Option<String>,
    pub opt_level: Option<u8>,
    pub stablehlo_version: Option<String>,
    /// Whether passwalk itself runs it. That leaves out a TFLite model's signatures, which order
    /// its inputs by name.
    pub is_for_running: bool,
}
