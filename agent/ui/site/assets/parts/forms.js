// Buttons, forms and dialogs that send writes, and the toast that says what became of one.

import { failureOf } from "../lib/client.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { redraw, remember } from "../lib/screen.js";
import { icon } from "./icons.js";
import { problem } from "./layout.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {{name: string, value?: unknown, default?: unknown, enum?: unknown[], description?: string, valueFrom?: unknown}} Declared */

const notice = { text: "", tone: "", until: 0 };

/** @type {(text: string, tone?: string) => void} */
export function say(text, tone = "Succeeded") {
  Object.assign(notice, { text: sentence(text), tone, until: Date.now() + (tone === "Succeeded" ? 4000 : 12000) });
  redraw();
}

export function toast() {
  const shape = notice.tone === "Succeeded" ? "Succeeded" : "Error";
  return h("div.toasts", { role: "status" }, Date.now() < notice.until && h("p.toast", { "data-tone": notice.tone }, icon(shape), notice.text));
}

/**
 * Runs one write at a time, and keeps its failure.
 * @param {string} name
 */
export function sender(name) {
  return remember(`sender ${name}`, () => ({
    busy: false,
    /** @type {import("../lib/client.js").Failure | undefined} */
    failure: undefined,
    /** @param {() => Promise<unknown>} send */
    async run(send) {
      if (this.busy) return;
      [this.busy, this.failure] = [true, undefined];
      redraw();
      this.failure = await send().then(() => undefined, failureOf);
      this.busy = false;
      redraw();
    },
  }));
}

/**
 * A button that needs no confirmation.
 * @param {string} name tells it from others with the same label
 * @param {import("./icons.js").Shape} shape
 * @param {string} label
 * @param {() => Promise<unknown>} send
 */
export function action(name, shape, label, send) {
  const state = sender(`${name} ${label}`);
  const onclick = () => state.run(() => send().catch((error) => say(failureOf(error).message, "Failed")));
  return h("button.button", { type: "button", onclick, "aria-busy": String(state.busy) }, icon(shape), label);
}

/**
 * @param {string} name
 * @param {(values: FormData, button: string) => Promise<unknown>} send gets the value of the button that was pressed too
 * @param {...Child} content
 */
export function form(name, send, ...content) {
  const state = sender(name);
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const values = new FormData(/** @type {HTMLFormElement} */ (event.target));
    state.run(() => send(values, event.submitter?.getAttribute("value") ?? ""));
  };
  return h("form.form", { key: name, onsubmit, "aria-busy": String(state.busy) }, content, problem(state.failure?.message));
}

/**
 * A button that asks before it acts.
 * @param {{shape: import("./icons.js").Shape, label: string, title: string, danger?: boolean}} look
 * @param {(values: FormData) => Promise<unknown>} send
 * @param {() => Child} content
 */
export function dialogAction({ shape, label, title, danger }, send, content) {
  const state = remember(`dialog ${title}`, () => ({ open: false }));
  /** @type {(open: boolean) => void} */
  const show = (open) => {
    state.open = open;
    redraw();
  };
  // Closing it, and not just removing it, gives the focus back to the button.
  const ref = (/** @type {HTMLElement} */ element) => {
    if (element instanceof HTMLDialogElement && element.open !== state.open) element[state.open ? "showModal" : "close"]();
  };
  const buttons = h(
    "div.row.end",
    {},
    h("button.button", { type: "button", onclick: () => show(false) }, "Cancel"),
    h("button.button", { class: danger ? "danger" : "primary" }, label),
  );
  const body = state.open && form(title, (values) => send(values).then(() => show(false)), h("h2", {}, title), content(), buttons);
  return h(
    "span",
    { key: label },
    h("button.button", { type: "button", onclick: () => show(true) }, icon(shape), label),
    h("dialog", { ref, onclose: () => show(false), "aria-label": title }, body),
  );
}

/** @type {(label: string, control: Child, hint?: string) => Child} */
export const field = (label, control, hint) => h("label.field", { key: label }, h("span", {}, label), control, hint && h("small.muted", {}, hint));

/** @type {(name: string, label: string) => Child} */
export const checkbox = (name, label) => h("label.check", {}, h("input", { type: "checkbox", name }), label);

/** @type {(value: unknown) => string} */
const textOf = (value) => (typeof value === "object" && value ? JSON.stringify(value) : String(value ?? ""));

/** @type {(p: Declared) => string} */
const initial = (p) => textOf(p.value ?? p.default);

/** @param {Declared[]} declared One with an enum gets a menu. */
export function parameterFields(declared) {
  return declared.map((p) => {
    const [name, value] = [`parameter ${p.name}`, initial(p)];
    const needed = p.value === undefined && p.default === undefined && !p.valueFrom;
    const choices = p.enum?.map(textOf);
    if (choices && !choices.includes(value)) choices.unshift(value);
    const control = choices
      ? h(
          "select",
          { name, value, required: needed },
          choices.map((choice) => h("option", { value: choice }, choice || "Choose…")),
        )
      : h(value.includes("\n") ? "textarea" : "input", { name, value, required: needed, spellcheck: "false", autocomplete: "off" });
    return field(p.name, control, p.description);
  });
}

/**
 * @param {Declared[]} declared
 * @param {FormData} values
 * @param {{all?: boolean}} [options] without `all`, only those that were changed
 * @returns {Api.Parameter[]}
 */
export function parametersIn(declared, values, { all = false } = {}) {
  const given = declared.map((p) => ({ name: p.name, value: String(values.get(`parameter ${p.name}`) ?? initial(p)), was: initial(p) }));
  return given.filter((p) => all || p.value !== p.was).map(({ name, value }) => ({ name, value }));
}

/** @type {(spec: unknown) => Declared[]} */
export const argumentsOf = (spec) => /** @type {{arguments?: {parameters?: Declared[]}} | undefined} */ (spec)?.arguments?.parameters ?? [];
