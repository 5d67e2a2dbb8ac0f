// Makes elements and addresses. Text goes into the page only as text nodes.
// oxlint-disable no-unused-vars

/**
 * A place is all that an address says, as in `#12&op=34&view=source&line=4`.
 * `follow` is an op's ID, or "none", or empty for what the report was written to follow.
 * @typedef {{step: number, follow?: string, op?: number, view?: string, line?: number, column?: number}} Place
 * @typedef {Node | string} Child
 */

/** What each sign means, for its tooltip and for the help. */
const SIGNS = new Map([
  ["+", "The step added this line"], ["-", "The step removed this line"], ["~", "The step changed the marked words of this line"],
  ["<", "The step moved this line from here"], [">", "The step moved this line to here"],
  ["=", "This line has its own place elsewhere, and is repeated beside its relative"],
  ["│", "These lines are one group: some ops, and the ops that the step put in their place"],
  ["◆", "This is about the selected op"], ["◇", "This is an op that the selected op came from, became or was made with"],
  ["?", "passwalk guesses this, or does not know"], ["●", "The step changed the IR"], ["·", "The step changed nothing"],
  ["✗", "The step failed"], ["!", "The step crashed"], ["○", "The step did not run"], ["¶", "The step has a note"],
  ["▲", "This row has a finding, has collapsed, or keeps under 20 dB"],
]);

/** @type {(tag: string, name: string, ...children: Child[]) => HTMLElement} */
function element(tag, name, ...children) {
  const made = Object.assign(document.createElement(tag), { className: name });
  for (const child of children) made.append(child);
  return made;
}

/** @type {(id: string) => HTMLElement} */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(id: string) => HTMLInputElement} */
const field = (id) => /** @type {HTMLInputElement} */ (part(id));

/** @type {(node: HTMLElement, title?: ?string) => HTMLElement} */
const titled = (node, title) => (title ? Object.assign(node, { title }) : node);

/** @type {(text: string) => HTMLElement} */
const sign = (text) => titled(element("span", "sign", text), SIGNS.get(text));

/** @type {(count: number, noun: string) => string} */
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(place: Place) => string} */
const address = ({ step, ...rest }) =>
  `#${[step, ...Object.entries(rest).filter(([, value]) => value).toSorted().map((pair) => pair.join("="))].join("&")}`;

/** @type {(hash: string) => Place} */
function placeOf(hash) {
  const fields = new URLSearchParams(`step=${hash.slice(1)}`);
  const [step, op, line, column] = ["step", "op", "line", "column"].map((name) => Number(fields.get(name)));
  return { step, op, line, column, view: fields.get("view") ?? "", follow: fields.get("follow") ?? "" };
}

/** Another place, with the same op selected and the same thing followed. @type {(place: Place, changes?: Partial<Place>) => Place} */
const near = ({ step, op, follow }, changes) => ({ step, op, follow, ...changes });

/** @type {(place: Place, name: string, ...children: Child[]) => HTMLElement} */
const link = (place, name, ...children) => Object.assign(element("a", name, ...children), { href: address(place) });

/**
 * Marks what the search finds in a text, and the changes that `spans` has the starts and ends of.
 * @type {(text: string, sought: ?RegExp, spans?: number[]) => Child[]}
 */
function marked(text, sought, spans = []) {
  const found = sought ? [...text.matchAll(sought)].flatMap((match) => [match.index, match.index + match[0].length]) : [];
  const ends = [...new Set([0, ...spans, ...found, text.length])].sort((a, b) => a - b);
  /** @type {(bounds: number[], at: number) => boolean} */
  const covers = (bounds, at) => bounds.findLastIndex((bound) => bound <= at) % 2 === 0;
  return ends.slice(1).map((end, at) => {
    const [piece, isFound] = [text.slice(ends[at], end), covers(found, ends[at])];
    return isFound || covers(spans, ends[at]) ? element("mark", isFound ? "found" : "", piece) : piece;
  });
}
