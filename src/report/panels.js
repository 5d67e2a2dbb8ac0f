// Draws what is around the IR, and the views that take its place.
// oxlint-disable no-unused-vars

const STATUS = new Map([["changed", "●"], ["unchanged", "·"], ["failed", "✗"], ["crashed", "!"], ["unknown", "?"]]);
const COLOURS = ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d9cd3a", "#0072b2", "#d55e00", "#8f7ee7", "#7fb069"];
/** For each of a diff's counts, its `Mark` and its sign. @type {[string, number, string][]} */
const COUNTS = [["added", 4, "+"], ["removed", 3, "-"], ["changed", 2, "~"], ["moved", 1, ">"]];
const TERMS = new Map([
  ["SQNR", "The ratio of signal to error, in dB. Eight bits give about 40"],
  ["alone", "The error that the layer adds to the inputs that it gets"],
  ["so far", "The error of the layer and of all before it"],
  ["cosine", "How nearly the values point as the float model's do. 1 is best"],
  ["RMSE/scale", "The error in quantization steps. Rounding alone gives 0.289"],
  ["top-1", "How often the largest value is where the float model has it"],
]);

/** @type {(step: Step) => boolean} */
const hasFailed = (step) => ["failed", "crashed"].includes(step.status);

/** @type {(step: Step) => string} */
const fullName = (step) => `${step.name}${step.options ? `{${step.options}}` : ""}`;

/** @type {(step: Step, at: number) => string} */
const statusSign = (step, at) => (at || hasFailed(step) ? STATUS.get(step.status) ?? "○" : " ");

/** @type {(steps: Step[], listed: number[], place: Place) => HTMLElement[]} */
const stepList = (steps, listed, place) => listed.flatMap((at, index) => {
  const step = steps[at];
  const name = titled(element("span", "name", step.name), fullName(step));
  const line = link(near(place, { step: at }), `step ${at || hasFailed(step) ? step.status : ""} ${at === place.step ? "selected" : ""}`,
    element("span", "dim", `${at}`.padStart(3)), sign(statusSign(step, at)), name, step.notes.length ? sign("¶") : "",
    titled(element("span", "dim", `${step.ops ?? ""}`), "The number of ops after the step"));
  line.ariaCurrent = at === place.step ? "step" : null;
  return [...(step.groups && step.groups !== steps[listed[index - 1]].groups ? [element("div", "pipeline", step.groups)] : []), line];
});

/** @type {(data: Data, place: Place) => HTMLElement[]} */
function chart({ steps, chart: { dialects, heights, is_logarithmic } }, place) {
  /** @type {(dialect: string) => string} */
  const colour = (dialect) => COLOURS[dialects.indexOf(dialect)] ?? "#999";
  const slowest = steps.slice(1).reduce((most, step) => Math.max(most, step.ms ?? 0), 0.01);
  /** @type {[string, number][]} */ let counts = [];
  /** @type {Child[]} */ let legend = [];
  const columns = steps.map((step, at) => {
    counts = step.dialects ? Object.entries(step.dialects).sort((a, b) => dialects.indexOf(b[0]) - dialects.indexOf(a[0])) : counts;
    const parts = (step.ops == null ? [] : counts).map(([dialect, count]) => {
      const piece = element("div", "");
      Object.assign(piece.style, { height: `${(count / (step.ops || 1)) * heights[at] * 80}%`, background: colour(dialect) });
      return piece;
    });
    const time = element("div", "");
    time.style.height = `${at ? ((step.ms ?? 0) / slowest) * 100 : 0}%`;
    if (at === place.step) {
      legend = counts.toSorted((a, b) => b[1] - a[1]).flatMap(([dialect, count]) => {
        const swatch = element("span", "", "■ ");
        swatch.style.color = colour(dialect);
        return [element("span", "key", swatch, `${dialect} ${count}`), " "];
      });
    }
    const column = link(near(place, { step: at }), at === place.step ? "column selected" : "column", ...parts, element("div", "time", time));
    // The list of steps has the same links for the keyboard.
    return Object.assign(column, { title: `${at} ${step.name}, ${step.ms?.toFixed(1) ?? 0} ms`, tabIndex: -1 });
  });
  return [element("div", "columns", ...columns), element("p", "", ...legend, element("span", "dim", `(ops by dialect${is_logarithmic ? " on a log scale" : ""}, and time below)`))];
}

/** The lines that say what a step did. Each selects its rule. @type {(page: Page) => HTMLElement[]} */
const ruleLines = (page) => page.rules().map(([rule, examples]) => {
  const isAll = examples.length === rule.examples.length;
  const line = element("button", rule.guess ? "rule guess" : "rule", isAll ? "" : `${examples.length} of `, element("b", "", rule.head),
    element("span", "dim", isAll && rule.others ? `; ${rule.others}` : ""));
  return Object.assign(line, { title: line.textContent, ariaPressed: `${rule === page.rule}`, onclick: () => page.select(rule) });
});

/** @type {(page: Page) => HTMLElement[]} */
function about(page) {
  const { data: { steps, quant }, place, followed } = page;
  const [step, rules] = [steps[place.step], place.view ? [] : ruleLines(page)];
  const counts = COUNTS.filter(([what]) => step.layout?.counts[what] && !followed)
    .flatMap(([what, mark, text]) => [" ", element("span", `count mark${mark}`, sign(text), ` ${step.layout?.counts[what]} ${what}`)]);
  const facts = [place.step || hasFailed(step) ? step.status : "", step.generic ? "in generic form" : "", step.ms ? `${step.ms.toFixed(1)} ms` : ""];
  const worst = quant?.step === place.step && !place.view ? quant.worst : null;
  const touches = followed && `. ${plural(followed.steps.size, "step")} of ${steps.length - 1} ${followed.steps.size === 1 ? "touches" : "touch"} it`;
  const summary = step.layout?.rules.length ? step.layout.untouched : step.summary;
  return [
    element("h2", "", `${place.step} ${fullName(step)} `, element("span", "dim", facts.filter(Boolean).join(", ")), ...counts),
    ...(followed ? [element("p", "following", "Following ", element("b", "", followed.name), `${touches}${page.isListed(place.step) ? "" : ", but not this one"}.`)] : []),
    ...(worst ? [element("p", "", "The worst layer is ", link({ ...place, view: "quantization" }, "", worst.name), ".")] : []),
    ...step.notes.map((note) => element("p", "note", ...note.split("`").map((piece, at) => (at % 2 ? element("code", "op", piece) : piece)))),
    ...rules,
    element("p", "summary dim", (!followed && !place.view && summary) || ""),
  ];
}

/** @type {(place: Place, line: ?number, text: string, column?: ?number) => HTMLElement} */
const sourceLink = (place, line, text, column) => (line
  ? link(near(place, { view: "source", line, column: column ?? 0 }), "source", text)
  : titled(element("span", "dim", text), "The report has no source for this"));

/** A panel's heading, with a link that opens it in full or puts it back. @type {(title: string, place: Place, view: string, ...more: Child[]) => HTMLElement} */
const heading = (title, place, view, ...more) => element("h2", "", `${title} `,
  link(near(place, { view: place.view === view ? "" : view }), "action", place.view === view ? "back to the IR" : "open in full"), ...more);

/** @type {(step: Step, place: Place) => HTMLElement[]} */
function diagnostics(step, place) {
  const lines = step.diagnostics.map(({ severity, message, place: where, line, column, ops }) => {
    const op = ops[1] ?? ops[0];
    return element("p", "", element("b", severity, `${severity}: `), op ? link(near(place, { op }), "message", message) : message,
      ...(where ? [" ", sourceLink(place, line, where, column)] : []));
  });
  const rest = [step.unlisted ? `and ${step.unlisted} more` : "", step.stack ?? ""].filter(Boolean).map((text) => element("p", "dim", text));
  return lines.length + rest.length ? [heading("Diagnostics", place, "diagnostics"), ...lines, ...rest] : [];
}

/**
 * An op's history. In full, each step lists the related ops that it was the first to have.
 * @type {(data: Data, timeline: Timeline, lineage: OpHistory, place: Place) => HTMLElement[]}
 */
function lineagePanel({ steps, title }, timeline, { events, related, line }, place) {
  /** @type {(at: number) => HTMLElement[]} */
  const newOps = (at) => {
    const earlier = new Set(timeline.text(at - 1).map(({ op }) => op));
    const made = timeline.text(at).filter(({ op }) => related.has(op) && !earlier.has(op));
    return made.map(({ op, text }) => link(near(place, { step: at, op }), "relative", text.trim()));
  };
  const lines = events.flatMap(({ step, op, text, direct, guess, place: where }, at) => {
    const start = where ? text.lastIndexOf(where[0]) : 0;
    const words = where ? [text.slice(0, start), sourceLink(place, where[1], where[0]), text.slice(start + where[0].length)] : [text];
    const event = element("p", "", link(near(place, { step, op }), "", sign(guess ? "?" : direct ? "◆" : "◇"), ` ${step} ${steps[step].name}`),
      element("span", direct ? "" : "dim", " ", ...words));
    return [event, ...(place.view === "lineage" && events[at + 1]?.step !== step ? newOps(step) : [])];
  });
  const actions = [...(line ? [sourceLink(place, line, `${title}:${line}`)] : []), link(near(place, { op: 0 }), "action", "close")];
  return events.length ? [heading("Lineage", place, "lineage", ...actions.flatMap((action) => [" ", action])), ...lines] : [];
}

/** @type {(table: Table, sought: ?RegExp, place?: Place) => HTMLElement[]} */
function table({ name, titles, rows }, sought, place = { step: 0 }) {
  const alignment = (/** @type {number} */ at) => (titles[at]?.startsWith(">") ? "right" : "");
  const head = titles.map((title, at) => {
    const meanings = [...TERMS].filter(([term]) => title.includes(term)).map(([, meaning]) => `${meaning}.`);
    return titled(element("th", alignment(at), title.replace(">", "")), meanings.join(" "));
  });
  const body = rows.map(({ cells, op, poor }) => element("tr", poor ? "poor" : "", ...cells.map((text, at) => {
    const content = at === 0 && op ? [link(near(place, { op }), "", ...marked(text, sought))] : marked(text, sought);
    return titled(element("td", alignment(at), ...(at === 0 && poor ? [sign("▲"), " "] : []), ...content), text);
  })));
  return [element("h2", "", name), element("table", name.toLowerCase(), element("tr", "", ...head), ...body)];
}

/** @type {(name: string, rows: Iterable<string[]>, sought: ?RegExp) => HTMLElement[]} */
const glossary = (name, rows, sought) => table({ name, titles: [], rows: [...rows].map((cells) => ({ cells })) }, sought);

/** @type {(quant: Quant, place: Place, sought: ?RegExp) => HTMLElement[]} */
function quantization({ step, lines, worst, tables }, place, sought) {
  const pointer = worst ? [element("p", "worst", "The worst layer is ", link(near(place, { step, op: worst.op }), "", worst.name), `. ${worst.details}`)] : [];
  const terms = tables.length ? glossary("Terms", [...TERMS, ["▲", SIGNS.get("▲") ?? ""]], sought) : [];
  return [...lines.map((line) => element("p", "", line)), ...pointer, ...tables.flatMap((each) => table(each, sought, near(place, { step }))), ...terms];
}
