//! Every request, with the type of its answer, under the ability that an engine needs for it.

use std::ffi::OsString;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{
    Blocker, Bytes, Code, CutJob, Expansion, Extent, Function, KeptLayers, LitertJob, LoadJob,
    OpId, OpIds, PassCall, PassPart, PrintFlags, Program, Proto, Report, Rewiring, RunJob, Sample,
    Tally, Target, TraceJob, Trial, ViewStyle, WireId,
};
use crate::engine::Ability;
use crate::numerics::{Shape, Tensor};

/// An engine gives the answer, or a sentence that says why not.
pub trait Request<'a>: Into<Message<'a>> {
    type Answer: Serialize + DeserializeOwned;
    const NEEDS: Ability;

    /// For a text engine, which has no socket to write its answer to.
    fn encode(&self, answer: Self::Answer) -> anyhow::Result<Vec<u8>> {
        Ok(postcard::to_vec(&answer)?)
    }
}

/// Makes a type of each request, and a variant of [`Message`] that holds it.
macro_rules! requests {
    ($($ability:ident { $(
        $(#[$doc:meta])*
        $name:ident $(<$life:lifetime>)? $(($($(#[$rule:meta])* $field:ty),*))? -> $answer:ty;
    )* })*) => {
        $($(
            $(#[$doc])*
            #[derive(Serialize, Deserialize)]
            pub struct $name $(<$life>)? $(($($(#[$rule])* pub $field),*))?;

            impl<'a> Request<'a> for $name $(<$life>)? {
                type Answer = $answer;
                const NEEDS: Ability = Ability::$ability;
            }

            impl<'a> From<$name $(<$life>)?> for Message<'a> {
                fn from(request: $name $(<$life>)?) -> Self {
                    Self::$name(request)
                }
            }
        )*)*

        /// Any request, as an engine receives it.
        #[derive(Serialize, Deserialize)]
        #[serde(bound(deserialize = "'de: 'a"))]
        pub enum Message<'a> {
            $($($name($name $(<$life>)?),)*)*
        }
    };
}

requests! {
    Read {
        Ping -> ();
        /// Replaces the module.
        Load<'a>(#[serde(borrow)] LoadJob<'a>) -> Report;
        /// Loads the dialects that these passes need, and names them. One run of a whole pipeline
        /// loads them all before its first pass, and `canonicalize` takes patterns from each.
        Prepare(Vec<PassCall>) -> String;
        /// The module as the engine's own tool prints it.
        Print(PrintFlags) -> Bytes;
        View(ViewStyle) -> super::View;
        Inventory -> super::Inventory;
        Ids -> OpIds;
        /// The whole name of an op, of which custom syntax may print only a part.
        Name(OpId) -> String;
        /// The ops that a target cannot take, with at most this many of each name.
        Blockers(Code, usize) -> Vec<Blocker>;
        /// What each op of this pass's result is made from. Spoils the module.
        Sources(PassPart) -> super::Sources;
        /// What is different since the last such request. At the first, every op is new.
        Delta(Option<super::Sources>) -> super::Delta;
        /// From here on, no pass can write a file.
        Seal -> ();
    }
    RunPasses {
        /// Prints the pass section of `--help` to standard output.
        PassHelp -> ();
        /// Each of these passes as it prints with its default options.
        Defaults(Vec<String>) -> Vec<String>;
        Expand(PassCall) -> Expansion;
        Run(RunJob) -> Report;
    }
    Reprint {
        Bytecode -> Bytes;
    }
    TraceRewrites {
        /// The worker exits after it has answered.
        Trace(TraceJob) -> super::Trace;
    }
    HoldOps {
        /// Loads these libraries, and then a plug-in that needs them. It comes before any other work.
        LoadPlugin(Vec<OsString>, OsString) -> ();
        /// The process that holds an exact copy of this worker, if one can be made. The copy's
        /// socket, standard output and standard error follow the request.
        Fork -> Option<i32>;
        /// Does what the engine's `*-opt` tool would, with its output on the worker's own streams.
        /// Answers whether that tool would succeed. Spoils the worker.
        RunOpt(super::OptJob) -> bool;
        /// Whether the checks hold. The reasons are on standard error. Only the built-in engine can.
        FileCheck(super::FileCheckJob) -> bool;
        /// Whether ops keep their IDs through the steps to come, which costs time.
        FollowOps(bool) -> ();
        /// Notes this state for `Links`, and says whether those need `Sources`.
        NoteWiring -> bool;
        /// The links of a `Delta` between the two states that were noted last, which cost far less.
        Links(Option<super::Sources>) -> Vec<super::Link>;
        /// The text of a constant that the last view withheld.
        Constant(u64) -> Bytes;
        EntryPoint -> super::EntryPoint;
        Flow -> super::Flow;
        /// The data of a constant of any flow that this worker has described.
        Elements(u64) -> Bytes;
        /// Spoils the module.
        Rewire(Rewiring) -> ();
        /// In how many places the module can be cut this way.
        CountCuts(super::Cut) -> usize;
        /// The module's text after a cut, if it is valid. Spoils the module.
        Cut(CutJob) -> Option<Bytes>;
    }
    Compile {
        Functions -> Vec<Function>;
        /// How many bits the target's pointers have.
        CheckTarget(Target) -> u32;
        /// Leaves the module as it is.
        Compile(super::Compile) -> (Report, Bytes);
        /// A socket to LiteRT, a pipe to keep open, and LiteRT's log follow the request.
        AttachLitert -> ();
        /// The model that the job makes, if it makes one.
        Litert(LitertJob) -> Bytes;
        /// Programs count from 0, in the order that they are opened.
        Open(Arc<Program>) -> ();
        /// The first program's results, as it stores them.
        Call(Sample) -> Vec<Tensor>;
        /// The real values of the first program's inputs and results, from real inputs.
        Values(Sample) -> Vec<Tensor>;
        /// The extent of each of those values, over all these samples.
        Extents(Vec<Sample>) -> Vec<Extent>;
        /// A tally for each of the trial's probes.
        Errors(Trial, Vec<Sample>) -> Vec<Tally>;
    }
    HandleModels {
        /// A model as bytecode. It is refused if the user's choice does not fit it.
        Import<'a>(#[serde(borrow)] super::Import<'a>) -> (Report, Bytes);
        /// The text of a message, or with no type, of a portable artifact.
        Decode(Option<Proto>, Bytes) -> Bytes;
        /// Loads the exporter's code and dialects now, so that no copy of this worker has to.
        LoadTfliteExporter -> ();
        /// Gives the entry function's inputs these shapes.
        Specialize(Vec<Shape>) -> Report;
        /// Takes out every signature but the entry function, so that the module is one program.
        KeepOnlyEntry -> ();
        /// Passes each value through an op of this name, which records its range.
        Annotate(String, Vec<(WireId, [f32; 2])>) -> Report;
        /// Marks these layers, and takes the casts off their weights.
        KeepFloat(KeptLayers) -> Report;
        /// Hides the marked layers and those without ranges from LiteRT's quantizer. Spoils the module.
        HideFloatLayers -> ();
        /// Replaces the module's functions by those of a TFLite model that was made from it.
        AdoptTflite(Bytes) -> Report;
    }
}
