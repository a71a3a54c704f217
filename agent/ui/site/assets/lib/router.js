// The address holds all that chooses a view, so each can be bookmarked and sent to others.

import { redraw } from "./screen.js";

/** @typedef {Record<string, string | number | boolean | string[] | undefined>} Query */

/**
 * Joins a path and a query. Parts are escaped, and empty values left out.
 * @param {(string | number)[]} parts
 * @param {Query} [query]
 */
export function url(parts, query = {}) {
  return `/${parts.map(encodeURIComponent).join("/")}${search(new URLSearchParams(), query)}`;
}

/**
 * @param {URLSearchParams} values
 * @param {Query} changes
 */
function search(values, changes) {
  for (const [name, value] of Object.entries(changes)) {
    values.delete(name);
    for (const one of [value].flat()) if (one !== undefined && one !== "") values.append(name, String(one));
  }
  return values.size ? `?${values}` : "";
}

/** @type {(parts: (string | number)[], query?: Query) => string} */
export const page = (parts, query) => url(["ui", ...parts], query);

/** @type {(changes: Query) => string} this page with another query */
export const here = (changes) => location.pathname + search(new URLSearchParams(location.search), changes);

/** @type {(name: string) => string[]} */
export const params = (name) => new URLSearchParams(location.search).getAll(name);

/** @type {(name: string) => string} */
export const param = (name) => params(name)[0] ?? "";

/** @returns {string[]} the parts of the path after /ui/ */
export function place() {
  try {
    return location.pathname.split("/").slice(2).filter(Boolean).map(decodeURIComponent);
  } catch {
    return ["unreadable"];
  }
}

/**
 * @param {string} address
 * @param {{replace?: boolean}} [options] `replace` is for typing, which Back should not step through
 */
export function go(address, { replace = false } = {}) {
  const from = location.pathname;
  // A link to where one already is must not give Back a step that changes nothing.
  history[replace || address === from + location.search ? "replaceState" : "pushState"](null, "", address);
  if (location.pathname !== from) {
    scrollTo(0, 0);
    document.getElementById("main")?.focus({ preventScroll: true });
  }
  redraw();
}

addEventListener("popstate", redraw);

addEventListener("click", (event) => {
  const address = event.target instanceof Element ? event.target.closest("a")?.getAttribute("href") : undefined;
  const elsewhere = event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
  if (address?.startsWith("/ui/") && !elsewhere && !event.defaultPrevented) {
    event.preventDefault();
    go(address);
  }
});
