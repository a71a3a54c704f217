// The panel that says what a workflow waits for, or how it ended.

import { h } from "../../lib/dom.js";
import { count, elapsed, sentence } from "../../lib/format.js";
import { page } from "../../lib/router.js";
import { icon } from "../../parts/icons.js";
import { loaded, problem, section, withStep, workflowPage } from "../../parts/layout.js";
import { badge, mark, ofPhase, ofWait } from "../../parts/status.js";

/** @typedef {import("./page.js").View} View */

/** @type {(text: string) => import("../../lib/dom.js").Child} The agent's sentences put commands in backticks. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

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

/** @param {View} view */
function outcome(view) {
  const { phase, message, startedAt, finishedAt } = view.workflow.status;
  /** @type {import("../../lib/live.js").Feed<Api.Step[]> | false} */
  const steps = phase !== "Succeeded" && view.follow("failures", ["steps"], { fold: 24 });
  const failures = (steps ? (steps.data ?? []) : []).filter((s) => !s.counts && (s.phase === "Failed" || s.phase === "Error")).slice(0, 30);
  /** @param {Api.Step} step */
  const failure = (step) =>
    h(
      "div.wait",
      { key: step.seq, "data-tone": step.phase },
      h("div.row", {}, mark(ofPhase(step.phase)), h("a.name", { href: withStep(step.seq) }, step.displayName)),
      h("p", {}, step.message),
    );
  return [
    h(
      "p",
      {},
      phase === "Error" ? "It ended in an error" : `It ${phase.toLowerCase()}`,
      startedAt && ` after ${elapsed(startedAt, finishedAt)}`,
      message ? `: ${message}` : ".",
    ),
    failures.length > 0 && section("Failed steps", h("div.stack.tight", {}, failures.map(failure))),
    h("p.muted", {}, "Choose a step to see its inputs, outputs and logs."),
  ];
}
