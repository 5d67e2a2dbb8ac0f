// Rebuilds each step's text and lineage from what `lines.rs` and `mod.rs` wrote.
"use strict";

/**
 * @typedef {number | string | [number?, number?, string?, number?, number[]?, number[]?]} Stored
 * @typedef {{severity: string, message: string, place: ?string, ops: (number | null)[]}} Diagnostic
 * @typedef {{name: string, options: ?string, groups: ?string, status: string, ops: ?number, ms: ?number,
 *   notes: string[], diagnostics: Diagnostic[], unlisted: number, stack: ?string, links: number[], summary?: string,
 *   rows?: Stored[], generic?: Stored[][], counts?: Record<string, number>, dialects?: Record<string, number>}} Step
 * @typedef {{name: string, titles: string[], rows: string[][], ops: number[]}} Table
 * @typedef {{title: string, version: string, steps: Step[], quant: ?{step: number, lines: string[], tables: Table[]}}} Data
 * @typedef {{text: string, op: number}} Line
 * @typedef {{line: Line, number: number, mark: number, spans: number[]}} Cell
 * @typedef {(Cell | null)[]} Row
 * @typedef {{step: number, op: number, event: string, line?: Line}} Episode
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
      rows.push([kept, added({ op: kept.line.op, text: kept.line.text.replace(NAME, () => names.next().value ?? "") })]);
    } else {
      const [was, is, text = "", op = 0, oldSpans, newSpans] = row;
      rows.push([was == null ? null : old(was, oldSpans), is == null ? null : added({ text, op }, is, newSpans)]);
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
    return generic ? expand(expand([], generic[0]).lines, generic[1]).rows : expand(before, rows ?? [before.length]).rows;
  }

  /**
   * The ops that one came from, and those that it became, each with whether that is a guess.
   * @type {(op: number) => Map<number, boolean>}
   */
  relatives(op) {
    const all = new Map([[op, false]]);
    for (const [from, to] of [[1, 0], [0, 1]]) {
      const found = new Map([[op, false]]);
      for (const { links } of from ? this.steps.toReversed() : this.steps) {
        const known = new Map(found);
        for (let at = 0; at < links.length; at += 3) {
          const isGuess = known.get(links[at + from]);
          if (isGuess !== undefined && !found.has(links[at + to])) found.set(links[at + to], isGuess || links[at + 2] > 0);
        }
      }
      found.forEach((isGuess, other) => all.set(other, all.get(other) ?? isGuess));
    }
    return all;
  }

  /**
   * Each step that made, changed or removed one of these ops.
   * @type {(ops: Map<number, boolean>) => Episode[]}
   */
  story(ops) {
    /** @type {Episode[]} */ const episodes = [];
    /** @type {Map<number, Line>} */ let before = new Map();
    this.steps.forEach(({ rows }, step) => {
      if (!rows) return;
      const after = new Map(this.text(step).filter((line) => ops.has(line.op)).map((line) => [line.op, line]));
      const changed = new Set(rows.map((row) => (Array.isArray(row) && row[1] === 2 ? row[3] : 0)));
      before.forEach((line, op) => after.has(op) || episodes.push({ step, op, event: "removed", line }));
      after.forEach((line, op) => {
        if (!before.has(op) || changed.has(op)) episodes.push({ step, op, event: before.has(op) ? "changed" : step ? "made" : "has", line });
      });
      before = after;
    });
    return episodes;
  }
}
