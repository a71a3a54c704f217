// The volume claims and keyed artifacts of every namespace that the user may read, each with its node.

import { h } from "../lib/dom.js";
import { bytes, sentence } from "../lib/format.js";
import { read } from "../lib/live.js";
import { here, param, url } from "../lib/router.js";
import { table } from "./layout.js";

/** @param {string} cause the version of the list of nodes, which every change of a claim raises too */
export function claimSection(cause) {
  /** @type {import("../lib/live.js").Feed<Api.ClaimLocation[]>} */
  const claims = read("claims", url(["v1", "claim-locations"], { namespace: "*", limit: 100, after: param("claims") }), cause);
  if (!claims.data?.length) return null;
  return [
    h("h2.title", {}, "Volume claims"),
    table(claims.data, (c) => `${c.namespace}/${c.workflow}/${c.createdAt}/${c.name}`, {
      Name: (c) => h("span.name", {}, c.name),
      Namespace: (c) => c.namespace,
      Workflow: (c) => c.workflow,
      Node: (c) => c.node,
      Status: (c) => sentence(c.nodeStatus ?? "not mounted yet") + (c.draining ? ", draining" : ""),
    }),
    claims.next && h("div.row.pager", {}, h("a.button", { href: here({ claims: claims.next }) }, "More claims")),
  ];
}

/** @param {string} cause as for claimSection */
export function keySection(cause) {
  /** @type {import("../lib/live.js").Feed<Api.KeyedArtifact[]>} */
  const keys = read("keys", url(["v1", "keyed-artifacts"], { namespace: "*", limit: 100, after: param("keys") }), cause);
  if (!keys.data?.length) return null;
  return [
    h("h2.title", {}, "Artifacts kept under a key"),
    table(keys.data, (a) => `${a.namespace}/${a.key}`, {
      Key: (a) => h("span.name", {}, a.key),
      Namespace: (a) => a.namespace,
      Size: (a) => bytes(a.bytes),
      Node: (a) => a.node ?? "Purged",
    }),
    keys.next && h("div.row.pager", {}, h("a.button", { href: here({ keys: keys.next }) }, "More artifacts")),
  ];
}
