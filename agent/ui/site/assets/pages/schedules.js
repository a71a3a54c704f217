// CronWorkflows, with their next runs.

import { write } from "../lib/client.js";
import { h } from "../lib/dom.js";
import { absolute, count } from "../lib/format.js";
import { live } from "../lib/live.js";
import { page, url } from "../lib/router.js";
import { action } from "../parts/forms.js";
import { code, empty, heading, loaded, table, when } from "../parts/layout.js";
import { badge } from "../parts/status.js";
import { startFrom, templateID } from "./templates.js";

/** @type {(cron: Api.Object) => {schedule?: string, schedules?: string[], timezone?: string, suspend?: boolean}} */
const specOf = (cron) => cron.spec ?? {};

export function schedulesPage() {
  /** @type {import("../lib/live.js").Feed<Api.Object[]>} */
  const crons = live("crons", url(["v1", "crons"], { namespace: "*", limit: 10000 }));
  const none = empty("Pending", "Nothing is scheduled", ["Store a CronWorkflow with ", code("weir apply FILE"), "."]);
  return [heading("Schedules", "CronWorkflows, and when each runs next."), loaded(crons, (items) => (items.length ? rows(items) : none))];
}

/**
 * @param {Api.Object} cron
 * @returns {import("../parts/status.js").Status}
 */
function statusOf(cron) {
  if (specOf(cron).suspend) return { tone: "Waiting", shape: "pause", label: "Suspended", detail: "" };
  if (cron.status?.phase === "Stopped") return { tone: "Skipped", shape: "stop", label: "Stopped", detail: "" };
  return { tone: "Succeeded", shape: "Pending", label: "Active", detail: "" };
}

/** @param {Api.Object[]} crons */
function rows(crons) {
  return table(crons, templateID, {
    State: (cron) => badge(statusOf(cron)),
    Name: ({ metadata: { name, namespace }, status }) => [
      h("a.name", { href: page(["workflows"], { namespace, template: `cron/${name}` }) }, name),
      h("div.muted.clip", { title: status?.message }, [namespace, status?.message].filter(Boolean).join(" · ")),
    ],
    Schedule: (cron) => {
      const { schedule, schedules = [], timezone } = specOf(cron);
      return [[...schedules, schedule].map((text) => text && h("div", {}, code(text))), timezone && h("div.muted", {}, timezone)];
    },
    "Next run": (cron) => {
      const next = statusOf(cron).label === "Active" && cron.status?.nextScheduledTime;
      return next ? [when(next), h("div.muted", {}, absolute(next))] : h("span.muted", {}, "None");
    },
    "Last run": ({ status }) => [
      when(status?.lastScheduledTime) || h("span.muted", {}, "Never"),
      status?.lastScheduledTime &&
        h("div.muted", {}, `${count(status.succeeded)} succeeded · ${count(status.failed)} failed · ${count(status.active.length)} active`),
    ],
    Actions: buttons,
  });
}

/** @param {Api.Object} cron */
function buttons(cron) {
  const [{ name, namespace }, id, { suspend }] = [cron.metadata, templateID(cron), specOf(cron)];
  const toggle = () => write("POST", url(["v1", "cron", name, suspend ? "resume" : "suspend"], { namespace }));
  return h(
    "div.row.end",
    {},
    action(id, "play", "Run now", () => startFrom(cron, namespace)),
    action(id, suspend ? "play" : "pause", suspend ? "Resume" : "Suspend", toggle),
  );
}
