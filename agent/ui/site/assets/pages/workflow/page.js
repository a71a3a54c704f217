// One workflow: its header, a view of its steps, and beside that either one step or why it waits.

import { h } from "../../lib/dom.js";
import { absolute, elapsed, sentence } from "../../lib/format.js";
import { live, read } from "../../lib/live.js";
import { go, here, page, param, url } from "../../lib/router.js";
import { remember } from "../../lib/screen.js";
import { empty, loaded, setTitle, tabs, when, workflowPage } from "../../parts/layout.js";
import { badge, finished, ofWorkflow, progress } from "../../parts/status.js";
import { actions } from "./actions.js";
import { details } from "./details.js";
import { graph } from "./graph.js";
import { logs } from "./logs.js";
import { stepPanel } from "./step.js";
import { timeline } from "./timeline.js";
import { whyPanel } from "./why.js";

/** @typedef {{namespace: string, name: string, archived: boolean}} Ref The name of one in the archive is its UID. */
/** @typedef {import("../../lib/router.js").Query} Query */

/**
 * What the parts of the page share.
 * @typedef {object} View
 * @property {Api.Workflow} workflow without its spec
 * @property {boolean} archived
 * @property {(parts?: (string | number)[], query?: Query) => string} address a route below the workflow's
 * @property {<T>(name: string, parts: (string | number)[], query?: Query) => import("../../lib/live.js").Feed<T>} follow reads such a route after each change
 * @property {() => import("../../lib/live.js").Feed<Api.Workflow>} whole reads the workflow with its spec
 */

const TABS = { graph: "Graph", timeline: "Timeline", logs: "Logs", details: "Details" };

/** These waits can end, or move up a queue, with no change to the workflow itself. */
const SHARED = ["lock", "node", "admission"];

/** @type {(ref: Ref) => View["address"]} */
const addressOf =
  (ref) =>
  (parts = [], query = {}) =>
    url(["v1", ref.archived ? "archive" : "workflow", ref.name, ...parts], { namespace: ref.namespace, ...query });

/** @param {Ref} ref */
export function workflowView(ref) {
  /** @type {import("../../lib/live.js").Feed<Api.Workflow>} */
  const header = live(`header ${location.pathname}`, addressOf(ref)([], { nodes: false, spec: false }));
  setTitle(header.data?.metadata.name ?? ref.name);
  // A workflow that vanishes is looked for by its UID, since older ones may have had its name.
  const shown = remember(`shown ${location.pathname}`, () => ({ uid: "" }));
  shown.uid = header.data?.metadata.uid ?? shown.uid;
  if (header.error?.status === 404) return missing(ref, shown.uid || ref.name, header.error);
  return loaded(header, (workflow) => found(ref, workflow, header.index));
}

/**
 * Goes on to the workflow's other page if it has moved into the archive, or out of it.
 * @param {Ref} ref
 * @param {string} key its UID if that is known, or else its name
 * @param {import("../../lib/client.js").Failure} refusal
 */
function missing(ref, key, refusal) {
  const { namespace } = ref;
  const address = ref.archived
    ? url(["v1", "workflows"], { namespace, uid: key })
    : addressOf({ namespace, name: key, archived: true })([], { nodes: false, spec: false });
  /** @type {import("../../lib/live.js").Feed<Api.Workflow | Api.WorkflowSummary[]>} */
  const { data, error } = read(`moved ${location.pathname}`, address, refusal.index);
  const moved = Array.isArray(data) ? data[0] && workflowPage(namespace, data[0].name) : data && page(["archive", namespace, data.metadata.uid ?? key]);
  if (moved) go(moved + location.search, { replace: true });
  if (moved || !(data || error)) return h("p.loading", {}, "Loading…");
  const all = h("a", { href: page(["workflows"]) }, "See all workflows");
  const last = ref.archived ? refusal : error;
  if (last?.evicted) return empty("archive", "This workflow is no longer kept", sentence(last.message), all);
  const advice = ref.archived ? "It may have been deleted." : "It shows here as soon as it is submitted.";
  return empty("search", `There is no workflow ${ref.name} in ${namespace}`, advice, all);
}

/**
 * @param {Ref} ref
 * @param {Api.Workflow} workflow
 * @param {string} index
 */
function found(ref, workflow, index) {
  const { uid, name } = workflow.metadata;
  // From here on the name is fixed, even if the page's is @latest.
  const address = addressOf({ ...ref, name: ref.archived ? ref.name : name });
  const shared = remember(`shared ${uid}`, () => ({ waits: false }));
  // The index of an archived workflow is that of the whole archive, and the scheduler's rises with every write.
  const version = ref.archived ? workflow.metadata.resourceVersion : index;
  const cause = `${version} ${shared.waits ? live("cluster", "/v1/operator/scheduler", { rest: 1000 }).index : ""}`;
  /** @type {View} */
  const view = {
    workflow,
    archived: ref.archived,
    address,
    follow: (what, parts, query) => read(`${what} ${uid}`, address(parts, query), cause),
    whole: () => read(`spec ${uid}`, address([], { nodes: false }), `${workflow.status.retries?.length} ${workflow.status.phase}`),
  };
  /** @type {import("../../lib/live.js").Feed<Api.Why> | undefined} */
  const why = finished(workflow.status.phase) ? undefined : view.follow("why", ["why"]);
  shared.waits = Boolean(why?.data && (workflow.status.phase === "Pending" || why.data.waits.some((wait) => SHARED.includes(wait.reason))));

  const tab = Object.hasOwn(TABS, param("tab")) ? /** @type {keyof TABS} */ (param("tab")) : "graph";
  const step = Number(param("step"));
  const links = Object.entries(TABS).map(
    ([id, label]) => /** @type {[string, string, boolean]} */ ([label, here({ tab: id === "graph" ? "" : id }), id === tab]),
  );
  return h(
    "div.workflow",
    { key: uid },
    top(view),
    h("div.stage", {}, tabs("Views", links), h("div.view", { key: tab }, { graph, timeline, logs, details }[tab](view))),
    step ? stepPanel(view, step) : whyPanel(view, why),
  );
}

/** @param {View} view */
function top(view) {
  const { metadata, status } = view.workflow;
  const list = view.archived ? "archive" : "workflows";
  const trail = h(
    "nav.trail",
    { "aria-label": "Trail" },
    h("a", { href: page([list]) }, view.archived ? "Archive" : "Workflows"),
    " / ",
    h("a", { href: page([list], { namespace: metadata.namespace }) }, metadata.namespace),
  );
  const times = status.startedAt
    ? h(
        "span.muted",
        { title: absolute(status.startedAt) },
        "Started ",
        when(status.startedAt),
        status.finishedAt && ` · took ${elapsed(status.startedAt, status.finishedAt)}`,
      )
    : h("span.muted", {}, "Created ", when(metadata.creationTimestamp));
  return h(
    "header.heading",
    {},
    h(
      "div",
      {},
      trail,
      h("div.row.wide", {}, h("h1", {}, metadata.name), badge(ofWorkflow(status.phase, status.suspended)), progress(status.progress, status.phase), times),
    ),
    h("div.row", {}, actions(view)),
  );
}
