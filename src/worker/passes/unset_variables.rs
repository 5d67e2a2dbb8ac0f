//! Refuses a model that reads variables which nothing sets. Its export would have no weights.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use melior::ir::Value;
use melior::ir::operation::OperationLike;
use passwalk::text::plural;

use crate::edge::editing::{Op, definer, users, walk};
use crate::edge::ops::text_of;
use crate::ir::functions::string;

const HANDLES: [&str; 2] = ["tf.VarHandleOp", "tfl.var_handle"];
const READS: [&str; 4] =
    ["tf.ReadVariableOp", "tf.ResourceGather", "tf.ResourceGatherNd", "tfl.read_variable"];
const ASSIGNMENTS: [&str; 2] = ["tf.AssignVariableOp", "tfl.assign_variable"];
const MOST_LISTED: usize = 3;

pub fn refuse(root: Op) -> Result<()> {
    let unset = unset_variables(root);
    let listed = Vec::from_iter(unset.iter().take(MOST_LISTED).map(String::as_str)).join(", ");
    ensure!(
        unset.is_empty(),
        "{} {} read and never set ({listed}{}), so the export would lack those values. \
         The model was saved without them. Save a Keras model with model.export(\"folder\"), \
         not tf.saved_model.save; in a tf.Module, keep each tf.Variable as an attribute",
        plural(unset.len(), "variable"),
        if unset.len() == 1 { "is" } else { "are" },
        if unset.len() > MOST_LISTED { ", …" } else { "" },
    );
    Ok(())
}

/// A variable is left out if it is passed on to where something might set it.
fn unset_variables(root: Op) -> BTreeSet<String> {
    let (mut handles, mut has_indirect_assignment) = (Vec::new(), false);
    walk(root, |op| {
        handles.extend(is_one_of(op, &HANDLES).then_some(op));
        let is_flex_assignment =
            string(op, "custom_code").is_some_and(|code| code == "FlexAssignVariableOp");
        let target = || op.operand(0).ok().and_then(definer);
        has_indirect_assignment |= is_flex_assignment
            || (is_one_of(op, &ASSIGNMENTS) && !target().is_some_and(|op| is_one_of(op, &HANDLES)));
    });
    let (mut read, mut set) = (BTreeSet::new(), BTreeSet::new());
    for handle in handles {
        let name = string(handle, "shared_name").unwrap_or_default();
        for user in handle.results().map(Value::from).flat_map(users) {
            let may_set = is_one_of(user, &ASSIGNMENTS)
                || is_one_of(user, &["tfl.custom"])
                || (has_indirect_assignment && !is_one_of(user, &READS));
            if may_set { &mut set } else { &mut read }.insert(name.clone());
        }
    }
    &read - &set
}

fn is_one_of(op: Op, names: &[&str]) -> bool {
    names.contains(&text_of(op.name()).as_str())
}
