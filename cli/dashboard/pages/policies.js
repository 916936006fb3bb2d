// The list of policies, one policy across the fleet, and one policy on one cluster.

/** @import { Child, Hold, Page, Policy, Result, Status } from "../types.js" */
import { call } from "../api.js";
import { h } from "../dom.js";
import { explained, findingsPanel, mode, notices, resultTable, selectionsPanel } from "../panels.js";
import * as w from "../widgets.js";

/** @param {Policy} policy */
const rollLink = ({ roll }) => roll && w.link("roll", { name: roll }, w.short(roll));

/**
 * @param {Status} status
 * @param {string} none
 */
export function policyTable({ policies, unplaced }, none) {
  const placed = new Set(policies.map(({ policy }) => policy));
  return w.table([...policies, ...unplaced.filter(({ policy }) => !placed.has(policy))], {
    State: ({ state }) => w.badge(state),
    Policy: ({ policy }) => w.policyLink(policy),
    Clusters: ({ results, note }) => note || [w.bar(results), w.tally(results)],
    Mode: mode,
    Severity: ({ severity }) => severity,
    Roll: rollLink,
  }, none);
}

/** @type {Page} */
export async function policies({ page }) {
  const status = await call("policies", { page });
  return [
    w.heading("Fleet", "Policies", w.tally(status.totals.policies, true)),
    w.card("Worst first", [policyTable(status, "No policies yet."), w.pager(status)]),
  ];
}

/** @type {Page} */
export async function policy({ name, cluster, selector, page }) {
  if (cluster) return onCluster(name, cluster);
  const [summaries, status] = await Promise.all([
    call("policies", { policy: name, selector }),
    call("results", { policy: name, selector, page, size: 50 }),
  ]);
  // The name of a Policy stands for all its templates.
  const summary = [...summaries.policies, ...summaries.unplaced].find((each) => each.policy === name);
  const clusterLink = (/** @type {Result} */ result) => w.link("policy", { name: result.policy, cluster: result.cluster }, result.cluster);
  return [
    w.heading([w.link("policies", {}, "Policy"), selector && ` on clusters with ${selector}`], w.short(name), w.badge(status.totals.state)),
    w.facts([
      ["Mode", summary && mode(summary)],
      ["Severity", summary?.severity],
      ["Roll", summary && rollLink(summary)],
      ["Clusters", w.tally(status.totals.clusters, true)],
      ["Objects", w.tally(status.totals.objects, true)],
    ]),
    notices(status),
    w.card("Clusters, worst first", [
      resultTable(status.results, { cluster: clusterLink, policy: !summary, none: "It is on no cluster." }),
      w.pager(status),
    ]),
  ];
}

/** @type {(name: string, cluster: string) => Promise<Child>} */
async function onCluster(name, cluster) {
  const about = { policy: name, cluster };
  const [status, ...panels] = await Promise.all([
    call("results", { ...about, detail: true }),
    findingsPanel(about, "problems"),
    explained(about),
    selectionsPanel(about),
  ]);
  const [result] = status.results;
  const hold = result?.report?.hold;
  return [
    w.heading("Policy on a cluster", [w.policyLink(name), w.muted(" on "), w.clusterLink(cluster)], w.badge(status.totals.state)),
    w.facts([
      ["Objects", w.tally(status.totals.objects, true)],
      ["Reported", result && w.ago(result.reported)],
      ["Last verdict", result?.report && !result.current && w.badge(result.report.state)],
      ["Message", result?.message],
    ]),
    notices(status),
    hold && heldObjects(hold),
    panels,
    w.card("Recent transitions", w.table(result?.report?.history ?? [], {
      State: ({ state }) => w.badge(state),
      When: ({ time }) => w.ago(time),
      Message: ({ message }) => h("div.detail", {}, message),
    }, "None yet.")),
  ];
}

/** @param {Hold} hold */
function heldObjects({ count, sample }) {
  const chips = sample.map(({ kind, namespace, name }) => h("span.chip.removed", {}, `${kind} ${namespace && `${namespace}/`}${name}`));
  return w.card("Deletions that wait", h("p.chips.matches", {}, chips, count > sample.length && w.muted(`and ${w.number(count - sample.length)} more`)));
}
