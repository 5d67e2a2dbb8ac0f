//! The converter's switches for its exporter: which ops they let through, and when to set them.

use melior::ir::operation::OperationLike;
use passwalk::engine::messages::tensor_list_advice_start;

use crate::edge::editing::Op;
use crate::edge::ops::text_of;
use crate::edge::tflite::is_flex_op;

/// The StableHLO ops that the converter may leave, since TFLite has kernels for them.
const STABLEHLO_OPS: [&str; 17] = [
    "add",
    "and",
    "case",
    "composite",
    "constant",
    "gather",
    "maximum",
    "minimum",
    "multiply",
    "or",
    "pad",
    "reduce_window",
    "return",
    "rng_bit_generator",
    "scatter",
    "shift_left",
    "subtract",
];

pub struct Switches {
    select_tf_ops: bool,
    all_select_tf_ops: bool,
    custom_ops: bool,
    pub buffer_offset: bool,
    pub debug_metadata: bool,
    /// Whether the module was a TFLite file, which may hold any StableHLO op of the schema.
    pub is_from_file: bool,
}

impl Switches {
    /// The pass `tflite-export-options` leaves them in the module.
    pub fn of(root: Op) -> Self {
        let is_set = |option: &str| root.has_attribute(&format!("passwalk.{option}"));
        let all_select_tf_ops = is_set("allow-all-select-tf-ops");
        Self {
            select_tf_ops: all_select_tf_ops || is_set("select-tf-ops"),
            all_select_tf_ops,
            custom_ops: is_set("allow-custom-ops"),
            buffer_offset: is_set("use-buffer-offset"),
            debug_metadata: false,
            is_from_file: root.has_attribute("tfl.schema_version"),
        }
    }

    /// Writes the switches as the text of TensorFlow's `ConverterFlags`.
    pub fn flags(&self) -> String {
        format!(
            "enable_select_tf_ops: {} allow_all_select_tf_ops: {} allow_custom_ops: {} \
             use_buffer_offset: {} serialize_debug_metadata: {}",
            self.select_tf_ops,
            self.all_select_tf_ops,
            self.custom_ops,
            self.buffer_offset,
            self.debug_metadata
        )
    }

    /// Whether the exporter can write an op.
    pub fn takes(&self, op: Op) -> bool {
        let name = text_of(op.name());
        let is_inside =
            |name: &str| op.parent_operation().is_some_and(|parent| text_of(parent.name()) == name);
        match name.split_once('.').unwrap_or_default() {
            ("tf", "Const" | "If") | ("arith", "constant") => true,
            ("tf", "PartitionedCall" | "StatefulPartitionedCall") => false,
            // Flex lists these, but a Flex op cannot call a subgraph.
            ("tf", "Case" | "While") => self.custom_ops,
            // The converter wraps an op that TensorFlow itself does not know.
            ("tf", name) => {
                self.custom_ops
                    || (self.select_tf_ops && is_listed(name))
                    || (self.all_select_tf_ops && !is_inside("tfl.custom_tf"))
            }
            ("stablehlo", name) => self.is_from_file || STABLEHLO_OPS.contains(&name),
            ("func", "call") => !is_inside("func.func"),
            (dialect, _) => {
                ["tfl", "func", "vhlo", "quantfork", "tf_saved_model"].contains(&dialect)
            }
        }
    }
}

/// Whether the converter is done with a module, though that may have no op of TFLite's.
pub fn is_converted(root: Op) -> bool {
    let switches = Switches::of(root);
    switches.is_from_file || switches.select_tf_ops || switches.custom_ops
}

fn is_listed(name: &str) -> bool {
    is_flex_op(name).unwrap_or(false)
}

/// What lets an op of this name through, if a switch does.
pub fn remedy(op: &str) -> Option<&'static str> {
    Some(match op.strip_prefix("tf.")? {
        "PartitionedCall" | "StatefulPartitionedCall" => {
            "--converter-option guarantee-all-funcs-one-use lets the converter inline it"
        }
        "Case" => "TFLite branches only two ways, so write it with tf.cond",
        "While" => "the pipeline tflite-converter lowers it",
        "XlaCallModule" => {
            "the pipeline tflite-from-stablehlo converts it, before tflite-converter"
        }
        name if is_listed(name) => {
            "--converter-option select-tf-ops writes it as a Flex op, which needs the Flex delegate to run"
        }
        _ => {
            "--converter-option allow-custom-ops writes it as a custom op, which needs a kernel of yours to run"
        }
    })
}

/// Puts passwalk's options in the place of the Python attributes that TensorFlow's message names.
pub fn reword(message: &mut String) {
    if let Some(start) = tensor_list_advice_start(message) {
        message.replace_range(
            start..,
            "If the batch size is what is unknown, give --fixed-batch or --input-shape. Otherwise keep the lists \
             as Flex ops, with --converter-option select-tf-ops --converter-option lower-tensor-list-ops=false",
        );
    }
}
