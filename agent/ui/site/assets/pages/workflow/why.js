// The panel that says what a workflow waits for, or how it ended.

import { h } from "../../lib/dom.js";
import { count, elapsed, sentence } from "../../lib/format.js";
import { here, page } from "../../lib/router.js";
import { icon } from "../../parts/icons.js";
import { loaded, problem, prose, section, withStep, workflowPage } from "../../parts/layout.js";
import { badge, mark, ofPhase, ofWait } from "../../parts/status.js";

/** @typedef {import("./page.js").View} View */

/**
 * @param {Api.Wait} wait
 * @param {import("../../lib/dom.js").Child} [subject]
 */
export function waitCard(wait, subject) {
  const status = ofWait(wait) ?? ofPhase("Running");
  return h(
    "div.wait",
    { key: wait.seq, "data-tone": status.tone },
    h("div.row", {}, subject, badge(status), h("span.muted", {}, status.detail)),
    h("p", {}, prose(`It ${wait.text}.`)),
    Boolean(wait.like) && h("p.muted", {}, `${count(wait.like ?? 0)} more wait for the same.`),
    wait.lock && h("a", { href: page(["locks", wait.lock]) }, "See the lock and its queue"),
  );
}

/**
 * @param {View} view
 * @param {import("../../lib/live.js").Feed<Api.Why> | undefined} why nothing once it has finished
 */
export function whyPanel(view, why) {
  const title = why ? "What it waits for" : "How it ended";
  return h("aside.panel", { key: "why", "aria-label": title }, h("header", {}, h("h2", {}, title)), why ? loaded(why, waits) : outcome(view));
}

/** @param {Api.Why} why */
function waits(why) {
  /** @param {Api.Wait} wait `seq` 1 is the workflow itself, which has no panel */
  const card = (wait) => waitCard(wait, wait.seq > 1 ? h("a.name", { href: withStep(wait.seq) }, wait.displayName) : h("strong", {}, wait.displayName));
  /** @param {string} full */
  const other = (full) => h("li", {}, h("a", { href: workflowPage(.../** @type {[string, string]} */ (full.split("/"))) }, full));
  return [
    why.stuck ? h("p.notice", { "data-tone": "Waiting" }, icon("person"), h("span", {}, prose(why.summary))) : h("p", {}, prose(why.summary)),
    why.cycles?.map(problem),
    why.notes?.map((note) => h("p.muted", {}, prose(sentence(note)))),
    h("div.stack.tight", {}, why.waits.filter((wait) => wait.reason !== "child").map(card)),
    Boolean(why.more) && h("p.muted", {}, `${count(why.more ?? 0)} more steps wait.`),
    why.behind && section("Held up by", h("ul", {}, why.behind.map(other))),
  ];
}

const MOST_FAILURES = 30;

/**
 * Leaves out each attempt that another has followed, and all within it.
 * @param {Api.Step[]} steps depth first
 */
function lastAttempts(steps) {
  const retries = new Map(steps.filter((s) => s.type === "Retry").map((s) => [s.seq, s]));
  const lastChild = new Map(steps.filter((s) => !s.hook).map((s) => [s.parent, s]));
  /** @type {Set<number | undefined>} */
  const dropped = new Set();
  for (const s of steps) {
    const retry = !s.hook && retries.get(s.parent ?? 0);
    if (dropped.has(s.parent) || (retry && lastChild.get(s.parent) !== s)) dropped.add(s.seq);
  }
  return steps.filter((s) => !dropped.has(s.seq));
}

/** @param {View} view */
function outcome(view) {
  const { phase, message, startedAt, finishedAt } = view.workflow.status;
  /** @type {import("../../lib/live.js").Feed<Api.Step[]> | false} */
  const steps = phase !== "Succeeded" && view.follow("failures", ["steps"], { fold: 24 });
  const counted = lastAttempts(steps ? (steps.data ?? []) : []);
  const failures = counted.filter((s) => !s.counts && (s.phase === "Failed" || s.phase === "Error"));
  /** @param {Api.Step} step folded, so that only a few of its failures are listed */
  const many = ({ seq, displayName, counts }) =>
    h("a", { href: here({ step: seq, children: "Failed,Error", from: "" }) }, `See all ${count(counts?.failed ?? 0)} that failed in ${displayName}`);
  /** @param {string} id Argo's messages name a step by it, and nothing else on the page does. */
  const nameOf = (id) => counted.find((s) => s.id === id)?.displayName ?? id;
  const folded = counted.filter((s) => s.counts?.folded && s.type !== "Retry" && s.counts.failed > 1);
  const more = failures.length > MOST_FAILURES && h("p.muted", {}, `Only the first ${MOST_FAILURES} are listed.`);
  /** @param {Api.Step} step */
  const failure = (step) =>
    h(
      "div.wait",
      { key: step.seq, "data-tone": step.phase },
      h("div.row", {}, mark(ofPhase(step.phase)), h("a.name", { href: withStep(step.seq) }, step.displayName)),
      h("p", {}, prose(step.message ?? "")),
    );
  return [
    h(
      "p",
      {},
      phase === "Error" ? "It ended in an error" : `It ${phase.toLowerCase()}`,
      startedAt && ` after ${elapsed(startedAt, finishedAt)}`,
      message ? prose(`: ${message.replace(/(?<=child ')[^']+/, nameOf)}`) : ".",
    ),
    failures.length > 0 &&
      section("Failed steps", h("div.stack.tight", {}, folded.slice(0, MOST_FAILURES).map(many), failures.slice(0, MOST_FAILURES).map(failure), more)),
    h("p.muted", {}, "Choose a step to see its inputs, outputs and logs."),
  ];
}
