// The images that one node keeps.

import { h } from "../lib/dom.js";
import { bytes, plural } from "../lib/format.js";
import { read } from "../lib/live.js";
import { here, param, url } from "../lib/router.js";
import { code, loaded, table, when } from "./layout.js";

/** @type {(node: Api.Node) => boolean} */
const hasImages = (node) => ["ready", "settling"].includes(node.status) && (node.abilities ?? []).includes("image-cache");

/** @param {Api.Node} node */
export function imagesLink(node) {
  const open = param("images") === node.id;
  return hasImages(node) && h("p", {}, h("a", { href: here({ images: open ? "" : node.id }) }, open ? "Hide images" : "Show images"));
}

/**
 * Only the node knows its images, so it is asked when they are shown, and again when its number of tasks changes.
 * @param {Api.Node[]} nodes
 */
export function imageSection(nodes) {
  const node = nodes.find((n) => n.id === param("images"));
  if (!node || !hasImages(node)) return null;
  /** @type {import("../lib/live.js").Feed<Api.NodeImages>} */
  const feed = read(`images ${node.id}`, url(["v1", "node", node.id, "images"]), `${node.tasks}`);
  return [
    h("h2.title", {}, `Images on ${node.name}`),
    loaded(feed, (cache) => [
      h("p.muted", {}, `${plural(cache.images.length, "image")}, ${bytes(cache.bytes)} of a budget of ${bytes(cache.budgetBytes)}`),
      cache.images.length > 0 &&
        table(cache.images, (i) => i.name, {
          Image: (i) => h("span.name", {}, i.name),
          ID: (i) => code(i.id.replace("sha256:", "").slice(0, 12)),
          Size: (i) => bytes(i.bytes),
          Source: (i) => (i.loaded ? "Loaded" : i.private ? "Pulled with a Secret" : "Pulled"),
          "Last used": (i) => (i.inUse ? "In use" : when(i.usedAt)),
        }),
    ]),
  ];
}
