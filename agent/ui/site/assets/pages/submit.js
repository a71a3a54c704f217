// Starting a workflow: from pasted YAML, whose faults show by line while it is typed, or from a template.

import { failureOf, request, write } from "../lib/client.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { go, here, page, param, url } from "../lib/router.js";
import { redraw } from "../lib/screen.js";
import { checkbox, field, form, say } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { heading, problem, tabs, workflowPage } from "../parts/layout.js";
import { startForm, templateID, withTemplates } from "./templates.js";

const EXAMPLE = `apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: hello-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: greet
            template: greet
            withItems: [Ada, Grace, Edsger]
            arguments:
              parameters: [{name: who, value: "{{item}}"}]
    - name: greet
      inputs:
        parameters: [{name: who}]
      container:
        command: [echo, "Hello, {{inputs.parameters.who}}"]
`;

/** The draft outlives the page, so that a look at another does not lose it. */
const draft = {
  text: "",
  namespace: "default",
  /** @type {{faults: Api.Fault[], warnings: Api.Fault[], trouble?: string} | undefined} */
  verdict: undefined,
  edits: 0,
};

/** @type {(route: string, more?: Record<string, string>) => string} */
const address = (route, more) => url(["v1", route], { namespace: draft.namespace, file: "line", ...more });

/** @param {Partial<typeof draft>} changes */
function edit(changes) {
  const mine = ++draft.edits;
  Object.assign(draft, changes);
  if (!draft.text.trim()) draft.verdict = undefined;
  redraw();
  setTimeout(async () => {
    if (mine !== draft.edits || !draft.text.trim()) return;
    const verdict = await lint();
    if (mine === draft.edits) draft.verdict = verdict;
    redraw();
  }, 300);
}

async function lint() {
  try {
    /** @type {{warnings?: Api.Fault[]}} */
    const { warnings = [] } = await (await request(address("lint"), { method: "POST", body: draft.text })).json();
    return { faults: [], warnings };
  } catch (error) {
    const { faults, message } = failureOf(error);
    return { faults, warnings: [], trouble: faults.length ? undefined : message };
  }
}

/**
 * Says what a write did, with those of its warnings that the check as you type could not give.
 * @param {string[]} done
 * @param {Api.Fault[]} warnings
 */
function tell(done, warnings = []) {
  const news = warnings.map((w) => w.message).filter((message) => !draft.verdict?.warnings.some((w) => w.message === message));
  if (done.length + news.length) say([...done, ...new Set(news)].join("; "), news.length ? "Waiting" : "Succeeded");
}

/** @type {(values: FormData, button: string) => Promise<void>} */
async function send(values, button) {
  try {
    if (button === "apply") {
      /** @type {Api.ApplyResult} */
      const { objects, warnings } = await write("POST", address("apply"), draft.text);
      return tell([objects.map((o) => `${o.kind} ${o.name} ${o.change}`).join(", ")], warnings);
    }
    /** @type {Api.Workflow} */
    const { metadata, warnings } = await write("POST", address("workflows", { apply: String(values.has("apply")) }), draft.text);
    tell([], warnings);
    go(workflowPage(metadata.namespace, metadata.name));
  } catch (error) {
    const { faults } = failureOf(error);
    if (!faults.length) throw error;
    draft.edits++;
    draft.verdict = { faults, warnings: [] };
  }
}

/** @param {number} line from 1 */
function selectLine(line) {
  const area = /** @type {HTMLTextAreaElement} */ (document.querySelector(".editor textarea"));
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  area.scrollTop = ((line - 5) * area.scrollHeight) / lines.length;
}

/** @type {(event: Event) => string} */
const typed = (event) => /** @type {HTMLInputElement} */ (event.target).value;

function editor() {
  const { faults = [], warnings = [] } = draft.verdict ?? {};
  /** @type {(tone: string) => (fault: Api.Fault) => import("../lib/dom.js").Child} */
  const stripe = (tone) => (fault) => Boolean(fault.line) && h("div.stripe", { "data-tone": tone, style: { "--at": String(fault.line) } });
  const numbers = draft.text.split("\n").map((_, index) => index + 1);
  const follow = (/** @type {Event} */ event) => {
    const area = /** @type {HTMLElement} */ (event.target);
    area.parentElement?.style.setProperty("--scrolled", `${area.scrollTop}px`);
  };
  return h(
    "div.editor",
    {},
    h("div.gutter", { "aria-hidden": "true" }, warnings.map(stripe("Waiting")), faults.map(stripe("Failed")), h("pre", {}, numbers.join("\n"))),
    h("textarea", {
      "aria-label": "YAML",
      placeholder: "Paste Argo YAML or JSON here",
      required: true,
      spellcheck: "false",
      wrap: "off",
      value: draft.text,
      oninput: (/** @type {Event} */ event) => edit({ text: typed(event) }),
      onscroll: follow,
    }),
  );
}

function findings() {
  if (!draft.verdict) {
    const example = h("button.link", { type: "button", onclick: () => edit({ text: EXAMPLE }) }, "Try an example");
    return h("p.muted", {}, "The file is checked as you type. ", !draft.text && example);
  }
  const { faults, warnings, trouble } = draft.verdict;
  /** @type {(tone: string) => (fault: Api.Fault) => import("../lib/dom.js").Child} */
  const finding = (tone) => (fault) => {
    const { line, message } = fault;
    const place = line ? h("button.link", { type: "button", onclick: () => selectLine(line) }, `Line ${line}`) : "";
    return h("li.notice", { "data-tone": tone }, icon(tone === "Failed" ? "Failed" : "Error"), h("span", {}, place, " ", message));
  };
  const fine = h(
    "li.notice",
    { "data-tone": "Succeeded" },
    icon("Succeeded"),
    warnings.length ? `No faults, ${plural(warnings.length, "warning")}` : "No faults",
  );
  return problem(trouble) || h("ul.findings", {}, faults.length ? faults.map(finding("Failed")) : fine, warnings.map(finding("Waiting")));
}

function pasteForm() {
  const namespace = h("input", { value: draft.namespace, required: true, oninput: (/** @type {Event} */ event) => edit({ namespace: typed(event) }) });
  const side = h(
    "div.stack",
    {},
    field("Namespace", namespace, "For the objects that name none"),
    checkbox("apply", "Also update the stored objects (--apply)"),
    h(
      "div.row",
      {},
      h("button.button.primary", {}, icon("play"), "Submit"),
      h("button.button", { value: "apply", title: "For templates, schedules, ConfigMaps and Secrets" }, "Only store"),
    ),
    h("div", { "aria-live": "polite" }, findings()),
  );
  return form("paste", send, h("div.split", {}, editor(), side));
}

/** @param {Api.Object[]} templates */
function templateChoice(templates) {
  const chosen = templates.find((t) => templateID(t) === param("template"));
  const options = templates.map((t) => h("option", { value: templateID(t) }, t.metadata.namespace ? templateID(t) : `${t.metadata.name} (whole cluster)`));
  const onchange = (/** @type {Event} */ event) => go(here({ template: typed(event) }), { replace: true });
  const menu = h("select", { name: "template", value: chosen ? templateID(chosen) : "-", onchange }, h("option", { value: "-" }, "Choose…"), options);
  return h("div.card.stack.narrow", {}, field("Template", menu), chosen && startForm(chosen));
}

export function submitPage() {
  const fromTemplate = Boolean(param("template"));
  return [
    heading("New workflow", "Argo's YAML runs as it is."),
    tabs("Source", [
      ["Paste YAML", page(["submit"]), !fromTemplate],
      ["From a template", page(["submit"], { template: "-" }), fromTemplate],
    ]),
    fromTemplate ? withTemplates(templateChoice) : pasteForm(),
  ];
}
