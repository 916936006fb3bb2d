// The small parts that pages are made of.

/** @import { Child, Counts, Labels, Paged, Params, State } from "./types.js" */
import { address, here, hereWith } from "./api.js";
import { h } from "./dom.js";

/**
 * In the order of their numbers in the API, so the worst is last. Each has a sign as well as a colour.
 * @type {{ name: State, key: keyof Counts, sign: string, words: string }[]}
 */
export const STATES = [
  { name: "Compliant", key: "compliant", sign: "✓", words: "compliant" },
  { name: "Waived", key: "waived", sign: "~", words: "waived" },
  { name: "Unknown", key: "unknown", sign: "?", words: "unknown" },
  { name: "Pending", key: "pending", sign: "…", words: "pending" },
  { name: "NonCompliant", key: "nonCompliant", sign: "✕", words: "not compliant" },
];

const NUMBERS = new Intl.NumberFormat("en");

/** @param {number} value */
export const number = (value) => NUMBERS.format(value);

/** @type {(value: number, noun: string) => string} */
export const count = (value, noun) => `${number(value)} ${value === 1 ? noun : `${noun.replace(/y$/, "ie")}s`}`;

/** @param {Child[]} children */
export const muted = (...children) => h("span.muted", {}, children);

/** @param {Child} words */
export const empty = (words) => h("p.empty", {}, words);

/** @type {(page: string, params: Params, words: Child) => HTMLElement} */
export const link = (page, params, words) => h("a", { href: address(page, params) }, words);

/** @param {string} name */
export const clusterLink = (name) => link("cluster", { name }, name);

/**
 * An id without the namespace that most have.
 * @param {string} id
 */
export const short = (id) => id.replace(/^default\//, "");

/** @type {(name: string, cluster?: string) => HTMLElement} */
export const policyLink = (name, cluster) => link("policy", { name, cluster }, short(name));

/** @param {State | null} name */
export function badge(name) {
  const state = STATES.find((each) => each.name === name);
  if (!state) return h("span.badge", {}, "No results");
  return h(`span.badge.${name}`, {}, h("span", { "aria-hidden": "true" }, state.sign), name);
}

/**
 * The states that anything is in, worst first.
 * @param {Counts | null} counts
 */
export function present(counts) {
  return STATES.map((state) => ({ ...state, value: counts?.[state.key] ?? 0 })).filter(({ value }) => value).reverse();
}

/** @param {Counts | null} counts */
export const total = (counts) => present(counts).reduce((sum, { value }) => sum + value, 0);

/** @param {Counts | null} counts */
export function bar(counts) {
  const parts = present(counts).map(({ name, value }) => h(`i.${name}`, { style: `flex-grow: ${value};` }));
  return h("span.bar", { "aria-hidden": "true" }, parts);
}

/** @type {(counts: Counts | null, spelled?: boolean) => HTMLElement} */
export function tally(counts, spelled = false) {
  const parts = present(counts).map(({ name, sign, words, value }) =>
    h(`span.${name}`, { title: words }, h("b", { "aria-hidden": "true" }, sign), number(value),
      h(spelled ? "span" : "span.unseen", {}, ` ${words}`)));
  return h("span.tally", {}, parts.length ? parts : muted("–"));
}

/** @param {string | null} time */
export function ago(time) {
  if (!time) return muted("–");
  const seconds = Math.max(0, (Date.now() - Date.parse(time)) / 1000);
  /** @type {[number, string][]} */
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const unit = units.find(([length]) => seconds >= length);
  return h("time", { datetime: time, title: time }, unit ? `${Math.floor(seconds / unit[0])} ${unit[1]} ago` : "just now");
}

/** @param {Labels} labels */
export function labelChips(labels) {
  const selectors = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return h("span.chips", {}, selectors.map((selector) => h("a.chip", { href: address("fleet", { selector }) }, selector)));
}

/**
 * Links to the first few of `size` namespaces.
 * @param {string[]} names
 * @param {{ cluster: string, size: number, most: number, change?: "added" | "removed" }} options
 */
export function namespaceChips(names, { cluster, size, most, change }) {
  const sign = change ? { added: "+ ", removed: "− " }[change] : "";
  const chips = names.slice(0, most).map((name) =>
    h(change ? `a.chip.${change}` : "a.chip", { href: address("namespace", { name, cluster }) }, sign + name));
  return [chips, size > chips.length && muted(`and ${number(size - chips.length)} more`)];
}

/** @type {(kind: Child, name: Child, ...beside: Child[]) => HTMLElement} */
export function heading(kind, name, ...beside) {
  return h("div.heading", {}, h("p.kind", {}, kind), h("div", {}, h("h1", {}, name), beside));
}

/** @type {(title: string, body: Child, tools?: Child) => HTMLElement} */
export const card = (title, body, tools) => h("section.card", {}, h("div.title", {}, h("h2", {}, title), tools), body);

/** @param {[string, Child][]} pairs */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return h("dl.facts", {}, known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Record<string, false | ((row: Row) => Child)>} columns How to draw each, by title.
 * @param {Child} none What to say if there are no rows.
 */
export function table(rows, columns, none) {
  if (!rows.length) return empty(none);
  const shown = Object.entries(columns).flatMap(([title, draw]) => (draw ? [{ title, draw }] : []));
  return h("div.scroll", {}, h("table.list", {},
    h("thead", {}, h("tr", {}, shown.map(({ title }) => h("th", { scope: "col" }, title)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, shown.map(({ draw }) => h("td", {}, draw(row))))))));
}

/** @type {(answer: Paged, param?: string) => Child} */
export function pager({ nextPageToken }, param = "page") {
  const later = here().params[param];
  return (later || nextPageToken) && h("p.more", {},
    later && h("a", { href: hereWith({ [param]: "" }) }, "← First page"),
    nextPageToken && h("a", { href: hereWith({ [param]: nextPageToken }) }, "Next page →"));
}

/** @param {string} text */
export function diff(text) {
  /** @type {Record<string, string>} */
  const kinds = { "+": "span.added", "-": "span.removed", "@": "span.muted" };
  const lines = text.trimEnd().split("\n").map((line) => h(kinds[line[0]] ?? "span", {}, `${line}\n`));
  return text && h("pre.diff", {}, lines);
}

/** @type {(title: Child, ...body: Child[]) => HTMLElement} */
export const notice = (title, ...body) => h("div.notice", {}, h("strong", {}, title), body);

/**
 * For a part of a page that needs an agent, which may be away while the rest can be shown.
 * @param {Error} error
 */
export const unavailable = (error) => h("p.empty", {}, badge("Unknown"), " ", error.message);
