//! One line on what a step did, from the ops and the values before and after it.

use crate::engine::protocol::Inventory;

const MOST_NAMED: usize = 2;
/// These come and go with other ops, and say little.
const MINOR: [&str; 9] = [
    "yield",
    "return",
    "constant",
    "const",
    "Const",
    "fetch",
    "poison",
    "no_value",
    "pseudo_const",
];

/// For a step that changed the module.
pub fn summary(before: &Inventory, after: &Inventory) -> String {
    let ops = match (listed(before, after), listed(after, before)) {
        (Some(gone), Some(new)) => format!("{gone} became {new}"),
        (Some(gone), None) => format!("removed {gone}"),
        (None, Some(new)) => format!("added {new}"),
        (None, None) => {
            "kept its ops, and changed their types, attributes, operands or order".into()
        }
    };
    let count = |module: &Inventory, kind: &str| module.values.get(kind).copied().unwrap_or(0);
    let fell = |from: &Inventory, to: &Inventory| {
        let kinds = from.values.iter().filter(|(kind, had)| count(to, kind) * 2 < **had);
        kinds.max_by_key(|kind| kind.1).map(|kind| kind.0.clone())
    };
    match (fell(before, after), fell(after, before)) {
        (Some(old), Some(new)) => format!("{ops}; {old} became {new}"),
        (None, Some(new)) if count(before, &new) == 0 => format!("{ops}; {new} appeared"),
        (Some(old), None) if count(after, &old) == 0 => format!("{ops}; no {old} are left"),
        _ => ops,
    }
}

/// The ops that one module has more of than the other, the most telling first.
fn listed(own: &Inventory, other: &Inventory) -> Option<String> {
    let surplus = |(name, &count): (&String, &usize)| {
        let more = count
            .checked_sub(other.ops.get(name).copied().unwrap_or(0))
            .filter(|&more| more > 0)?;
        let is_minor = MINOR.iter().any(|end| name.rsplit('.').next() == Some(end));
        // An op that makes a region or a loop says more than those inside it.
        let is_structure = ["scf.", "affine.for", "tf_device.", "tf_executor.", "linalg."]
            .iter()
            .any(|start| name.starts_with(start));
        Some((is_minor, !is_structure, std::cmp::Reverse(more), name.clone()))
    };
    let mut all: Vec<_> = own.ops.iter().filter_map(surplus).collect();
    all.sort();
    all.truncate(all.iter().position(|own| own.0).filter(|&first| first > 0).unwrap_or(all.len()));
    let rest = all.split_off(if all.len() > MOST_NAMED + 1 { MOST_NAMED } else { all.len() });
    let mut parts: Vec<String> =
        all.iter().map(|(_, _, more, name)| format!("{} {name}", more.0)).collect();
    parts.extend((!rest.is_empty()).then(|| "more".into()));
    let last = parts.pop()?;
    Some(if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) })
}
