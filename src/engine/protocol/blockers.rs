//! The ops that a target cannot take.

use serde::{Deserialize, Serialize};

use super::{Code, Frame, OpId};

pub const CAST: &str = "builtin.unrealized_conversion_cast";

/// Besides whole dialects, the TFLite exporter writes these as ops of its own.
const TFLITE_OPS: [&str; 6] =
    ["arith.constant", "tf.Const", "tf.If", "tf.While", "tf.Case", "tf.NoOp"];

/// All such ops of one name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blocker {
    pub name: String,
    pub count: usize,
    /// The first of them.
    pub ops: Vec<BlockingOp>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BlockingOp {
    pub id: OpId,
    /// `(operands) -> (results)`
    pub types: String,
    pub attributes: Vec<(String, String)>,
    pub frames: Vec<Frame>,
    /// For a cast, the op at one of its ends that still has the old type.
    pub keeper: Option<Keeper>,
    /// Why it blocks, where that is more than the kind of op that it is.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Keeper {
    pub id: OpId,
    pub name: String,
    pub frames: Vec<Frame>,
}

impl Blocker {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), count: 0, ops: Vec::new() }
    }
}

impl BlockingOp {
    /// Its reason, or else its attributes and types, as in generic form.
    pub fn signature(&self) -> String {
        if let Some(reason) = &self.reason {
            return reason.clone();
        }
        let pairs: Vec<String> =
            self.attributes.iter().map(|(name, value)| format!("{name} = {value}")).collect();
        match pairs.is_empty() {
            true => self.types.clone(),
            false => format!("{} {{{}}}", self.types, pairs.join(", ")),
        }
    }
}

impl Code {
    pub fn is_for_llvm(self) -> bool {
        matches!(self, Self::LlvmIr | Self::Assembly | Self::Object)
    }

    pub fn is_for_xla(self) -> bool {
        matches!(self, Self::Stablehlo | Self::Hlo | Self::HloText)
    }

    /// LLVM also takes the dialects of some processors, but only its own engine knows which.
    pub fn takes(self, op: &str) -> bool {
        let (dialects, ops): (&[&str], &[&str]) = match self {
            Self::LlvmIr | Self::Assembly | Self::Object => (&["llvm"], &[]),
            Self::Tflite => {
                (&["tfl", "func", "vhlo", "stablehlo", "quantfork", "tf_saved_model"], &TFLITE_OPS)
            }
            Self::Stablehlo | Self::Hlo | Self::HloText => {
                (&["stablehlo", "chlo", "func", "sdy", "shape"], &[])
            }
            Self::GraphDef => (&["tf", "tf_executor", "func"], &[]),
        };
        ops.contains(&op) || op.split_once('.').is_some_and(|parts| dialects.contains(&parts.0))
    }

    /// What takes this code.
    pub fn taker(self) -> &'static str {
        match self {
            Self::LlvmIr | Self::Assembly | Self::Object => "LLVM",
            Self::Tflite => "TFLite",
            Self::Stablehlo | Self::Hlo | Self::HloText => "XLA",
            Self::GraphDef => "a GraphDef",
        }
    }
}
