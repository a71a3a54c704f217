// Logs, as they are written.

import { Failure, request } from "../../lib/client.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { Feed } from "../../lib/live.js";
import { go, here, param } from "../../lib/router.js";
import { redraw, remember } from "../../lib/screen.js";
import { field } from "../../parts/forms.js";
import { code, loaded } from "../../parts/layout.js";

const MOST_LINES = 3000;
const LONGEST_LINE = 4000;

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's colours and cursor moves.
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

/** @typedef {import("../../lib/dom.js").Tag} Tag */

/**
 * Each line is described once, so a patch skips it.
 * @typedef {object} Log
 * @property {Tag[]} lines
 * @property {Map<string, Tag>} unfinished the lines that have no newline yet, by their step and stream
 * @property {number} total
 * @property {boolean} ended
 */

/**
 * Names the rerun and the retry that a line belongs to. A first attempt of a first run has neither.
 * @param {Api.LogLine} line
 */
function retryOf({ rerun, retries }) {
  const text = [rerun && `rerun ${rerun}`, retries?.some(Boolean) && `retry ${retries.join(".")}`].filter(Boolean).join(", ");
  return text !== "" && h("span.retry", {}, text);
}

/**
 * @param {Api.LogLine} line
 * @param {number | string} key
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
    retryOf(line),
    h("span", {}, gap, text.slice(0, LONGEST_LINE), cut),
  );
}

/** @type {Feed<Log>["work"]} */
async function stream(feed, signal) {
  const { body } = await request(feed.address, { signal });
  /** @type {Log} */
  const log = { lines: [], unfinished: new Map(), total: 0, ended: false };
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
      const source = `${line.stream} ${line.step}`;
      if (line.unfinished && line.text) log.unfinished.set(source, lineOf(line, source));
      else log.unfinished.delete(source);
      if (!line.unfinished) log.lines.push(lineOf(line, log.total++));
    }
    log.lines.splice(0, log.lines.length - MOST_LINES);
  }
  feed.settle(log);
}

/**
 * @param {import("./page.js").View} view
 * @param {Api.Step} [step] nothing for the whole workflow
 * @param {string} [grep] a regular expression that the lines must match
 */
export function logView(view, step, grep = "") {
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
  const name = `logs ${metadata.uid} ${step?.seq} ${status.retries?.length} ${status.resetting} ${grep}`;
  const address = view.address(["logs"], { step: step?.name, grep, follow: true, unfinished: true, tail: MOST_LINES });
  const feed = remember(name, () => new Feed(stream)).aim(address);
  const nothing = grep ? ["No line matches.", "No line matches yet."] : ["Nothing was written.", "Nothing has been written yet."];
  return loaded(feed, ({ lines, unfinished, total, ended }) => [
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
      h("div", {}, lines.length + unfinished.size ? [...lines, ...unfinished.values()] : h("span.muted", {}, nothing[ended ? 0 : 1])),
    ),
  ]);
}

/** @param {import("./page.js").View} view */
export function logs(view) {
  // The search waits for Enter, since an expression that is half typed is often not valid.
  const onchange = (/** @type {Event} */ event) => go(here({ grep: /** @type {HTMLInputElement} */ (event.target).value }), { replace: true });
  const grep = param("grep");
  const search = h("input", { name: "grep", type: "search", value: grep, onchange, spellcheck: "false", placeholder: "A regular expression, then Enter" });
  return h("div.all-logs", {}, field("Only lines that match", search), logView(view, undefined, grep));
}
