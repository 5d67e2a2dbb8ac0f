//! One op's life: what it was made from, what changed it, and what it became.

use std::collections::BTreeMap;

use super::lineage::History;
use crate::engine::protocol::{Frame, Link, LinkKind, OpId, Position};

/// A function's history could otherwise take in the whole module.
const MOST_RELATIVES: usize = 2000;
const MOST_NAMES: usize = 4;
/// The changes of more ancestors than this at one step would bury the other events.
const MOST_CHANGED_ANCESTORS: usize = 2;

/// Ops, each with whether it is only guessed to belong.
pub type Relatives = BTreeMap<OpId, bool>;

pub struct OpHistory {
    pub op: OpId,
    pub name: String,
    /// The state in which it first exists, and the first in which it no longer does.
    pub born: usize,
    pub gone: Option<usize>,
    /// This comes from the op's location, or else from its nearest ancestor's.
    pub source: Option<Position>,
    pub layer: Option<String>,
    pub parents: Relatives,
    /// Ancestors and descendants, and the ops that were made along with it.
    pub relatives: Relatives,
    /// They are in the order of the steps.
    pub events: Vec<OpEvent>,
}

pub struct OpEvent {
    pub state: usize,
    pub kind: OpEventKind,
    /// Whether it is about the op itself, and not about a relative.
    pub is_direct: bool,
    pub is_guess: bool,
    pub text: String,
    /// Where in the input the op's ancestor is, if the event is about that.
    pub place: Option<Frame>,
    /// The op to look at in that state.
    pub op: OpId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OpEventKind {
    Made,
    Changed,
    Replaced,
    Removed,
}

/// Ops to which a step did the same, and the ops that came of them.
#[derive(Default)]
struct Succession {
    ops: Relatives,
    successors: Relatives,
}

impl OpHistory {
    /// `None` if the history does not reach the op yet.
    pub fn of(history: &History, op: OpId) -> Option<Self> {
        let mut op_history = Self::without_siblings(history, op)?;
        let siblings = op_history.siblings(history);
        merge(&mut op_history.relatives, siblings);
        op_history.relatives.remove(&op);
        Some(op_history)
    }

    /// Leaves [`Self::siblings`] out of the relatives, since many ops have the same ones.
    pub fn without_siblings(history: &History, op: OpId) -> Option<Self> {
        let born = history.birth_of(op)?;
        let mut op_history = Self {
            op,
            name: history.name_of(op).into(),
            born,
            gone: history.0.iter().position(|step| step.removes(op)),
            source: None,
            layer: None,
            parents: linked_ops(history.0[born].links_to(op), LinkKind::Made, false, |link| {
                link.from
            }),
            relatives: Relatives::new(),
            events: Vec::new(),
        };
        op_history.note_origin(history.frame_of(op));
        op_history.look_back(history);
        op_history.look_ahead(history);
        op_history.events.sort_by_key(|event| event.state);
        Some(op_history)
    }

    /// The ops that its step made from its parents. It is one of them.
    pub fn siblings(&self, history: &History) -> Relatives {
        let mut siblings = Relatives::new();
        for (&parent, &is_guess) in &self.parents {
            let links = history.0[self.born].links_from(parent);
            merge(&mut siblings, linked_ops(links, LinkKind::Made, is_guess, |link| link.to));
        }
        siblings
    }

    /// The op to look at in a step that does not have this one: its successors, then its ancestors.
    pub fn stand_ins(&self) -> Vec<OpId> {
        let of =
            |kind| self.events.iter().filter(move |event| event.kind == kind).map(|event| event.op);
        of(OpEventKind::Replaced).chain(of(OpEventKind::Made).rev()).collect()
    }

    /// The op's source and its layer, if either is known.
    pub fn origin(&self) -> Option<Frame> {
        let frame = Frame { name: self.layer.clone(), position: self.source.clone() };
        Some(frame).filter(|frame| *frame != Frame::default())
    }

    fn note_origin(&mut self, frame: Option<Frame>) {
        let Frame { name, position } = frame.unwrap_or_default();
        self.source = self.source.take().or(position);
        self.layer = self.layer.take().or(name);
    }

    fn look_back(&mut self, history: &History) {
        let mut followed = Relatives::from([(self.op, false)]);
        for (state, step) in history.0.iter().enumerate().take(self.born + 1).rev() {
            // What a log shows first counts as made in state 0, even if that is empty.
            if state > 0 && step.is_empty() {
                continue;
            }
            self.note_former_holders(history, state, &mut followed);
            let made: Relatives = followed
                .extract_if(.., |&op, _| {
                    (state == 0 || step.makes(op)) && history.birth_of(op) == Some(state)
                })
                .collect();
            self.note_changes(history, state, &followed);
            let Some((&first, _)) = made.first_key_value() else { continue };
            let mut parents = Relatives::new();
            for (&op, &is_guess) in &made {
                merge(
                    &mut parents,
                    linked_ops(step.links_to(op), LinkKind::Made, is_guess, |link| link.from),
                );
                let fused = step.links_to(op).iter().filter(|link| is_fusion(history, link));
                merge(&mut parents, fused.map(|link| (link.from, is_guess)).collect());
            }
            let subject = self.subject(history, &made);
            let text = match (state, parents.is_empty()) {
                (0, _) => format!("has {subject}"),
                (_, true) => format!("made {subject}, from no op that can be traced"),
                (_, false) => format!("made {subject} from {}", names(history, &parents)),
            };
            let is_guess = is_all_guessed(&made) || is_all_guessed(&parents);
            let is_direct = first == self.op;
            // A named op and its body have one place.
            let place = (state == 0 && !is_direct).then(|| history.frame_of(first)).flatten();
            let place = place.filter(|place| {
                made.keys().skip(1).all(|&op| history.frame_of(op).as_ref() == Some(place))
            });
            self.events.push(OpEvent {
                state,
                kind: OpEventKind::Made,
                is_direct,
                is_guess,
                text,
                place,
                op: first,
            });
            parents.keys().for_each(|&parent| self.note_origin(history.frame_of(parent)));
            merge(&mut self.relatives, parents.clone());
            merge(&mut followed, parents);
        }
    }

    /// An op that was the hidden body of another goes on from that op too.
    fn note_former_holders(&mut self, history: &History, state: usize, followed: &mut Relatives) {
        let (step, mut freed) = (&history.0[state], Succession::default());
        for (&op, &is_guess) in followed.iter().filter(|&(&op, _)| !step.makes(op)) {
            let holders = linked_ops(step.links_to(op), LinkKind::Made, is_guess, |link| link.from);
            freed.successors.extend((!holders.is_empty()).then_some((op, is_guess)));
            merge(&mut freed.ops, holders);
        }
        let Succession { ops: holders, successors: body } = freed;
        if !body.is_empty() {
            let (subject, names) = (self.subject(history, &body), names(history, &holders));
            let text = format!("took {subject} out of {names}");
            self.add_event(state, OpEventKind::Changed, &body, &holders, text);
            merge(&mut self.relatives, holders.clone());
            merge(followed, holders);
        }
    }

    fn look_ahead(&mut self, history: &History) {
        let mut followed = Relatives::from([(self.op, false)]);
        for (state, step) in
            history.0.iter().enumerate().skip(self.born).filter(|(_, step)| !step.is_empty())
        {
            if followed.contains_key(&self.op) {
                self.note_former_holders(history, state, &mut Relatives::from([(self.op, false)]));
                self.note_changes(history, state, &Relatives::from([(self.op, false)]));
                let absorbed =
                    linked_ops(step.links_to(self.op), LinkKind::Absorbed, false, |link| link.from);
                if !absorbed.is_empty() {
                    let text = format!("gave it the work of {}", names(history, &absorbed));
                    self.add_event(
                        state,
                        OpEventKind::Changed,
                        &Relatives::from([(self.op, false)]),
                        &absorbed,
                        text,
                    );
                    merge(&mut self.relatives, absorbed);
                }
            }
            // The ops are grouped by whether they went, and by how their successors are linked to them.
            let mut fates: BTreeMap<(bool, Option<LinkKind>), Succession> = BTreeMap::new();
            for (&op, &is_guess) in &followed {
                let (went, links) = (step.removes(op), step.links_from(op));
                // Fusion may also make a helper from the op, which says less than the op that took it in.
                let fused = links.iter().filter(|link| is_fusion(history, link));
                let bond = fused.map(|link| link.bond).min();
                let bond = bond.or(links.iter().map(|link| link.bond).min());
                if went || bond.is_some() {
                    let Succession { ops, successors } = fates.entry((went, bond)).or_default();
                    ops.insert(op, is_guess);
                    merge(
                        successors,
                        linked_ops(links, bond.unwrap_or(LinkKind::Made), is_guess, |link| link.to),
                    );
                }
            }
            followed.retain(|&op, _| !step.removes(op));
            for ((went, bond), Succession { ops, successors }) in fates {
                let (subject, successors_text) =
                    (self.subject(history, &ops), names(history, &successors));
                let (kind, text) = match (went, bond) {
                    (_, None) => (OpEventKind::Removed, format!("removed {subject}")),
                    (true, Some(LinkKind::Made)) => (
                        OpEventKind::Replaced,
                        format!("replaced {subject} with {successors_text}"),
                    ),
                    (true, Some(LinkKind::Absorbed)) => {
                        (OpEventKind::Replaced, format!("merged {subject} into {successors_text}"))
                    }
                    (false, _) => {
                        (OpEventKind::Changed, format!("made {successors_text} from {subject}"))
                    }
                };
                self.add_event(state, kind, &ops, &successors, text);
                merge(&mut self.relatives, successors.clone());
                merge(&mut followed, successors);
            }
        }
    }

    fn note_changes(&mut self, history: &History, state: usize, followed: &Relatives) {
        for (&op, &is_guess) in followed.iter().filter(|_| followed.len() <= MOST_CHANGED_ANCESTORS)
        {
            let changes: Vec<&str> = history.0[state].changes_of(op).collect();
            if !changes.is_empty() {
                let ops = Relatives::from([(op, is_guess)]);
                let text =
                    format!("changed {}: {}", self.subject(history, &ops), changes.join("; "));
                self.add_event(state, OpEventKind::Changed, &ops, &Relatives::new(), text);
            }
        }
    }

    fn add_event(
        &mut self,
        state: usize,
        kind: OpEventKind,
        ops: &Relatives,
        others: &Relatives,
        text: String,
    ) {
        let is_guess = is_all_guessed(ops) || is_all_guessed(others);
        let shown = if kind == OpEventKind::Replaced { others } else { ops };
        let op = shown.keys().next_back().copied().unwrap_or(self.op);
        self.events.push(OpEvent {
            state,
            kind,
            is_direct: ops.contains_key(&self.op),
            is_guess,
            text,
            place: None,
            op,
        });
    }

    fn subject(&self, history: &History, ops: &Relatives) -> String {
        if ops.keys().eq([&self.op]) { "this op".into() } else { names(history, ops) }
    }
}

impl OpEvent {
    pub fn text_with_place(&self) -> String {
        match &self.place {
            Some(place) => format!("{} at {place}", self.text),
            None => self.text.clone(),
        }
    }
}

impl std::fmt::Display for OpEvent {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "{}{}",
            self.text_with_place(),
            if self.is_guess { " (a guess)" } else { "" }
        )
    }
}

fn linked_ops(links: &[Link], bond: LinkKind, is_guess: bool, end: fn(&Link) -> OpId) -> Relatives {
    links
        .iter()
        .filter(|link| link.bond == bond)
        .take(MOST_RELATIVES)
        .map(|link| (end(link), is_guess || link.is_guess))
        .collect()
}

/// Whether an op surely went into another of its kind.
fn is_fusion(history: &History, link: &Link) -> bool {
    !link.is_guess && history.name_of(link.from) == history.name_of(link.to)
}

/// An op that one sure way leads to is sure.
fn merge(into: &mut Relatives, more: Relatives) {
    for (op, is_guess) in more.into_iter().take(MOST_RELATIVES.saturating_sub(into.len())) {
        *into.entry(op).or_insert(is_guess) &= is_guess;
    }
}

fn is_all_guessed(ops: &Relatives) -> bool {
    !ops.is_empty() && ops.values().all(|&is_guess| is_guess)
}

fn names(history: &History, ops: &Relatives) -> String {
    let [sure, guessed] = [false, true].map(|wanted| {
        let ops = ops.iter().filter(|(_, is_guess)| **is_guess == wanted);
        counted(ops.map(|(&op, _)| history.name_of(op)))
    });
    match sure.is_empty() || guessed.is_empty() {
        true => sure + &guessed,
        false => format!("{sure} (and, by a guess, {guessed})"),
    }
}

/// Lists op names with their counts, as in "3 scf.for, memref.load and 2 more".
fn counted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut counts: Vec<(&str, usize)> = Vec::new();
    for name in names {
        match counts.iter_mut().find(|known| known.0 == name) {
            Some(known) => known.1 += 1,
            None => counts.push((name, 1)),
        }
    }
    // A lowering puts its helpers first.
    let rest: usize =
        counts.drain(..counts.len().saturating_sub(MOST_NAMES)).map(|left| left.1).sum();
    let count = |&(name, count): &(&str, usize)| {
        if count == 1 { name.into() } else { format!("{count} {name}") }
    };
    let text = counts.iter().map(count).collect::<Vec<_>>().join(", ");
    if rest == 0 { text } else { format!("{text} and {rest} more") }
}
