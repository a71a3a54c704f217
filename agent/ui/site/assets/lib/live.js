// A page asks for its data while it is drawn. Each query then runs for as long as the page goes on asking for it.
//
// A browser opens six connections to a host, for all its tabs together. So a page parks few queries and has its other
// reads follow those, and a hidden tab parks none.

import { failureOf, pause, request } from "./client.js";
import { redraw, remember, remembered } from "./screen.js";

/** @typedef {import("./client.js").Failure} Failure */

/** @template T */
export class Feed {
  /** @type {T | undefined} The latest answer. It stays through an outage. */
  data;
  /** @type {Failure | undefined} A refusal, such as "not found". */
  error;
  /** @type {Failure | undefined} Why it is reconnecting. */
  outage;
  /** The version of the answer, and the cursor of the next page. */
  index = "";
  next = "";
  address = "";
  /** @type {AbortController | undefined} */
  #running;

  /** @param {(feed: Feed<T>, signal: AbortSignal) => Promise<void>} work It is begun again after an outage. */
  constructor(work) {
    this.work = work;
  }

  /** @param {string} address */
  aim(address) {
    if (address !== this.address) this.stop();
    this.address = address;
    if (!this.#running && !document.hidden) this.#run();
    return this;
  }

  stop() {
    this.#running?.abort();
    this.#running = undefined;
  }

  async #run() {
    this.#running = new AbortController();
    const { signal } = this.#running;
    for (let delay = 250; !signal.aborted; delay = this.outage ? Math.min(delay * 2, 4000) : 250) {
      try {
        return await this.work(this, signal);
      } catch (error) {
        if (signal.aborted) return;
        const failure = failureOf(error);
        redraw();
        if (!failure.passing) return this.settle(undefined, failure);
        this.outage = failure;
        await pause(delay * (0.5 + Math.random()));
      }
    }
  }

  /**
   * @param {T | undefined} data
   * @param {Failure} [error]
   */
  settle(data, error) {
    [this.data, this.error, this.outage] = [data, error, undefined];
    redraw();
  }

  /**
   * Reads once. That there is no such thing is an answer too, which can be waited on.
   * @param {AbortSignal} signal
   * @param {string} [suffix] further parameters
   */
  async load(signal, suffix = "") {
    try {
      const response = await request(this.address + (suffix && (this.address.includes("?") ? "&" : "?") + suffix), { signal });
      const data = await response.json();
      signal.throwIfAborted();
      this.index = response.headers.get("X-Weir-Index") ?? response.headers.get("ETag") ?? "";
      this.next = response.headers.get("X-Weir-Next") ?? "";
      this.settle(data);
    } catch (error) {
      const failure = failureOf(error);
      if (failure.status !== 404 || !failure.index || signal.aborted) throw error;
      this.index = failure.index;
      this.settle(undefined, failure);
    }
  }
}

/** After a read, a feed rests for a multiple of what that cost, so that a large or busy workflow is not slowed by being looked at. */
const REST_FACTOR = 4;
const LEAST_REST = 100;

/**
 * Follows a route with blocking queries. A feed keeps its data when its address changes, but not when its name does.
 * @template T
 * @param {string} name
 * @param {string} address
 * @param {{rest?: number, parameter?: string}} [options] `parameter` takes the version to wait past
 * @returns {Feed<T>}
 */
export function live(name, address, { rest = LEAST_REST, parameter = "index" } = {}) {
  /** @type {Feed<T>["work"]} */
  const work = async (feed, signal) => {
    const begun = performance.now();
    await feed.load(signal);
    // Only the first read can be timed, since the others wait.
    const gap = Math.max(rest, Math.min(REST_FACTOR * (performance.now() - begun), 2000));
    for (;;) {
      const rested = pause(gap);
      await feed.load(signal, `${parameter}=${encodeURIComponent(feed.index)}`);
      await rested;
    }
  };
  return remember(name, () => new Feed(work)).aim(address);
}

/**
 * Reads a route, and again whenever `cause` has changed. It holds no connection in between.
 * @template T
 * @param {string} name
 * @param {string} address
 * @param {string} [cause]
 * @returns {Feed<T>}
 */
export function read(name, address, cause = "") {
  const trigger = remember(`${name} trigger`, () => ({ cause, fire: () => {} }));
  if (trigger.cause !== cause) trigger.fire();
  trigger.cause = cause;
  /** @type {Feed<T>["work"]} */
  const work = async (feed, signal) => {
    for (;;) {
      const begun = performance.now();
      const fired = new Promise((resolve) => {
        trigger.fire = () => resolve(undefined);
      });
      await feed.load(signal);
      await Promise.all([fired, pause(REST_FACTOR * (performance.now() - begun))]);
    }
  };
  return remember(name, () => new Feed(work)).aim(address);
}

const feeds = () => remembered().filter((state) => state instanceof Feed);

/** @returns {Failure | undefined} why some feed of the page is reconnecting */
export const outage = () => feeds().find((feed) => feed.outage)?.outage;

document.addEventListener("visibilitychange", () => {
  if (document.hidden) for (const feed of feeds()) feed.stop();
  else redraw();
});
