//! Undoes a lowering of the converter's that TFLite cannot run.

use anyhow::{Context as _, Result};
use melior::ir::operation::{OperationBuilder, OperationLike};
use melior::ir::{BlockLike, ValueLike};

use crate::edge::editing::{Op, erase, replace_uses, walk};
use crate::edge::ops::text_of;
use crate::ir::functions::string;

/// The converter lowers the op inside a scatter too, but the kernel knows it only as StableHLO.
pub fn restore_updates(root: Op) -> Result<()> {
    let is_scatter = |op: Op| text_of(op.name()) == "stablehlo.scatter";
    let mut updates = Vec::new();
    walk(root, |op| updates.extend(op.parent_operation().is_some_and(is_scatter).then_some(op)));
    for update in updates {
        let name = match text_of(update.name()).as_str() {
            _ if string(update, "fused_activation_function").is_some_and(|name| name != "NONE") => {
                continue;
            }
            "tfl.add" => "stablehlo.add",
            "tfl.mul" => "stablehlo.multiply",
            "tfl.maximum" => "stablehlo.maximum",
            "tfl.minimum" => "stablehlo.minimum",
            _ => continue,
        };
        let old = update.result(0)?;
        let new = OperationBuilder::new(name, update.location())
            .add_operands(&Vec::from_iter(update.operands()))
            .add_results(&[old.r#type()])
            .build()?;
        let new =
            update.block().context("an op has no block")?.insert_operation_before(update, new);
        replace_uses(old.into(), new.result(0)?.into());
        erase(update);
    }
    Ok(())
}
