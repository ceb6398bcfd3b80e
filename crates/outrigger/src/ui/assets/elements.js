// The only place where elements are made. Strings become text nodes, so no data is ever read as markup.

/** @typedef {Node | string | number | null | undefined | false | Child[]} Child */
/** @typedef {"good" | "warn" | "bad"} Tone */

/** @type {(tag: string, className: string, ...children: Child[]) => HTMLElement} */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

/** @type {(tag: string) => (...children: Child[]) => HTMLElement} */
const maker = (tag) => (...children) => element(tag, "", ...children);
export const [h1, h2, h3, p, div, span, nav] = ["h1", "h2", "h3", "p", "div", "span", "nav"].map(maker);

/** @type {(...children: Child[]) => HTMLElement} */
export const quiet = (...children) => element("span", "quiet", ...children);

/** @type {(tone: Tone, text: string) => HTMLElement} */
export const badge = (tone, text) => element("span", `badge ${tone}`, text);

/** @type {(text: string, view: string, query?: Record<string, string>, isCurrent?: boolean) => HTMLElement} */
export function link(text, view, query = {}, isCurrent = false) {
  const made = element("a", "", text);
  made.setAttribute("href", `#${view}?${new URLSearchParams(query)}`);
  if (isCurrent) made.setAttribute("aria-current", "true");
  return made;
}

/** @type {(headings: string[], rows: Child[][]) => HTMLElement} */
export function table(headings, rows) {
  const row = (/** @type {string} */ tag, /** @type {Child[]} */ cells) =>
    element("tr", "", cells.map((cell) => element(tag, "", cell)));
  const body = element("tbody", "", rows.map((cells) => row("td", cells)));
  return element("table", "", element("thead", "", row("th", headings)), body);
}

/** From and to are shares of the whole. @type {(from: number, to: number) => HTMLElement} */
export function bar(from, to) {
  const made = element("div", "bar");
  Object.assign(made.style, { left: `${from * 100}%`, width: `${(to - from) * 100}%` });
  return element("div", "track", made);
}
