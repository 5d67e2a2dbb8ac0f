// Unpacks each step's text and each op's history, as `lines.rs` and `lineage.rs` stored them.
"use strict";

/**
 * @typedef {number | string | [number?, number?, string?, number?, number[]?, number[]?, string?]} Stored
 * @typedef {{severity: string, message: string, place: ?string, line: ?number, column: ?number,
 *   ops: (number | null)[]}} Diagnostic
 * @typedef {{name: string, options: ?string, groups: ?string, status: string, ops: ?number, ms: ?number,
 *   notes: string[], diagnostics: Diagnostic[], unlisted: number, stack: ?string, summary: ?string, rows: ?Stored[],
 *   generic: ?{before: Stored[], diff: Stored[]}, counts: ?Record<string, number>, dialects: ?Record<string, number>}} Step
 * @typedef {{step: number, text: string, direct: boolean, guess: boolean, place: ?[string, number]}} Sentence
 * @typedef {{sentences: Sentence[], sibling_groups: number[][], ops: number[][], events: number[][],
 *   targets: number[][], relatives: number[][]}} LineageTable
 * @typedef {{name: string, titles: string[], rows: {cells: string[], op?: number, poor?: boolean}[]}} Table
 * @typedef {{step: number, lines: string[], worst: ?{name: string, op: number, details: string}, tables: Table[]}} Quant
 * @typedef {{title: string, version: string, steps: Step[], lineage: LineageTable,
 *   source: {first_line: number, lines: string[]}, quant: ?Quant}} Data
 * @typedef {{text: string, op: number, longName?: string}} Line
 * @typedef {{line: Line, number: number, mark: number, spans: number[]}} Cell
 * @typedef {(Cell | null)[]} Row
 * @typedef {{events: (Sentence & {op: number})[], related: Set<number>, line: number}} OpHistory
 */

const NAME = /[%^][0-9A-Za-z_]+/g;

/** @type {(before: Line[], stored: Stored[]) => {rows: Row[], lines: Line[]}} */
function expand(before, stored) {
  /** @type {Row[]} */ const rows = [];
  /** @type {Line[]} */ const lines = [];
  let next = 0;
  /** @type {(mark?: number, spans?: number[]) => Cell} */
  const old = (mark = 0, spans) => ({ line: before[next], number: ++next, mark, spans: spans ?? [] });
  /** @type {(line: Line, mark?: number, spans?: number[]) => Cell} */
  const added = (line, mark = 0, spans) => ({ line, number: lines.push(line), mark, spans: spans ?? [] });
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
      const [was, is, text = "", op = 0, oldSpans, newSpans, longName] = row;
      rows.push([was == null ? null : old(was, oldSpans), is == null ? null : added({ text, op, longName }, is, newSpans)]);
    }
  }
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

/**
 * Turns a column's differences into numbers, in place. A number's key is its place, unless `keys` has it.
 * @type {(column: number[][], keys?: number[][]) => void}
 */
function addUp(column, keys) {
  /** @type {number[]} */ const last = [];
  column.forEach((numbers, row) => numbers.forEach((difference, at) => {
    const key = keys?.[row][at] ?? at;
    numbers[at] = last[key] = (last[key] ?? 0) + difference;
  }));
}

// oxlint-disable-next-line no-unused-vars
class Histories {
  /** @param {LineageTable} table */
  constructor(table) {
    this.table = table;
    this.isUnpacked = false;
  }

  /** An ID of 0 is no op, and has no history. @type {(op: number) => OpHistory} */
  of(op) {
    const { sentences, sibling_groups, ops, events, targets, relatives } = this.table;
    if (op && !this.isUnpacked) {
      for (const column of [sibling_groups, ops, events, relatives]) addUp(column);
      addUp(targets, events);
      this.isUnpacked = true;
    }
    const row = op ? ops.findIndex(([id]) => id === op) : -1;
    if (row < 0) return { events: [], related: new Set(), line: 0 };
    const [related, ranges] = [new Set([op, ...targets[row]]), [...relatives[row], ...sibling_groups[ops[row][1]]]];
    for (let at = 0; at < ranges.length; at += 2) {
      for (let count = 0; count < ranges[at + 1]; count++) related.add(ranges[at] + count);
    }
    return { events: events[row].map((sentence, at) => ({ ...sentences[sentence], op: targets[row][at] })), related, line: ops[row][2] };
  }
}
