// The list of workflows, and of the archive.

import { h } from "../lib/dom.js";
import { elapsed } from "../lib/format.js";
import { live } from "../lib/live.js";
import { go, here, page, param, params, url } from "../lib/router.js";
import { field } from "../parts/forms.js";
import { code, empty, heading, loaded, ownLabels, table, tabs, when, workflowPage } from "../parts/layout.js";
import { badge, ofWorkflow, progress } from "../parts/status.js";

const PAGE = 50;
const LATEST = "9999-12-31T23:59";
const FILTERS = ["name", "namespace", "phase", "labels", "template", "time", "since", "until"];

/** @param {boolean} archived */
export function workflowsPage(archived) {
  // The address keeps the cursor of every page so far, which gives the way back.
  const cursors = params("after");
  const name = param("name").trim();
  const [since, until] = [param("since"), param("until")];
  const query = {
    namespace: param("namespace").trim() || "*",
    // The start of a name is found by an index, while a part of it is searched for in the whole list.
    ...(name.startsWith("*") ? { contains: name.replaceAll("*", "") } : { prefix: name.replace(/\*$/, "") }),
    phase: param("phase"),
    selector: param("labels"),
    template: param("template").trim(),
    ...(param("time") === "finished" ? { finishedSince: since, finishedUntil: until } : { since, until }),
    after: cursors.at(-1),
    limit: PAGE,
  };
  /** @type {import("../lib/live.js").Feed<Api.WorkflowSummary[]>} */
  const list = live(`workflows ${archived}`, url(["v1", archived ? "archive" : "workflows"], query), { rest: 250 });
  const filters = Object.fromEntries(FILTERS.map((filter) => [filter, param(filter)]));
  const pager = h(
    "nav.row.pager",
    { "aria-label": "Pages" },
    h("span.muted", {}, `Page ${cursors.length + 1}`),
    h("a.button", { href: cursors.length > 0 && here({ after: cursors.slice(0, -1) }), "aria-disabled": String(!cursors.length) }, "Newer"),
    h("a.button", { href: Boolean(list.next) && here({ after: [...new Set([...cursors, list.next])] }), "aria-disabled": String(!list.next) }, "Older"),
  );
  return [
    heading(
      archived ? "Archive" : "Workflows",
      archived
        ? "Finished workflows that have been put away. They keep their steps, logs and artifacts, and can be retried."
        : "What is running and what has run, newest first.",
    ),
    tabs("Lists", [
      ["Current", page(["workflows"], filters), !archived],
      ["Archive", page(["archive"], filters), archived],
    ]),
    filterBar(list.data ?? []),
    loaded(list, (items) => (items.length ? rows(items, archived) : nothing(archived))),
    (cursors.length > 0 || list.next) && pager,
  ];
}

/** @param {Api.WorkflowSummary[]} items */
function filterBar(items) {
  /** @type {(name: string, stored?: (typed: string) => string) => Record<string, unknown>} */
  const bound = (name, stored = String) => ({
    name,
    value: param(name),
    oninput: (/** @type {Event} */ event) =>
      go(here({ [name]: stored(/** @type {HTMLInputElement} */ (event.target).value), after: undefined }), { replace: true }),
  });
  /** @param {string} name The address has it in UTC, so that it means the same to everyone. */
  const instant = (name) =>
    h("input", { ...bound(name, (local) => local && new Date(local).toISOString()), value: localTime(param(name)), type: "datetime-local", max: LATEST });
  const typed = { type: "search", spellcheck: "false", autocomplete: "off" };
  const phases = ["", "Pending", "Running", "Succeeded", "Failed", "Error"].map((value) => h("option", { value }, value || "Any"));
  return h(
    "div.filters",
    { role: "search" },
    field("Name", h("input", { ...bound("name"), ...typed, placeholder: "Its start, or *any part" })),
    field("Namespace", h("input", { ...bound("namespace"), ...typed, placeholder: "All", list: "namespaces" })),
    field("Phase", h("select", bound("phase"), phases)),
    field("Labels", h("input", { ...bound("labels"), ...typed, placeholder: "team=data, !draft" })),
    field("Template", h("input", { ...bound("template"), ...typed, placeholder: "etl, cluster-template/etl or cron/nightly" })),
    field("Time", h("select", bound("time"), h("option", { value: "" }, "Created"), h("option", { value: "finished" }, "Finished"))),
    field("Since", instant("since")),
    field("Until", instant("until")),
    h(
      "datalist",
      { id: "namespaces" },
      [...new Set(items.map((w) => w.namespace))].sort().map((value) => h("option", { value })),
    ),
  );
}

/** @param {string} time It is written as an input of the type datetime-local has it. */
function localTime(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return "";
  const [month, day, hour, minute] = [date.getMonth() + 1, date.getDate(), date.getHours(), date.getMinutes()].map((n) => String(n).padStart(2, "0"));
  return `${String(date.getFullYear()).padStart(4, "0")}-${month}-${day}T${hour}:${minute}`;
}

/**
 * @param {Api.WorkflowSummary[]} items
 * @param {boolean} archived
 */
function rows(items, archived) {
  /** @param {Api.WorkflowSummary} w */
  const name = (w) => [
    h("a.name", { href: archived ? page(["archive", w.namespace, w.uid]) : workflowPage(w.namespace, w.name) }, w.name),
    ownLabels(w.labels)
      .slice(0, 3)
      .map(([key, value]) => h("a.chip", { href: here({ labels: `${key}=${value}`, after: undefined }) }, `${key}=${value}`)),
    w.message && h("div.muted.clip", { title: w.message }, w.message),
  ];
  return table(items, (w) => w.uid, {
    Phase: (w) => badge(ofWorkflow(w.phase, w.suspended)),
    Name: name,
    Namespace: (w) => w.namespace,
    Progress: (w) => progress(w.progress, w.phase),
    Created: (w) => when(w.createdAt),
    Duration: (w) => elapsed(w.startedAt, w.finishedAt),
  });
}

/** @param {boolean} archived */
function nothing(archived) {
  if ([...FILTERS, "after"].some(param)) return empty("search", "No workflow matches", h("a", { href: location.pathname }, "Clear the filters"));
  if (archived)
    return empty("archive", "The archive is empty", ["Finished workflows move here by their TTL, by the retention, or with ", code("weir system gc"), "."]);
  return empty("graph", "No workflows yet", [
    h("a", { href: page(["submit"]) }, "Paste one in"),
    ", or run ",
    code("weir submit FILE"),
    ". It shows here at once.",
  ]);
}
