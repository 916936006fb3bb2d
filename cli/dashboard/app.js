// Draws the page that the address names, and draws it again whenever the hub has news.

/** @import { Page } from "./types.js" */
import { address, call, here } from "./api.js";
import { h, morph } from "./dom.js";
import { moveInHeatMap } from "./heatmap.js";
import { cluster, clusters } from "./pages/clusters.js";
import { feed, fleet, search } from "./pages/fleet.js";
import { namespace, object } from "./pages/namespaces.js";
import { policies, policy } from "./pages/policies.js";
import { roll, rolls } from "./pages/rolls.js";
import { heading, notice } from "./widgets.js";

/** @type {Map<string, Page>} */
const PAGES = new Map(Object.entries({ fleet, feed, search, clusters, cluster, policies, policy, rolls, roll, namespace, object }));
const SHORTEST_PAUSE_MS = 250;
const RETRY_MS = 2000;

const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const main = element("page");
const query = /** @type {HTMLInputElement} */ (element("query"));
const sleep = (/** @type {number} */ ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Counts drawings, so that a slow answer cannot replace a newer page. */
let latest = 0;
/** The page and subject on show. While they stay, so do focus and scrolling. */
let shown = "";

async function draw() {
  const turn = ++latest;
  const { page, params } = here();
  const make = PAGES.get(page) ?? (() => Promise.reject(new Error("There is no such page.")));
  const content = await make(params).catch((error) => [heading(page, params.name ?? "Cannot show this"), notice(error.message)]);
  if (turn !== latest) return;

  const subject = JSON.stringify([page, params.name, params.cluster, params.selector, params.page]);
  if (subject !== shown) {
    main.replaceChildren();
    if (shown && document.activeElement !== query) main.focus();
    scrollTo(0, 0);
    if (!shown) requestAnimationFrame(() => setTimeout(() => performance.mark("drawn")));
    shown = subject;
  }
  morph(main, h("main", {}, content));
  main.ariaBusy = null;
  main.dataset.address = location.hash;
  document.title = `${main.querySelector("h1")?.textContent} · muster`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${page}` ? "page" : null;
  }
}

/** @param {string | null} why */
function showOutage(why) {
  element("live").textContent = why ? "Not live" : "Live";
  element("live").className = why ? "NonCompliant" : "Compliant";
  element("outage").textContent = why && `This page may be out of date: ${why}`;
  element("outage").hidden = !why;
}

async function follow() {
  for (let after = 0; ; ) {
    if (document.hidden && shown) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    const news = await call("changes", { after: String(after) }).catch(() => null);
    showOutage(news ? news.lost : "muster ui has stopped.");
    const start = performance.now();
    if (news && (!news.lost || !shown)) await draw();
    after = news?.sequence ?? 0;
    // However busy the fleet, a page keeps the hub and the browser idle most of the time.
    await sleep(news ? Math.max(SHORTEST_PAUSE_MS, 4 * (performance.now() - start)) : RETRY_MS);
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
element("theme").addEventListener("click", switchTheme);
element("search").addEventListener("submit", (event) => {
  event.preventDefault();
  query.blur();
  location.hash = address("search", { q: query.value });
});
main.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement) location.hash = target.value;
});
main.addEventListener("keydown", moveInHeatMap);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === query) return;
  event.preventDefault();
  query.focus();
  query.select();
});
addEventListener("hashchange", () => {
  main.ariaBusy = "true";
  draw();
});
follow();
