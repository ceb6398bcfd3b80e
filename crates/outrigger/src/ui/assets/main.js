// Asks for the view in the address once a second, and says so when what is shown may be old.

import { p } from "./elements.js";
import { views } from "./views.js";

const PAUSE_MS = 1000;
const STALE_MS = 6000;
/** A forecast plans the whole fleet, so it rests for this many times what it took. */
const REST_TIMES_COST = 4;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const [cautions, freshness] = ["cautions", "freshness"].map((id) => document.getElementById(id));

/** @type {{failure?: string, hub?: string, cautions?: string[], error?: string}} */
let last = {};
let [readAt, shown, shownPlace, turn, timer, restMs] = [Date.now(), "", "", 0, 0, PAUSE_MS];

/** @type {() => {view: string, query: URLSearchParams}} */
function place() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view: Object.hasOwn(views, view) ? view : "fleet", query: new URLSearchParams(query) };
}

/** @type {() => Promise<void>} */
async function refresh() {
  clearTimeout(timer);
  const [mine, began, { view, query }] = [++turn, Date.now(), place()];
  const answer = await fetch(`api/${view}?${query}`, { signal: AbortSignal.timeout(15000) })
    .then((response) => response.json())
    .catch(() => ({ failure: "`outrigger ui` does not answer. Is it still running?" }));
  if (mine !== turn) return;
  restMs = view === "whatif" && !answer.failure ? Math.max(PAUSE_MS, (Date.now() - began) * REST_TIMES_COST) : PAUSE_MS;
  timer = setTimeout(refresh, restMs);
  last = answer;
  if (answer.hub) readAt = Date.now() - answer.ageSeconds * 1000;
  // In an outage, what was last seen is worth more than an empty page.
  if (answer.content || !answer.failure || shownPlace !== location.hash) {
    draw(answer.content ? views[view](answer.content, query) : [p(answer.error ?? "")], JSON.stringify(answer.content ?? answer.error));
  }
  showFreshness();
}

/** Keeps the keyboard's place, and any selection while nothing changes. @type {(parts: unknown[], key: string) => void} */
function draw(parts, key) {
  if (key === shown && shownPlace === location.hash) return;
  [shown, shownPlace] = [key, location.hash];
  const focused = main.contains(document.activeElement) ? document.activeElement : null;
  const twins = () => [...main.querySelectorAll("a")].filter((one) => one.textContent === focused?.textContent);
  const nth = twins().indexOf(focused);
  main.replaceChildren(...parts.flat(Infinity).filter(Boolean));
  if (focused) (twins()[nth] ?? main).focus({ preventScroll: true });
}

/** @type {() => void} */
function showFreshness() {
  const age = Date.now() - readAt;
  const cause = last.failure ?? (age > STALE_MS + restMs ? "no hub has answered yet" : null);
  const lines = cause ? [`STALE: ${cause}`] : (last.cautions ?? []);
  const isStale = lines.some((line) => line.startsWith("STALE"));
  if (cautions.textContent !== lines.join("")) cautions.replaceChildren(...lines.map((line) => p(line)));
  if (cause) freshness.textContent = `Last read ${Math.round(age / 1000)} s ago`;
  else if (last.hub) freshness.textContent = `${isStale ? "Not current" : "Live"}, from hub ${last.hub}`;
  document.body.classList.toggle("stale", isStale);
}

/** @type {() => void} */
function arrive() {
  const { view, query } = place();
  for (const tab of document.querySelectorAll("header a")) tab.ariaCurrent = tab.hash === `#${view}` ? "page" : null;
  search.value = query.get("q") ?? "";
  document.title = `${query.get("id") ?? view} · Outrigger`;
  refresh();
}

search.addEventListener("input", () => {
  const { view, query } = place();
  query.set("q", search.value);
  query.delete("page");
  query.delete("id");
  history.replaceState(null, "", `#${view === "app" ? "fleet" : view}?${query}`);
  arrive();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
});
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  arrive();
});
setInterval(showFreshness, PAUSE_MS);
arrive();
