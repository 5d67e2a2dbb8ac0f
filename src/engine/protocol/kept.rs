//! The layers that a quantizer must leave in float.

use serde::{Deserialize, Serialize};

use crate::ir::layer_names::LayerNames;

/// The name around the location of such a layer. A name that ends in a colon is not a layer's.
pub const KEPT_MARK: &str = "keep-float:";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeptLayers {
    /// Whole names.
    pub named: Vec<String>,
    /// Parts of names.
    pub containing: Vec<String>,
}

impl KeptLayers {
    pub fn is_empty(&self) -> bool {
        self.named.is_empty() && self.containing.is_empty()
    }

    pub fn includes(&self, layer: &LayerNames) -> bool {
        self.named.iter().any(|name| layer.is(name))
            || self.containing.iter().any(|part| layer.contains(part))
    }

    pub fn extend(&mut self, more: Self) {
        for (list, more) in [(&mut self.named, more.named), (&mut self.containing, more.containing)]
        {
            for name in more {
                if !list.contains(&name) {
                    list.push(name);
                }
            }
        }
    }
}
