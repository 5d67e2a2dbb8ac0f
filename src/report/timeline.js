// Unpacks each step's text and diff, as `lines.rs` stored them.
"use strict";

/**
 * @typedef {{spans?: number[], guess?: boolean, repeats?: number, compact?: [string, number[]]}} Details
 * @typedef {number | string | [?number, ?number, ?Details, ?Details, ?[string, number, number, ?string]]} Stored
 * @typedef {{start: number, end: number, fates: string}} ConstantRun
 * @typedef {{head: string, others: ?string, guess: boolean, examples: [row: number, side: number][]}} Rule
 * @typedef {{counts: Record<string, number>, flags: string, constants: ConstantRun[], rules: Rule[], untouched: ?string}} Layout
 * @typedef {{severity: string, message: string, place: ?string, line: ?number, column: ?number,
 *   ops: (number | null)[]}} Diagnostic
 * @typedef {{name: string, options: ?string, groups: ?string, status: string, ops: ?number, ms: ?number,
 *   notes: string[], diagnostics: Diagnostic[], unlisted: number, stack: ?string, summary: ?string, rows: ?Stored[],
 *   generic: ?{before: Stored[], diff: Stored[]}, layout: ?Layout, dialects: ?Record<string, number>}} Step
 * @typedef {{name: string, titles: string[], rows: {cells: string[], op?: number, poor?: boolean}[]}} Table
 * @typedef {{step: number, lines: string[], worst: ?{name: string, op: number, details: string}, tables: Table[]}} Quant
 * @typedef {{title: string, version: string, steps: Step[], lineage: LineageTable, following: FollowTable,
 *   chart: {dialects: string[], is_logarithmic: boolean, heights: number[]},
 *   source: {first_line: number, lines: string[]}, quant: ?Quant}} Data
 * @typedef {{text: string, op: number, owner: number, level: number, longName?: ?string}} Line `op` starts on it, and `owner` has it.
 * @typedef {{line: Line, number: number, mark: number} & Details} Cell
 * @typedef {(Cell | null)[]} Row
 */

const NAME = /[%^][0-9A-Za-z_]+/g;

/** @type {(before: Line[], stored: Stored[]) => {rows: Row[], lines: Line[]}} */
function expand(before, stored) {
  /** @type {Row[]} */ const rows = [];
  /** @type {Line[]} */ const lines = [];
  /** @type {Cell[]} */ const repeated = [];
  let next = 0;
  /** @type {(mark?: number, details?: ?Details) => Cell} */
  const old = (mark = 0, details) => {
    const at = details?.repeats ?? next++;
    return { line: before[at], number: at + 1, mark, ...details };
  };
  /** @type {(line: Line, mark?: number, details?: ?Details) => Cell} */
  const added = (line, mark = 0, details) => {
    const cell = { line, number: details?.repeats == null ? lines.push(line) : details.repeats + 1, mark, ...details };
    if (cell.repeats != null) repeated.push(cell);
    return cell;
  };
  for (const row of stored) {
    if (typeof row === "number") {
      for (let count = 0; count < row; count++) {
        const kept = old();
        rows.push([kept, added(kept.line)]);
      }
    } else if (typeof row === "string") {
      const [kept, names] = [old(), row.split(" ").values()];
      rows.push([kept, added({ ...kept.line, text: kept.line.text.replace(NAME, () => names.next().value ?? "") })]);
    } else {
      const [was, is, oldDetails, newDetails, line] = row;
      const [text, op, level, longName] = line ?? ["", 0, 0];
      const fresh = { text, op: Math.max(op, 0), owner: Math.abs(op), level, longName };
      rows.push([was == null ? null : old(was, oldDetails), is == null ? null : added(fresh, is, newDetails)]);
    }
  }
  // A line may be repeated above its own place.
  for (const cell of repeated) cell.line = lines[cell.number - 1];
  return { rows, lines };
}

// oxlint-disable-next-line no-unused-vars
class Timeline {
  /** @param {Step[]} steps */
  constructor(steps) {
    this.steps = steps;
    /** @type {Line[][]} */ this.texts = [];
  }

  /** @type {(step: number) => Line[]} */
  text(step) {
    while (this.texts.length <= step) {
      const [before, stored] = [this.texts.at(-1) ?? [], this.steps[this.texts.length].rows];
      this.texts.push(stored ? expand(before, stored).lines : before);
    }
    return this.texts[step] ?? [];
  }

  /** @type {(step: number) => Row[]} */
  rows(step) {
    const [{ rows, generic }, before] = [this.steps[step], this.text(step - 1)];
    return generic ? expand(expand([], generic.before).lines, generic.diff).rows : expand(before, rows ?? [before.length]).rows;
  }
}
