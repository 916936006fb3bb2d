// Clusters by policies. However large the fleet, only a screenful or two of rows is drawn.

/** @import { Child, Matrix, MatrixRow, Policy } from "./types.js" */
/** @typedef {{ title: string, members: MatrixRow[], selector?: string }} Row A cluster, or with `selector` a group. */
import { address, hereWith } from "./api.js";
import { h } from "./dom.js";
import * as w from "./widgets.js";

const ROWS = 40;
const COLUMNS = 120;
/** With more policies than this, their names are turned on their side. */
const WIDE_COLUMNS = 8;
const UNGROUPED = "-";

/**
 * The labels that tell clusters apart, with the one that gives most groups within `ROWS` first.
 * @param {MatrixRow[]} clusters
 */
function groupingLabels(clusters) {
  /** @type {Map<string, Set<string>>} */
  const values = new Map();
  for (const { labels } of clusters) {
    for (const [key, value] of Object.entries(labels)) values.set(key, (values.get(key) ?? new Set()).add(value));
  }
  const merit = (/** @type {Set<string>} */ { size }) => (size <= ROWS ? size : -size);
  const telling = [...values].filter(([, { size }]) => size > 1 && size < clusters.length);
  return telling.sort(([, a], [, b]) => merit(b) - merit(a)).map(([key]) => key);
}

/** @type {(clusters: MatrixRow[], label: string, within?: string) => Row[]} */
function rowsOf(clusters, label, within) {
  if (label === UNGROUPED) return clusters.map((cluster) => ({ title: cluster.cluster, members: [cluster] }));
  const groups = Map.groupBy(clusters, ({ labels }) => (Object.hasOwn(labels, label) ? `${label}=${labels[label]}` : `!${label}`));
  return [...groups].map(([term, members]) => ({
    title: term.replace(/^!/, "no "),
    members,
    selector: within ? `${within},${term}` : term,
  })).sort((a, b) => a.title.localeCompare(b.title));
}

/** @param {Row} row */
const worstOf = ({ members }) => members.reduce((worst, { states }) => states.reduce((a, b) => Math.max(a, b), worst), 0);

/** @type {(row: Row, policy: Policy, column: number) => Child} */
function cell({ title, members, selector }, { policy }, column) {
  const counts = [0, 0, 0, 0, 0, 0];
  for (const { states } of members) counts[states[column]] += 1;
  const worst = counts.findLastIndex(Boolean);
  if (!worst) return h("td", {}, h("span.cell", { title: "Not placed here" }, "·"));
  const { name, sign, words } = w.STATES[worst - 1];
  const [some, all] = [counts[worst], members.length - counts[0]];
  const label = `${w.short(policy)} on ${title}: ${selector ? `${some} of ${all} ` : ""}${words}`;
  const href = address("policy", { name: policy, selector, cluster: selector ? "" : title });
  const figure = selector && name !== "Compliant" && (some < 1000 ? some : `${Math.floor(some / 1000)}k`);
  const strength = name !== "Compliant" && some * 4 >= all ? ".strong" : "";
  return h("td", {}, h(`a.cell.${name}${strength}`, { href, title: label, "aria-label": label, tabindex: -1 }, sign, figure));
}

/** @param {Row} row */
function rowHeader({ title, members, selector }) {
  const away = members.filter(({ connected }) => !connected).length;
  return h("th", { scope: "row" },
    selector ? [w.link("fleet", { selector }, title), w.muted(` ${w.number(members.length)}`)] : w.clusterLink(title),
    away > 0 && h("span.warn", {}, selector ? ` ${w.number(away)} away` : " away"));
}

/** @type {(labels: string[], chosen: string) => Child} */
function groupChooser(labels, chosen) {
  const options = [UNGROUPED, ...labels].map((group) =>
    h("option", { value: hereWith({ group, rows: "" }), selected: group === chosen && "" }, group === UNGROUPED ? "nothing" : group));
  return labels.length > 0 && h("label.muted", {}, "Group by ", h("select", {}, options));
}

/** @type {(matrix: Matrix, params: Record<string, string>) => Child} */
export function heatMap({ policies, rows: clusters }, params) {
  const title = "Clusters by policies";
  if (!clusters.length) return w.card(title, w.empty(["No clusters yet. Add one with ", h("code", {}, "muster cluster add NAME")]));
  if (!policies.length) return w.card(title, w.empty(["No policies yet. Add some with ", h("code", {}, "muster apply -f PATH")]));
  const labels = groupingLabels(clusters);
  const label = params.group ?? (clusters.length > ROWS ? labels[0] : undefined) ?? UNGROUPED;
  const [mostRows, mostColumns] = [Number(params.rows) || ROWS, Number(params.columns) || COLUMNS];

  // Worst first wherever not all fit; otherwise by name, so that nothing jumps about.
  const allRows = rowsOf(clusters, label, params.selector).map((row) => ({ row, worst: worstOf(row) }));
  if (allRows.length > ROWS) allRows.sort((a, b) => b.worst - a.worst);
  const rank = (/** @type {Policy} */ { state }) => w.STATES.findIndex(({ name }) => name === state);
  const allColumns = policies.map((policy, index) => ({ policy, index }));
  const dense = allColumns.length > WIDE_COLUMNS;
  if (allColumns.length > 3 * WIDE_COLUMNS) allColumns.sort((a, b) => rank(b.policy) - rank(a.policy));
  const [rows, columns] = [allRows.slice(0, mostRows), allColumns.slice(0, mostColumns)];

  const names = columns.map(({ policy: { policy } }) => h("th", { scope: "col" },
    h("a", { href: address("policy", { name: policy }), title: policy, tabindex: -1 }, w.short(policy))));
  const grid = h(dense ? "table.heat.dense" : "table.heat", { "aria-label": `${title}. The arrow keys move between cells.` },
    h("thead", {}, h("tr", {}, h("td"), names)),
    h("tbody", {}, rows.map(({ row }) => h("tr", {}, rowHeader(row), columns.map(({ policy, index }) => cell(row, policy, index))))));
  const legend = w.STATES.map(({ name, sign, words }) => h(`span.${name}`, {}, h("b", {}, sign), words));
  return w.card(title, [
    h("div.scroll", {}, grid),
    h("p.more", {}, h("span.tally", {}, legend),
      allRows.length > mostRows && h("a", { href: hereWith({ rows: mostRows * 4 }) }, `The worst ${mostRows} of ${w.number(allRows.length)} rows. Show more`),
      allColumns.length > mostColumns && h("a", { href: hereWith({ columns: mostColumns * 2 }) }, `The worst ${mostColumns} of ${w.number(allColumns.length)} policies. Show more`)),
  ], groupChooser(labels, label));
}

/**
 * Moves the focus to the next link in the heat map. Tab stops only at each row's name.
 * @param {KeyboardEvent} event
 */
export function moveInHeatMap(event) {
  /** @type {Record<string, [number, number]>} */
  const steps = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
  const from = document.activeElement?.closest(".heat :is(td, th)");
  if (!(event.key in steps) || event.altKey || event.metaKey || !(from instanceof HTMLTableCellElement)) return;
  event.preventDefault();
  const [down, right] = steps[event.key];
  const rows = from.closest("table")?.rows;
  const start = from.closest("tr")?.rowIndex ?? 0;
  for (let step = 1; ; step += 1) {
    const to = rows?.[start + down * step]?.cells[from.cellIndex + right * step];
    const target = to?.querySelector("a");
    if (!to || target) return target?.focus();
  }
}
