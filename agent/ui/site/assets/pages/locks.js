// Semaphores and mutexes: who holds each, and who waits for it.

import { write } from "../lib/client.js";
import { h } from "../lib/dom.js";
import { count, elapsed } from "../lib/format.js";
import { live } from "../lib/live.js";
import { here, page, param, url } from "../lib/router.js";
import { form, say } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { code, empty, heading, loaded, table, workflowPage } from "../parts/layout.js";
import { bar } from "../parts/status.js";

const IDLE = "A mutex, or a semaphore whose limit is in a ConfigMap, shows while a step holds it or waits for it.";

export function locksPage() {
  /** @type {import("../lib/live.js").Feed<Api.Lock[]>} */
  const locks = live("locks", url(["v1", "locks"], { namespace: "*", limit: 100, after: param("after") }), { rest: 250 });
  const none = empty("lock", "No lock is in use", IDLE, ["One that is made with ", code("weir lock set NAME N"), " always shows."]);
  return [
    heading("Locks", "Semaphores and mutexes. A queue goes by priority, then by the age of the workflow, then by arrival."),
    loaded(locks, (items) => (items.length ? items.map(lockCard) : none)),
    locks.next && h("div.row.pager", {}, h("a.button", { href: here({ after: locks.next }) }, "More locks")),
  ];
}

/** @param {string} name in full */
export function lockPage(name) {
  /** @type {import("../lib/live.js").Feed<Api.Lock>} */
  const lock = live(`lock ${name}`, address(name), { rest: 250 });
  return [
    heading("Lock", "Who holds it, and its queue in order.", h("a.button", { href: page(["locks"]) }, "All locks")),
    lock.error?.status === 404 ? empty("lock", `Nobody holds or waits for ${name}`, IDLE) : loaded(lock, lockCard),
  ];
}

/** @type {(name: string) => string} */
const address = (name) => url(["v1", "lock", name], { namespace: name.split("/")[0] });

/** @param {Api.Lock} lock */
function lockCard(lock) {
  const [namespace, , ...rest] = lock.name.split("/");
  const state = lock.limit === 0 ? `Paused · ${count(lock.held)} held` : `${count(lock.held)} of ${count(lock.limit)} held`;
  const kind = { Mutex: "Mutex", ConfigMap: "Semaphore in a ConfigMap" }[lock.kind] ?? "Database lock";
  return h(
    "section.card.lock",
    { key: lock.name, "aria-label": lock.name },
    h(
      "header",
      {},
      h("div", {}, h("h2", {}, icon("lock"), h("a", { href: page(["locks", lock.name]) }, rest.join("/"))), h("p.muted", {}, `${kind} · ${namespace}`)),
      h("span.progress", {}, bar(lock.limit, { Running: lock.held }), h("span.figure", {}, state)),
      lock.kind !== "Mutex" && limitForm(lock),
    ),
    h("div.columns", {}, users(lock, "Holders", lock.holders, lock.held), users(lock, "Queue", lock.waiters, lock.waiting)),
  );
}

/** @param {Api.Lock} lock */
function limitForm(lock) {
  /** @param {FormData} values */
  const send = async (values) => {
    const limit = Number(values.get("limit"));
    await write("PUT", address(lock.name), { limit });
    say(limit ? `The limit is now ${count(limit)}` : "The semaphore is paused");
  };
  const input = h("input", { name: "limit", type: "number", min: 0, step: 1, required: true, value: lock.limit, title: "0 pauses it" });
  return form(`limit ${lock.name}`, send, h("div.row.limit", {}, h("label.row", {}, "Limit", input), h("button.button", {}, "Set")));
}

/**
 * @param {Api.Lock} lock
 * @param {"Holders" | "Queue"} title
 * @param {Api.LockUser[]} listed
 * @param {number} total
 */
function users(lock, title, listed, total) {
  const queue = title === "Queue";
  /** @param {Api.LockUser} u */
  const who = (u) => [
    h("a.name", { href: workflowPage(u.namespace, u.workflow, u.seq) }, u.step ?? u.workflow),
    h("span.muted.aside", {}, u.step ? u.workflow : "the whole workflow", u.priority ? ` · priority ${u.priority}` : ""),
  ];
  const rows = table(listed, (u) => `${u.namespace}/${u.workflow}/${u.seq}`, {
    ...(queue && { Place: (_, index) => index + 1 }),
    Step: who,
    [queue ? "Waiting for" : "Held for"]: (u) => elapsed(u.since),
  });
  const more = `${count(total - listed.length)} more`;
  return h(
    "div",
    {},
    h("h3", {}, title, h("span.count", {}, count(total))),
    total ? rows : h("p.muted", {}, queue ? "Nobody waits." : "Nobody holds it."),
    total > listed.length && h("p.muted", {}, location.pathname === page(["locks"]) ? h("a", { href: page(["locks", lock.name]) }, more) : more),
  );
}
