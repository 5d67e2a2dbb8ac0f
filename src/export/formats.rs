//! The formats that can be exported. Each is one row of the table below.

use crate::engine::protocol::Code;
use crate::engine::{Engine, MLIR, TENSORFLOW};

struct FormatSpec {
    extension: &'static str,
    is_text: bool,
    code: Option<Code>,
}

macro_rules! formats {
    ($($(#[$help:meta])* $name:ident $fields:tt,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
        pub enum Format {
            $($(#[$help])* $name,)*
        }

        impl Format {
            fn spec(self) -> FormatSpec {
                match self {
                    $(Self::$name => FormatSpec $fields,)*
                }
            }
        }
    };
}

// `--to` and the workbench's picker list them in this order, with these lines of help.
formats! {
    /// MLIR text
    Mlir { extension: "out.mlir", is_text: true, code: None },
    /// MLIR bytecode
    Bytecode { extension: "mlirbc", is_text: false, code: None },
    /// The input and its pipeline, for mlir-opt --run-reproducer
    Reproducer { extension: "reproducer.mlir", is_text: true, code: None },
    /// The input with a RUN line, and CHECK lines for the result
    LitTest { extension: "test.mlir", is_text: true, code: None },
    /// A report of every step, as one web page
    Html { extension: "html", is_text: true, code: None },
    /// The dataflow and control-flow graphs, for Graphviz
    Dot { extension: "dot", is_text: true, code: None },
    /// LLVM IR text
    LlvmIr { extension: "ll", is_text: true, code: Some(Code::LlvmIr) },
    /// Assembly for a CPU
    Asm { extension: "s", is_text: true, code: Some(Code::Assembly) },
    /// An object file, with a C header
    Object { extension: "o", is_text: false, code: Some(Code::Object) },
    /// A shared library, with a C header
    SharedLib { extension: "so", is_text: false, code: Some(Code::Object) },
    /// A TFLite model
    Tflite { extension: "tflite", is_text: false, code: Some(Code::Tflite) },
    /// A StableHLO portable artifact, for XLA on a TPU
    Stablehlo { extension: "stablehlo.mlirbc", is_text: false, code: Some(Code::Stablehlo) },
    /// An HLO module, as a proto
    Hlo { extension: "hlo.pb", is_text: false, code: Some(Code::Hlo) },
    /// An HLO module, as text
    HloText { extension: "hlo.txt", is_text: true, code: Some(Code::HloText) },
    /// A TensorFlow GraphDef
    Graphdef { extension: "graphdef.pb", is_text: false, code: Some(Code::GraphDef) },
}

impl Format {
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self)
            .map(|value| value.get_name().into())
            .unwrap_or_default()
    }

    pub fn extension(self) -> &'static str {
        self.spec().extension
    }

    pub fn is_text(self) -> bool {
        self.spec().is_text
    }

    /// What the engine must make, for the formats that leave MLIR.
    pub fn code(self) -> Option<Code> {
        self.spec().code
    }

    /// The built-in recipe that lowers a module for it.
    pub fn recipe(self) -> Option<&'static str> {
        Some(match self.code()? {
            Code::LlvmIr | Code::Assembly | Code::Object => "cpu",
            Code::Tflite => "tflite",
            Code::Stablehlo => "stablehlo",
            Code::Hlo | Code::HloText => "xla",
            Code::GraphDef => "graphdef",
        })
    }

    pub fn is_for_llvm(self) -> bool {
        self.recipe() == Some("cpu")
    }

    pub fn engine(self) -> Engine {
        if self.is_for_llvm() { &MLIR } else { &TENSORFLOW }
    }

    pub fn has_header(self) -> bool {
        self.code() == Some(Code::Object)
    }
}
