// Takes the workbench's keys, and the browser's events.

/** @typedef {[keys: string[], help: string, run: () => void]} Command */

const LINE_PIXELS = 19;

/** @type {(page: Page) => Command[]} */
function commands(page) {
  const { steps } = page.data;
  /** @type {(direction: number, isWanted: (step: Step) => unknown, from?: number) => void} */
  const goToStep = (direction, isWanted, from = page.place.step + direction) => {
    let step = from;
    while (steps[step] && !(isWanted(steps[step]) && page.isListed(step))) step += direction;
    if (steps[step]) page.go(near(page.place, { step }));
    else page.say("There is no such step.");
  };
  /** Moves the cursor, or scrolls the pane that has the focus if that has no cursor. @type {(lines: number, pages?: number) => void} */
  const move = (lines, pages = 0) => {
    const pane = document.activeElement?.closest(".pane") ?? part("code");
    const pixels = lines * LINE_PIXELS + pages * pane.clientHeight * 0.9;
    if (pane !== part("code") || !page.listing) return pane.scrollBy(0, Math.max(-pane.scrollHeight, Math.min(pixels, pane.scrollHeight)));
    page.listing.moveBy(Math.round(pixels / LINE_PIXELS), page.style);
    part("code").focus();
    page.draw();
  };
  const nextRule = () => {
    const rules = page.rules().map(([rule]) => rule);
    if (rules.length) page.select(rules[rules.findIndex((rule) => rule === page.rule) + 1] ?? null);
    else page.say("There are no rules here.");
  };
  const diagnosed = () => {
    const ops = new Set(steps[page.place.step].diagnostics.flatMap((diagnostic) => diagnostic.ops));
    page.seek(page.listing?.find((cell) => ops.has(cell.line.op), page.shows.split) ?? [], 1, "Diagnosed op");
  };
  const otherSide = () => {
    page.listing?.moveTo(page.listing.cursor.row, 1 - page.listing.cursor.side);
    page.draw();
  };
  const cancel = () => {
    const [{ op, view }, hasSearch] = [page.place, !!page.sought];
    field("search").value = "";
    if (hasSearch || view) page.go(hasSearch ? page.place : near(page.place), page.listing === page.diff ? page.diff.cursor : null);
    else if (page.rule) page.select(null);
    else if (op) page.go(near(page.place, { op: 0 }), page.diff.cursor);
    else if (page.followed) page.toggleFollowing();
  };
  return [
    [["ArrowRight", "l"], "Next step", () => goToStep(1, Boolean)],
    [["ArrowLeft", "h"], "Previous step", () => goToStep(-1, Boolean)],
    [["}"], "Next step that changed something", () => goToStep(1, (step) => step.rows)],
    [["{"], "Previous such step", () => goToStep(-1, (step) => step.rows)],
    [["."], "Next step with a note", () => goToStep(1, (step) => step.notes.length)],
    [[","], "Previous such step", () => goToStep(-1, (step) => step.notes.length)],
    [["0"], "The input", () => goToStep(1, Boolean, 0)],
    [["$"], "The last step", () => goToStep(-1, Boolean, steps.length - 1)],
    [["f"], "The step that failed", () => goToStep(1, hasFailed, 0)],
    [["ArrowDown", "j"], "Move down", () => move(1)],
    [["ArrowUp", "k"], "Move up", () => move(-1)],
    [["PageDown"], "Move down a page", () => move(0, 1)],
    [["PageUp"], "Move up a page", () => move(0, -1)],
    [["Home", "g"], "Move to the top", () => move(-Infinity)],
    [["End", "G"], "Move to the bottom", () => move(Infinity)],
    [["b"], "Move between before and after", otherSide],
    [["]"], "Next group or change, or the selected rule's next example", () => page.seekChange(1)],
    [["["], "The previous one", () => page.seekChange(-1)],
    [[";"], "Select the next of this step's rules; or click one", nextRule],
    [["!"], "The op of the next diagnostic", diagnosed],
    [["/"], "Search, in upper or lower case", () => (field("search").focus(), field("search").select())],
    [["n"], "Next match, or else change", () => (page.sought ? page.search(1) : page.seekChange(1))],
    [["N"], "Previous match, or else change", () => (page.sought ? page.search(-1) : page.seekChange(-1))],
    [["Enter"], "Where this op came from and what it became; or click it", () => page.why()],
    [["W"], "The same in full, with every related op", () => (page.why(), page.toggleView("lineage"))],
    [["*"], "Follow this op through every step, or stop", () => page.toggleFollowing()],
    [["O"], "This step's diagnostics in full", () => page.toggleView("diagnostics")],
    [["e"], "The input as it was written, at this op", () => page.toggleView("source", { line: historyOf(page.data.lineage, page.diff.op).line })],
    [["z"], "Fold or unfold unchanged lines and constants", () => page.toggle("folds")],
    [["w"], "Show long lines in full, or only under the cursor", () => page.toggle("compact")],
    [["v"], "Side by side, or unified", () => page.toggle("split")],
    [["%"], "Show or hide the chart", () => page.toggle("chart")],
    [["Q"], "Show or hide the quantization tables", () => page.toggleView("quantization")],
    [["?"], "Show or hide the keys and the signs", () => page.toggleView("keys")],
    [["Escape"], "End the search, the view, the rule, the lineage or the following", cancel],
  ];
}

/** Whether a key belongs to the focused control, or to the browser. @type {(event: KeyboardEvent, page: Page) => boolean} */
function isNative({ key, target, metaKey, ctrlKey, altKey }, page) {
  const isIn = (/** @type {string} */ selector) => target instanceof Element && !!target.closest(selector);
  const scrollsSideways = !page.listing && /^Arrow(Left|Right)/.test(key) && part("code").scrollWidth > part("code").clientWidth;
  // AltGr, which some keyboards need for brackets, may come as both Ctrl and Alt.
  return metaKey || ctrlKey !== altKey || isIn("input, select") || (key === "Enter" && isIn("a, button")) || scrollsSideways;
}

/** @type {(page: Page) => void} */
function listen(page) {
  const all = commands(page);
  const commandOf = (/** @type {string} */ key) => all.find(([keys]) => keys.includes(key));
  const focusCode = () => part("code").focus({ preventScroll: true });
  page.keys = all.map(([keys, help]) => [keys.join(" ").replaceAll("Arrow", ""), help]);
  for (const button of document.querySelectorAll("button")) {
    const [, help, run] = commandOf(button.dataset.key ?? "") ?? [];
    Object.assign(button, { onclick: run, title: `${help} (${button.dataset.key})` });
    button.hidden = button.name === "source" ? !page.data.source.lines.length : button.name === "quantization" && !page.data.quant;
  }
  field("step").onchange = () => page.go(near(page.place, { step: Number(field("step").value) }));
  field("search").oninput = () => page.search(0);
  field("search").onkeydown = (event) => {
    if (!["Enter", "Escape"].includes(event.key) || event.isComposing) return;
    event.stopPropagation();
    // Typing has already gone to the first match, so a miss is all that is left to tell.
    if (event.key === "Escape") field("search").value = "";
    page.search(part("code").querySelector(".found") ? 0 : 1);
    focusCode();
  };
  addEventListener("keydown", (event) => {
    const command = isNative(event, page) ? null : commandOf(event.key);
    if (!command) return;
    event.preventDefault();
    const before = page.listing?.cursor;
    command[2]();
    // Once a key has moved the cursor, Enter is for the cursor's op.
    if (page.listing?.cursor !== before) focusCode();
  });
  addEventListener("click", (event) => {
    const anchor = event.target instanceof Element ? event.target.closest("a") : null;
    if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    page.go(placeOf(anchor.hash));
  });
  for (const type of ["keydown", "keyup", "click", "change"]) {
    addEventListener(type, (event) => {
      // A key that is held would fill the history, and browsers limit how fast that may change.
      if (!(event instanceof KeyboardEvent && event.repeat)) page.recordAddress();
      if (document.activeElement === document.body && getSelection()?.isCollapsed) focusCode();
    });
  }
  addEventListener("popstate", () => page.followAddress());
  for (const [what, room] of Object.entries(ROOM_FOR)) room.onchange = () => page.toggle(what, room.matches);
  history.scrollRestoration = "manual";
  page.followAddress();
  focusCode();
}

async function start() {
  const bytes = Uint8Array.from(atob(part("data").textContent ?? ""), (character) => character.charCodeAt(0));
  /** @type {Data} */
  const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  titled(part("title"), data.title).textContent = data.title;
  listen(new Page(data));
}

start().catch((error) => part("code").replaceChildren(element("p", "error", `This report cannot be shown: ${error}`)));
