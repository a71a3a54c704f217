// Where each step's time went.

import { h } from "../../lib/dom.js";
import { count, duration } from "../../lib/format.js";
import { param, params } from "../../lib/router.js";
import { empty, loaded, withStep } from "../../parts/layout.js";
import { mark, ofStep, tally } from "../../parts/status.js";
import { folding } from "./graph.js";

const MOST_ROWS = 600;

/** @type {Record<string, string>} */
const KINDS = {
  lock: "Waiting for a lock",
  node: "Waiting for a node",
  parallelism: "Waiting for a slot",
  backoff: "Backoff",
  person: "Waiting for a person",
  timer: "Sleeping",
  starting: "Starting",
  running: "Running",
};

/** @type {(span: Api.Span) => [number, number]} */
const ends = (span) => [Date.parse(span.from), span.to ? Date.parse(span.to) : Math.max(Date.now(), Date.parse(span.from))];

/**
 * @param {Api.Step} step
 * @returns {[string, string][]} how long it has spent on each kind of thing
 */
export function timeSpent(step) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const span of step.spans ?? []) sums.set(span.kind, (sums.get(span.kind) ?? 0) + ends(span)[1] - ends(span)[0]);
  return [...sums].map(([kind, ms]) => [KINDS[kind] ?? kind, duration(ms)]);
}

/** @param {import("./page.js").View} view */
export function timeline(view) {
  /** @type {import("../../lib/live.js").Feed<Api.Step[]>} */
  const feed = view.follow("timeline", ["steps"], { fold: 24, open: params("open").join() });
  return loaded(feed, (steps) => (steps.length ? chart(steps) : empty("graph", "No step has started")));
}

/** @param {Api.Step[]} steps depth first */
function chart(steps) {
  /** @type {Map<number | undefined, number>} */
  const depths = new Map([[undefined, -1]]);
  for (const s of steps) depths.set(s.seq, (depths.get(s.parent) ?? -1) + (s.type === "StepGroup" ? 0 : 1));
  const all = steps.filter((s) => s.type !== "StepGroup" || s.counts?.folded);
  const rows = all.slice(0, MOST_ROWS);
  const times = rows.flatMap((s) => s.spans ?? []).flatMap(ends);
  const [from, to] = times.length ? [Math.min(...times), Math.max(...times)] : [0, 0];
  const length = Math.max(1, to - from);
  const used = new Set(["lock", "node", "backoff", "running", ...rows.flatMap((s) => s.spans ?? []).map((span) => span.kind)]);
  const legend = Object.entries(KINDS).filter(([kind]) => used.has(kind));

  const names = new Map(steps.map((s) => [s.seq, s.displayName]));
  /** @param {Api.Step} step A hook's name begins with its owner's, which would leave no room for the rest. */
  const title = (step) => {
    const owner = `${names.get(step.parent ?? 0) ?? steps[0]?.displayName}.`;
    return step.hook && step.displayName.startsWith(owner) ? step.displayName.slice(owner.length) : step.displayName;
  };
  /** @param {Api.Span} span */
  const piece = (span) => {
    const [begin, end] = ends(span);
    const style = { left: `${(100 * (begin - from)) / length}%`, width: `${(100 * (end - begin)) / length}%` };
    return h("span.span", { "data-kind": span.kind, title: `${KINDS[span.kind] ?? span.kind}: ${duration(end - begin)}`, style });
  };
  /** @param {Api.Step} step */
  const row = (step) => {
    const status = ofStep(step);
    const spent = timeSpent(step).map((pair) => pair.join(" "));
    const folded = step.counts?.folded && step.counts;
    const opened = params("open").includes(String(step.seq));
    return h(
      "li.lane",
      { key: step.seq, class: step.counts && "parent", "data-tone": status.tone, "aria-current": param("step") === String(step.seq) && "true" },
      h(
        "span.who",
        { style: { "--depth": String(Math.min(depths.get(step.seq) ?? 0, 8)) } },
        mark(status),
        h("a", { href: withStep(step.seq), title: step.name }, title(step)),
        (folded || opened) &&
          h(
            "a.chip",
            { href: folding(step.seq, !opened), title: step.counts && tally(step.counts) },
            opened ? "fold" : `unfold ${count(step.counts?.total ?? 0)}`,
          ),
      ),
      h("span.track", { role: "img", "aria-label": spent.join(", ") || status.label }, step.spans?.map(piece)),
    );
  };
  return h(
    "div.timeline",
    {},
    h(
      "ul.legend",
      {},
      legend.map(([kind, label]) => h("li", {}, h("span.span", { "data-kind": kind }), label)),
    ),
    h(
      "div.lane.axis",
      { "aria-hidden": "true" },
      h("span"),
      h(
        "span.ticks",
        {},
        [0, 1, 2, 3, 4].map((n) => h("span", {}, n ? duration((n * length) / 4) : "0")),
      ),
    ),
    h("ul", {}, rows.map(row)),
    all.length > rows.length && h("p.muted", {}, `${count(all.length - rows.length)} more steps are left out. A step's panel lists those within it.`),
  );
}
