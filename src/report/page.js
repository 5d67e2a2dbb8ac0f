// Draws the report, and takes the workbench's keys. Text goes into the page only as text nodes.

const CONTEXT = 3;
const ROWS_AT_ONCE = 1500;
const SIGNS = ["  ", "<>", "~~", "--", "++"];
const STATUS = new Map([["changed", "●"], ["unchanged", "·"], ["failed", "✗"], ["crashed", "!"], ["unknown", "?"]]);
const COLOURS = ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d9cd3a", "#0072b2", "#d55e00", "#8f7ee7", "#7fb069", "#999"];

/** @type {(tag: string, name: string, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, name, ...children) {
  const made = Object.assign(document.createElement(tag), { className: name });
  for (const child of children) made.append(child);
  return made;
}

/** @type {(id: string) => HTMLElement} */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(node: HTMLElement, action: () => void) => HTMLElement} */
const clickable = (node, action) => Object.assign(node, { onclick: action });

/** @type {(row: Row) => boolean} */
const isChange = (row) => row.some((cell) => cell && cell.mark > 0);

class Page {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.timeline = new Timeline(data.steps);
    this.histories = new Histories(data.lineage);
    this.step = 0;
    /** @type {Row[]} */ this.rows = [];
    /** @type {Set<number>} */ this.opened = new Set();
    this.lineage = this.histories.of(0);
    this.cursor = { row: 0, side: 1 };
    /** The op whose lineage is shown. */
    this.op = 0;
    this.first = 0;
    this.shows = { split: innerWidth >= 1200, folds: true, chart: innerHeight >= 600, quant: false, help: false };
  }

  /** @type {(step: number, op?: number) => void} */
  select(step, op = this.op) {
    this.step = Math.max(0, Math.min(step, this.data.steps.length - 1));
    [this.rows, this.opened, this.shows.quant, this.shows.help] = [this.timeline.rows(this.step), new Set(), false, false];
    const place = [1, 0].map((side) => ({ side, row: op ? this.rows.findIndex((row) => row[side]?.line.op === op) : -1 }));
    const related = this.rows.findIndex((row) => this.lineage.related.has(row[1]?.line.op ?? 0));
    const blamed = this.data.steps[this.step].diagnostics.find((diagnostic) => diagnostic.severity === "error")?.ops ?? [];
    const rows = [related, this.rows.findIndex((row) => row[1]?.line.op && blamed.includes(row[1].line.op)), this.rows.findIndex(isChange)];
    this.cursor = place.find((found) => found.row >= 0) ?? { side: 1, row: rows.find((row) => row >= 0) ?? 0 };
    history.replaceState(null, "", `#${this.step}`);
    this.follow(op);
    this.drawSteps();
    this.drawAbout();
    this.draw();
  }

  /** @type {(op: number) => void} */
  follow(op) {
    if (op === this.op && op) return;
    [this.op, this.lineage] = [op, this.histories.of(op)];
    const events = this.lineage.events.map(({ step, op: shown, text, direct, guess }) => {
      const link = element("span", "link", `${guess ? "?" : direct ? "◆" : "◇"} ${step} ${this.data.steps[step].name}`);
      return clickable(element("p", "", link, element("span", direct ? "" : "dim", ` ${text}`)), () => this.select(step, shown));
    });
    part("lineage").replaceChildren(...(op ? [element("h2", "", "Lineage"), ...events] : []));
  }

  /** @type {(row: number, side?: number) => void} */
  moveTo(row, side = this.cursor.side) {
    if (!this.rows[row]) return;
    this.cursor = { row, side: this.rows[row][side] ? side : 1 - side };
    this.draw();
  }

  /** Goes round at the ends. @type {(direction: number, isWanted: (row: Row) => boolean) => void} */
  seek(direction, isWanted) {
    const count = this.rows.length;
    for (let far = 1; far <= count; far++) {
      const row = (this.cursor.row + far * direction + count) % count;
      if (isWanted(this.rows[row]) && (isWanted !== isChange || !isChange(this.rows[row - 1] ?? []))) return this.moveTo(row);
    }
  }

  why() {
    const { row, side } = this.cursor;
    const starts = this.rows.slice(0, row + 1).findLast((earlier) => earlier[side]?.line.op);
    this.follow(starts?.[side]?.line.op ?? 0);
    this.draw();
  }

  /** @type {(view: keyof Page["shows"]) => void} */
  toggle(view) {
    this.shows[view] = !this.shows[view];
    this.drawSteps();
    this.draw();
  }

  /** @returns {[string[], string, () => void][]} */
  commands() {
    const { steps, quant } = this.data;
    /** @type {(isWanted: (step: Step, at: number) => boolean, isLast?: boolean) => void} */
    const find = (isWanted, isLast) => {
      const at = isLast ? steps.findLastIndex(isWanted) : steps.findIndex(isWanted);
      if (at >= 0) this.select(at);
    };
    const sought = () => /** @type {HTMLInputElement} */ (part("search")).value;
    /** @type {(row: Row) => boolean} */
    const isMatch = (row) => row.some((cell) => cell?.line.text.includes(sought()));
    const diagnosed = () => new Set(steps[this.step].diagnostics.flatMap((diagnostic) => diagnostic.ops));
    return [
      [["ArrowRight", "l"], "Next step", () => this.select(this.step + 1)],
      [["ArrowLeft", "h"], "Previous step", () => this.select(this.step - 1)],
      [["}"], "Next step that changed something", () => find((step, at) => at > this.step && !!step.rows)],
      [["{"], "Previous such step", () => find((step, at) => at < this.step && !!step.rows, true)],
      [["."], "Next step with a note", () => find((step, at) => at > this.step && step.notes.length > 0)],
      [[","], "Previous such step", () => find((step, at) => at < this.step && step.notes.length > 0, true)],
      [["0"], "The input", () => this.select(0)],
      [["$"], "The last step", () => this.select(steps.length)],
      [["f"], "The step that failed", () => find((step) => ["failed", "crashed"].includes(step.status))],
      [["ArrowDown", "j"], "Move down", () => this.moveTo(this.cursor.row + 1)],
      [["ArrowUp", "k"], "Move up", () => this.moveTo(this.cursor.row - 1)],
      [["g"], "Move to the top", () => this.moveTo(0)],
      [["G"], "Move to the bottom", () => this.moveTo(this.rows.length - 1)],
      [["b"], "Move between before and after", () => this.moveTo(this.cursor.row, 1 - this.cursor.side)],
      [["]"], "Next change", () => this.seek(1, isChange)],
      [["["], "Previous change", () => this.seek(-1, isChange)],
      [["!"], "The op of the next diagnostic", () => this.seek(1, (row) => row.some((cell) => cell && diagnosed().has(cell.line.op)))],
      [["/"], "Search the IR", () => part("search").focus()],
      [["n"], "Next match, or else change", () => this.seek(1, sought() ? isMatch : isChange)],
      [["N"], "Previous match, or else change", () => this.seek(-1, sought() ? isMatch : isChange)],
      [["W", "Enter"], "Where this op came from and what it became; or click it", () => this.why()],
      [["z"], "Fold or unfold the lines that did not change", () => this.toggle("folds")],
      [["v"], "Side by side, or unified", () => this.toggle("split")],
      [["%"], "Show or hide the chart", () => this.toggle("chart")],
      [["Q"], "Show or hide the quantization tables", () => quant && this.toggle("quant")],
      [["?"], "Show or hide the keys", () => this.toggle("help")],
      [["Escape"], "Back to the IR, and stop following the op", () => this.select(this.step, 0)],
    ];
  }

  drawSteps() {
    const { steps } = this.data;
    const lines = steps.flatMap((step, at) => {
      const name = element("span", "name", `${at ? STATUS.get(step.status) ?? "-" : " "} ${step.name}${step.notes.length ? " ¶" : ""}`);
      const line = element("div", `step ${at ? step.status : ""} ${at === this.step ? "selected" : ""}`,
        element("span", "dim", `${at}`.padStart(3)), name, element("span", "dim", `${step.ops ?? ""}`));
      const heading = step.groups && step.groups !== steps[at - 1].groups ? [element("div", "group", step.groups)] : [];
      return [...heading, clickable(line, () => this.select(at))];
    });
    part("steps").replaceChildren(...lines);
    part("steps").querySelector(".selected")?.scrollIntoView({ block: "nearest" });
    part("chart").replaceChildren(...(this.shows.chart ? this.chart() : []));
  }

  chart() {
    const { steps } = this.data;
    const dialects = [...new Set(steps.flatMap((step) => Object.keys(step.dialects ?? {})))];
    /** @type {(dialect: string) => string} */
    const colour = (dialect) => COLOURS[dialects.indexOf(dialect) % COLOURS.length];
    const most = steps.reduce((most, step) => Math.max(most, step.ops ?? 0), 1);
    const slowest = steps.slice(1).reduce((most, step) => Math.max(most, step.ms ?? 0), 0.01);
    /** @type {[string, number][]} */ let counts = [];
    /** @type {(Node | string)[]} */ let legend = [];
    const columns = steps.map((step, at) => {
      counts = step.dialects ? Object.entries(step.dialects).sort((a, b) => dialects.indexOf(b[0]) - dialects.indexOf(a[0])) : counts;
      const parts = (step.ops == null ? [] : counts).map(([dialect, count]) => {
        const piece = element("div", "");
        Object.assign(piece.style, { height: `${Math.max(1, (count / most) * 86)}px`, background: colour(dialect) });
        return piece;
      });
      const time = element("div", "");
      time.style.height = `${at ? ((step.ms ?? 0) / slowest) * 100 : 0}%`;
      if (at === this.step) {
        const present = new Map(counts);
        legend = dialects.map((dialect) => {
          const swatch = element("span", "", "■ ");
          swatch.style.color = colour(dialect);
          return element("span", present.has(dialect) ? "key" : "key dim", swatch, `${dialect} ${present.get(dialect) ?? 0}`);
        });
      }
      const column = element("div", at === this.step ? "column selected" : "column", ...parts, element("div", "time", time));
      return clickable(Object.assign(column, { title: `${at} ${step.name}, ${step.ms?.toFixed(1) ?? 0} ms` }), () => this.select(at));
    });
    return [element("div", "columns", ...columns), element("p", "", ...legend.flatMap((key) => [key, " "]), element("span", "dim", "(time below)"))];
  }

  drawAbout() {
    const step = this.data.steps[this.step];
    const counts = Object.entries(step.counts ?? {}).toSorted().filter(([, count]) => count && !step.generic).map(([what, count]) => `${count} ${what}`);
    const facts = [this.step ? step.status : "", ...counts, step.generic ? "in generic form" : "", step.ms ? `${step.ms.toFixed(1)} ms` : ""];
    part("about").replaceChildren(
      element("h2", "", `${this.step} ${step.name}${step.options ? `{${step.options}}` : ""} `, element("span", "dim", facts.filter(Boolean).join(", "))),
      element("p", "", step.summary ?? ""),
      ...step.notes.map((note) => element("p", "note", ...note.split("`").map((piece, at) => (at % 2 ? element("code", "op", piece) : piece)))),
    );
    const diagnosed = step.diagnostics.map(({ severity, message, place, ops }) => {
      const line = element("p", "", element("b", severity, `${severity}: `), message, element("span", "link", place ? ` ${place}` : ""));
      return clickable(line, () => this.select(this.step, ops[1] ?? ops[0] ?? 0));
    });
    const rest = [step.unlisted ? `and ${step.unlisted} more` : "", step.stack ?? ""].filter(Boolean).map((text) => element("p", "dim", text));
    part("diagnostics").replaceChildren(...(diagnosed.length ? [element("h2", "", "Diagnostics"), ...diagnosed, ...rest] : []));
  }

  draw() {
    const { quant } = this.data;
    if (this.shows.help) {
      const rows = this.commands().map(([keys, help]) => [keys.join(" ").replaceAll("Arrow", ""), help]);
      part("code").replaceChildren(...this.table({ name: "Keys", titles: [], rows, ops: [] }));
    } else if (this.shows.quant && quant) {
      part("code").replaceChildren(...quant.lines.map((line) => element("p", "", line)), ...quant.tables.flatMap((table) => this.table(table)));
      part("code").scrollTop = 0;
    } else {
      part("code").replaceChildren(...this.listing());
      part("code").querySelector(".cursor")?.scrollIntoView({ block: "nearest" });
    }
  }

  /** @type {(table: Table) => HTMLElement[]} */
  table({ name, titles, rows, ops }) {
    /** @type {(tag: string, cells: string[]) => HTMLElement} */
    const line = (tag, cells) => element("tr", "", ...cells.map((cell, at) => element(tag, titles[at]?.startsWith(">") ? "right" : "", cell)));
    const body = rows.map((cells, at) => {
      const row = Object.assign(line("td", cells), { title: cells[0] });
      return ops[at] ? clickable(Object.assign(row, { tabIndex: 0 }), () => this.select(this.data.quant?.step ?? 0, ops[at])) : row;
    });
    return [element("h2", "", name), element("table", "", line("th", titles.map((title) => title.replace(">", ""))), ...body)];
  }

  /** The changes and what is around them, from near the cursor on. */
  listing() {
    const { rows, cursor } = this;
    const isShown = new Uint8Array(rows.length).fill(Number(!this.shows.folds || !rows.some(isChange)));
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
      const open = () => {
        for (let row = from; isFolded && row < at; row++) this.opened.add(row);
        this.moveTo(from || isFolded ? from : at - 1);
      };
      if (at > from) lines.push(clickable(element("div", "gap", `⋯ ${at - from} ${isFolded ? "unchanged" : "more"} line${at - from > 1 ? "s" : ""}`), open));
      const isPlain = at < rows.length && !isChange(rows[at]);
      const sides = this.shows.split && this.data.steps[this.step].summary ? [[0, 1]] : isPlain ? [[1]] : [[0], [1]];
      for (const shownSides of at < rows.length ? sides : []) {
        if (shownSides.some((side) => rows[at][side])) lines.push(element("div", "row", ...shownSides.map((side) => this.cell(at, side, shownSides.length === 1 && isPlain))));
      }
      next = at + 1;
    }
    return lines;
  }

  /** @type {(row: number, side: number, isBoth: boolean) => HTMLElement} */
  cell(row, side, isBoth) {
    const cell = this.rows[row][side];
    if (!cell) return element("div", "cell");
    const { line, number, mark, spans } = cell;
    const ends = [0, ...spans, line.text.length];
    const pieces = ends.slice(1).map((end, at) => line.text.slice(ends[at], end)).map((piece, at) => (at % 2 ? element("mark", "", piece) : piece));
    const isCursor = this.cursor.row === row && (isBoth || (this.rows[row][this.cursor.side] ? this.cursor.side === side : true));
    const made = element("div", `cell mark${mark} ${isCursor ? "cursor" : ""} ${this.lineage.related.has(line.op) ? "related" : ""}`,
      element("span", "number", `${this.lineage.related.has(line.op) ? "◇" : ""}${number} ${SIGNS[mark][side]}`), element("span", "text", ...pieces));
    return clickable(made, () => {
      // A click that ends a selection is for copying.
      if (getSelection()?.isCollapsed === false) return;
      this.cursor = { row, side };
      this.why();
    });
  }
}

async function start() {
  const bytes = Uint8Array.from(atob(part("data").textContent ?? ""), (character) => character.charCodeAt(0));
  /** @type {Data} */
  const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  const page = new Page(data);
  /** @type {(key: string) => boolean} */
  const press = (key) => page.commands().some(([keys, , run]) => keys.includes(key) && (run(), true));
  document.title = part("title").textContent = data.title;
  const buttons = [["%", "chart"], ...(data.quant ? [["Q", "quantization"]] : []), ["v", "split"], ["z", "fold"], ["?", "keys"]];
  part("buttons").append(...buttons.map(([key, name]) => clickable(element("button", "", `${key} ${name}`), () => press(key))));
  document.addEventListener("keydown", (event) => {
    if (event.target === part("search")) {
      if (["Enter", "Escape"].includes(event.key)) part("search").blur();
      if (event.key === "Enter") press("n");
    } else if (!event.metaKey && event.ctrlKey === event.altKey && press(event.key)) {
      event.preventDefault();
    }
  });
  const failure = data.steps.findIndex((step) => ["failed", "crashed"].includes(step.status));
  page.select(location.hash ? Number(location.hash.slice(1)) || 0 : failure >= 0 ? failure : data.steps[0].notes.length ? 0 : 1);
}

void start();
