//! The steps that an export adds.

use anyhow::Result;

use super::{Plan, Recipe};
use crate::engine::Engines;
use crate::engine::protocol::Inventory;
use crate::export::Format;

impl Plan {
    /// The steps that a module still needs before it can be exported.
    pub fn lowering(engines: &Engines, format: Format, module: &Inventory) -> Result<Self> {
        module.ensure_values()?;
        let has = |prefix: &str| module.ops.keys().any(|op| op.starts_with(prefix));
        let is_ready = match format {
            Format::Graphdef => {
                has("tf_executor.") && !has("tf_saved_model.") && !module.is_saved_model
            }
            // Nothing here lowers TFLite's ops, and the export says so best.
            _ if has("tfl.") => true,
            _ => module.ops.keys().all(|op| op.starts_with("llvm.") || op == "builtin.module"),
        };
        match format.recipe().filter(|_| !is_ready) {
            Some(name) => {
                Self::continuing(engines, format.engine(), &Recipe::built_in(name)?, module)
            }
            None => Ok(Self::default()),
        }
    }
}
