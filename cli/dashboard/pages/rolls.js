// The list of member rolls, and one roll.

/** @import { Child, LabelSelector, Member, Page, RollDocument, RollStatus } from "../types.js" */
import { address, call, hereWith } from "../api.js";
import { h } from "../dom.js";
import * as w from "../widgets.js";
import { policyTable } from "./policies.js";

const MEMBERS_SHOWN = 200;

/** @param {RollDocument} roll */
export const rollId = ({ ref }) => `${ref.namespace}/${ref.name}`;

/** @param {LabelSelector} selector */
function selectorText({ matchLabels, matchExpressions }) {
  const equal = Object.entries(matchLabels ?? {}).map(([key, value]) => `${key}=${value}`);
  const others = (matchExpressions ?? []).map(({ key, operator, values }) =>
    `${key} ${operator}${values?.length ? ` (${values.join(", ")})` : ""}`);
  return [...equal, ...others].join(", ") || "{}";
}

/** @type {(roll: RollDocument, field: "members" | "memberSelectors" | "exclude") => Child} */
function entries({ json }, field) {
  /** @type {(string | LabelSelector)[]} */
  const all = JSON.parse(json).spec?.[field] ?? [];
  const chips = all.slice(0, 20).map((entry) => h("code", {}, typeof entry === "string" ? entry : selectorText(entry)));
  return all.length > 0 && h("span.chips", {}, chips, all.length > chips.length && w.muted(`and ${w.number(all.length - chips.length)} more`));
}

/** @type {Page} */
export async function rolls() {
  const { documents } = await call("rolls");
  return [
    w.heading("Fleet", "Rolls"),
    w.card("Which namespaces belong", w.table(documents, {
      Roll: (roll) => w.link("roll", { name: rollId(roll) }, w.short(rollId(roll))),
      Kind: ({ ref }) => ref.kind,
      Names: (roll) => entries(roll, "members"),
      Selectors: (roll) => entries(roll, "memberSelectors"),
      Excluded: (roll) => entries(roll, "exclude"),
    }, "No rolls yet.")),
  ];
}

/** @param {RollStatus} status */
function progress({ unknown, generation, observedGeneration }) {
  if (unknown) return h("strong.warn", {}, `Unknown: ${unknown}`);
  return observedGeneration === generation ? w.muted(`Generation ${generation}`) : `Generation ${observedGeneration} of ${generation}`;
}

/** @type {Page} */
export async function roll({ name, cluster, page, most }) {
  const [{ documents }, statuses, policies] = await Promise.all([
    call("rolls"),
    call("members", { roll: name, page, size: 50 }),
    call("policies", { roll: name }),
  ]);
  const found = documents.find((each) => rollId(each) === name);
  const chosen = cluster ?? statuses.rolls.at(0)?.cluster;
  return [
    w.heading(w.link("rolls", {}, "Roll"), w.short(name)),
    found ? w.facts([
      ["Names", entries(found, "members")],
      ["Selectors", entries(found, "memberSelectors")],
      ["Excluded", entries(found, "exclude")],
    ]) : w.notice("The hub has no such roll"),
    chosen && await members(name, chosen, Number(most) || MEMBERS_SHOWN),
    w.card("Clusters", [
      w.table(statuses.rolls, {
        Cluster: (status) => h("a", { href: hereWith({ cluster: status.cluster }) }, status.cluster),
        Configured: ({ configured }) => w.number(configured),
        Pending: ({ pending }) => w.number(pending),
        Terminating: ({ terminating }) => w.number(terminating),
        Describes: progress,
      }, "No cluster has this roll."),
      w.pager(statuses),
    ]),
    w.card("Policies that use it", policyTable(policies, "No policy uses it.")),
  ];
}

/** @type {(roll: string, cluster: string, most: number) => Promise<Child>} */
async function members(roll, cluster, most) {
  const { rolls } = await call("members", { roll, cluster, detail: true });
  const settled = (/** @type {Member} */ { state }) => Number(state === "Configured");
  const all = rolls.flatMap((status) => status.members).sort((a, b) => settled(a) - settled(b));
  const chips = all.slice(0, most).map(({ namespace, state, reason }) => {
    const href = address("namespace", { name: namespace, cluster });
    if (state === "Configured") return h("a.chip.Compliant", { href, title: state }, `✓ ${namespace}`);
    return h("a.chip.Pending", { href }, `… ${namespace} (${reason || state})`);
  });
  const more = all.length > most && h("a", { href: hereWith({ most: most * 5 }) }, `and ${w.number(all.length - most)} more`);
  return w.card(`Members on ${cluster}`, all.length ? h("p.chips.matches", {}, chips, more) : w.empty("No members."));
}
