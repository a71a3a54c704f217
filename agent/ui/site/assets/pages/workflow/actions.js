// The buttons that steer a workflow, and the form that answers a suspend step.

import { write } from "../../lib/client.js";
import { h } from "../../lib/dom.js";
import { go } from "../../lib/router.js";
import { action, argumentsOf, checkbox, dialogAction, form, parameterFields, parametersIn, say } from "../../parts/forms.js";
import { icon } from "../../parts/icons.js";
import { loaded, workflowPage } from "../../parts/layout.js";
import { finished } from "../../parts/status.js";

/** @typedef {import("./page.js").View} View */

/**
 * @param {View} view
 * @param {string} verb
 * @param {object} [options]
 */
async function act(view, verb, options) {
  /** @type {Api.Workflow} */
  const { metadata, warnings } = await write("POST", view.address([verb]), options);
  if (warnings?.length) say(warnings.map((w) => w.message).join("; "), "Waiting");
  if (view.archived || metadata.uid !== view.workflow.metadata.uid) go(workflowPage(metadata.namespace, metadata.name));
}

/** @param {View} view */
export function actions(view) {
  const { metadata, status } = view.workflow;
  const failed = status.phase === "Failed" || status.phase === "Error";
  const resubmit = rerun(view, "resubmit", "Starts a new workflow from this one's spec.", failed && checkbox("memoized", "Keep the tasks that succeeded"));
  if (finished(status.phase)) return [failed && rerun(view, "retry", "Runs the failed steps again, and keeps the others."), resubmit];
  /** @type {(verb: string, shape: "stop" | "close", label: string, text: string) => import("../../lib/dom.js").Child} */
  const ending = (verb, shape, label, text) =>
    dialogAction(
      { shape, label, title: `${label} ${metadata.name}?`, danger: true },
      () => act(view, verb),
      () => h("p.muted", {}, text),
    );
  return [
    status.suspended
      ? action(metadata.name, "play", "Resume", () => act(view, "resume", { suspensionOnly: true }))
      : action(metadata.name, "pause", "Suspend", () => act(view, "suspend")),
    ending("stop", "stop", "Stop", "Its tasks are ended, and then its exit handlers run."),
    ending("terminate", "close", "Terminate", "Its tasks are ended, and no exit handler runs."),
    resubmit,
  ];
}

/**
 * @param {View} view
 * @param {"retry" | "resubmit"} verb
 * @param {string} text
 * @param {import("../../lib/dom.js").Child} [more]
 */
function rerun(view, verb, text, more) {
  const label = verb === "retry" ? "Retry" : "Resubmit";
  // It is read ahead, so that the dialog's buttons do not move under the pointer.
  const whole = view.whole();
  const declared = whole.data ? parametersOf(whole.data) : [];
  /** @param {FormData} values */
  const send = (values) => act(view, verb, { parameters: parametersIn(declared, values), memoized: values.has("memoized") || undefined });
  const look = { shape: /** @type {"retry" | "copy"} */ (verb === "retry" ? "retry" : "copy"), label, title: `${label} ${view.workflow.metadata.name}` };
  return dialogAction(look, send, () => [
    h("p.muted", {}, text),
    h(
      "div.stack",
      {},
      loaded(whole, () => parameterFields(declared)),
    ),
    more,
  ]);
}

/** @param {Api.Workflow} whole Its own arguments lie over those of its template. */
export function parametersOf(whole) {
  const byName = new Map(argumentsOf(whole.status.storedWorkflowTemplateSpec).map((p) => [p.name, p]));
  for (const p of argumentsOf(whole.spec)) byName.set(p.name, { ...byName.get(p.name), ...p });
  return [...byName.values()];
}

/**
 * @param {View} view
 * @param {Api.Step} step a suspend step that waits
 * @param {Api.Supplied[]} supplied
 */
export function approval(view, step, supplied) {
  /** @type {(values: FormData, button: string) => Promise<void>} */
  const send = (values, button) =>
    act(view, "set", {
      nodeFieldSelector: `name=${step.name.replace(/[\\,=]/g, "\\$&")}`,
      ...(button === "reject"
        ? { phase: "Failed", message: "rejected" }
        : { phase: "Succeeded", outputParameters: parametersIn(supplied, values, { all: true }) }),
    });
  return form(
    `approve ${step.seq}`,
    send,
    parameterFields(supplied),
    h("div.row", {}, h("button.button.primary", {}, icon("play"), "Approve"), h("button.button", { value: "reject", formnovalidate: true }, "Reject")),
  );
}
