// The servers, and the nodes with what they have in use.

import { h } from "../lib/dom.js";
import { bytes, count, sentence } from "../lib/format.js";
import { live, read } from "../lib/live.js";
import { here, param, url } from "../lib/router.js";
import { claimSection, keySection } from "../parts/claims.js";
import { imageSection, imagesLink } from "../parts/images.js";
import { code, empty, heading, loaded, ownLabels, problem, table, when } from "../parts/layout.js";
import { badge, bar } from "../parts/status.js";

/** @type {(tone: Api.Phase, label: string) => import("../lib/dom.js").Child} */
const state = (tone, label) => badge({ tone, shape: tone, label: sentence(label), detail: "" });

export function clusterPage() {
  /** @type {import("../lib/live.js").Feed<Api.Server[]>} */
  const servers = live("servers", "/v1/servers", { parameter: "unchanged", rest: 250 });
  /** @type {import("../lib/live.js").Feed<Api.Node[]>} */
  const nodes = live("nodes", url(["v1", "nodes"], { limit: 60, after: param("after") }), { rest: 500 });
  /** @type {import("../lib/live.js").Feed<Api.Scheduler>} */
  const scheduler = live("scheduler", "/v1/operator/scheduler", { rest: 2000 });
  const none = empty("node", "No node has joined", ["Tasks wait until one does. Start one with ", code("weir agent -client"), "."]);
  return [
    heading("Cluster", "Servers keep the state and one of them leads. Nodes run the tasks."),
    scheduler.data?.paused && problem("Scheduling is paused, so no task starts. `weir operator scheduler resume` ends the pause."),
    h("h2.title", {}, "Servers"),
    loaded(servers, serverTable),
    h("h2.title", {}, "Nodes"),
    loaded(nodes, (items) => (items.length ? h("div.cards", {}, items.map(nodeCard)) : none)),
    nodes.next && h("div.row.pager", {}, h("a.button", { href: here({ after: nodes.next }) }, "More nodes")),
    imageSection(nodes.data ?? []),
    claimSection(nodes.index),
    keySection(nodes.index),
  ];
}

/** @param {Api.Server[]} servers */
function serverTable(servers) {
  return table(servers, (s) => s.id, {
    Health: (s) => (s.healthy ? state("Succeeded", "healthy") : state("Failed", s.status === "alive" ? "unhealthy" : s.status)),
    Name: (s) => h("span.name", {}, s.name),
    Role: (s) => (s.role === "leader" ? h("span.chip.accent", {}, "Leader") : sentence(s.role)),
    Address: (s) => code(s.rpcAddress),
    Version: (s) => s.version,
    Data: (s) => [s.dataFormat && `Format ${s.dataFormat}`, s.migrating && "migrating", s.encrypted && "encrypted"].filter(Boolean).join(", "),
  });
}

/** @type {Record<string, [string, (amount: number) => string]>} */
const RESOURCES = { cpu: ["CPU cores", (thousandths) => count(thousandths / 1000)], memory: ["Memory", bytes] };

/** @param {Api.Move} move */
function moveText({ status, to, problem, shortfallBytes }) {
  const where = { waiting: "have yet to move", copying: `are being copied to ${to}`, freeing: `are on ${to}`, done: `are on ${to}` }[status];
  const crowded = shortfallBytes ? ` Older files on ${to ?? "the receiver"} give way to ${bytes(shortfallBytes)} of them.` : "";
  return `Its logs, artifacts and claims ${where ?? "stay on it"}${problem ? `: ${problem}` : ""}.${crowded}`;
}

/** @param {Api.NodeProblem} given */
function problemText({ cause, remedy, disables }) {
  const barred = disables ? `tasks that need ${disables.join(" or ")}` : "tasks";
  return `It gets no new ${barred}, because ${cause}. ${remedy[0]?.toUpperCase()}${remedy.slice(1)}.`;
}

/** @param {Api.Node} node */
function nodeCard(node) {
  /** @type {Api.Phase} */
  const tone = node.status === "ready" ? "Succeeded" : node.status === "lost" ? "Failed" : "Pending";
  const meters = Object.entries(node.capacity ?? {}).map(([name, total]) => {
    const [label, format] = (Object.hasOwn(RESOURCES, name) && RESOURCES[name]) || [name, count];
    return meter(label, node.reserved?.[name] ?? 0, total, format);
  });
  const taints = (node.taints ?? []).map((t) => `taint ${t.key}${t.value ? `=${t.value}` : ""}:${t.effect}`);
  const chips = [...ownLabels(node.labels).map((pair) => pair.join("=")), ...taints];
  return h(
    "section.card.node",
    { key: node.id, "aria-label": node.name },
    h(
      "header",
      {},
      h("h3", {}, node.name),
      node.problems && state("Failed", "unhealthy"),
      node.draining && state("Pending", "draining"),
      state(tone, node.status),
    ),
    (node.problems ?? []).map((p) => problem(problemText(p))),
    h("p.muted", {}, node.drivers.join(", "), node.version && ` · ${node.version}`, node.since && [` · ${node.status} since `, when(node.since)]),
    node.move && h("p.muted", {}, moveText(node.move)),
    imagesLink(node),
    meter("Tasks", node.tasks, node.maxTasks, count),
    meters,
    node.status === "ready" && diskMeter(node),
    chips.length > 0 &&
      h(
        "p.chips",
        {},
        chips.map((text) => h("span.chip", {}, text)),
      ),
  );
}

/**
 * Only the node knows this, so it is asked once for each visit of the page.
 * @param {Api.Node} node
 */
function diskMeter(node) {
  /** @type {import("../lib/live.js").Feed<Api.NodeDisk>} */
  const { data } = read(`disk ${node.id}`, url(["v1", "node", node.id, "disk"]));
  if (!data) return null;
  return [
    meter("Disk budget", data.logs.bytes + data.artifacts.bytes, data.budgetBytes, bytes),
    meter("Keep budget", data.claimBytes + data.keyedBytes, data.keepBudgetBytes, bytes),
  ];
}

/**
 * @param {string} label
 * @param {number} used
 * @param {number} total
 * @param {(amount: number) => string} format
 */
function meter(label, used, total, format) {
  const figures = `${format(used)} used · ${format(Math.max(0, total - used))} free`;
  return h("div.meter", {}, h("span", {}, label), h("span.figure", {}, figures), bar(total, { Running: used }));
}
