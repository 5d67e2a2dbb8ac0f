//! One whole run of a `*-opt` tool or of FileCheck, as a lit test asks for it.

use serde::{Deserialize, Serialize};

use super::{Bytes, PassCall, PrintFlags, Settings};

#[derive(Serialize, Deserialize)]
pub struct OptJob {
    /// The text's name in locations.
    pub name: String,
    pub text: Bytes,
    pub case_marker: Option<String>,
    pub calls: Vec<PassCall>,
    /// The text of `--pass-pipeline`, if the calls were read from that.
    pub pipeline: Option<String>,
    pub settings: Settings,
    /// It is off for `-o /dev/null`, which leaves only what the passes print.
    pub prints_module: bool,
    pub print: PrintFlags,
    pub expectations: Expectations,
    /// Whether standard error goes where standard output does.
    pub merges_streams: bool,
}

/// The levels of `--verify-diagnostics`, in the order that MLIR numbers them.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expectations {
    None,
    All,
    OnlyExpected,
}

/// One run of LLVM's FileCheck.
#[derive(Serialize, Deserialize)]
pub struct FileCheckJob {
    /// What its messages call the CHECK lines and the output.
    pub names: [String; 2],
    pub checks: Bytes,
    pub output: Bytes,
    pub flags: FileCheckFlags,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FileCheckFlags {
    pub check_prefixes: Vec<String>,
    pub comment_prefixes: Vec<String>,
    pub implicit_check_not: Vec<String>,
    pub definitions: Vec<String>,
    pub switches: FileCheckSwitches,
}

/// The worker's glue declares the same fields in the same order.
#[repr(C)]
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct FileCheckSwitches {
    pub allow_deprecated_dag_overlap: bool,
    pub allow_empty: bool,
    pub allow_unused_prefixes: bool,
    pub enable_var_scope: bool,
    pub ignore_case: bool,
    pub match_full_lines: bool,
    pub strict_whitespace: bool,
    /// Whether it also reports each line that holds.
    pub verbose: bool,
}
