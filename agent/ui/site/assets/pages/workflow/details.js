// A workflow's parameters, outputs, labels, retries and spec.

import { h } from "../../lib/dom.js";
import { absolute } from "../../lib/format.js";
import { remember } from "../../lib/screen.js";
import { code, facts, loaded, problem, section, table, when } from "../../parts/layout.js";
import { badge, ofPhase } from "../../parts/status.js";
import { parametersOf } from "./actions.js";
import { values } from "./step.js";

/** @param {import("./page.js").View} view */
export function details(view) {
  return loaded(view.whole(), (whole) => {
    const { metadata, status } = view.workflow;
    const parameters = parametersOf(whole).map((p) => ({ name: p.name, value: String(p.value ?? JSON.stringify(p.valueFrom)) }));
    const outputs = status.outputs?.parameters ?? whole.status.outputs?.parameters;
    const spec = remember(`spec text ${metadata.uid} ${whole.status.retries?.length}`, () => ({ text: JSON.stringify(whole.spec, null, 2) }));
    return h(
      "div.details",
      {},
      facts([
        ["UID", metadata.uid && code(metadata.uid)],
        ["Created", metadata.creationTimestamp && absolute(metadata.creationTimestamp)],
        ["Finished", status.finishedAt && absolute(status.finishedAt)],
        [
          "Labels",
          h(
            "span.chips",
            {},
            Object.entries(metadata.labels ?? {}).map((pair) => h("span.chip", {}, pair.join("="))),
          ),
        ],
      ]),
      status.conditions?.map((condition) => problem(condition.message)),
      parameters.length > 0 && section("Parameters", values(parameters)),
      outputs && section("Outputs", values(outputs)),
      status.retries && section("Retries", retries(status.retries)),
      section("Spec", h("pre.value.whole", { tabindex: 0 }, spec.text)),
    );
  });
}

/** @param {Api.RetryRecord[]} records */
function retries(records) {
  return table(records, (r) => r.at, {
    Retried: (r) => when(r.at),
    "It had ended as": (r) => [badge(ofPhase(r.phase)), h("span.muted.aside", {}, r.message)],
    "New parameters": (r) =>
      h(
        "span.chips",
        {},
        r.parameters?.map((p) => h("span.chip", {}, `${p.name}=${p.to}`)),
      ),
  });
}
