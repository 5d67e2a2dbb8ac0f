//! One line on what a step did, from the counts of ops and values before and after it.
//!
//! Counts cannot tell which op became which, so this never says that. A diff's rules do.

use std::cmp::Reverse;

use crate::diff::is_minor_name;
use crate::engine::protocol::Inventory;

const MOST_NAMED: usize = 2;

/// Ops of one name that one module has more of than another. The most telling sort first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Surplus {
    is_minor: bool,
    is_plain: bool,
    count: Reverse<usize>,
    name: String,
}

/// Says what a step did. The step must have changed the module.
pub fn summary(before: &Inventory, after: &Inventory) -> String {
    let ops = match (listed(before, after), listed(after, before)) {
        (Some(gone), Some(new)) => format!("removed {gone}; added {new}"),
        (Some(gone), None) => format!("removed {gone}"),
        (None, Some(new)) => format!("added {new}"),
        (None, None) => {
            "has as many ops of each kind, with other types, attributes, operands or order".into()
        }
    };
    let count = |module: &Inventory, kind: &str| module.values.get(kind).copied().unwrap_or(0);
    let fell = |from: &Inventory, to: &Inventory| {
        let kinds = from.values.iter().filter(|(kind, had)| count(to, kind) * 2 < **had);
        kinds.max_by_key(|(_, count)| **count).map(|(kind, _)| kind.clone())
    };
    match (fell(before, after), fell(after, before)) {
        (Some(old), Some(new)) => format!("{ops}; fewer {old}, more {new}"),
        (None, Some(new)) if count(before, &new) == 0 => format!("{ops}; {new} appeared"),
        (Some(old), None) if count(after, &old) == 0 => format!("{ops}; no {old} are left"),
        _ => ops,
    }
}

/// The ops that one module has more of than the other, the most telling first.
fn listed(module: &Inventory, other: &Inventory) -> Option<String> {
    let surplus = |(name, &count): (&String, &usize)| {
        let more = count
            .checked_sub(other.ops.get(name).copied().unwrap_or(0))
            .filter(|&more| more > 0)?;
        let is_minor = is_minor_name(name.as_bytes());
        // An op that makes a region or a loop says more than those inside it.
        let is_structure = ["scf.", "affine.for", "tf_device.", "tf_executor.", "linalg."]
            .iter()
            .any(|start| name.starts_with(start));
        Some(Surplus {
            is_minor,
            is_plain: !is_structure,
            count: Reverse(more),
            name: name.clone(),
        })
    };
    let mut all: Vec<_> = module.ops.iter().filter_map(surplus).collect();
    all.sort();
    all.truncate(
        all.iter()
            .position(|surplus| surplus.is_minor)
            .filter(|&first| first > 0)
            .unwrap_or(all.len()),
    );
    let rest = all.split_off(if all.len() > MOST_NAMED + 1 { MOST_NAMED } else { all.len() });
    let mut parts: Vec<String> = all
        .iter()
        .map(|Surplus { count: Reverse(count), name, .. }| format!("{count} {name}"))
        .collect();
    parts.extend((!rest.is_empty()).then(|| "more".into()));
    let last = parts.pop()?;
    Some(if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) })
}
