//! Lays two texts side by side, line by line.

use super::Side::{After, Before};
use super::lineage::GroupId;
use super::pairs::Pairs;
use super::verdict::{Mark, Verdicts};
use super::{Side, Sides, words};
use crate::ir::{ItemId, Outline};

/// A line of one text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub line: u32,
    pub mark: Mark,
    /// The line of the other text that it corresponds to, which may stand in another row.
    pub counterpart: Option<u32>,
    /// The ops that lineage puts together have one of these.
    pub group: Option<GroupId>,
    /// Whether only a guess puts it in its group.
    pub is_guess: bool,
}

impl Cell {
    /// The line of the other text whose words its own are compared with.
    pub fn compared_line(&self) -> Option<u32> {
        self.counterpart.filter(|_| self.mark > Mark::Moved)
    }
}

pub type Row = Sides<Option<Cell>>;

impl Row {
    pub fn is_change(&self) -> bool {
        self.0.iter().flatten().any(|cell| cell.mark != Mark::Same)
    }

    pub fn group(&self) -> Option<GroupId> {
        self.0.iter().flatten().find_map(|cell| cell.group)
    }
}

/// The lines of both texts, before they are put in rows.
pub struct Cells {
    pub lines: Sides<Vec<Cell>>,
    /// For each line before, the line after that it must stand beside.
    beside: Vec<Option<u32>>,
}

pub fn mark_lines(outlines: Sides<&Outline>, pairs: &Pairs, verdicts: &Verdicts) -> Cells {
    let mut cells = Sides::from_fn(|side| -> Vec<Cell> {
        let cell =
            |line| Cell { line, mark: Mark::Same, counterpart: None, group: None, is_guess: false };
        (0..outlines[side].line_count()).map(cell).collect()
    });
    let mut beside = vec![None; cells[Before].len()];

    for side in Side::BOTH {
        for id in outlines[side].ids().filter(|&id| pairs.is_free(side, id)) {
            for line in outlines[side].own_lines(id) {
                raise(&mut cells[side], line, verdicts.marks[side][id as usize]);
            }
        }
    }
    let mut line_pairs = Vec::new();
    for old in outlines[Before].ids() {
        let Some(new) = pairs.partner(Before, old) else { continue };
        pair_lines(outlines, Sides([old, new]), &mut line_pairs);
        let mark = verdicts.marks[Before][old as usize];
        let in_place = verdicts.in_place[old as usize];
        let differs = |lines: &Sides<Option<u32>>| match lines.0 {
            [Some(a), Some(b)] => words::differ(outlines, pairs, Sides([a, b])),
            _ => true,
        };
        // Of an op with several lines, only those that differ are marked.
        let is_selective =
            mark == Mark::Changed && line_pairs.len() > 1 && line_pairs.iter().any(differs);
        for lines in &line_pairs {
            let mark = match is_selective && !differs(lines) {
                true if in_place => Mark::Same,
                true => Mark::Moved,
                false => mark,
            };
            for side in Side::BOTH {
                let Some(line) = lines[side] else { continue };
                raise(
                    &mut cells[side],
                    line,
                    if mark == Mark::Removed && side == After { Mark::Added } else { mark },
                );
                let counterpart = &mut cells[side][line as usize].counterpart;
                *counterpart = counterpart.or(lines[side.other()]);
            }
            if in_place && let [Some(a), Some(b)] = lines.0 {
                beside[a as usize].get_or_insert(b);
            }
        }
    }
    Cells { lines: cells, beside }
}

/// The row of each line.
pub fn rows_of_lines(rows: &[Row]) -> Sides<Vec<u32>> {
    Sides::from_fn(|side| {
        let has_line = |row: &Row| row[side].is_some_and(|cell| cell.mark != Mark::Repeated);
        (0..).zip(rows).filter(|(_, row)| has_line(row)).map(|(at, _)| at).collect()
    })
}

fn raise(cells: &mut [Cell], line: u32, mark: Mark) {
    let cell = &mut cells[line as usize];
    cell.mark = cell.mark.max(mark);
}

/// Pairs the lines of two items in order, except that the lines that close them go together.
fn pair_lines(outlines: Sides<&Outline>, ids: Sides<ItemId>, pairs: &mut Vec<Sides<Option<u32>>>) {
    pairs.clear();
    let items = Sides::from_fn(|side| outlines[side].item(ids[side]));
    let both_close = items.0.iter().all(|item| item.last_line > item.line);
    let mut lines = Sides::from_fn(|side| {
        let lines = outlines[side].own_lines(ids[side]);
        lines.filter(move |&line| !both_close || line != items[side].last_line)
    });
    loop {
        match Sides::from_fn(|side| lines[side].next()) {
            Sides([None, None]) => break,
            pair => pairs.push(pair),
        }
    }
    if both_close {
        pairs.push(Sides::from_fn(|side| Some(items[side].last_line)));
    }
}

impl Cells {
    /// Makes a row of each two lines that must share one. `fill_gap` gets the lines before such a row, and that row.
    pub fn interleave(&self, fill_gap: fn(&mut Vec<Row>, Sides<&[Cell]>, Option<Row>)) -> Vec<Row> {
        let cells = &self.lines;
        let mut rows = Vec::with_capacity(cells[Before].len().max(cells[After].len()));
        let mut next = Sides([0, 0]);
        let anchors = self.beside.iter().enumerate().filter_map(|(a, b)| Some([a, (*b)? as usize]));
        for anchor in anchors.chain([[cells[Before].len(), cells[After].len()]]).map(Sides) {
            if anchor[After] < next[After] {
                continue;
            }
            let row = (anchor[Before] < cells[Before].len())
                .then(|| Sides::from_fn(|side| Some(cells[side][anchor[side]])));
            fill_gap(&mut rows, Sides::from_fn(|side| &cells[side][next[side]..anchor[side]]), row);
            rows.extend(row);
            next = Sides::from_fn(|side| anchor[side] + 1);
        }
        rows
    }
}

/// Where nothing is known of them, removed lines are set beside added ones.
pub fn side_by_side(rows: &mut Vec<Row>, gap: Sides<&[Cell]>, _: Option<Row>) {
    for at in 0..gap[Before].len().max(gap[After].len()) {
        rows.push(Sides::from_fn(|side| gap[side].get(at).copied()));
    }
}
