//! One whole run of a `*-opt` tool, as a lit test asks for it.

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
