//! What passwalk and a worker say to each other. Each request names its answer.

mod blockers;
mod compile;
mod cuts;
mod diagnostic;
mod entry;
mod errors;
mod flow;
mod import;
mod inventory;
mod kept;
mod lineage;
mod programs;
mod rewrites;
mod texts;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use super::tensor::{Element, Shape, Tensor, TensorType};
pub use blockers::{Blocker, BlockingOp, CAST, Keeper};
pub use compile::{Code, Compile, Extension, Function, Target};
pub use cuts::{Cut, CutJob};
pub use diagnostic::{Diagnostic, Frame, Position, Severity};
pub use entry::{ALL_SIGNATURES, EntryPoint, Parameter};
pub use errors::{Depth, Errors, POOR, Place, Probe, Run, Slice, Tally, Trial};
pub use flow::{BIASED, Elements, FUSED_RECURRENT, Flow, Node, NodeId, Rewiring, Wire, WireId};
pub use import::{Import, ImportChoice, Model, Proto};
pub use inventory::{Inventory, VALUE_KINDS};
pub use kept::{KEPT_MARK, KeptLayers};
pub use lineage::{Birth, Bond, Delta, Link, Skeleton, Sources};
pub use programs::{Extent, Kernels, LitertJob, Port, Program, Runtime, Sample, SignatureCall};
pub use rewrites::{Accused, Ending, Moment, Rewrite, RewriteKind, Trace, TraceGoal, TraceJob};
pub use texts::{Origin, Text, Texts};

/// The answer to each is a `Result<_, String>`.
#[derive(Serialize, Deserialize)]
pub enum Request<'a> {
    /// `()`
    Ping,
    /// `()`, with the pass section of `--help` on standard output.
    PassHelp,
    /// `Vec<String>`: each of these passes as it prints with its default options.
    Defaults(Vec<String>),
    /// `Expansion`
    Expand(PassCall),
    /// `Report`. Replaces the worker's module.
    Load {
        name: &'a str,
        #[serde(borrow, with = "serde_bytes")]
        bytes: Cow<'a, [u8]>,
        settings: Settings,
        identities: Identities,
    },
    /// `(Report, Bytes)`: a model as bytecode. Refused if the user's choice does not fit it.
    Import(#[serde(borrow)] Import<'a>),
    /// `(Vec<OpId>, OpId)`: the ops in the order of a walk, and the last ID given out.
    Ids,
    /// `String`: the whole name of an op, of which custom syntax may print only a part.
    Name(OpId),
    /// `EntryPoint`
    EntryPoint,
    /// `Bytes`: the text of a message, or with no type, of a portable artifact.
    Decode(Option<Proto>, Bytes),
    /// `()`. A socket to LiteRT, a pipe to keep open, and LiteRT's log follow the request.
    AttachLitert,
    /// `Bytes`: the model that this makes, if it makes one.
    Litert(LitertJob),
    /// `Report`. Gives the entry function's inputs these shapes.
    Specialize(Vec<Shape>),
    /// `()`. Takes out every signature but the entry function, so that the module is one program.
    KeepOnlyEntry,
    /// `()`. Programs count from 0, in the order that they are opened.
    Open(Arc<Program>),
    /// `Vec<Tensor>`: the first program's results, as it stores them.
    Call(Sample),
    /// `Vec<Tensor>`: the real values of the first program's inputs and results, from real inputs.
    Values(Sample),
    /// `Vec<Extent>`: of those values, over all these samples.
    Extents(Vec<Sample>),
    /// `Vec<Tally>`: one for each probe.
    Errors(Trial, Vec<Sample>),
    /// `Flow`
    Flow,
    /// `Bytes`: the data of a constant of any flow that this worker has described.
    Elements(u64),
    /// `()`. Spoils the module.
    Rewire(Rewiring),
    /// `Report`. Passes each value through an op of this name, which records its range.
    Annotate(String, Vec<(WireId, [f32; 2])>),
    /// `Report`. Marks these layers, and takes the casts off their weights.
    KeepFloat(KeptLayers),
    /// `()`. Hides the marked layers and those without ranges from LiteRT's quantizer. Spoils the module.
    HideFloatLayers,
    /// `Report`. Replaces the module's functions by those of a TFLite model that was made from it.
    AdoptTflite(Bytes),
    /// `String`: the dialects that these passes need, now loaded. One run of a whole pipeline
    /// loads them all before its first pass, and `canonicalize` takes patterns from each.
    Prepare(Vec<PassCall>),
    /// `Report`. Runs one pass of the call's expansion.
    Run {
        call: PassCall,
        part: usize,
        /// Whether the next pass has the same nesting. One run would not verify the module between
        /// the two, only the ops that they run on.
        is_mid_nest: bool,
    },
    /// `Bytes`: the module as the engine's own tool prints it.
    Print(PrintFlags),
    /// `View`
    View(ViewStyle),
    /// `Bytes`: the text of a constant that the last view withheld.
    Constant(u64),
    /// `Inventory`
    Inventory,
    /// `Bytes`
    Bytecode,
    /// `Vec<Function>`
    Functions,
    /// `u32`: how many bits its pointers have.
    CheckTarget(Target),
    /// `(Report, Bytes)`. Leaves the module as it is.
    Compile(Compile),
    /// `Vec<Blocker>`, with at most this many ops of each.
    Blockers(Code, usize),
    /// `Sources`. Spoils the module.
    Sources { call: PassCall, part: usize },
    /// `Delta`: what is different since the last such request. At the first, every op is new.
    Delta(Option<Sources>),
    /// `Trace`. The worker then exits.
    Trace(TraceJob),
    /// `usize`: in how many places the module can be cut this way.
    CountCuts(Cut),
    /// `Option<Bytes>`: the module's text after a cut, if it is valid. Spoils the module.
    Cut(CutJob),
    /// `()`. From here on the worker can write no file at all.
    Seal,
    /// `Option<i32>`: the process that holds an exact copy of this worker, if one can be made.
    /// The copy's socket, standard output and standard error follow the request.
    Fork,
}

pub type Bytes = serde_bytes::ByteBuf;

/// An op's identity, kept for as long as the compiler keeps that very op.
pub type OpId = u64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Settings {
    pub allow_unregistered: bool,
    pub no_implicit_module: bool,
    pub no_verifier: bool,
    pub no_threads: bool,
}

/// Whether an op keeps its `OpId` from step to step, which costs time.
#[derive(PartialEq, Serialize, Deserialize)]
pub enum Identities {
    None,
    Fresh,
    /// As `Request::Ids` gave them in the engine that the module comes from.
    Inherited(Vec<OpId>, OpId),
}

/// A registered pass or pipeline, and where it runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PassCall {
    /// The ops that it is nested under, below the module.
    pub nesting: Vec<String>,
    pub name: String,
    pub options: String,
    /// Options of the whole tool that the pass reads, with their values.
    pub tool_options: Vec<(String, String)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Expansion {
    pub is_pipeline: bool,
    pub passes: Vec<ExpandedPass>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ExpandedPass {
    pub nesting: Vec<String>,
    /// The pass with every option, as MLIR prints it.
    pub text: String,
    /// The same pass with its default options. Empty if it is not registered.
    pub default_text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub succeeded: bool,
    pub changed: bool,
    pub locations_changed: bool,
    /// Whether all that is wrong is outside the ops that it ran on. Its success then depends on
    /// the next pass.
    pub breaks_only_module: bool,
    /// IDs rise, so this tells which step made an op.
    pub last_id: OpId,
    /// `None` if there is no module.
    pub op_count: Option<usize>,
    /// Of a module that is new or changed, unless it is only text.
    pub inventory: Option<Arc<Inventory>>,
    pub time: Duration,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrintFlags {
    pub generic: bool,
    pub locations: bool,
    pub pretty_locations: bool,
    pub local_scope: bool,
    pub skip_regions: bool,
    pub value_users: bool,
    pub unique_ids: bool,
    pub names_from_locations: bool,
    pub elide_elements_above: Option<i64>,
    pub elide_resources_above: Option<i64>,
    pub hex_above: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ViewStyle {
    pub generic: bool,
    pub locations: bool,
}

/// The module for reading: large constants are withheld, and each op says who it is.
#[derive(Default, Serialize, Deserialize)]
pub struct View {
    pub text: Bytes,
    /// In text order. Empty unless the module was loaded with identities.
    pub ops: Vec<PrintedOp>,
    pub texts: Texts,
    /// Invalid IR is always printed in generic form.
    pub is_invalid: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PrintedOp {
    pub id: OpId,
    /// Counts from 0.
    pub line: u32,
    pub origin: Origin,
}
