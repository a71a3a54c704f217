// The pieces that pages are made of.

import { h } from "../lib/dom.js";
import { absolute, relative, sentence } from "../lib/format.js";
import { here, page } from "../lib/router.js";
import { icon } from "./icons.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {import("./icons.js").Shape} Shape */

/** @type {(title: string) => void} */
export const setTitle = (title) => {
  if (document.title !== `${title} · Weir`) document.title = `${title} · Weir`;
};

/**
 * @param {string} title
 * @param {string} lead
 * @param {...Child} controls
 */
export function heading(title, lead, ...controls) {
  setTitle(title);
  return h("header.heading", {}, h("div", {}, h("h1", {}, title), h("p.muted", {}, lead)), h("div.row", {}, controls));
}

/**
 * @param {Shape} shape
 * @param {string} title
 * @param {...Child} help
 */
export const empty = (shape, title, ...help) =>
  h(
    "div.empty",
    {},
    icon(shape),
    h("h2", {}, title),
    help.map((line) => h("p", {}, line)),
  );

/** @type {(text: string) => Child} The agent's sentences put commands in backticks. */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : part));

/** @type {(message: string | undefined) => Child} */
export const problem = (message) => message && h("p.notice", { "data-tone": "Failed", role: "alert" }, icon("Error"), h("span", {}, prose(sentence(message))));

/**
 * Shows a feed's data once there is any, or why there is none.
 * @template T
 * @param {import("../lib/live.js").Feed<T>} feed
 * @param {(data: T) => Child} show
 * @returns {Child}
 */
export function loaded(feed, show) {
  if (feed.error) return problem(feed.error.message);
  return feed.data === undefined ? h("p.loading", {}, "Loading…") : show(feed.data);
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string | number} key
 * @param {Record<string, (item: T, index: number) => Child>} columns by their headings
 */
export function table(items, key, columns) {
  const cells = Object.entries(columns);
  /** @type {(item: T, index: number) => Child} */
  const row = (item, index) =>
    h(
      "tr",
      { key: key(item) },
      cells.map(([name, cell]) => h("td", { "data-column": name }, cell(item, index))),
    );
  const head = h(
    "tr",
    {},
    cells.map(([name]) => h("th", { scope: "col", "data-column": name }, h("span", {}, name))),
  );
  return h("div.table", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, items.map(row))));
}

/** @param {[string, Child][]} pairs those without a value are left out */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    {},
    given.map(([name, value]) => h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** @type {(title: string, ...content: Child[]) => Child} */
export const section = (title, ...content) => h("section.section", { key: title }, h("h3", {}, title), content);

/** @type {(time: string | undefined) => Child} */
export const when = (time) => time && h("time", { datetime: time, title: absolute(time) }, relative(time));

/** @type {(text: string) => Child} */
export const code = (text) => h("code", {}, text);

/**
 * @param {string} name what the links choose between
 * @param {[label: string, address: string, current: boolean][]} links
 */
export const tabs = (name, links) =>
  h(
    "nav.tabs",
    { "aria-label": name },
    links.map(([label, href, current]) => h("a", { href, "aria-current": current && "page" }, label)),
  );

/** @type {(namespace: string, name: string, step?: number) => string} */
export const workflowPage = (namespace, name, step) => page(["workflow", namespace, name], { step });

/** @type {(seq?: number) => string} this view with another step's panel, or none. The last panel's filter and page are left behind. */
export const withStep = (seq) => here({ step: seq, children: "", from: "" });

/** @type {(labels: Record<string, string> | undefined) => [string, string][]} those that were not set by Weir */
export const ownLabels = (labels) => Object.entries(labels ?? {}).filter(([key]) => !/(argoproj|kubernetes)\.io\//.test(key));
