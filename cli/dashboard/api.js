// Addresses: of the calls that `muster ui` answers, and of the pages.

/** @import { Calls, Params } from "./types.js" */

/** @param {Params} params */
function query(params) {
  const given = Object.entries(params).filter(([, value]) => value);
  const text = String(new URLSearchParams(given.map(([key, value]) => [key, String(value)])));
  return text && `?${text}`;
}

/**
 * @template {keyof Calls} Name
 * @param {Name} name
 * @param {Params} params
 * @returns {Promise<Calls[Name]>}
 */
export async function call(name, params = {}) {
  const response = await fetch(`api/${name}${query(params)}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @type {(page: string, params?: Params) => string} */
export const address = (page, params = {}) => `#${page}${query(params)}`;

/** The page that the address bar names. */
export function here() {
  const [page, ...rest] = location.hash.slice(1).split("?");
  return { page: page || "fleet", params: Object.fromEntries(new URLSearchParams(rest.join("?"))) };
}

/**
 * This page, with some parameters changed.
 * @param {Params} changes
 */
export function hereWith(changes) {
  const { page, params } = here();
  return address(page, { ...params, ...changes });
}
