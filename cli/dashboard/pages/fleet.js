// The pages about the whole fleet: its overview, its feed and search.

/** @import { Child, Page } from "../types.js" */
import { call } from "../api.js";
import { h } from "../dom.js";
import { heatMap } from "../heatmap.js";
import { feedList, notices, resultTable, totalsPanel } from "../panels.js";
import * as w from "../widgets.js";
import { rollId } from "./rolls.js";

const RESULTS_SHOWN = 8;
const MATCHES_SHOWN = 50;

/** @type {Page} */
export async function fleet(params) {
  const { selector } = params;
  const [matrix, status, entries] = await Promise.all([
    call("matrix", { selector }),
    call("results", { selector, size: RESULTS_SHOWN }),
    call("feed"),
  ]);
  const problems = status.results.filter(({ state }) => state !== "Compliant");
  const clusters = new Set(matrix.rows.map(({ cluster }) => cluster));
  return [
    w.heading(selector ? w.link("fleet", {}, "Fleet") : "Overview", selector ?? "Fleet", w.badge(matrix.totals.state)),
    notices(status),
    totalsPanel(matrix.totals),
    heatMap(matrix, params),
    h("div.split", {},
      w.card("Needs attention",
        resultTable(problems, { cluster: ({ cluster }) => w.clusterLink(cluster), policy: true, none: "Nothing needs attention." }),
        w.link("clusters", { selector }, "All clusters")),
      w.card("Selection changes",
        feedList(entries.filter(({ event }) => clusters.has(event.cluster)).slice(0, 5), 4),
        w.link("feed", {}, "Whole feed"))),
  ];
}

/** @type {Page} */
export async function feed() {
  return [w.heading("Namespaces entering and leaving", "Feed"), w.card("Selection changes, newest first", feedList(await call("feed"), 20))];
}

/** @type {Page} */
export async function search({ q = "" }) {
  const [matrix, rolls, entries] = await Promise.all([call("matrix"), call("rolls"), call("feed")]);
  const wanted = q.trim().toLowerCase();
  /** @type {(title: string, names: string[], draw: (name: string) => Child) => Child} */
  const matches = (title, names, draw) => {
    const found = [...new Set(names)].filter((name) => name.toLowerCase().includes(wanted));
    return found.length > 0 && w.card(title, h("p.chips.matches", {}, found.slice(0, MATCHES_SHOWN).map(draw),
      found.length > MATCHES_SHOWN && w.muted(`and ${w.number(found.length - MATCHES_SHOWN)} more`)));
  };
  const labels = matrix.rows.flatMap((row) => Object.entries(row.labels).map(([key, value]) => `${key}=${value}`));
  // Only the agents know every namespace, so any valid name is offered, beside those in the feed.
  const namespaces = entries.flatMap(({ event }) => event.selection.added).sort();
  const found = [
    matches("Clusters", matrix.rows.map(({ cluster }) => cluster), w.clusterLink),
    matches("Cluster labels", labels, (selector) => w.link("fleet", { selector }, selector)),
    matches("Policies", matrix.policies.map(({ policy }) => policy), (name) => w.policyLink(name)),
    matches("Rolls", rolls.documents.map(rollId), (name) => w.link("roll", { name }, w.short(name))),
    matches("Namespaces", namespaces, (name) => w.link("namespace", { name }, name)),
    /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(wanted) && !namespaces.includes(wanted) &&
      h("p", {}, w.link("namespace", { name: wanted }, `Look for a namespace named ${wanted} on every cluster`)),
  ];
  return [w.heading("Search", q), found.some(Boolean) ? found : w.empty("Nothing matches.")];
}
