// Logs, as they are written.

import { Failure, request } from "../../lib/client.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { Feed } from "../../lib/live.js";
import { redraw, remember } from "../../lib/screen.js";
import { code, loaded } from "../../parts/layout.js";

const MOST_LINES = 3000;
const LONGEST_LINE = 4000;

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's colours and cursor moves.
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

/** @typedef {{lines: import("../../lib/dom.js").Tag[], total: number, ended: boolean}} Log Each line is described once, so a patch skips it. */

/**
 * @param {Api.LogLine} line
 * @param {number} key
 */
function lineOf(line, key) {
  // A progress meter writes over itself, and only its last state is worth showing.
  const text = line.text.replace(ESCAPES, "").replace(/\r$/, "").split("\r").at(-1) ?? "";
  const gap = line.afterGap && h("div.muted", {}, "Earlier lines were dropped: the log outgrew what a node keeps.");
  const cut = text.length > LONGEST_LINE && h("span.muted", {}, `… (${count(text.length)} characters)`);
  return h(
    "div.line",
    { key, "data-stream": line.stream, title: line.time },
    h("span.source", {}, line.displayName),
    h("span", {}, gap, text.slice(0, LONGEST_LINE), cut),
  );
}

/** @type {Feed<Log>["work"]} */
async function stream(feed, signal) {
  const { body } = await request(feed.address, { signal });
  /** @type {Log} */
  const log = { lines: [], total: 0, ended: false };
  const reader = /** @type {NonNullable<typeof body>} */ (body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; !log.ended; ) {
    feed.settle(log);
    const { value = "", done } = await reader.read();
    const texts = (rest + value).split("\n");
    [rest, log.ended] = [texts.pop() ?? "", done];
    for (const text of texts) {
      /** @type {Api.LogLine & Partial<Api.StreamFailure>} */
      const line = JSON.parse(text);
      if (line.error) throw new Failure(line.error.code === "unavailable" ? 503 : 500, line.error.message);
      log.lines.push(lineOf(line, log.total++));
    }
    log.lines.splice(0, log.lines.length - MOST_LINES);
  }
  feed.settle(log);
}

/**
 * @param {import("./page.js").View} view
 * @param {Api.Step} [step] nothing for the whole workflow
 */
export function logView(view, step) {
  const { metadata, status } = view.workflow;
  // With very many tasks, what is kept would be the last few of them anyway.
  const tasks = step ? (step.counts?.total ?? 1) : Number(status.progress.split("/")[1]);
  const asked = remember(`logs asked ${metadata.uid} ${step?.seq}`, () => ({ yes: tasks <= 200 }));
  if (!asked.yes) {
    const onclick = () => {
      asked.yes = true;
      redraw();
    };
    return h("p.muted", {}, `These are the logs of ${count(tasks)} tasks. `, h("button.link", { type: "button", onclick }, "Read them all"));
  }
  // A retry begins the log anew.
  const name = `logs ${metadata.uid} ${step?.seq} ${status.retries?.length} ${status.resetting}`;
  const feed = remember(name, () => new Feed(stream)).aim(view.address(["logs"], { step: step?.name, follow: true, tail: MOST_LINES }));
  return loaded(feed, ({ lines, total, ended }) => [
    total >= MOST_LINES && h("p.muted", {}, `These are the last ${count(MOST_LINES)} lines. `, code("weir logs"), " prints all."),
    h(
      "div.logs",
      {
        key: "logs",
        class: step && (!step.counts || (step.type === "Retry" && tasks === 1)) && "single",
        tabindex: 0,
        role: "log",
        "aria-label": "Logs",
        "aria-live": "off",
      },
      h("div", {}, lines.length ? lines : h("span.muted", {}, ended ? "Nothing was written." : "Nothing has been written yet.")),
    ),
  ]);
}

/** @param {import("./page.js").View} view */
export const logs = (view) => h("div.all-logs", {}, logView(view));
