//! Rows of numbers in a form that compresses well. `lineage.js` adds them up again.

use serde::Serialize;

use crate::engine::protocol::OpId;

/// Each number has a key, and is stored as its difference from the last with that key.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Column {
    rows: Vec<Vec<i64>>,
    #[serde(skip)]
    last_by_key: Vec<u64>,
}

impl Column {
    /// The key of each number is its place in the row. Returns the row's index.
    pub fn push(&mut self, row: impl IntoIterator<Item = u64>) -> u64 {
        self.push_keyed(row.into_iter().enumerate());
        self.rows.len() as u64 - 1
    }

    pub fn push_keyed(&mut self, row: impl IntoIterator<Item = (usize, u64)>) {
        let difference = |(key, number): (usize, u64)| {
            self.last_by_key.resize(self.last_by_key.len().max(key + 1), 0);
            number as i64 - std::mem::replace(&mut self.last_by_key[key], number) as i64
        };
        self.rows.push(row.into_iter().map(difference).collect());
    }
}

/// The first ID and the length of each run of consecutive IDs, in turn. The IDs must be sorted.
pub fn ranges(ops: impl IntoIterator<Item = OpId>) -> Vec<u64> {
    Vec::from_iter(ops)
        .chunk_by(|earlier, later| earlier + 1 == *later)
        .flat_map(|run| [run[0], run.len() as u64])
        .collect()
}
