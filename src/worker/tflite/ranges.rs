//! Mends what calibration and simulated quantization leave in a module. TensorFlow's exporter
//! would write a model that gives wrong answers without a word.

use melior::ir::operation::OperationLike;

use super::biases::scheme;
use super::pairing::STATS;
use crate::edge::editing::{Op, definer, erase, replace_uses, set_operand, users, walk};
use crate::edge::ops::text_of;

pub fn mend(root: Op, is_for_running: bool) {
    let mut ops = Vec::new();
    walk(root, |op| ops.push(op));
    let named =
        |name: &'static str| ops.iter().copied().filter(move |op| text_of(op.name()) == name);
    named(STATS).for_each(|op| _ = drop_repeated_range(op));
    named("func.return").for_each(return_what_ranges_are_of);
    if is_for_running {
        Vec::from_iter(named("tfl.dequantize"))
            .into_iter()
            .for_each(|op| _ = skip_simulated_bias(op));
    }
}

/// The exporter would also take the first input for a value that has two ranges in a row.
fn drop_repeated_range(stats: Op) -> Option<()> {
    let value = stats.operand(0).ok()?;
    definer(value).filter(|op| text_of(op.name()) == STATS)?;
    replace_uses(stats.result(0).ok()?.into(), value);
    erase(stats);
    Some(())
}

/// The exporter would return the first input in place of a value with a recorded range.
fn return_what_ranges_are_of(op: Op) {
    for at in 0..op.operand_count() {
        let stats = op.operand(at).ok().and_then(definer).filter(|op| text_of(op.name()) == STATS);
        stats
            .and_then(|stats| stats.operand(0).ok())
            .into_iter()
            .for_each(|value| set_operand(op, at, value));
    }
}

/// TFLite cannot quantize to 32 bits as it runs, so such a bias stays unrounded.
fn skip_simulated_bias(dequantize: Op) -> Option<()> {
    let stored = dequantize
        .operand(0)
        .ok()
        .filter(|&value| scheme(value).is_some_and(|scheme| scheme.storage.bits == 32))?;
    let quantize = definer(stored).filter(|op| text_of(op.name()) == "tfl.quantize")?;
    replace_uses(dequantize.result(0).ok()?.into(), quantize.operand(0).ok()?);
    erase(dequantize);
    users(stored).is_empty().then(|| erase(quantize))
}
