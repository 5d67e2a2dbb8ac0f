//! What an engine can do. Requests, keys and error messages all go by this.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ability {
    /// Holds a module, prints it and lists its ops. Every engine can.
    Read,
    RunPasses,
    /// Prints the module in another form than it was given in, such as generic form or bytecode.
    Reprint,
    /// Has the ops themselves and not only their text, so it knows each op's identity and can edit it.
    HoldOps,
    TraceRewrites,
    /// Exports the module to a target, and runs what it exported.
    Compile,
    /// Imports and quantizes TensorFlow's and TFLite's models.
    HandleModels,
}

impl Ability {
    pub const OF_TEXT: &[Self] = &[Self::Read];
    pub const OF_TOOL: &[Self] = &[Self::Read, Self::RunPasses, Self::Reprint, Self::TraceRewrites];
    pub const OF_COMPILER: &[Self] = Self::ALL.split_at(Self::ALL.len() - 1).0;
    pub const ALL: &[Self] = &[
        Self::Read,
        Self::RunPasses,
        Self::Reprint,
        Self::HoldOps,
        Self::TraceRewrites,
        Self::Compile,
        Self::HandleModels,
    ];

    /// Why an engine of this name cannot, and what to do about it.
    pub fn lack(self, engine: &str) -> String {
        match self {
            Self::RunPasses => format!(
                "the {engine} engine has no passes; give --engine a compiler, or the path of a tool like mlir-opt"
            ),
            Self::TraceRewrites => format!(
                "the {engine} engine has only the IR after each pass, and no rewrites. \
                 For a pass of a log, add it to the step before, which runs it in an engine"
            ),
            Self::HandleModels => "this needs the tensorflow engine".into(),
            Self::Read | Self::Reprint | Self::HoldOps | Self::Compile => {
                "this needs one of passwalk's own engines, and here the module is only text".into()
            }
        }
    }
}
