// The rows of a diff or of the source, with a cursor.

/**
 * @typedef {{row: number, side: number}} Cursor
 * @typedef {{split: boolean, folds: boolean, compact: boolean, sought: ?RegExp, related: Set<number>}} Style
 * @typedef {"unchanged line" | "other line" | ConstantRun} Fold
 * @typedef {{row: number, sides: number[], end?: number, fold?: Fold}} Entry A row, or a fold up to `end`.
 */

const CONTEXT = 3;
const ENTRIES_AT_ONCE = 1500;
/** Constants are not folded while there are no more rows than this to show. */
const SCREENFUL = 40;
/** For each `Mark`, its sign before and after. */
const MARK_SIGNS = ["  ", "<>", "~~", "--", "++", "=="];
/** A row's flags, as `layout.rs` has them. */
const [IN_GROUP, STARTS_GROUP, STOP, JOINED] = [1, 2, 4, 8];

/** @type {(row?: Row) => boolean} */
const isChange = (row) => !!row?.some((cell) => cell && cell.mark > 0);

// oxlint-disable-next-line no-unused-vars
class Listing {
  /** @param {Row[]} rows @param {?Layout} [layout] @param {?Followed} [followed] */
  constructor(rows, layout, followed) {
    this.rows = rows;
    this.flags = Uint8Array.from(layout?.flags ?? "", (digit) => parseInt(digit, 16));
    let groups = 0;
    /** For each row, the number of its group, or 0. */
    this.groups = Uint32Array.from(this.flags, (flags) => (flags & IN_GROUP ? (groups += flags & STARTS_GROUP ? 1 : 0) : 0));
    this.constants = layout?.constants ?? [];
    this.hasChanges = rows.some(isChange);
    /** Which rows are followed, if something is. */
    this.narrowed = followed ? followedRows(rows, followed) : null;
    /** @type {Cursor} */ this.cursor = { row: 0, side: 1 };
    /** @type {Set<number>} */ this.opened = new Set();
    /** How many entries are left out at the top. */
    this.first = 0;
  }

  /** The op that the cursor is in. */
  get op() {
    return this.rows[this.cursor.row]?.[this.cursor.side]?.line.owner ?? 0;
  }

  /** @type {(row: number) => boolean} */
  isLeftOut(row) {
    return this.narrowed?.[row] === false;
  }

  /** @type {(row: number, side?: number) => void} */
  moveTo(row, side = this.cursor.side) {
    const at = Math.max(0, Math.min(row, this.rows.length - 1));
    this.cursor = { row: at, side: this.rows[at]?.[side] ? side : 1 - side };
  }

  /** Moves by lines as they are listed. @type {(lines: number, style: Style) => void} */
  moveBy(lines, style) {
    // The cursor opens the unchanged lines around it, so it can go to any of those.
    const entries = this.entries(style, true).filter((entry) => !entry.fold);
    const entry = entries[Math.max(0, Math.min(this.indexIn(entries) + lines, entries.length - 1))];
    if (entry) this.moveTo(entry.row, entry.sides.length > 1 ? this.cursor.side : entry.sides[0]);
  }

  /** @type {(entries: Entry[]) => number} */
  indexIn(entries) {
    const { row, side } = this.cursor;
    return entries.findIndex((entry) => entry.row === row && (entry.sides.includes(side) || !isChange(this.rows[row])));
  }

  /** The side after is tried first. @type {(isWanted: (op: number) => boolean) => Cursor | undefined} */
  findOp(isWanted) {
    const has = (/** @type {?Cell} */ cell) => cell?.line.op && cell.repeats == null && isWanted(cell.line.op);
    const rowOf = (/** @type {number} */ side) => this.rows.findIndex((row, at) => has(row[side]) && !this.isLeftOut(at));
    return [1, 0].map((side) => ({ side, row: rowOf(side) })).find(({ row }) => row >= 0);
  }

  /** A line that did not change counts once, after if it can. @type {(isWanted: (cell: Cell) => boolean, split: boolean) => Cursor[]} */
  find(isWanted, split) {
    return this.rows.flatMap((cells, row) => {
      const sides = [0, 1].filter((side) => cells[side] && !this.isLeftOut(row) && isWanted(cells[side]));
      const shown = isChange(cells) ? sides : sides.filter((side) => side || (split && this.hasChanges)).slice(-1);
      return shown.map((side) => ({ row, side }));
    });
  }

  /** The main row of each group, and the first of each run of other changes. @type {(style: Style) => Cursor[]} */
  changes(style) {
    const folds = this.folds(style, true, -1);
    const isStop = (/** @type {number} */ row) => this.flags[row] & STOP || (folds[row - 1] && !this.groups[row] && isChange(this.rows[row]));
    return [...this.rows.keys()].filter((row) => !folds[row] && isStop(row)).map((row) => ({ row, side: this.cursor.side }));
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

  /** For each row, the fold that hides it. @type {(style: Style, showsUnchanged: boolean, cursor?: number) => (Fold | null)[]} */
  folds(style, showsUnchanged, cursor = this.cursor.row) {
    const { rows, narrowed } = this;
    /** @type {(Fold | null)[]} */ const folds = rows.map((_, at) => (this.isLeftOut(at) ? "other line" : null));
    const foldsConstants = style.folds && folds.filter((fold) => !fold).length > SCREENFUL;
    const runs = this.constants.filter(({ start, end }) => foldsConstants && !folds.slice(start, end).some(Boolean) && !(start <= cursor && cursor < end));
    if (style.folds && this.hasChanges && !narrowed && !showsUnchanged) {
      folds.fill("unchanged line");
      rows.forEach((row, at) => (isChange(row) || at === cursor) && folds.fill(null, Math.max(0, at - CONTEXT), at + CONTEXT + 1));
    }
    for (const run of runs) if (run.fates || folds.slice(run.start, run.end).includes(null)) folds.fill(run, run.start, run.end);
    for (const row of [...this.opened, cursor]) if (row in rows) folds[row] = null;
    return folds;
  }

  /** @type {(style: Style, showsUnchanged?: boolean) => Entry[]} */
  entries(style, showsUnchanged = false) {
    /** @type {Entry[][]} */ const [entries, arrivals] = [[], []];
    this.folds(style, showsUnchanged).forEach((fold, row) => {
      if (fold || !(this.flags[row] & JOINED)) for (const arrival of arrivals.splice(0)) entries.push(arrival);
      const [last, cells] = [entries.at(-1), this.rows[row]];
      if (fold && last?.fold === fold) last.end = row + 1;
      else if (fold) entries.push({ row, sides: [], end: row + 1, fold });
      else if (style.split && this.hasChanges) entries.push({ row, sides: [0, 1] });
      else if (!isChange(cells)) entries.push({ row, sides: [1] });
      else for (const side of [0, 1]) if (cells[side]) (side ? arrivals : entries).push({ row, sides: [side] });
    });
    return entries.concat(arrivals);
  }

  /** Draws the entries near the cursor. @type {(style: Style, redraw: (isOnOp: boolean) => void) => HTMLElement[]} */
  draw(style, redraw) {
    const entries = this.entries(style);
    const place = this.indexIn(entries);
    if (place < this.first || place >= this.first + ENTRIES_AT_ONCE) this.first = Math.max(0, place - ENTRIES_AT_ONCE / 2);
    /** @type {(text: string, entry: Entry, kind?: string) => HTMLElement} */
    const gap = (text, { row, sides, end = 0 }, kind = "") => Object.assign(element("button", `gap ${kind}`, `⋯ ${text}`), { onclick: () => {
      for (let hidden = row; hidden < end; hidden++) this.opened.add(hidden);
      this.moveTo(row, sides[0]);
      redraw(false);
    } });
    const [earlier, later] = [entries[this.first - 1], entries[this.first + ENTRIES_AT_ONCE]];
    const drawn = earlier ? [gap("earlier lines", earlier)] : [];
    let group = 0;
    for (const entry of entries.slice(this.first, this.first + ENTRIES_AT_ONCE)) {
      const { row, sides, end = 0, fold } = entry;
      const above = group;
      group = fold ? 0 : this.groups[row];
      if (typeof fold === "string") drawn.push(gap(plural(end - row, fold), entry));
      else if (fold) drawn.push(gap(fold.fates || plural(end - row, "constant"), entry, fold.fates ? "mark2" : ""));
      else {
        const line = element("div", "row", ...sides.map((side) => this.cell({ row, side }, sides.length === 1 && !isChange(this.rows[row]), style, redraw)));
        if (group && group === above) drawn.at(-1)?.append(line);
        else drawn.push(group ? element("div", "group", line) : line);
      }
    }
    return drawn.concat(later ? [gap("later lines", later)] : []);
  }

  /** @type {(at: Cursor, isBothSides: boolean, style: Style, redraw: (isOnOp: boolean) => void) => HTMLElement} */
  cell({ row, side }, isBothSides, { sought, related, compact }, redraw) {
    const cell = this.rows[row][side];
    if (!cell) return element("div", "cell");
    const { line, number, mark, guess } = cell;
    const [isCursor, isRelated] = [this.cursor.row === row && (isBothSides || this.cursor.side === side), related.has(line.op)];
    const isWhole = !compact || this.cursor.row === row || (sought && line.text.search(sought) >= 0);
    const [text, spans] = (!isWhole && cell.compact) || [line.text, cell.spans];
    const onclick = () => {
      // A click that ends a selection is for copying.
      if (getSelection()?.isCollapsed === false) return;
      this.moveTo(row, side);
      redraw(true);
    };
    const states = Object.entries({ cursor: isCursor, related: isRelated, whole: isWhole, guess }).flatMap(([name, holds]) => (holds ? [name] : []));
    return Object.assign(element("div", `cell mark${mark} ${states.join(" ")}`,
      element("span", "number", isRelated ? sign("◇") : "", `${number} `, sign(MARK_SIGNS[mark][side]), guess ? sign("?") : " "),
      titled(element("span", "text", ...marked(text, sought, spans)), line.longName)), { onclick });
  }
}
