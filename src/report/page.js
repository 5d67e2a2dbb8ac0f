// Shows the place that the address names, and keeps the browser's history of places.

/** Zooming changes these too. */
const ROOM_FOR = { split: matchMedia("(width >= 1200px)"), chart: matchMedia("(width > 800px) and (height >= 700px)") };

// oxlint-disable-next-line no-unused-vars
class Page {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.timeline = new Timeline(data.steps);
    /** @type {Place} */ this.place = { step: 0 };
    this.lineage = historyOf(data.lineage, 0);
    /** @type {?Followed} */ this.followed = null;
    /** The rule whose examples `]` goes through. @type {?Rule} */ this.rule = null;
    this.diff = new Listing([]);
    /** It is `null` in a view that has no cursor. @type {?Listing} */ this.listing = null;
    /** @type {Record<string, boolean>} */
    this.shows = { split: ROOM_FOR.split.matches, folds: true, compact: true, chart: ROOM_FOR.chart.matches };
    /** @type {string[][]} */ this.keys = [];
    /** The match that is shown, in a view that has no cursor. */
    this.match = -1;
  }

  get sought() {
    const text = field("search").value;
    return text ? new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu") : null;
  }

  /** @returns {Style} */
  get style() {
    const { split, folds, compact } = this.shows;
    return { split, folds, compact, sought: this.sought, related: this.lineage.related };
  }

  /** While something is followed, the steps that leave it alone are passed over. @type {(step: number, followed?: ?Followed) => boolean} */
  isListed(step, followed = this.followed) {
    return !followed || step === 0 || followed.steps.has(step) || hasFailed(this.data.steps[step]);
  }

  /** Goes where the address says. With none, it goes to what failed, or to the first note or change. */
  followAddress() {
    const [{ steps }, place] = [this.data, placeOf(location.hash)];
    const isKnown = location.hash.length > 1 && place.step in steps;
    const followed = isKnown ? null : followedBy(this.data.following, "");
    const change = steps.findIndex((step, at) => at && step.rows && this.isListed(at, followed));
    const first = [steps.findIndex(hasFailed), steps[0].notes.length ? 0 : change, 0].find((at) => at >= 0);
    const wanted = location.hash;
    this.go(isKnown ? place : { step: first ?? 0 }, history.state);
    history.replaceState(this.listing?.cursor, "", address(this.place));
    if (wanted && !isKnown) this.say(`There is no step ${wanted}. The steps are 0 to ${steps.length - 1}.`);
  }

  /** Another step, view or thing to follow is a new entry of the history. Another op or line only amends this one. */
  recordAddress() {
    const [{ step, view, follow }, cursor, hash] = [placeOf(location.hash), this.listing?.cursor ?? null, address(this.place)];
    if (step !== this.place.step || view !== this.place.view || follow !== this.place.follow) history.pushState(cursor, "", hash);
    else if (hash !== location.hash || JSON.stringify(cursor) !== JSON.stringify(history.state)) history.replaceState(cursor, "", hash);
  }

  /** @type {(place: Place, cursor?: ?Cursor) => void} */
  go(place, cursor) {
    const [{ steps, source, quant }, earlier] = [this.data, this.place];
    const [step, op] = [Math.max(0, Math.min(place.step, steps.length - 1)), place.op || 0];
    if (op !== earlier.op) this.lineage = historyOf(this.data.lineage, op);
    const follow = place.follow ?? "";
    if (follow !== earlier.follow) this.followed = followedBy(this.data.following, follow);
    const isNewStep = step !== earlier.step || follow !== earlier.follow;
    if (isNewStep) [this.diff, this.rule] = [new Listing(this.timeline.rows(step), steps[step].layout, this.followed), null];
    const errors = steps[step].diagnostics.filter(({ severity }) => severity === "error");
    const views = { keys: true, source: source.lines.length, quantization: quant, lineage: this.lineage.events.length, diagnostics: steps[step].diagnostics.length };
    const wanted = [place.view, ...(this.diff.rows.length ? [] : ["source", "diagnostics"])];
    const view = wanted.find((name) => Object.entries(views).some(([known, has]) => known === name && has)) ?? "";
    this.place = { step, op, view, follow };
    if (view === "source") {
      const { line, column } = place.line ? place : errors.find((error) => error.line) ?? {};
      Object.assign(this.place, { line, column });
      this.listing = new Listing(sourceRows(source, line ?? 0, column ?? 0));
      this.listing.moveTo((line ?? 0) - source.first_line);
    } else {
      this.listing = view ? null : this.diff;
    }
    if (isNewStep || (op && op !== earlier.op) || (op && !view && !earlier.view && this.diff.op !== op)) {
      const blamed = errors[0]?.ops ?? [];
      const tests = [(/** @type {number} */ id) => id === op, (/** @type {number} */ id) => this.lineage.related.has(id), (/** @type {number} */ id) => blamed.includes(id)];
      const fallbacks = () => [this.diff.changes(this.style)[0], this.diff.findOp((id) => !!this.followed?.ops.has(id))];
      const { row, side } = tests.map((test) => this.diff.findOp(test)).find(Boolean) ?? fallbacks().find(Boolean) ?? { row: 0, side: 1 };
      this.diff.moveTo(row, side);
    }
    if (cursor) this.listing?.moveTo(cursor.row, cursor.side);
    const isNewView = isNewStep || view !== earlier.view;
    if (isNewView) [part("code").scrollTop, part("code").scrollLeft, part("about").scrollTop, this.match] = [0, 0, 0, -1];
    this.say("");
    this.drawPanels();
    this.draw(isNewView ? "center" : "nearest");
  }

  /** Selects the cursor's op. */
  why() {
    if (this.listing === this.diff) this.go(near(this.place, { op: this.diff.op }), this.diff.cursor);
  }

  /** Follows the cursor's op, or stops. */
  toggleFollowing() {
    const { place, diff, followed } = this;
    if (!followed && !diff.op) return this.say("The cursor is on no op.");
    const none = this.data.following.opens ? "none" : "";
    this.go({ step: place.step, follow: followed ? none : `${diff.op}` }, diff.cursor);
  }

  /** This step's rules, with only the examples that are followed. @returns {[Rule, Cursor[]][]} */
  rules() {
    const all = this.data.steps[this.place.step].layout?.rules ?? [];
    const isFollowed = (/** @type {Cursor} */ { row }) => !this.diff.isLeftOut(row);
    const examples = (/** @type {Rule} */ rule) => rule.examples.map(([row, side]) => ({ row, side })).filter(isFollowed);
    return all.map((rule) => /** @type {[Rule, Cursor[]]} */ ([rule, examples(rule).sort((a, b) => a.row - b.row)])).filter(([, shown]) => shown.length);
  }

  /** Shows a rule's first example, or its next if it is selected already. @type {(rule: ?Rule) => void} */
  select(rule) {
    if (this.listing !== this.diff) this.go(near(this.place));
    if (rule && rule !== this.rule) this.diff.cursor = { row: -1, side: 0 };
    this.rule = rule;
    this.drawPanels();
    if (rule) this.seekChange(1);
    else this.say();
  }

  /** @type {(direction: number) => void} */
  seekChange(direction) {
    const examples = this.listing === this.diff && this.rules().find(([rule]) => rule === this.rule)?.[1];
    this.seek(examples || (this.listing?.changes(this.style) ?? []), direction, examples ? "Example" : "Change");
  }

  /** @type {(view: string, more?: Partial<Place>) => void} */
  toggleView(view, more) {
    this.go(near(this.place, this.place.view === view ? {} : { view, ...more }));
  }

  /** @type {(what: string, isShown?: boolean) => void} */
  toggle(what, isShown = !this.shows[what]) {
    this.shows[what] = isShown;
    this.drawPanels();
    this.draw();
  }

  /** @type {(...words: Child[]) => void} */
  say(...words) {
    part("status").replaceChildren(...words.filter(Boolean));
  }

  /** @type {(stops: Cursor[], direction: number, noun: string) => void} */
  seek(stops, direction, noun) {
    const at = this.listing?.seek(stops, direction) ?? 0;
    this.say(stops.length ? `${noun} ${at + 1} of ${stops.length}` : `No ${noun.toLowerCase()} here.`);
    this.draw("center");
  }

  /** A direction of 0 is for while the text is being typed. @type {(direction: number) => void} */
  search(direction) {
    const { sought, listing, place, followed } = this;
    if (!sought) return this.say(), this.draw();
    const has = (/** @type {Line} */ line) => line.text.search(sought) >= 0;
    if (listing) {
      const stops = listing.find((cell) => has(cell.line), this.shows.split);
      this.seek(stops, direction, "Match");
      if (stops.length || !direction) return;
      if (followed && listing === this.diff) return this.say(`No match in what is shown of ${followed.name} here.`);
      const others = [...this.data.steps.keys()].toSorted((a, b) => Math.abs(a - place.step) - Math.abs(b - place.step));
      const other = others.find((at) => this.data.steps[at].rows && this.timeline.text(at).some(has));
      return this.say("No match here", ...(other == null ? [", or in any step."] : [". There is one in ", link(near(place, { step: other }), "", `step ${other}`), "."]));
    }
    this.draw();
    const found = part("code").querySelectorAll(".found");
    this.match = direction && found.length ? (this.match + direction + found.length) % found.length : 0;
    found[this.match]?.classList.add("cursor");
    found[this.match]?.scrollIntoView({ block: "center", inline: "nearest" });
    this.say(found.length ? `Match ${this.match + 1} of ${found.length}` : "No match here.");
  }

  drawPanels() {
    const { data, place, shows } = this;
    const { steps, title } = data;
    document.title = `${title} · ${place.step} ${steps[place.step].name}${place.view ? ` · ${place.view}` : ""}`;
    const listed = [...steps.keys()].filter((at) => at === place.step || this.isListed(at));
    part("steps").replaceChildren(...stepList(steps, listed, place));
    part("steps").querySelector(".selected")?.scrollIntoView({ block: "nearest" });
    part("step").replaceChildren(...listed.map((at) => new Option(`${at} ${statusSign(steps[at], at)} ${steps[at].name}`, `${at}`, false, at === place.step)));
    part("chart").replaceChildren(...(shows.chart && !place.view ? chart(data, place) : []));
    part("about").replaceChildren(...about(this));
    part("about").querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
    for (const id of ["diagnostics", "lineage"]) part(id).replaceChildren(...(place.view === id || place.view === "keys" || place.view === "quantization" ? [] : this.view(id)));
    /** @type {Record<string, boolean>} */ const pressed = { ...shows, follow: !!this.followed };
    for (const button of part("buttons").querySelectorAll("button")) button.ariaPressed = `${pressed[button.name] ?? place.view === button.name}`;
  }

  /** @type {(name?: string) => HTMLElement[]} */
  view(name) {
    const { data, place, sought } = this;
    if (name === "keys") return [...glossary("Keys", this.keys, sought), ...glossary("Signs", SIGNS, sought)];
    if (name === "quantization" && data.quant) return quantization(data.quant, place, sought);
    if (name === "lineage") return lineagePanel(data, this.timeline, this.lineage, place);
    if (name === "diagnostics") return diagnostics(data.steps[place.step], place);
    const lines = this.listing?.draw(this.style, (isOnOp) => (isOnOp && !name ? this.why() : this.draw())) ?? [];
    return lines.length ? lines : [element("p", "dim", "There is no IR at this step.")];
  }

  /** @type {(block?: ScrollLogicalPosition) => void} */
  draw(block = "nearest") {
    part("code").replaceChildren(...this.view(this.place.view));
    const cursor = part("code").querySelector(".cursor");
    // A line that wraps may be taller than the pane.
    cursor?.scrollIntoView({ block: cursor.clientHeight > part("code").clientHeight ? "start" : block });
    cursor?.querySelector("mark.found")?.scrollIntoView({ block: "nearest" });
  }
}

/** The character at a line and a column is marked. @type {(source: Data["source"], line: number, column: number) => Row[]} */
const sourceRows = ({ first_line, lines }, line, column) => lines.map((text, at) => {
  const isMarked = first_line + at === line && column > 0 && column <= text.length + 1;
  return [null, { line: { text: isMarked ? text.padEnd(column) : text, op: 0, owner: 0, level: 0 }, number: first_line + at, mark: 0, spans: isMarked ? [column - 1, column] : [] }];
});
