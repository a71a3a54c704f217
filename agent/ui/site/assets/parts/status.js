// How a phase, and what a step waits for, are put in a shape and a few words.

import { h } from "../lib/dom.js";
import { count, elapsed, ordinal, plural, relative } from "../lib/format.js";
import { icon } from "./icons.js";

/** @typedef {{tone: string, shape: import("./icons.js").Shape, label: string, detail: string}} Status */

/** @type {Record<string, [import("./icons.js").Shape, string]>} */
const WAITS = {
  lock: ["lock", "Waits for lock"],
  backoff: ["retry", "Backoff"],
  node: ["node", "Waits for a node"],
  parallelism: ["queue", "Waits for a slot"],
  admission: ["queue", "Waits for admission"],
  person: ["person", "Waits for a person"],
  timer: ["Pending", "Sleeps"],
  reset: ["retry", "Being reset"],
  dependencies: ["ahead", "Waits for other steps"],
};

/** @type {(phase: Api.Phase, detail?: string) => Status} */
export const ofPhase = (phase, detail = "") => ({ tone: phase, shape: phase, label: phase, detail });

/**
 * @param {Partial<Api.Wait>} wait
 * @returns {Status | undefined} nothing for a step that is at work, itself or through its children
 */
export function ofWait({ reason = "", until, place }) {
  if (!Object.hasOwn(WAITS, reason)) return undefined;
  const [shape, label] = /** @type {NonNullable<typeof WAITS[string]>} */ (WAITS[reason]);
  const end = until && `${reason === "backoff" ? "next try" : "ends"} ${relative(until)}`;
  return { tone: "Waiting", shape, label, detail: end || (place ? `${ordinal(place)} in line` : "") };
}

/**
 * @param {Api.Step | undefined} step nothing for a call that has not been reached
 * @param {Api.Wait} [wait]
 * @returns {Status}
 */
export function ofStep(step, wait) {
  if (!step) return { tone: "Ahead", shape: "ahead", label: "Not reached", detail: "" };
  const waiting = ofWait(wait ?? { reason: step.waitsFor });
  if (waiting) return waiting;
  const tries = step.type === "Retry" && step.counts && step.counts.total > 1 && plural(step.counts.total, "attempt");
  const time = step.type !== "Skipped" && elapsed(step.startedAt, step.finishedAt);
  return ofPhase(step.phase, [step.progress, time, tries].filter(Boolean).join(" · "));
}

/** @type {(phase: Api.Phase, suspended?: boolean) => Status} */
export const ofWorkflow = (phase, suspended) => (suspended ? { tone: "Waiting", shape: "pause", label: "Suspended", detail: "" } : ofPhase(phase));

/** @type {(phase: Api.Phase) => boolean} */
export const finished = (phase) => phase !== "Pending" && phase !== "Running";

/** @param {Status} status */
export const badge = (status) => h("span.badge", { "data-tone": status.tone }, icon(status.shape), status.label);

/** @type {(status: Status) => string} */
export const words = (status) => [status.label, status.detail].filter(Boolean).join(" · ");

/** @param {Status} status for where its words would not fit */
export const mark = (status) => h("span.mark", { "data-tone": status.tone, role: "img", "aria-label": status.label, title: words(status) }, icon(status.shape));

/** @param {Api.Counts} c */
export function tally(c) {
  const others = Object.entries({ failed: c.failed, active: c.active, waiting: c.queued }).filter(([, n]) => n > 0);
  return [`${count(c.succeeded)}/${count(c.total)} done`, ...others.map(([what, n]) => `${count(n)} ${what}`)].join(" · ");
}

/**
 * @param {number} total
 * @param {Record<string, number>} shares by tone
 */
export function bar(total, shares) {
  const parts = Object.entries(shares).filter(([, n]) => n > 0);
  return h(
    "span.bar",
    { "aria-hidden": "true" },
    parts.map(([tone, n]) => h("span", { key: tone, "data-tone": tone, style: { width: `${(100 * n) / Math.max(total, n)}%` } })),
  );
}

/**
 * @param {string} text N/M
 * @param {Api.Phase} phase
 */
export function progress(text, phase) {
  const [done = 0, total = 0] = text.split("/").map(Number);
  return h("span.progress", {}, bar(total, { [phase]: done }), h("span.figure", {}, `${count(done)}/${count(total)}`));
}
