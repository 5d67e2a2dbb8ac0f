//! Renaming alone gives an empty diff, and any one mutation gives a diff.

use fastrand::Rng;
use passwalk::diff::{Descent, Diff, ItemLink, Mark, Side, Sides};
use passwalk::ir::ItemKind;
use passwalk::present::compact::compact;
use passwalk::present::line::ShownLine;

use crate::diff::diff;

/// Few kinds of op and few constants, so that many ops look alike.
#[derive(Clone, PartialEq)]
struct Op {
    kind: usize,
    results: Vec<usize>,
    operands: Vec<usize>,
    successor: Option<usize>,
    alias: Option<usize>,
    data: Vec<u8>,
    regions: Vec<Vec<Block>>,
}

#[derive(Clone, PartialEq)]
struct Block {
    label: usize,
    arguments: Vec<usize>,
    ops: Vec<Op>,
}

struct Maker {
    rng: Rng,
    names: usize,
}

impl Maker {
    fn fresh(&mut self, count: usize) -> Vec<usize> {
        self.names += count;
        (self.names - count..self.names).collect()
    }

    fn region(&mut self, mut visible: Vec<usize>, depth: usize) -> Vec<Block> {
        let count = self.rng.usize(1..4);
        let labels = self.fresh(count);
        let mut block = |label| {
            let count = self.rng.usize(1..3);
            let arguments = self.fresh(count);
            visible.extend(&arguments);
            let ops = (0..self.rng.usize(1..6))
                .map(|_| self.op(&mut visible, &labels[1..], depth))
                .collect();
            Block { label, arguments, ops }
        };
        labels.iter().copied().map(&mut block).collect()
    }

    fn op(&mut self, visible: &mut Vec<usize>, labels: &[usize], depth: usize) -> Op {
        let region_count =
            if depth < 2 && self.rng.u8(..6) == 0 { self.rng.usize(1..3) } else { 0 };
        let regions = (0..region_count).map(|_| self.region(visible.clone(), depth + 1)).collect();
        let operands =
            (0..self.rng.usize(..3)).map(|_| visible[self.rng.usize(..visible.len())]).collect();
        let count = self.rng.usize(..3);
        let results = self.fresh(count);
        visible.extend(&results);
        Op {
            kind: self.rng.usize(..2),
            results,
            operands,
            successor: self.rng.choice(labels).copied().filter(|_| self.rng.u8(..4) == 0),
            alias: (self.rng.u8(..4) == 0).then(|| self.rng.usize(..2)),
            data: vec![0; if self.rng.u8(..8) == 0 { 200 } else { 1 }],
            regions,
        }
    }
}

/// Functions, as the bodies that they have.
fn module(seed: u64) -> (Vec<Vec<Block>>, Maker) {
    let mut maker = Maker { rng: Rng::with_seed(seed), names: 0 };
    ((0..maker.rng.usize(1..4)).map(|_| maker.region(Vec::new(), 0)).collect(), maker)
}

struct Printer {
    is_generic: bool,
    names: Vec<String>,
    text: String,
}

impl Printer {
    fn print(functions: &[Vec<Block>], is_generic: bool, count: usize, naming: u64) -> String {
        let mut rng = Rng::with_seed(naming);
        let mut names: Vec<String> = (0..count + 2)
            .map(|at| format!("{}{at}", ["", "v", "a_b.", "x-"][rng.usize(..4)]))
            .collect();
        rng.shuffle(&mut names);
        let mut printer = Self { is_generic, names, text: String::new() };
        for alias in if rng.bool() { [0, 1] } else { [1, 0] } {
            printer.text +=
                &format!("#{} = affine_map<(d0) -> (d0 + {alias})>\n", printer.alias(alias));
        }
        for (index, body) in functions.iter().enumerate() {
            printer.text += &format!("test.func @f{index}");
            printer.region(body, 0);
            printer.text += "\n";
        }
        printer.text
    }

    fn alias(&self, alias: usize) -> String {
        format!("m{}", self.names[alias].replace('.', ""))
    }

    fn values(&self, values: &[usize], suffix: &str) -> String {
        values
            .iter()
            .map(|&value| format!("%{}{suffix}", self.names[value]))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn region(&mut self, blocks: &[Block], depth: usize) {
        let indent = "  ".repeat(depth);
        for (index, block) in blocks.iter().enumerate() {
            let arguments = self.values(&block.arguments, ": i32");
            let label = format!("{indent}^{}({arguments}):\n", self.names[block.label]);
            self.text += &match (index, self.is_generic) {
                (0, true) => format!(" ({{\n{label}"),
                (0, false) => format!(" with ({arguments}) {{\n"),
                _ => label,
            };
            block.ops.iter().for_each(|op| self.op(op, depth + 1));
        }
        self.text += &format!("{indent}}}{}", if self.is_generic { ")" } else { "" });
    }

    fn op(&mut self, op: &Op, depth: usize) {
        let results = if op.results.is_empty() {
            String::new()
        } else {
            self.values(&op.results, "") + " = "
        };
        let (name, operands) = (format!("test.op{}", op.kind), self.values(&op.operands, ""));
        let head = if self.is_generic {
            format!("\"{name}\"({operands})")
        } else {
            format!("{name} {operands}")
        };
        let successor =
            op.successor.map(|label| format!(" [^{}]", self.names[label])).unwrap_or_default();
        let alias =
            op.alias.map(|alias| format!(", map = #{}", self.alias(alias))).unwrap_or_default();
        let data: String = op.data.iter().map(|byte| format!("{byte:02X}")).collect();
        self.text += &format!(
            "{}{results}{head}{successor} {{value = dense<\"0x{data}\">{alias}}}",
            "  ".repeat(depth)
        );
        op.regions.iter().for_each(|region| self.region(region, depth));
        self.text += " : i32\n";
    }
}

/// Changes one thing in one op, or leaves it alone if the dice offer nothing that it can do.
fn mutate(blocks: &mut [Block], rng: &mut Rng) {
    let (visible, labels): (Vec<usize>, Vec<usize>) =
        (blocks[0].arguments.clone(), blocks[1..].iter().map(|block| block.label).collect());
    let chosen = rng.usize(..blocks.len());
    let ops = &mut blocks[chosen].ops;
    let at = rng.usize(..ops.len());
    let earlier: Vec<usize> =
        visible.into_iter().chain(ops[..at].iter().flat_map(|op| op.results.clone())).collect();
    let can_go = ops.len() > 1 && ops[at].results.is_empty();
    let is_unlike_next = ops.get(at + 1).is_some_and(|next| next.kind != ops[at].kind);
    let op = &mut ops[at];
    match rng.u8(..10) {
        _ if !op.regions.is_empty() && rng.bool() => mutate(&mut op.regions[0], rng),
        0 => op.kind ^= 1,
        1 => op.operands.reverse(),
        2 | 3 => op
            .operands
            .iter_mut()
            .take(1)
            .for_each(|operand| *operand = *rng.choice(&earlier).unwrap()),
        4 => op.successor = op.successor.and(rng.choice(labels)),
        5 => op.alias = op.alias.map(|alias| alias ^ 1),
        6 => *rng.choice(op.data.iter_mut()).unwrap() ^= 1,
        7 if can_go => _ = ops.remove(at),
        8 if is_unlike_next => ops.swap(at, at + 1),
        _ => {
            let twin = Op { results: Vec::new(), regions: Vec::new(), ..op.clone() };
            ops.insert(at, twin);
        }
    }
}

/// Every line has one row, in order.
fn assert_complete(made: &Diff, context: &str) {
    for side in Side::BOTH {
        let lines = made
            .rows
            .iter()
            .filter_map(|row| row[side])
            .filter(|cell| cell.mark != Mark::Repeated)
            .map(|cell| cell.line);
        assert!(lines.eq(0..made.outlines[side].line_count()), "{context}");
    }
}

#[test]
fn renaming_alone_gives_an_empty_diff() {
    for seed in 0..400 {
        let (functions, maker) = module(seed);
        let [before, after] = [1, 2].map(|naming| {
            Printer::print(&functions, seed % 2 == 0, maker.names, seed * naming + naming)
        });
        let (made, context) = (diff(&before, &after), format!("seed {seed}\n{before}\n{after}"));
        assert!(made.is_empty() && !made.rows.iter().any(|row| row.is_change()), "{context}");
        assert_complete(&made, &context);
    }
}

#[test]
fn any_one_mutation_gives_a_diff_that_can_be_seen() {
    let (mut mutated, mut small) = (0, 0);
    for seed in 0..2500 {
        let (original, mut maker) = module(seed);
        let mut functions = original.clone();
        let chosen = maker.rng.usize(..functions.len());
        mutate(&mut functions[chosen], &mut maker.rng);
        if functions == original {
            continue;
        }
        let [before, after] = [(&original, 1), (&functions, 2)].map(|(functions, naming)| {
            Printer::print(functions, seed % 2 == 0, maker.names, seed + naming)
        });
        let (made, context) = (diff(&before, &after), format!("seed {seed}\n{before}\n{after}"));
        assert!(!made.is_empty(), "{context}");
        assert_complete(&made, &context);
        let cells = Side::BOTH
            .into_iter()
            .flat_map(|side| made.rows.iter().filter_map(move |row| Some((side, row[side]?))));
        let is_seen = |(side, cell): (Side, passwalk::diff::Cell)| match cell.mark {
            Mark::Changed => {
                cell.counterpart.is_none() || !ShownLine::new(&made, side, cell).changes.is_empty()
            }
            mark => mark != Mark::Same,
        };
        assert!(cells.into_iter().any(is_seen), "{context}");
        mutated += 1;
        small += usize::from(made.counts.changed + made.counts.moved <= 3);
    }
    assert!(mutated > 1200, "only {mutated} seeds made a mutation");
    // Ops that all look alike can be paired in many ways, but the guess should nearly always be good.
    assert!(small * 100 >= mutated * 95, "only {small} of {mutated} diffs were small");
}

#[test]
fn broken_text_is_compared_without_a_panic() {
    for seed in 0..600 {
        let (functions, mut maker) = module(seed);
        let whole = Printer::print(&functions, seed % 2 == 0, maker.names, seed);
        let mut broken = whole.clone();
        for _ in 0..maker.rng.usize(1..8) {
            let at = maker.rng.usize(..broken.len());
            let junk = [
                "",
                "{",
                "}",
                "\n",
                "\"",
                "%",
                "^b:",
                " = ",
                "(",
                "{-#",
                "#-}",
                ":0",
                "@",
                "\n// -----\n",
            ];
            broken.replace_range(
                at..(at + maker.rng.usize(..30)).min(broken.len()),
                maker.rng.choice(junk).unwrap(),
            );
        }
        let made = diff(&whole, &broken);
        assert_complete(&made, &format!("seed {seed}"));
        for side in Side::BOTH {
            made.rows
                .iter()
                .filter_map(|row| row[side])
                .for_each(|cell| _ = ShownLine::new(&made, side, cell));
        }
        assert!(diff(&broken, &broken).is_empty(), "seed {seed}");
    }
}

/// Lineage that is right about little, as a wrong guess could be.
fn random_descent(made: &Diff, rng: &mut Rng) -> Descent {
    let ops = Sides::from_fn(|side| {
        let outline = &made.outlines[side];
        Vec::from_iter(outline.ids().filter(|&id| outline.item(id).kind == ItemKind::Op))
    });
    let mut descent = Descent::default();
    for &from in &ops[Side::Before] {
        match (made.partner(Side::Before, from), rng.u8(..8)) {
            (Some(to), 0..4) => descent.kept.push(Sides([from, to])),
            (Some(to), 4) => {
                descent.links.push(ItemLink { from, to, is_merge: false, is_guess: rng.bool() })
            }
            (_, count) => descent.links.extend((5..count).map(|_| ItemLink {
                is_merge: rng.bool(),
                from,
                to: *rng.choice(&ops[Side::After]).unwrap(),
                is_guess: rng.bool(),
            })),
        }
    }
    descent
}

#[test]
fn no_lineage_makes_a_diff_hide_a_change() {
    for seed in 0..1500 {
        let (original, mut maker) = module(seed);
        let mut functions = original.clone();
        mutate(&mut functions[0], &mut maker.rng);
        let [before, after] = [(&original, 1), (&functions, 2)].map(|(functions, naming)| {
            Printer::print(functions, seed % 2 == 0, maker.names, seed + naming)
        });
        let (by_text, context) = (diff(&before, &after), format!("seed {seed}\n{before}\n{after}"));
        let [old, new] = by_text.outlines.0.clone();
        let made = Diff::by_lineage(old, new, &random_descent(&by_text, &mut maker.rng));
        assert_complete(&made, &context);
        let is_seen = !made.is_empty() && made.rows.iter().any(|row| row.is_change());
        assert!(is_seen || functions == original, "{context}");
    }
}

#[test]
fn the_compact_form_has_every_changed_word() {
    let mut checked = 0;
    for seed in 0..600 {
        let (mut functions, mut maker) = module(seed);
        let before = Printer::print(&functions, seed % 2 == 0, maker.names, seed);
        (0..4).for_each(|_| mutate(&mut functions[0], &mut maker.rng));
        let mut after = Printer::print(&functions, seed % 2 == 0, maker.names, seed);
        let at = maker.rng.usize(..after.len());
        after.insert_str(
            at,
            maker.rng.choice(["", "<{", "}>", " : ", "(", " = ", "->", " loc("]).unwrap(),
        );
        let made = diff(&before, &after);
        for (side, cell) in made
            .rows
            .iter()
            .flat_map(|row| Side::BOTH.map(|side| Some((side, row[side]?))))
            .flatten()
        {
            let words = &made.words(side, cell)[side];
            let changed = |line: ShownLine| {
                let text = line.changes.iter().flat_map(|change| line.text[change.clone()].chars());
                let mut letters: Vec<char> =
                    text.filter(|letter| !" \"".contains(*letter)).collect();
                letters.sort_unstable();
                letters
            };
            let whole = changed(ShownLine::new(&made, side, cell));
            let short = compact(
                &made.outlines[side],
                cell.line,
                words,
                Some("net/layer/Op"),
                maker.rng.usize(..70),
            );
            assert_eq!(changed(short), whole, "seed {seed}, line {}\n{before}\n{after}", cell.line);
            checked += usize::from(!whole.is_empty());
        }
    }
    assert!(checked > 500, "only {checked} lines had a change");
}
