// A namespace, on every cluster or on one, and an object.

/** @import { Page, Result } from "../types.js" */
import { call } from "../api.js";
import { explained, findingsPanel, resultTable } from "../panels.js";
import * as w from "../widgets.js";

const NONE = "No policy reaches it.";

/** @type {Page} */
export async function namespace({ name, cluster, page }) {
  const about = { member: name, cluster };
  const [status, ...panels] = await Promise.all([
    call("results", { ...about, page, size: 50 }),
    cluster && findingsPanel(about, "all"),
    cluster && explained(about),
  ]);
  const clusterLink = (/** @type {Result} */ result) => w.link("namespace", { name, cluster: result.cluster }, result.cluster);
  const title = cluster ? [w.link("namespace", { name }, name), w.muted(" on "), w.clusterLink(cluster)] : name;
  return [
    w.heading(cluster ? "Namespace" : "Namespace, on every cluster that has it", title, w.badge(status.totals.state)),
    w.card("Policies", [
      resultTable(status.results, { cluster: cluster ? undefined : clusterLink, policy: true, none: NONE }),
      w.pager(status),
    ]),
    panels,
  ];
}

/** @type {Page} */
export async function object({ cluster, member, kind, name }) {
  const place = [member && [" in ", w.link("namespace", { name: member, cluster }, member)], " on ", w.clusterLink(cluster)];
  return [w.heading([kind, place], name), await explained({ cluster, member, kind, name })];
}
