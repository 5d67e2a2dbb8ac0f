//! What passwalk and a worker say to each other. `request.rs` lists the requests, and the other files hold their parts.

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
mod opt;
mod programs;
pub mod request;
mod rewrites;
mod texts;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use blockers::{Blocker, BlockingOp, CAST, Keeper};
pub use compile::{Code, Compile, Extension, Function, Target};
pub use cuts::{Cut, CutJob};
pub use diagnostic::{Diagnostic, Frame, NoteKind, Position, Severity};
pub use entry::{ALL_SIGNATURES, EntryPoint, Parameter};
pub use errors::{Depth, Place, Probe, Run, Tally, Trial};
pub use flow::{BIASED, Elements, FUSED_RECURRENT, Flow, Node, NodeId, Rewiring, Wire, WireId};
pub use import::{Import, ImportChoice, Model, Proto};
pub use inventory::{Inventory, VALUE_KINDS};
pub use kept::{KEPT_MARK, KeptLayers};
pub use lineage::{Delta, Link, LinkKind, NewOp, Skeleton, Sources};
pub use opt::{Expectations, FileCheckFlags, FileCheckJob, FileCheckSwitches, OptJob};
pub use programs::{Extent, Kernels, LitertJob, Port, Program, Runtime, Sample, SignatureCall};
pub use request::{Message, Request};
pub use rewrites::{Ending, IllegalOp, Moment, Rewrite, RewriteKind, Trace, TraceGoal, TraceJob};
pub use texts::{Origin, Text, Texts};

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
    /// The ops keep the IDs that they had in the engine that the module comes from.
    Inherited(OpIds),
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct OpIds {
    /// Each op's ID, with an op before the ops inside it.
    pub ids: Vec<OpId>,
    /// The last ID that was given out.
    pub last: OpId,
}

/// A module to parse, as text or as bytecode.
#[derive(Serialize, Deserialize)]
pub struct LoadJob<'a> {
    pub name: &'a str,
    #[serde(borrow, with = "serde_bytes")]
    pub bytes: Cow<'a, [u8]>,
    pub settings: Settings,
    pub identities: Identities,
}

/// One of the passes that a call expands to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PassPart {
    pub call: PassCall,
    pub part: usize,
}

#[derive(Serialize, Deserialize)]
pub struct RunJob {
    pub pass: PassPart,
    /// Whether the next pass has the same nesting. One run would not verify the module between
    /// the two, only the ops that they run on.
    pub is_mid_nest: bool,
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

impl ViewStyle {
    pub fn in_generic_form(self) -> Self {
        Self { generic: true, ..self }
    }
}

/// The module for reading: large constants are withheld, and each op says who it is.
#[derive(Default, Serialize, Deserialize)]
pub struct View {
    pub text: Bytes,
    /// In text order. Empty unless the module was loaded with identities.
    pub ops: Vec<PrintedOp>,
    /// The ops that custom syntax leaves out, each with the line of the op that holds it.
    pub hidden_ops: Vec<HiddenOp>,
    pub texts: Texts,
    /// Invalid IR is always printed in generic form.
    pub is_invalid: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct HiddenOp {
    pub id: OpId,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PrintedOp {
    pub id: OpId,
    /// The first line is 0.
    pub line: u32,
    pub origin: Origin,
}
