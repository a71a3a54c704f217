// Requests to the agent that served the page, and the token that they carry.

import { redraw } from "./screen.js";

const TOKEN = "weir.token";

export const session = {
  token: sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN) ?? "",
  /** Why the agent wants a token, or another one. It is empty until it has said so. */
  refusal: "",
};

/**
 * @param {string} token empty to sign out
 * @param {boolean} [lasting] whether it outlives the tab
 */
export function useToken(token, lasting = false) {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN);
  if (token) (lasting ? localStorage : sessionStorage).setItem(TOKEN, token);
  // Nothing that was read under one token may be shown under another.
  location.reload();
}

/** A failed request. Its status is 0 if no answer came. */
export class Failure extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {{faults?: Api.Fault[], index?: string, evicted?: boolean}} [details]
   */
  constructor(status, message, { faults = [], index = "", evicted = false } = {}) {
    super(message);
    this.status = status;
    this.faults = faults;
    this.index = index;
    this.evicted = evicted;
  }

  /** Whether a later try may work. */
  get passing() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

/** @type {(error: unknown) => Failure} */
export const failureOf = (error) => (error instanceof Failure ? error : new Failure(0, "the agent does not answer"));

/**
 * @param {string} address
 * @param {{method?: string, body?: string, signal?: AbortSignal, headers?: Record<string, string>}} [options]
 * @returns {Promise<Response>} a success; all else is thrown
 */
export async function request(address, options = {}) {
  const authorization = session.token ? { Authorization: `Bearer ${session.token}` } : undefined;
  const response = await fetch(address, { ...options, headers: { ...authorization, ...options.headers } });
  if (response.ok) return response;
  /** @type {Partial<Api.Error>} */
  const body = await response.json().catch(() => ({}));
  const message = body.message ?? `the answer was ${response.status} ${response.statusText}`;
  if (response.status === 401 && !options.headers?.Authorization) {
    session.refusal = message;
    redraw();
  }
  throw new Failure(response.status, message, { faults: body.faults, evicted: body.evicted, index: response.headers.get("X-Weir-Index") ?? "" });
}

/** @type {(ms: number) => Promise<void>} */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Sends a write. It is repeated under one key through a change of leader, so it happens at most once.
 * @template T
 * @param {string} method
 * @param {string} address
 * @param {string | object} [content]
 * @returns {Promise<T>}
 */
export async function write(method, address, content = {}) {
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  const body = typeof content === "string" ? content : JSON.stringify(content);
  for (let tries = 1, unsure = false; ; tries++) {
    try {
      return await (await request(address, { method, body, headers })).json();
    } catch (error) {
      const failure = failureOf(error);
      unsure ||= ![429, 503].includes(failure.status);
      if (failure.passing && tries < 3) await pause(1000 * tries);
      else if (failure.passing && unsure) throw new Failure(504, `${failure.message}; this may or may not have been done`);
      else throw failure;
    }
  }
}
