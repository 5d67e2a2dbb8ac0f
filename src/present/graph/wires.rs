//! Draws the wires between two levels of a graph with box characters.
//!
//! Two wires never share a stroke. A junction is therefore always one wire that branches, and
//! where two wires cross, the upright one passes over the other unbroken.

const UP: usize = 0;
const DOWN: usize = 1;
const LEFT: usize = 2;
const RIGHT: usize = 3;
/// The character for each set of arms, whose bits are in the order above.
const GLYPHS: [char; 16] =
    [' ', '│', '│', '│', '─', '┘', '┐', '┤', '─', '└', '┌', '├', '─', '┴', '┬', '┼'];

/// All the wires that carry one node's value, or one edge that runs upwards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Net {
    Value(usize),
    Backward(usize),
}

/// The part of a net that lies between two levels.
pub struct Wire {
    pub net: Net,
    /// The column and the row where it starts.
    pub from: [usize; 2],
    /// The columns in which it reaches the lower level.
    pub to: Vec<usize>,
}

#[derive(Default)]
pub struct Canvas {
    rows: Vec<Vec<Cell>>,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    arms: [Option<Net>; 4],
    sign: Option<char>,
}

/// A stretch of a row that a wire has taken.
struct Track {
    row: usize,
    left: usize,
    right: usize,
}

impl Canvas {
    /// Bends the wires in the rows from `top` on, and returns the first row below them, where they
    /// end. No two wires may start in one column, or end in one.
    pub fn connect(&mut self, mut waiting: Vec<Wire>, top: usize) -> usize {
        // A wire that heads right crosses fewer others if those further right have turned before it.
        waiting.sort_by_key(|wire| match wire.from[0] as isize {
            column if wire.to.iter().all(|&to| to >= wire.from[0]) => -column,
            column => column,
        });
        let columns = |wire: &Wire| [vec![wire.from[0]], wire.to.clone()].concat();
        let mut taken: Vec<usize> = waiting.iter().flat_map(columns).collect();
        let (mut tracks, mut bent) = (Vec::new(), Vec::new());
        while !waiting.is_empty() {
            // A wire can come down in a column only after the one that starts there has left it.
            let is_free = |wire: &Wire| {
                let mut others = waiting.iter().filter(|other| other.net != wire.net);
                others.all(|other| !wire.to.contains(&other.from[0]))
            };
            if let Some(free) = waiting.iter().position(is_free) {
                let wire = waiting.remove(free);
                let row = self.bend(&wire, &wire.to, top, &mut tracks);
                bent.push((wire, row));
                continue;
            }
            // They wait for one another, so one of them steps aside to a column of its own.
            let is_in_the_way = |wire: &Wire| {
                let mut others = waiting.iter().filter(|other| other.net != wire.net);
                others.any(|other| other.to.contains(&wire.from[0]))
            };
            let blocking = waiting.iter().position(is_in_the_way).unwrap_or(0);
            let wire = &mut waiting[blocking];
            let mut spare = wire.from[0];
            while taken.contains(&spare) {
                spare += 1;
            }
            taken.push(spare);
            wire.from = [spare, self.bend(wire, &[spare], top, &mut tracks)];
        }
        let bottom = tracks.iter().map(|track| track.row + 1).max().unwrap_or(top);
        for (wire, row) in bent {
            wire.to.iter().for_each(|&column| self.upright(wire.net, column, row, bottom));
        }
        bottom
    }

    /// Puts a character such as an arrowhead over whatever is there.
    pub fn sign(&mut self, at: [usize; 2], sign: char) {
        self.cell(at).sign = Some(sign);
    }

    pub fn rows(&self, height: usize) -> Vec<Vec<char>> {
        let mut rows: Vec<Vec<char>> =
            self.rows.iter().map(|row| row.iter().map(Cell::glyph).collect()).collect();
        rows.resize(height.max(rows.len()), Vec::new());
        rows
    }

    /// Takes a wire down to a free row and along it to these columns. Returns that row.
    fn bend(&mut self, wire: &Wire, to: &[usize], top: usize, tracks: &mut Vec<Track>) -> usize {
        let [column, start] = wire.from;
        let left = to.iter().fold(column, |least, &to| least.min(to));
        let right = to.iter().fold(column, |most, &to| most.max(to));
        if left == right {
            return start;
        }
        let near = tracks.iter().filter(|track| track.left <= right + 1 && left <= track.right + 1);
        let row = near.map(|track| track.row + 1).max().unwrap_or(top);
        tracks.push(Track { row, left, right });
        self.upright(wire.net, column, start, row);
        // A wire that bends in its very first row still has to show where it comes from.
        self.cell([column, row]).arms[UP] = Some(wire.net);
        for column in left..right {
            self.cell([column, row]).arms[RIGHT] = Some(wire.net);
            self.cell([column + 1, row]).arms[LEFT] = Some(wire.net);
        }
        row
    }

    fn upright(&mut self, net: Net, column: usize, top: usize, bottom: usize) {
        for row in top..bottom {
            self.cell([column, row]).arms[DOWN] = Some(net);
            self.cell([column, row + 1]).arms[UP] = Some(net);
        }
    }

    fn cell(&mut self, [column, row]: [usize; 2]) -> &mut Cell {
        self.rows.resize(self.rows.len().max(row + 1), Vec::new());
        let cells = &mut self.rows[row];
        cells.resize(cells.len().max(column + 1), Cell::default());
        &mut cells[column]
    }
}

impl Cell {
    fn glyph(&self) -> char {
        let upper = self.arms.iter().flatten().next();
        let arms = self.arms.iter().enumerate().filter(|arm| arm.1.is_some());
        let own = arms.filter(|arm| arm.1.as_ref() == upper).map(|(at, _)| 1 << at);
        self.sign.unwrap_or(match (GLYPHS[own.sum::<usize>()], upper) {
            ('│', Some(Net::Backward(_))) => '┊',
            ('─', Some(Net::Backward(_))) => '┈',
            (glyph, _) => glyph,
        })
    }
}
