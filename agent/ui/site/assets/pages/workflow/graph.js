// The graph, as the agent has laid it out. It lies in a box that scrolls, so the keyboard and a touchpad pan it by themselves.

import { h } from "../../lib/dom.js";
import { here, param, params } from "../../lib/router.js";
import { redraw, remember } from "../../lib/screen.js";
import { icon } from "../../parts/icons.js";
import { empty, loaded, withStep } from "../../parts/layout.js";
import { bar, mark, ofStep, tally, words } from "../../parts/status.js";

const MARGIN = 32;

/**
 * @param {number} seq
 * @param {boolean} open
 * @returns {string} the address of this view with a step unfolded, or folded
 */
export function folding(seq, open) {
  /** @type {(name: string, wanted: boolean) => string[]} */
  const list = (name, wanted) => [...params(name).filter((other) => other !== String(seq)), ...(wanted ? [String(seq)] : [])];
  return here({ open: list("open", open), close: list("close", !open) });
}

/** @param {import("./page.js").View} view */
export function graph(view) {
  /** @type {import("../../lib/live.js").Feed<Api.Graph>} */
  const feed = view.follow("graph", ["graph"], { open: params("open").join(), close: params("close").join() });
  return loaded(feed, (g) => (g.boxes.length ? canvas(view, g) : empty("graph", "No step has started")));
}

/** Where the graph is looked at from. */
class Camera {
  /** @type {number | undefined} Until it is chosen, the zoom follows the graph's size. */
  chosen;
  zoom = 1;
  /** @type {HTMLElement | undefined} */
  port;
  size = { width: 0, height: 0 };
  dragged = false;

  /** @param {number} least */
  fitting(least) {
    if (!this.port) return 1;
    const { offsetWidth, offsetHeight } = this.port;
    return Math.max(least, Math.min(1, (offsetWidth - 2 * MARGIN) / this.size.width, (offsetHeight - 2 * MARGIN) / this.size.height));
  }

  /** @param {HTMLElement} port */
  attach(port) {
    const first = !this.port;
    this.port = port;
    // Below this, text cannot be read, and scrolling is the lesser evil.
    this.show(this.chosen ?? this.fitting(0.7));
    if (first) port.scrollLeft = (port.scrollWidth - port.clientWidth) / 2;
    if (first) port.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** @param {number} zoom */
  show(zoom) {
    this.zoom = zoom;
    this.port?.style.setProperty("--zoom", String(zoom));
  }

  /**
   * Zooms so that a point of the window, or else the middle, stays where it is.
   * @param {number} zoom
   * @param {{clientX: number, clientY: number}} [point]
   */
  zoomTo(zoom, point) {
    const sheet = this.port?.firstElementChild;
    if (!this.port || !sheet) return;
    const [frame, before] = [this.port.getBoundingClientRect(), sheet.getBoundingClientRect()];
    const [x, y] = point ? [point.clientX, point.clientY] : [frame.x + frame.width / 2, frame.y + frame.height / 2];
    this.chosen = Math.min(2, Math.max(0.02, zoom));
    this.show(this.chosen);
    const after = sheet.getBoundingClientRect();
    this.port.scrollBy(after.x + ((x - before.x) * after.width) / before.width - x, after.y + ((y - before.y) * after.height) / before.height - y);
    redraw();
  }

  handlers() {
    return {
      onwheel: (/** @type {WheelEvent} */ event) => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        this.zoomTo(this.zoom * Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 150), event);
      },
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        const zoom = { "+": this.zoom * 1.25, "=": this.zoom * 1.25, "-": this.zoom / 1.25, 0: this.fitting(0) }[event.key];
        if (zoom && !event.ctrlKey && !event.metaKey) this.zoomTo(zoom);
      },
      onpointerdown: () => {
        this.dragged = false;
      },
      onpointermove: (/** @type {PointerEvent} */ event) => {
        if (event.buttons !== 1 || event.pointerType !== "mouse") return;
        this.dragged ||= Math.hypot(event.movementX, event.movementY) > 2;
        this.port?.scrollBy(-event.movementX, -event.movementY);
      },
      // A drag that began on a step does not open it.
      onclick: (/** @type {MouseEvent} */ event) => {
        if (this.dragged && event.detail) event.preventDefault();
      },
    };
  }
}

/**
 * @param {import("./page.js").View} view
 * @param {Api.Graph} g
 */
function canvas(view, g) {
  const camera = remember(`camera ${view.workflow.metadata.uid}`, () => new Camera());
  camera.size = g;
  const phases = new Map(g.boxes.map((box) => [box.key, box.step]));
  const edges = g.edges.map((edge) => h("path", { key: `${edge.from} ${edge.to}`, d: curve(edge.points), class: !phases.get(edge.to) && "ahead" }));
  /** @type {(shape: "plus" | "minus" | "fit", label: string, zoom: () => number) => import("../../lib/dom.js").Child} */
  const control = (shape, label, zoom) =>
    h("button.button", { type: "button", "aria-label": label, title: label, onclick: () => camera.zoomTo(zoom()) }, icon(shape));
  const sheet = h(
    "div.sheet",
    { style: { "--width": `${g.width}px`, "--height": `${g.height}px` } },
    h("div.drawing", {}, g.boxes.map(boxOf), h("svg.edges", { key: "edges", "aria-hidden": "true" }, edges)),
  );
  const ref = (/** @type {HTMLElement} */ port) => camera.attach(port);
  return [
    h(
      "div.graph",
      { tabindex: 0, role: "group", "aria-label": "Graph. The arrow keys pan, plus and minus zoom, and 0 fits it.", ref, ...camera.handlers() },
      sheet,
    ),
    h(
      "div.zoom",
      {},
      control("minus", "Zoom out", () => camera.zoom / 1.25),
      control("fit", "Fit the whole graph", () => camera.fitting(0)),
      control("plus", "Zoom in", () => camera.zoom * 1.25),
    ),
  ];
}

/** @param {Api.Point[]} points It leaves and meets each of them vertically, and ends in an arrowhead. */
function curve(points) {
  // Between neighbouring ranks the middle point only puts a kink in it.
  const through = points.length === 3 ? points.toSpliced(1, 1) : points;
  const path = through.map(({ x, y }, index) => {
    const from = through[index - 1];
    return from ? `C${from.x} ${(from.y + y) / 2} ${x} ${(from.y + y) / 2} ${x} ${y}` : `M${x} ${y}`;
  });
  return `${path.join("")}m-4 -5l4 5l4 -5`;
}

/** @param {Api.Box} box */
function boxOf(box) {
  const { step } = box;
  const status = ofStep(step, box.wait);
  const counts = (step?.type === "Retry" ? box.attempt : step)?.counts;
  const summed = counts && (counts.folded || (box.frame && step?.type === "TaskGroup"));
  const summary = summed ? tally(counts) : words(status);
  const label = h(
    step ? "a.label" : "div.label",
    { href: step && withStep(step.seq), draggable: "false", title: [box.title, summary, box.wait?.text ?? step?.message].filter(Boolean).join("\n") },
    mark(status),
    h("span.text", {}, h("strong", {}, box.title), h("small", {}, summary)),
  );
  const toggle = `${box.frame ? "Fold" : "Unfold"} ${box.title}`;
  const chosen = [step?.seq, box.attempt?.seq].includes(Number(param("step")));
  return h(
    "div.box",
    {
      key: box.key,
      class: box.frame ? "frame" : counts?.folded && "folded",
      "data-tone": status.tone,
      "aria-current": chosen && "true",
      style: { left: `${box.x}px`, top: `${box.y}px`, width: `${box.width}px`, height: `${box.height}px` },
    },
    label,
    step &&
      (box.frame || counts?.folded) &&
      h("a.fold", { href: folding(step.seq, !box.frame), "aria-label": toggle, title: toggle }, icon(box.frame ? "minus" : "plus")),
    !box.frame && counts?.folded && bar(counts.total, { Succeeded: counts.succeeded, Failed: counts.failed, Running: counts.active }),
  );
}
