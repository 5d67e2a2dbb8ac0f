// Looks up each op's history, and what following it shows, as `lineage.rs` and `following.rs` stored them.
// oxlint-disable no-unused-vars

/**
 * @typedef {{step: number, text: string, direct: boolean, guess: boolean, place: ?[string, number]}} Sentence
 * @typedef {{sentences: Sentence[], sibling_groups: number[][], ops: number[][], events: number[][],
 *   targets: number[][], relatives: number[][]}} LineageTable
 * @typedef {{opens: boolean, names: string[], subjects: number[][], ops: number[][], steps: number[][]}} FollowTable
 * @typedef {{events: (Sentence & {op: number})[], related: Set<number>, line: number}} OpHistory
 * @typedef {{name: string, hasContents: boolean, ops: Set<number>, steps: Set<number>}} Followed
 */

/** @type {WeakSet<number[][]>} */
const addedUp = new WeakSet();

/**
 * Turns a column's differences into numbers, the first time that it is read. A number's key is its place, unless `keys` has it.
 * @type {(column: number[][], keys?: number[][]) => number[][]}
 */
function read(column, keys) {
  if (addedUp.has(column)) return column;
  addedUp.add(column);
  /** @type {number[]} */ const last = [];
  column.forEach((numbers, row) => numbers.forEach((difference, at) => {
    const key = keys?.[row][at] ?? at;
    numbers[at] = last[key] = (last[key] ?? 0) + difference;
  }));
  return column;
}

/** @type {(ranges: number[]) => number[]} */
const idsIn = (ranges) => ranges.flatMap((first, at) => (at % 2 ? [] : Array.from({ length: ranges[at + 1] }, (_, count) => first + count)));

/** An ID of 0 is no op, and has no history. @type {(table: LineageTable, op: number) => OpHistory} */
function historyOf({ sentences, sibling_groups, ops, events, targets, relatives }, op) {
  const row = op ? read(ops).findIndex(([id]) => id === op) : -1;
  if (row < 0) return { events: [], related: new Set(), line: 0 };
  const [[, siblings, line], shown] = [ops[row], read(targets, read(events))[row]];
  const related = new Set([op, ...shown, ...idsIn(read(relatives)[row]), ...idsIn(read(sibling_groups)[siblings])]);
  return { events: events[row].map((sentence, at) => ({ ...sentences[sentence], op: shown[at] })), related, line };
}

/** With no ID, it is what the report was written to follow. @type {(table: FollowTable, id: string) => ?Followed} */
function followedBy({ opens, names, subjects, ops, steps }, id) {
  const row = id || opens ? read(subjects).findIndex(([op]) => op === Number(id)) : -1;
  if (row < 0) return null;
  const [, name, hasContents] = subjects[row];
  return { name: names[name], hasContents: !!hasContents, ops: new Set(idsIn(read(ops)[row])), steps: new Set(read(steps)[row]) };
}

/** Which rows have a followed op, or a line that encloses one. @type {(rows: Row[], followed: Followed) => boolean[]} */
function followedRows(rows, { ops, hasContents }) {
  const [before, after] = [0, 1].map((side) => {
    const lines = rows.flatMap((row) => (row[side] && row[side].repeats == null ? [row[side].line] : []));
    // The lines of an op are shown together, and a block's label by itself.
    const keyOf = (/** @type {Line} */ line) => (line.level % 2 ? line : line.owner);
    let [inside, around] = [Infinity, 0];
    const shown = new Set(lines.filter((line) => {
      const isFollowed = ops.has(line.owner) && line.level % 2 === 0;
      if (line.level <= inside) inside = isFollowed && hasContents ? line.level : Infinity;
      return isFollowed || line.level > inside;
    }).map(keyOf));
    for (const line of lines.toReversed()) {
      if (!shown.has(keyOf(line)) && line.level >= around) continue;
      shown.add(keyOf(line));
      around = line.level;
    }
    return (/** @type {?Cell} */ cell) => !!cell?.line.owner && shown.has(keyOf(cell.line));
  });
  return rows.map((row) => before(row[0]) || after(row[1]));
}
