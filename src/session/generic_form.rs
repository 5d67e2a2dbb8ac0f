//! When two states have to be compared in generic form, although custom form was asked for.

use std::sync::Arc;

use anyhow::Result;

use crate::diff::{Side, Sides};
use crate::engine::protocol::ViewStyle;
use crate::sync::both;
use crate::timeline::{Comparison, Snapshot};

/// Why a comparison in custom form does not show what a step did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    /// MLIR prints invalid IR only in generic form, and both sides need the same form.
    InvalidIr,
    /// The step changed something that custom syntax does not print.
    HiddenChange,
}

impl Fallback {
    /// `has_changed` is whether the engine saw a change between the two states.
    pub fn of(comparison: &Comparison, has_changed: bool) -> Option<Self> {
        let is_hidden = has_changed && comparison.diff.is_empty();
        Self::for_state(&comparison.snapshots[Side::After])
            .or(is_hidden.then_some(Self::HiddenChange))
    }

    fn for_state(after: &Snapshot) -> Option<Self> {
        after.is_invalid.then_some(Self::InvalidIr)
    }
}

/// Prints two states in one form: the style that is asked for, unless the later state is invalid.
pub fn print_alike(
    style: ViewStyle,
    print: impl Fn(Side, ViewStyle) -> Result<Arc<Snapshot>> + Sync,
) -> Result<Sides<Arc<Snapshot>>> {
    let (before, after) = both(|| print(Side::Before, style), || print(Side::After, style));
    let after = after?;
    let before = match Fallback::for_state(&after) {
        Some(_) => print(Side::Before, style.in_generic_form())?,
        None => before?,
    };
    Ok(Sides([before, after]))
}
