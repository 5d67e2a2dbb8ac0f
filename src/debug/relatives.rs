//! All that some ops came from and become, without straying into other layers.
//!
//! Layers share their constants and casts, and a pattern fuses the locations of all that it matched.
//! So a link through such a minor op counts only if it leads to no other layer's work.

use rustc_hash::FxHashSet;

use super::lineage::{History, StepLineage};
use crate::diff::{is_call_name, is_minor_name};
use crate::engine::protocol::{Link, LinkKind, OpId};

pub type Ops = FxHashSet<OpId>;

struct Search<'a> {
    history: &'a History,
    chosen: &'a Ops,
    /// If the user chose only minor ops, all that those lead to is of interest.
    is_guarded: bool,
}

/// The chosen ops are among them.
pub fn relatives(chosen: &Ops, history: &History) -> Ops {
    let mut search = Search { history, chosen, is_guarded: false };
    search.is_guarded = chosen.iter().any(|&op| search.is_major(op));
    let mut found = search.ancestors();
    found.extend(search.descendants());
    found
}

impl Search<'_> {
    fn ancestors(&self) -> Ops {
        let mut found = self.chosen.clone();
        for step in self.steps().skip(1).rev() {
            let mut parents = Vec::new();
            for &op in found.iter().filter(|&&op| step.makes(op)) {
                // A folded constant has no other source than the ops whose work it does.
                let bond = step.links_to(op).iter().map(|link| link.bond).min();
                let links = step.links_to(op).iter().filter(|link| Some(link.bond) == bond);
                let stays_in_layer = |link: &&Link| {
                    let mut heirs = step.links_from(link.from).iter().map(|link| link.to);
                    let goes_on_elsewhere = !step.removes(link.from)
                        || heirs.any(|heir| self.is_stranger(heir, &found));
                    !(self.is_shared(op)
                        && self.is_stranger(link.from, &found)
                        && goes_on_elsewhere)
                };
                parents.extend(links.filter(stays_in_layer).map(|link| link.from));
            }
            found.extend(parents);
        }
        found
    }

    fn descendants(&self) -> Ops {
        let (mut found, mut living) = (Ops::default(), Ops::default());
        for step in self.steps() {
            let earlier = living.clone();
            let links = || earlier.iter().flat_map(|&op| step.links_from(op));
            let is_heir = |link: &&Link| match link.bond {
                LinkKind::Made => {
                    let mut parents = step.links_to(link.to).iter().map(|link| link.from);
                    // What is inlined also comes from its call.
                    let is_foreign = |op| self.is_stranger(op, &earlier) && !self.is_call(op);
                    !(self.is_shared(link.from) && parents.any(is_foreign))
                }
                // The inliner moves the ops of a function that has one call, and makes no new ones.
                // A fused op is new, and its loops and loads are those of all that it took in.
                LinkKind::Absorbed => {
                    let is_fused = step.makes(link.to) && self.is_major(link.from);
                    !link.is_guess && (is_fused || self.is_call(link.from))
                }
            };
            living.retain(|&op| !step.removes(op));
            living.extend(links().filter(is_heir).map(|link| link.to));
            living.extend(self.chosen.iter().filter(|&&op| step.makes(op)));
            // An op is often merged into another layer's, so that is followed only if nothing else is left.
            if !living.iter().any(|&op| self.is_major(op)) {
                let merged = links().filter(|link| {
                    link.bond == LinkKind::Absorbed && !link.is_guess && !self.is_shared(link.from)
                });
                living.extend(merged.map(|link| link.to));
            }
            found.extend(&living);
        }
        found
    }

    fn steps(&self) -> std::vec::IntoIter<&StepLineage> {
        Vec::from_iter(
            self.history.0.iter().map(AsRef::as_ref).filter(|step: &&StepLineage| !step.is_empty()),
        )
        .into_iter()
    }

    fn is_major(&self, op: OpId) -> bool {
        !is_minor_name(self.history.name_of(op).as_bytes())
    }

    /// Whether other layers may use it too.
    fn is_shared(&self, op: OpId) -> bool {
        self.is_guarded && !self.is_major(op)
    }

    fn is_stranger(&self, op: OpId, followed: &Ops) -> bool {
        !followed.contains(&op) && self.is_major(op)
    }

    fn is_call(&self, op: OpId) -> bool {
        is_call_name(self.history.name_of(op).as_bytes())
    }
}
