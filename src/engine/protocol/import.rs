//! Model files, and what the user chose to take from them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::numerics::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Model {
    Graph,
    GraphText,
    SavedModel,
    Tflite,
    Portable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Proto {
    Graph,
    SavedModel,
    Sharding,
    CompileMetadata,
    Topology,
}

#[derive(Serialize, Deserialize)]
pub struct Import<'a> {
    pub model: Model,
    /// The file, or a SavedModel's folder.
    pub name: &'a str,
    #[serde(borrow, with = "serde_bytes")]
    pub bytes: Cow<'a, [u8]>,
    pub choice: ImportChoice,
}

/// What is left empty is chosen for the user.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ImportChoice {
    pub signature: Option<String>,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// A shape without a name is for the input at its own position.
    pub shapes: Vec<(Option<String>, Shape)>,
    /// Whether a first dimension that is still unknown becomes 1.
    pub fixes_batch: bool,
}

impl ImportChoice {
    pub fn names_nodes(&self) -> bool {
        !(self.inputs.is_empty() && self.outputs.is_empty())
    }
}
