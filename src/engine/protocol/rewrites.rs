//! What happens inside one pass.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{OpId, Origin, PassCall, Text, Texts, View, ViewStyle};

/// A point in a pass. Every run of the pass counts them alike, from 0 for its start.
pub type Moment = u32;

#[derive(Serialize, Deserialize)]
pub struct TraceJob {
    pub call: PassCall,
    pub part: usize,
    pub goal: TraceGoal,
    /// In rising order. The pass is stopped at the last. With none it runs to its end.
    pub stops: Vec<Moment>,
    /// A pass that is still rewriting after this long is given up.
    pub patience: Duration,
}

/// What to do at each stop.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum TraceGoal {
    List,
    /// A digest of the op that the pass is running on.
    Digest,
    Verify,
    Print(ViewStyle),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Trace {
    pub entries: Vec<Rewrite>,
    pub texts: Texts,
    pub ending: Ending,
    /// After the verifier has run, which may leave notes on ops. 0 if the pass did not end.
    pub last_moment: Moment,
    /// The op that a failed pass complained of.
    pub accused: Option<IllegalOp>,
    /// Sentences about what the entries may not show.
    pub caveats: Vec<String>,
    /// One for each stop. A digest is left out where it would take too long.
    pub digests: Vec<Option<u64>>,
    pub validity: Vec<bool>,
    pub views: Vec<View>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    #[default]
    Succeeded,
    Failed,
    LeftInvalidIr,
    Crashed,
    GivenUp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IllegalOp {
    pub name: String,
    /// As it was before the pass. `None` if the pass made it.
    pub id: Option<OpId>,
    pub operands: Vec<String>,
    pub results: Vec<String>,
    /// Whether a dialect conversion could not legalize it.
    pub is_illegal: bool,
    /// When the pattern was done that last made or changed it, or else its body or an operand.
    pub touched: Option<Moment>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Rewrite {
    pub kind: RewriteKind,
    pub pattern: Option<Text>,
    pub op: Text,
    /// `None` for an op that the pass made.
    pub op_id: Option<OpId>,
    pub origin: Origin,
    /// Why the pattern did not match, if it said.
    pub reason: Option<Text>,
    /// A conversion goes on with the ops that a pattern made, one level deeper.
    pub depth: u16,
    pub end: Moment,
    /// Set if it is not known whether anything happened: since when.
    pub unsure_since: Option<Moment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RewriteKind {
    Pattern,
    /// A pattern that did not match.
    Attempt,
    /// A pattern of which a tool does not show whether it matched.
    Unsure,
    /// The pattern that was running when the pass crashed.
    Crash,
    /// A conversion took a pattern back, since what it made could not be legalized.
    Undone,
    Fold,
    DeadOp,
    /// What the greedy driver does after each round: dead blocks and arguments, equal blocks.
    Regions,
    /// The end of a conversion, when the replaced ops go.
    Commit,
    /// All that is not a rewrite, such as the whole of `cse`.
    OwnCode,
}

impl Ending {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::LeftInvalidIr | Self::Crashed)
    }
}

impl RewriteKind {
    pub fn has_diff(self) -> bool {
        !matches!(self, Self::Attempt | Self::Unsure | Self::Crash)
    }
}
