// The stored templates, and the form that starts one.

import { write } from "../lib/client.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { go, page, url } from "../lib/router.js";
import { argumentsOf, field, form, parameterFields, parametersIn } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { code, empty, heading, loaded, table, when, workflowPage } from "../parts/layout.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {{entrypoint?: string, templates?: {name: string}[]}} Spec */

/** @type {(t: Api.Object) => string} A ClusterWorkflowTemplate has no namespace. */
export const templateID = (t) => [t.metadata.namespace, t.metadata.name].filter(Boolean).join("/");

/** @type {(t: Api.Object) => string | undefined} */
const description = (t) => t.metadata.annotations?.["workflows.argoproj.io/description"];

/** @type {(t: Api.Object) => string} the list of the workflows that were started from it */
const runsOf = ({ metadata: { namespace, name } }) => page(["workflows"], { namespace, template: namespace ? name : `cluster-template/${name}` });

/** @param {(templates: Api.Object[]) => Child} show gets those of both kinds, if there are any */
export function withTemplates(show) {
  /** @type {(route: string) => import("../lib/live.js").Feed<Api.Object[]>} */
  const list = (route) => live(route, url(["v1", route], { namespace: "*", limit: 10000 }));
  const [own, shared] = [list("templates"), list("cluster-templates")];
  const none = empty("file", "No templates yet", ["Store a WorkflowTemplate with ", code("weir apply FILE"), ", and anyone can start it from here."]);
  return loaded(own, (some) => loaded(shared, (others) => (some.length + others.length ? show([...some, ...others]) : none)));
}

export function templatesPage() {
  /** @param {Api.Object[]} templates */
  const rows = (templates) =>
    table(templates, templateID, {
      Name: (t) => [h("a.name", { href: runsOf(t) }, t.metadata.name), description(t) && h("div.muted.clip", {}, description(t))],
      Namespace: (t) => t.metadata.namespace || h("span.muted", {}, "Whole cluster"),
      Parameters: (t) =>
        h(
          "span.chips",
          {},
          argumentsOf(t.spec).map((p) => h("span.chip", {}, p.name)),
        ),
      Created: (t) => when(t.metadata.creationTimestamp),
      Actions: (t) => h("a.button", { href: page(["submit"], { template: templateID(t) }), "aria-label": `Start ${t.metadata.name}` }, icon("play"), "Start"),
    });
  return [heading("Templates", "WorkflowTemplates and ClusterWorkflowTemplates."), withTemplates(rows)];
}

/**
 * Starts a workflow from a template or a CronWorkflow, and goes to it.
 * @param {Api.Object} source
 * @param {string} namespace
 * @param {{parameters?: string[], entryPoint?: string}} [submitOptions]
 */
export async function startFrom(source, namespace, submitOptions = {}) {
  const body = { resourceKind: source.kind, resourceName: source.metadata.name, submitOptions };
  /** @type {Api.Workflow} */
  const { metadata } = await write("POST", url(["api", "v1", "workflows", namespace, "submit"]), body);
  go(workflowPage(metadata.namespace, metadata.name));
}

/** @param {Api.Object} template */
export function startForm(template) {
  const { entrypoint, templates = [] } = /** @type {Spec} */ (template.spec);
  const declared = argumentsOf(template.spec);
  /** @param {FormData} values */
  const send = (values) =>
    startFrom(template, template.metadata.namespace || String(values.get("namespace")), {
      parameters: parametersIn(declared, values).map((p) => `${p.name}=${p.value}`),
      entryPoint: values.get("entrypoint") === entrypoint ? undefined : String(values.get("entrypoint")),
    });
  const entries = templates.map(({ name }) => h("option", { value: name }, name));
  return form(
    `start ${templateID(template)}`,
    send,
    description(template) && h("p.muted", {}, description(template)),
    parameterFields(declared),
    !template.metadata.namespace && field("Namespace", h("input", { name: "namespace", value: "default", required: true })),
    field("Entrypoint", h("select", { name: "entrypoint", value: entrypoint ?? templates[0]?.name }, entries)),
    h("div.row", {}, h("button.button.primary", {}, icon("play"), "Start")),
  );
}
