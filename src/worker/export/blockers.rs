//! Lists the ops that a target cannot take.

use std::collections::BTreeMap;

use melior::ir::Value;
use melior::ir::operation::OperationLike;
use passwalk::engine::protocol::{Blocker, BlockingOp, CAST, Code, Keeper};
use rustc_hash::FxHashSet;

use crate::edge::editing::{Op, definer, users};
use crate::edge::llvm;
use crate::edge::module::name_bytes;
use crate::edge::ops::{address_of, text_of};
use crate::ir::{describe, locations};
use crate::session::Session;
use crate::tflite;

/// Groups the ops that a target cannot take by name, and keeps the first `most` of each name.
pub fn list(session: &Session, code: Code, most: usize) -> Vec<Blocker> {
    let takes = test_for(session, code);
    let ids = session.census.ids_by_address();
    let describe = |op: Op, name: &str| {
        let describe::OpTypes { operands, results } = describe::types(op);
        let keeper = (name == CAST).then(|| keeper(op, &takes)).flatten();
        let mut blocking = BlockingOp {
            id: ids[&address_of(op)],
            types: format!("({}) -> ({})", operands.join(", "), results.join(", ")),
            attributes: describe::attributes(op),
            frames: locations::frames(name, op.location()).collect(),
            keeper: keeper.map(|keeper| Keeper {
                id: ids[&address_of(keeper)],
                name: text_of(keeper.name()),
                frames: locations::frames(&text_of(keeper.name()), keeper.location()).collect(),
            }),
            reason: None,
        };
        let remedy = (code == Code::Tflite).then(|| tflite::remedy(name)).flatten();
        blocking.reason = remedy.map(|remedy| format!("{}; {remedy}", blocking.signature()));
        blocking
    };
    let mut by_name: BTreeMap<String, Blocker> = BTreeMap::new();
    session.module.for_each_op(|op| {
        if op.parent_operation().is_none() || takes(op) {
            return;
        }
        let blocker =
            by_name.entry(text_of(op.name())).or_insert_with_key(|name| Blocker::named(name));
        blocker.count += 1;
        if blocker.ops.len() < most {
            blocker.ops.push(describe(op, &blocker.name));
        }
    });
    by_name.into_values().collect()
}

fn test_for(session: &Session, code: Code) -> impl Fn(Op) -> bool {
    let translates =
        code.is_for_llvm().then(|| llvm::translations(session.module.context).ok()).flatten();
    let switches = tflite::Switches::of(session.module.top());
    move |op| {
        if code == Code::Tflite {
            return switches.takes(op);
        }
        let name = String::from_utf8_lossy(name_bytes(op.name()));
        // The builtin dialect translates only the module at the top, and drops those inside it.
        code.takes(&name)
            || (!name.starts_with("builtin.")
                && translates.as_ref().is_some_and(|translates| translates(op)))
    }
}

/// Looks through other casts, first among the users. An op that is not lowered comes first. If
/// all are lowered, the casts either cancel or join two ops that disagree about a type.
fn keeper<'a>(cast: Op<'a>, takes: &impl Fn(Op) -> bool) -> Option<Op<'a>> {
    let ends = |next: fn(Op<'a>) -> Vec<Op<'a>>| {
        let (mut waiting, mut seen, mut ends) = (vec![cast], FxHashSet::default(), Vec::new());
        while let Some(op) = waiting.pop() {
            for other in next(op).into_iter().filter(|&other| seen.insert(address_of(other))) {
                if text_of(other.name()) == CAST { &mut waiting } else { &mut ends }.push(other);
            }
        }
        ends
    };
    let later = ends(|op| op.results().map(Value::from).flat_map(users).collect());
    let earlier = ends(|op| op.operands().filter_map(definer).collect());
    later.iter().chain(&earlier).find(|&&op| !takes(op)).or(later.first()).copied()
}
