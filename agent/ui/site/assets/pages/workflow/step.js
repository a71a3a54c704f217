// The panel of one step.

import { session } from "../../lib/client.js";
import { h } from "../../lib/dom.js";
import { bytes, count, sentence } from "../../lib/format.js";
import { go, here, param, url } from "../../lib/router.js";
import { remember } from "../../lib/screen.js";
import { icon } from "../../parts/icons.js";
import { code, facts, loaded, problem, prose, section, tabs, when, withStep } from "../../parts/layout.js";
import { badge, mark, ofStep, ofWait, tally, words } from "../../parts/status.js";
import { approval } from "./actions.js";
import { logView } from "./logs.js";
import { timeSpent } from "./timeline.js";
import { waitCard } from "./why.js";

/** @typedef {import("./page.js").View} View */
/** @typedef {import("../../lib/dom.js").Child} Child */

/**
 * @param {View} view
 * @param {number} seq
 */
export function stepPanel(view, seq) {
  /** @type {import("../../lib/live.js").Feed<Api.StepDetail>} */
  const feed = view.follow(`step ${seq}`, ["step", seq]);
  const focus = remember(`focus ${seq}`, () => ({ taken: false }));
  // The panel comes after hundreds of boxes, so the keyboard is taken to it.
  const ref = (/** @type {HTMLElement} */ panel) => {
    if (!focus.taken) panel.focus({ preventScroll: true });
    focus.taken = true;
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Escape") return;
    /** @type {HTMLElement | null} */ (document.querySelector(".view [aria-current] a"))?.focus();
    go(withStep());
  };
  return h(
    "aside.panel",
    { key: seq, tabindex: -1, "aria-label": "Step", ref, onkeydown },
    h(
      "header",
      {},
      h("h2", {}, feed.data?.step.displayName ?? "Step"),
      h("a.button.quiet", { href: withStep(), "aria-label": "Close the step" }, icon("close")),
    ),
    loaded(feed, (detail) => content(view, detail)),
  );
}

/**
 * @param {View} view
 * @param {Api.StepDetail} detail
 */
function content(view, { step, wait, inputs, outputs, attempts, supplied }) {
  const latest = (step.type === "Retry" && attempts?.at(-1)) || step;
  const [status, waits] = [ofStep(step, wait), wait && ofWait(wait)];
  const bad = step.phase === "Failed" || step.phase === "Error";
  const saved = artifacts(view, latest, "outputs", outputs?.artifacts);
  return [
    wait && waits ? waitCard(wait) : h("div.row", {}, badge(status), h("span.muted", {}, status.detail)),
    wait?.reason === "backoff" && latest.message && problem(`The last attempt failed: ${latest.message}`),
    !waits && step.message && (bad ? problem(step.message) : h("p", {}, step.message)),
    latest.type === "Suspend" && !latest.finishedAt && section("Approval", approval(view, latest, supplied ?? [])),
    facts([
      ["Template", step.template && code(step.template)],
      ["Node", latest.node],
      ["Exit code", latest.exitCode],
      ["Started", when(step.startedAt)],
      ...timeSpent(latest),
    ]),
    latest.note && h("p.muted", {}, prose(sentence(latest.note))),
    attempts &&
      attempts.length > 0 &&
      section(
        "Attempts",
        h(
          "ol.steps",
          {},
          attempts.map((attempt) => stepLink(attempt, attempt.seq === step.seq)),
        ),
      ),
    latest.counts && section("Steps within", children(view, latest, latest.counts)),
    inputs && section("Inputs", values(inputs.parameters), artifacts(view, latest, "inputs", inputs.artifacts)),
    (outputs?.parameters || outputs?.result) &&
      section("Outputs", values([...(outputs.parameters ?? []), ...(outputs.result ? [{ name: "result", value: outputs.result }] : [])])),
    saved && section("Artifacts", saved),
    (latest.allocation || step.counts) && section("Logs", logView(view, step)),
  ];
}

const LONGEST_VALUE = 20000;

/** @param {Api.Parameter[] | undefined} parameters */
export function values(parameters) {
  /** @param {string} text */
  const cut = (text) => (text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}… (${count(text.length)} characters)` : text);
  return parameters && facts(parameters.map((p) => [p.name, p.value ? h("pre.value", {}, cut(p.value)) : h("span.muted", {}, "empty")]));
}

/** @type {(step: Api.Step, current?: boolean) => Child} */
function stepLink(step, current = false) {
  const status = ofStep(step);
  const link = h("a", { href: withStep(step.seq), title: step.message }, step.displayName);
  return h("li", { key: step.seq, "aria-current": current && "true" }, mark(status), link, h("span.muted", {}, words(status)));
}

/**
 * @param {View} view
 * @param {Api.Step} parent
 * @param {Api.Counts} counts
 */
function children(view, parent, counts) {
  const chosen = param("children");
  const filters = { All: "", Unfinished: "Pending,Running", Failed: "Failed,Error" };
  /** @type {import("../../lib/live.js").Feed<Api.Step[]>} */
  const feed = view.follow(`children ${parent.seq}`, ["steps"], { parent: parent.seq, phase: chosen, after: param("from"), limit: 20 });
  return [
    h("p.muted", {}, tally(counts)),
    counts.total > 5 &&
      tabs(
        "Phases",
        Object.entries(filters).map(([label, phases]) => [label, here({ children: phases, from: "" }), phases === chosen]),
      ),
    loaded(feed, (steps) =>
      steps.length
        ? h(
            "ol.steps",
            {},
            steps.map((step) => stepLink(step)),
          )
        : h("p.muted", {}, "None."),
    ),
    h("div.row", {}, param("from") && h("a", { href: here({ from: "" }) }, "First"), feed.next && h("a", { href: here({ from: feed.next }) }, "More")),
  ];
}

/** A link cannot carry a header, so for a moment the token goes in the cookie that Argo's routes read. */
function lendToken() {
  const secure = location.protocol === "https:" ? "; Secure" : "";
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API is missing without TLS, and too late for a click.
  if (session.token) document.cookie = `authorization=Bearer ${session.token}; Path=/artifact-files/; Max-Age=10; SameSite=Strict${secure}`;
}

/**
 * @param {View} view
 * @param {Api.Step} step
 * @param {"inputs" | "outputs"} direction
 * @param {Api.Artifact[] | undefined} list
 */
function artifacts(view, step, direction, list) {
  const { namespace, name, uid = "" } = view.workflow.metadata;
  const owner = view.archived ? ["archived-workflows", uid] : ["workflows", name];
  /** @param {Api.Artifact} a */
  const item = (a) => {
    const href = url(["artifact-files", namespace, ...owner, step.id, direction, a.name]);
    const label = a.s3 && !a.deleted ? h("a", { href, download: true, onclick: lendToken }, a.name) : a.name;
    const note = a.deleted ? "deleted" : [a.path, a.bytes && bytes(a.bytes)].filter(Boolean).join(" · ");
    return h("li", { key: a.name }, icon(a.s3 ? "download" : "file"), label, h("span.muted", {}, note));
  };
  return list && h("ul.steps", {}, list.map(item));
}
