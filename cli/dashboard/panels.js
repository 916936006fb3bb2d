// The larger parts that several pages share.

/** @import { Child, Cluster, Counts, Explanation, FeedEntry, Finding, Params, Policy, Result, Status, Totals, Why } from "./types.js" */
import { call, here, hereWith } from "./api.js";
import { h } from "./dom.js";
import * as w from "./widgets.js";

/** @param {Totals} totals */
export function totalsPanel({ clusters, policies, objects, connected, disconnected }) {
  /** @type {(title: string, counts: Counts | null, aside?: string) => Child} */
  const figure = (title, counts, aside) => h("section.card.figure", {},
    h("div.title", {}, h("h2", {}, title), w.muted(aside)),
    h("p.big", {}, w.number(w.total(counts))), w.bar(counts), w.tally(counts, true));
  return h("div.figures", {},
    figure("Clusters", clusters, `${w.number(connected)} of ${w.number(connected + disconnected)} connected`),
    figure("Policies", policies), figure("Objects", objects));
}

/** @param {Status} status */
export function notices({ holds, unplaced }) {
  return h("div.notices", {},
    holds.map((hold) => w.notice(
      ["Held: ", w.policyLink(hold.policy), ` would delete ${w.count(hold.count, "object")} on ${w.count(hold.clusters, "cluster")}`],
      hold.reasons.map((reason) => h("p", {}, reason)),
      h("p", {}, "Undo the change, or run ", h("code", {}, `muster approve --policy ${hold.policy} --digest ${hold.digest}`)))),
    unplaced.length > 0 && w.notice("On no cluster",
      unplaced.slice(0, 5).map(({ policy, note }) => h("p", {}, w.policyLink(policy), `: ${note}`)),
      unplaced.length > 5 && h("p", {}, w.link("policies", {}, "See the others"))));
}

/** @param {Result} result */
function message({ state, message, current, report, reported }) {
  const stale = !current && state === "Unknown" && report;
  // The badge beside it says what the message starts with.
  const words = message.replace(/^\w+; ((violation|notification) - )?/, "");
  return h("span.message", { title: message }, state === "Compliant" ? w.muted(words) : words,
    stale && w.muted(` (last verdict: ${report.state}, `, w.ago(reported), ")"));
}

/**
 * @param {Result[]} results
 * @param {{ cluster?: (result: Result) => Child, policy?: boolean, none: Child }} options
 */
export function resultTable(results, { cluster, policy, none }) {
  return w.table(results, {
    State: (result) => w.badge(result.state),
    Cluster: cluster ?? false,
    Policy: Boolean(policy) && ((result) => result.policy && w.policyLink(result.policy, result.cluster)),
    Objects: (result) => w.tally(result.current ? (result.report?.counts ?? null) : null),
    Message: message,
  }, none);
}

/** @param {Cluster} cluster */
export function agent({ connected, enrolled, standbyAgents }) {
  const words = connected ? "Connected" : enrolled ? "Disconnected" : "Not joined";
  return h(connected ? "span" : "strong.warn", {}, words, standbyAgents > 0 && `, ${standbyAgents} more on standby`);
}

/** @param {Policy} policy */
export const mode = ({ terminating, enforced }) => (terminating ? "terminating" : enforced ? "enforce" : "inform");

/** @type {(finding: Finding, cluster: string) => Child} */
function objectLink({ object }, cluster) {
  if (!object) return w.muted("–");
  const { kind, namespace, name } = object;
  const words = [w.muted(`${kind} `), [namespace, name].filter(Boolean).join("/")];
  return name ? w.link("object", { cluster, member: namespace, kind, name }, words) : words;
}

/**
 * A cluster's objects with their diffs: those that need attention, or all if the reader asks.
 * @param {{ cluster: string, policy?: string, member?: string }} about
 * @param {"problems" | "all"} usual
 */
export async function findingsPanel(about, usual) {
  const { show = usual, objects: page } = here().params;
  const problems = show === "problems";
  const body = await call("findings", { ...about, problems, page, size: 50 }).then((answer) => [
    w.table(answer.findings, {
      State: (finding) => w.badge(finding.state),
      Object: (finding) => objectLink(finding, about.cluster),
      Policy: !about.policy && ((finding) => w.policyLink(finding.policy, about.cluster)),
      Detail: (finding) => h("div.detail", {}, finding.message, w.diff(finding.diff)),
    }, problems ? "No object needs attention." : "No objects."),
    w.pager(answer, "objects"),
  ], w.unavailable);
  const other = hereWith({ show: problems ? "all" : "problems", objects: "" });
  const toggle = h("a", { href: other }, problems ? "Show all" : "Show only problems");
  return w.card(problems ? "Objects that need attention" : "Objects", body, toggle);
}

/** @param {{ cluster: string, policy?: string }} about */
export async function selectionsPanel(about) {
  const answer = await call("selections", { ...about, page: here().params.selections });
  const { cluster } = about;
  return w.card("Selected namespaces", [
    w.table(answer.selections, {
      Selector: ({ description }) => h("code", {}, description),
      Policies: !about.policy && (({ policies }) => h("span.chips", {},
        policies.slice(0, 3).map((policy) => w.policyLink(policy, cluster)),
        policies.length > 3 && w.muted(`and ${policies.length - 3} more`))),
      Namespaces: ({ namespaces, size, unknown }) => h("span.chips", {},
        unknown && h("strong.warn", {}, `Unknown: ${unknown}`),
        size ? w.namespaceChips(namespaces, { cluster, size, most: 40 }) : w.muted("none")),
    }, "Nothing here selects namespaces."),
    w.pager(answer, "selections"),
  ]);
}

/** @param {Explanation} link */
function step({ topic, text, finding }) {
  return h("li", {}, h("span.topic", {}, topic),
    h("div.detail", {}, finding && [w.badge(finding.state), " "], text, finding && w.diff(finding.diff)));
}

/** @type {(why: Why, cluster: string) => Child} */
export function whyPanel({ explanations, unknown }, cluster) {
  const chains = [...Map.groupBy(explanations, ({ policy }) => policy)].map(([policy, links]) =>
    h("div.chain", {}, policy && h("h3", {}, w.policyLink(policy, cluster)), h("ol", {}, links.map(step))));
  return w.card("Why", [
    unknown && w.unavailable(new Error(unknown)),
    chains.length ? chains : !unknown && w.empty("No policy reaches it."),
  ]);
}

/** @param {Params & { cluster: string }} about */
export const explained = async (about) => whyPanel(await call("why", about), about.cluster);

/** @type {(entries: FeedEntry[], most: number) => Child} */
export function feedList(entries, most) {
  const items = entries.map(({ event: { time, cluster, selection }, added, removed }) =>
    h("li", {},
      h("div.title", {}, h("span", {}, w.clusterLink(cluster), " ", h("code", {}, selection.description)), w.ago(time)),
      h("span.chips", {},
        selection.unknown && h("strong.warn", {}, `Unknown: ${selection.unknown}`),
        w.namespaceChips(selection.added, { cluster, size: added, most, change: "added" }),
        w.namespaceChips(selection.removed, { cluster, size: removed, most, change: "removed" }),
        !added && !removed && !selection.unknown && w.muted(`selects ${w.count(selection.size, "namespace")}`))));
  return items.length ? h("ol.feed", {}, items) : w.empty("No recent changes. Namespaces appear here as they enter and leave selections.");
}
