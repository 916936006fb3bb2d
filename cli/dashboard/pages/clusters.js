// The list of clusters, and one cluster.

/** @import { Page } from "../types.js" */
import { call } from "../api.js";
import { agent, findingsPanel, notices, resultTable, selectionsPanel, whyPanel } from "../panels.js";
import * as w from "../widgets.js";

/** @type {Page} */
export async function clusters({ selector, page }) {
  const status = await call("clusters", { selector, page });
  return [
    w.heading(selector ?? "Fleet", "Clusters", w.tally(status.totals.clusters, true)),
    w.card("Worst first", [
      w.table(status.clusters, {
        State: ({ state }) => w.badge(state),
        Cluster: ({ name }) => w.clusterLink(name),
        Policies: ({ results }) => [w.bar(results), w.tally(results)],
        Agent: agent,
        Kubernetes: ({ kubernetesVersion }) => kubernetesVersion,
        Labels: ({ labels }) => w.labelChips(labels),
      }, "No clusters yet."),
      w.pager(status),
    ]),
  ];
}

/** @type {Page} */
export async function cluster({ name, page }) {
  const about = { cluster: name };
  const [status, why, findings, selections] = await Promise.all([
    call("results", { ...about, page, size: 25 }),
    call("why", about),
    findingsPanel(about, "problems"),
    selectionsPanel(about),
  ]);
  const known = why.cluster;
  const claims = Object.entries(known?.claims ?? {}).map(([key, value]) => `${key}=${value}`);
  return [
    w.heading(w.link("clusters", {}, "Cluster"), name, w.badge(known?.state ?? null)),
    known && w.facts([
      ["Agent", [agent(known), known.since && [" ", w.ago(known.since)]]],
      ["Agent version", known.agentVersion],
      ["Kubernetes", known.kubernetesVersion],
      ["Objects", w.tally(status.totals.objects, true)],
      ["Labels", Object.keys(known.labels).length > 0 && w.labelChips(known.labels)],
      ["Claims", claims.join(", ")],
    ]),
    notices({ ...status, unplaced: [] }),
    w.card("Policies", [resultTable(status.results, { policy: true, none: "No policy is placed here." }), w.pager(status)]),
    findings,
    selections,
    whyPanel(why, name),
  ];
}
