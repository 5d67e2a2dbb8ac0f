//! How many ops and values of each kind a module has.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Each kind of value that is counted, and how its types start.
pub const VALUE_KINDS: [(&str, &str); 5] = [
    ("quantized tensors", "!quant."),
    ("tensors", "tensor<"),
    ("memrefs", "memref<"),
    ("vectors", "vector<"),
    ("pointers and structs", "!llvm."),
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    /// How many ops have each name.
    pub ops: BTreeMap<String, usize>,
    /// How many values are of each of [`VALUE_KINDS`]. In text, how often its type is written.
    pub values: BTreeMap<String, usize>,
    pub is_saved_model: bool,
    /// Whether it was read from a TFLite file, or is ready to be one with its TensorFlow ops.
    pub is_tflite_file: bool,
    /// How many constants have no values.
    pub elided: usize,
}

impl Inventory {
    /// Compilers meet such constants late, with a crash or with a message that does not say why.
    pub fn ensure_values(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.elided == 0,
            "the values of {} were elided when this IR was printed, so it cannot be run or compiled. \
             Print it again without --mlir-elide-elementsattrs-if-larger, and with its resources",
            crate::text::plural(self.elided, "constant")
        );
        Ok(())
    }

    pub fn dialects(&self) -> Vec<String> {
        self.by_dialect().into_keys().map(Into::into).collect()
    }

    pub fn by_dialect(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        for (dialect, count) in
            self.ops.iter().filter_map(|(op, count)| Some((op.split_once('.')?.0, count)))
        {
            *counts.entry(dialect).or_default() += count;
        }
        counts
    }

    pub fn has_tensors(&self) -> bool {
        VALUE_KINDS[..2].iter().any(|kind| self.values.contains_key(kind.0))
    }

    pub fn may_be_quantized(&self) -> bool {
        self.values.contains_key(VALUE_KINDS[0].0) || self.ops.keys().any(|op| op.contains("uant"))
    }
}
