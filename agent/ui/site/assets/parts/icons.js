import { h } from "../lib/dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5Z";

/** Strokes on a grid of 16. Each phase has a shape of its own, so none depends on its colour. */
const SHAPES = {
  Succeeded: `${RING}M5.3 8.2l1.9 1.9 3.5-3.9`,
  Failed: `${RING}M5.9 5.9l4.2 4.2m0-4.2-4.2 4.2`,
  Error: "M8 2.2 14.4 13.4H1.6ZM8 6.6v3M8 11.5v.1",
  Running: "M8 1.75A6.25 6.25 0 1 1 1.75 8M2.6 4.9v.1M4.9 2.6V2.7",
  Pending: `${RING}M8 4.8V8l2.2 1.4`,
  Skipped: "M3 4l4 4-4 4M9 4l4 4-4 4",
  Omitted: `${RING}M5.3 8h5.4`,
  ahead: "M8 1.8v.1M12.4 3.6v.1M14.2 8v.1M12.4 12.4v.1M8 14.2v.1M3.6 12.4v.1M1.8 8v.1M3.6 3.6v.1",
  lock: "M3.5 7h9v6.5h-9ZM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  retry: "M13.2 6.2A5.5 5.5 0 1 0 13.4 9M13.5 2.5v3.8H9.7",
  person: "M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5ZM3 13.5c.5-2.5 2.4-3.7 5-3.7s4.5 1.2 5 3.7",
  node: "M2.5 3h11v4h-11ZM2.5 9h11v4h-11ZM5 5h.1M5 11h.1",
  queue: "M2.5 4h11M2.5 8h11M2.5 12h6",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M4.5 3v10l8-5Z",
  stop: "M4 4h8v8H4Z",
  close: "M4 4l8 8m0-8-8 8",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  copy: "M5.5 5.5h8v8h-8ZM2.5 10.5v-8h8",
  file: "M4 1.8h5l3 3v9.4H4ZM9 1.8v3h3",
  download: "M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M3 13.5h10",
  archive: "M2 3h12v3H2ZM3 6v7h10V6M6.5 8.5h3",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.4 10.4l3.1 3.1",
  theme: `${RING}M8 2v12M8 5l3.5-2M8 8.3l5.3-3M8 11.6l6-3.4`,
  graph: "M6 2h4v3H6ZM2 11h4v3H2ZM10 11h4v3h-4ZM8 5v3M4 11V8h8v3",
};

/** @typedef {keyof typeof SHAPES} Shape */

/** @param {Shape} name */
export const icon = (name) => h("svg.icon", { class: `icon-${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: SHAPES[name] }));
