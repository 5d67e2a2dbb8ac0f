// The rows of a diff or of the source, with a cursor.

/**
 * @typedef {{row: number, side: number}} Cursor
 * @typedef {{split: boolean, folds: boolean, sought: ?RegExp, related: Set<number>}} Style
 */

const CONTEXT = 3;
const ROWS_AT_ONCE = 1500;
/** For each `Mark`, its sign before and after. */
const MARK_SIGNS = ["  ", "<>", "~~", "--", "++"];

/** @type {(row?: Row) => boolean} */
const isChange = (row) => !!row?.some((cell) => cell && cell.mark > 0);

// oxlint-disable-next-line no-unused-vars
class Listing {
  /** @param {Row[]} rows */
  constructor(rows) {
    this.rows = rows;
    this.hasChanges = rows.some(isChange);
    /** @type {Cursor} */ this.cursor = { row: 0, side: 1 };
    /** @type {Set<number>} */ this.opened = new Set();
    /** How many of the rows that are not folded are left out at the top. */
    this.first = 0;
  }

  /** The op that the cursor is in. */
  get op() {
    const { row, side } = this.cursor;
    return this.rows.slice(0, row + 1).findLast((earlier) => earlier[side]?.line.op)?.[side]?.line.op ?? 0;
  }

  /** @type {(row: number, side?: number) => void} */
  moveTo(row, side = this.cursor.side) {
    const at = Math.max(0, Math.min(row, this.rows.length - 1));
    this.cursor = { row: at, side: this.rows[at]?.[side] ? side : 1 - side };
  }

  /** The side after is tried first. @type {(isWanted: (op: number) => boolean) => Cursor | undefined} */
  findOp(isWanted) {
    const rowOf = (/** @type {number} */ side) => this.rows.findIndex((row) => row[side]?.line.op && isWanted(row[side].line.op));
    return [1, 0].map((side) => ({ side, row: rowOf(side) })).find(({ row }) => row >= 0);
  }

  /** A line that did not change counts once, after if it can. @type {(isWanted: (cell: Cell) => boolean, split: boolean) => Cursor[]} */
  find(isWanted, split) {
    return this.rows.flatMap((cells, row) => {
      const sides = [0, 1].filter((side) => cells[side] && isWanted(cells[side]));
      const shown = isChange(cells) ? sides : sides.filter((side) => side || (split && this.hasChanges)).slice(-1);
      return shown.map((side) => ({ row, side }));
    });
  }

  /** The first row of each change. @returns {Cursor[]} */
  changes() {
    return this.rows.flatMap((cells, row) => (isChange(cells) && !isChange(this.rows[row - 1]) ? [{ row, side: this.cursor.side }] : []));
  }

  /**
   * Moves to the nearest stop in a direction, going round at the ends, and gives its index.
   * A direction of 0 goes forward, but may stay.
   * @type {(stops: Cursor[], direction: number) => number}
   */
  seek(stops, direction) {
    const offset = (/** @type {Cursor} */ { row, side }) => row - this.cursor.row || (this.rows[row][side] ? side - this.cursor.side : 0);
    const next = direction < 0 ? stops.findLastIndex((stop) => offset(stop) < 0) : stops.findIndex((stop) => offset(stop) >= direction);
    const at = next < 0 && direction >= 0 ? 0 : (next + stops.length) % stops.length;
    if (stops.length) this.moveTo(stops[at].row, stops[at].side);
    return at;
  }

  /** The changes and what is around them, from near the cursor on. @type {(style: Style, redraw: (isOnOp: boolean) => void) => HTMLElement[]} */
  draw(style, redraw) {
    const { rows, cursor } = this;
    const isShown = new Uint8Array(rows.length).fill(Number(!style.folds || !this.hasChanges));
    rows.forEach((row, at) => {
      if (isChange(row) || at === cursor.row) isShown.fill(1, Math.max(0, at - CONTEXT), at + CONTEXT + 1);
      if (this.opened.has(at)) isShown[at] = 1;
    });
    const shown = [...rows.keys()].filter((at) => isShown[at]);
    const place = shown.indexOf(cursor.row);
    if (place < this.first || place >= this.first + ROWS_AT_ONCE) this.first = Math.max(0, place - ROWS_AT_ONCE / 2);
    /** @type {HTMLElement[]} */ const lines = [];
    let next = 0;
    for (const at of [...shown.slice(this.first, this.first + ROWS_AT_ONCE), rows.length]) {
      const [from, isFolded] = [next, !isShown.subarray(next, at).includes(1)];
      const onclick = () => {
        for (let row = from; isFolded && row < at; row++) this.opened.add(row);
        this.moveTo(from || isFolded ? from : at - 1);
        redraw(false);
      };
      if (at > from) lines.push(Object.assign(element("button", "gap", `⋯ ${plural(at - from, isFolded ? "unchanged line" : "more line")}`), { onclick }));
      const columns = style.split && this.hasChanges ? [[0, 1]] : isChange(rows[at]) ? [[0], [1]] : [[1]];
      for (const sides of columns.filter((sides) => sides.some((side) => rows[at]?.[side]))) {
        lines.push(element("div", "row", ...sides.map((side) => this.cell({ row: at, side }, columns.flat().length === 1, style, redraw))));
      }
      next = at + 1;
    }
    return lines;
  }

  /** @type {(at: Cursor, isBothSides: boolean, style: Style, redraw: (isOnOp: boolean) => void) => HTMLElement} */
  cell({ row, side }, isBothSides, { sought, related }, redraw) {
    const cell = this.rows[row][side];
    if (!cell) return element("div", "cell");
    const { line, number, mark, spans } = cell;
    const [isCursor, isRelated] = [this.cursor.row === row && (isBothSides || this.cursor.side === side), related.has(line.op)];
    const onclick = () => {
      // A click that ends a selection is for copying.
      if (getSelection()?.isCollapsed === false) return;
      this.moveTo(row, side);
      redraw(true);
    };
    return Object.assign(element("div", `cell mark${mark} ${isCursor ? "cursor" : ""} ${isRelated ? "related" : ""}`,
      element("span", "number", isRelated ? sign("◇") : "", `${number} `, sign(MARK_SIGNS[mark][side])),
      titled(element("span", "text", ...marked(line.text, sought, spans)), line.longName)), { onclick });
  }
}
