//! What a step did, with each change that it made many times said once.

use std::cmp::Reverse;
use std::fmt;

use bstr::ByteSlice;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Groups;
use super::aspects::{AspectFinder, Aspects};
use super::leads::{is_call_name, is_minor};
use crate::diff::Side::{After, Before};
use crate::diff::pairs::Pairs;
use crate::diff::verdict::{Verdicts, is_same_name};
use crate::diff::{Mark, Side, Sides};
use crate::ir::{ItemId, ItemKind, Outline};

/// A list of ops names this many, and counts the rest.
const MOST_NAMED: usize = 4;
const GUESS: &str = " (a guess)";

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Rules {
    /// The most telling come first.
    pub rules: Vec<Rule>,
    pub untouched: Vec<OpCount>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rule {
    pub kind: RuleKind,
    pub count: usize,
    /// The op that the rule is about. An op that was added for no known op has none.
    pub from: Option<String>,
    pub to: Option<String>,
    /// The other ops that came and went, in all the times that the rule applied.
    pub also_made: Vec<OpCount>,
    pub also_removed: Vec<OpCount>,
    /// For a changed op, which of `operands`, `types`, `attributes` and `place` differ, or else its `spelling`.
    pub aspects: Vec<&'static str>,
    pub is_guess: bool,
    /// The main op of each time, in the order of its text.
    #[serde(skip)]
    pub examples: Vec<(Side, ItemId)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleKind {
    Replaced,
    /// The op went, and an op that was already there does its work.
    Merged,
    /// A call went, and the body of its function stands in its place.
    Inlined,
    Removed,
    Added,
    Changed,
    /// The op stays, and custom syntax prints it on one side only.
    Implicit,
    Moved,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OpCount {
    pub op: String,
    pub count: usize,
    /// Whether only a guess ties these ops to their rule.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_guess: bool,
}

/// The number of ops of each name, with those that are only guessed to belong counted apart.
type Tally<'a> = FxHashMap<(&'a [u8], bool), usize>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RuleKey<'a> {
    kind: RuleKind,
    names: Sides<Option<&'a [u8]>>,
    aspects: Aspects,
    is_guess: bool,
}

/// A rule while its ops are being counted.
struct Draft<'a> {
    key: RuleKey<'a>,
    is_minor: bool,
    examples: Vec<(Side, ItemId)>,
    others: Sides<Tally<'a>>,
}

struct Drafts<'a> {
    outlines: Sides<&'a Outline>,
    all: Vec<Draft<'a>>,
    indices: FxHashMap<RuleKey<'a>, usize>,
}

impl Rules {
    /// Takes in the ops for which `is_counted` holds.
    pub(in crate::diff) fn new(
        outlines: Sides<&Outline>,
        pairs: &Pairs,
        groups: &Groups,
        verdicts: &Verdicts,
        is_counted: &impl Fn(Side, ItemId) -> bool,
    ) -> Self {
        let mut drafts = Drafts { outlines, all: Vec::new(), indices: FxHashMap::default() };
        let mark = |side: Side, id: ItemId| verdicts.marks[side][id as usize];
        let is_implicit = |side: Side, id: ItemId| pairs.implicit.contains(&(side, id));
        let is_renamed = |side: Side, id: ItemId| {
            let name = |partner| outlines[side.other()].name(partner);
            pairs
                .partner(side, id)
                .is_none_or(|partner| !is_same_name(name(partner), outlines[side].name(id)))
        };
        let ops = |side: Side| {
            outlines[side].ids().filter(move |&id| {
                outlines[side].item(id).kind == ItemKind::Op && is_counted(side, id)
            })
        };

        // A group in which every op kept its name is no replacement.
        let mut replaces = vec![false; groups.leads().len()];
        for side in Side::BOTH {
            for id in ops(side).filter(|&id| is_renamed(side, id) && !is_implicit(side, id)) {
                let Some(group) = groups.of(side, id) else { continue };
                // Layers share minor ops, so one that is counted does not bring in its group's rule.
                let lead = groups.lead(group);
                replaces[group.get() as usize - 1] |=
                    Side::BOTH.iter().any(|&of| is_counted(of, lead[of]));
            }
        }
        let is_call =
            |side: Side, ids: &Sides<ItemId>| is_call_name(outlines[side].name(ids[side]));
        let rule_of_group = |(ids, replaces): (&Sides<ItemId>, bool)| {
            let kind = match pairs.partner(Before, ids[Before]) {
                Some(heir) if heir == ids[After] => RuleKind::Replaced,
                Some(_) => RuleKind::Added,
                None if pairs.is_free(After, ids[After]) => RuleKind::Replaced,
                None if is_call(Before, ids) && !is_call(After, ids) => RuleKind::Inlined,
                None => RuleKind::Merged,
            };
            let side = if kind == RuleKind::Added { After } else { Before };
            let is_guess = groups.is_guess(side, ids[side]);
            let heir = (kind != RuleKind::Inlined).then_some(ids[After]);
            replaces.then(|| drafts.add(kind, Sides([Some(ids[Before]), heir]), is_guess))
        };
        let of_groups: Vec<_> = groups.leads().iter().zip(replaces).map(rule_of_group).collect();

        let (mut untouched, mut aspects) =
            (FxHashMap::default(), AspectFinder::new(outlines, pairs));
        for side in Side::BOTH {
            let outline = outlines[side];
            // An op that came or went whole has the rule of the outermost op around it that did.
            let mut of_ops = vec![None; outline.items.len()];
            for id in ops(side) {
                let group = groups.of(side, id);
                let of_group = group.and_then(|group| of_groups[group.get() as usize - 1]);
                let is_lead = group.is_some_and(|group| groups.lead(group)[side] == id);
                let parent = outline.item(id).parent;
                let alone = Sides::from_fn(|of| (of == side).then_some(id));
                match of_group {
                    _ if is_implicit(side, id) => _ = drafts.add(RuleKind::Implicit, alone, false),
                    Some(rule) if is_lead && drafts.all[rule].key.kind != RuleKind::Added => {}
                    Some(_) if is_lead && side == After => {}
                    Some(rule) if is_renamed(side, id) => {
                        drafts.count_other(rule, side, id, groups.is_guess(side, id));
                    }
                    _ if pairs.is_free(side, id) => {
                        let around = parent.and_then(|parent| of_ops[parent as usize]);
                        around
                            .into_iter()
                            .for_each(|rule| drafts.count_other(rule, side, id, false));
                        let kind = if side == Before { RuleKind::Removed } else { RuleKind::Added };
                        of_ops[id as usize] =
                            around.or_else(|| Some(drafts.add(kind, alone, false)));
                    }
                    _ if side == After => {}
                    _ if is_renamed(side, id) => {
                        drafts.add(
                            RuleKind::Replaced,
                            Sides([Some(id), pairs.partner(side, id)]),
                            true,
                        );
                    }
                    _ if mark(side, id) == Mark::Changed => {
                        let ids = Sides([id, pairs.partner(side, id).unwrap_or_default()]);
                        drafts.add_with(
                            RuleKind::Changed,
                            alone,
                            aspects.of(ids, verdicts.moved[id as usize]),
                            false,
                        );
                    }
                    _ if verdicts.moved[id as usize] => {
                        _ = drafts.add(RuleKind::Moved, alone, false)
                    }
                    _ => *untouched.entry((outline.name(id), false)).or_default() += 1,
                }
            }
        }
        drafts
            .all
            .sort_by_key(|draft| (draft.is_minor, draft.key.kind, Reverse(draft.examples.len())));
        Self {
            rules: drafts.all.into_iter().map(Rule::from).collect(),
            untouched: counted(untouched),
        }
    }

    /// The rules on one line, each without its other ops.
    pub fn headline(&self) -> Option<String> {
        let mut heads: Vec<String> = self.rules.iter().take(MOST_NAMED).map(Rule::head).collect();
        let rest = self.rules.len() - heads.len();
        heads.extend((rest > 0).then(|| format!("{rest} more")));
        (!heads.is_empty()).then(|| heads.join("; "))
    }

    /// `None` if the step left no op as it was.
    pub fn untouched_line(&self) -> Option<String> {
        (!self.untouched.is_empty()).then(|| format!("untouched: {}", listed(&self.untouched)))
    }
}

impl Rule {
    /// As in `9× tf.Conv2D → mhlo.convolution`.
    pub fn head(&self) -> String {
        let [from, to] = [&self.from, &self.to].map(|name| name.as_deref().unwrap_or_default());
        let text = match self.kind {
            RuleKind::Replaced => format!("{from} → {to}"),
            RuleKind::Merged => format!("{from} → an existing {to}"),
            RuleKind::Inlined => format!("{from} inlined"),
            RuleKind::Removed => format!("{from} removed"),
            RuleKind::Added if self.from.is_none() => format!("{to} added"),
            RuleKind::Added => format!("{to} added for {from}"),
            RuleKind::Changed => format!("{from} changed its {}", self.aspects.join(" and ")),
            RuleKind::Implicit if self.to.is_none() => format!("{from} is no longer printed"),
            RuleKind::Implicit => format!("{to} is now printed"),
            RuleKind::Moved => format!("{from} moved"),
        };
        format!("{}× {text}{}", self.count, if self.is_guess { GUESS } else { "" })
    }

    /// The other ops that came and went, if there are any.
    pub fn others(&self) -> Option<String> {
        let lists = [("also made", &self.also_made), ("also removed", &self.also_removed)];
        let clauses = lists.into_iter().flat_map(|(verb, ops)| {
            ops.chunk_by(|a, b| a.is_guess == b.is_guess).map(move |ops| {
                format!("{verb} {}{}", listed(ops), if ops[0].is_guess { GUESS } else { "" })
            })
        });
        Some(Vec::from_iter(clauses).join("; ")).filter(|text| !text.is_empty())
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.head())?;
        self.others().iter().try_for_each(|others| write!(formatter, "; {others}"))
    }
}

impl From<Draft<'_>> for Rule {
    fn from(mut draft: Draft) -> Self {
        let [from, to] = draft.key.names.0.map(|name| Some(name?.to_str_lossy().into_owned()));
        let [also_removed, also_made] = std::mem::take(&mut draft.others).0.map(counted);
        draft.examples.sort_by_key(|example| example.1);
        let Draft { key: RuleKey { kind, aspects, is_guess, .. }, examples, .. } = draft;
        Self {
            kind,
            count: examples.len(),
            from,
            to,
            also_made,
            also_removed,
            aspects: aspects.names(),
            is_guess,
            examples,
        }
    }
}

impl Drafts<'_> {
    /// Counts one time that a rule applied, and returns the rule's index.
    fn add(&mut self, kind: RuleKind, ids: Sides<Option<ItemId>>, is_guess: bool) -> usize {
        self.add_with(kind, ids, Aspects::default(), is_guess)
    }

    fn add_with(
        &mut self,
        kind: RuleKind,
        ids: Sides<Option<ItemId>>,
        aspects: Aspects,
        is_guess: bool,
    ) -> usize {
        let outlines = self.outlines;
        let names = Sides::from_fn(|side| ids[side].map(|id| outlines[side].name(id)));
        let (key, side) = (
            RuleKey { kind, names, aspects, is_guess },
            if kind == RuleKind::Added || ids[Before].is_none() { After } else { Before },
        );
        let id = ids[side].unwrap_or_default();
        let index = *self.indices.entry(key).or_insert_with(|| {
            let is_minor = is_minor(outlines[side], id);
            self.all.push(Draft { key, is_minor, examples: Vec::new(), others: Sides::default() });
            self.all.len() - 1
        });
        self.all[index].examples.push((side, id));
        index
    }

    fn count_other(&mut self, rule: usize, side: Side, id: ItemId, is_guess: bool) {
        let Draft { key, others, .. } = &mut self.all[rule];
        // The head of a rule that is a guess already says so.
        let is_guess = is_guess && !key.is_guess;
        *others[side].entry((self.outlines[side].name(id), is_guess)).or_default() += 1;
    }
}

/// The guessed ones come last.
fn counted(ops: Tally) -> Vec<OpCount> {
    let mut ops: Vec<_> = ops.into_iter().collect();
    ops.sort_unstable_by_key(|&((name, is_guess), count)| (is_guess, Reverse(count), name));
    let named = |((op, is_guess), count): ((&[u8], bool), usize)| OpCount {
        op: op.to_str_lossy().into(),
        count,
        is_guess,
    };
    ops.into_iter().map(named).collect()
}

fn listed(ops: &[OpCount]) -> String {
    let (named, rest) =
        ops.split_at(if ops.len() > MOST_NAMED + 1 { MOST_NAMED } else { ops.len() });
    let named: Vec<String> =
        named.iter().map(|OpCount { op, count, .. }| format!("{count} {op}")).collect();
    match rest.iter().map(|op| op.count).sum::<usize>() {
        0 => named.join(", "),
        others => format!("{} and {others} others", named.join(", ")),
    }
}
