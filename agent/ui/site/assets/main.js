// The frame around every page, and the table of pages.

import { session, useToken } from "./lib/client.js";
import { h, patch } from "./lib/dom.js";
import { outage, read } from "./lib/live.js";
import { page, place } from "./lib/router.js";
import { drawWith, redraw, sweep } from "./lib/screen.js";
import { clusterPage } from "./pages/cluster.js";
import { lockPage, locksPage } from "./pages/locks.js";
import { schedulesPage } from "./pages/schedules.js";
import { signInPage } from "./pages/signin.js";
import { submitPage } from "./pages/submit.js";
import { templatesPage } from "./pages/templates.js";
import { workflowView } from "./pages/workflow/page.js";
import { workflowsPage } from "./pages/workflows.js";
import { toast } from "./parts/forms.js";
import { icon } from "./parts/icons.js";
import { empty, setTitle } from "./parts/layout.js";

/** @typedef {import("./lib/dom.js").Child} Child */

const SECTIONS = { workflows: "Workflows", locks: "Locks", templates: "Templates", schedules: "Schedules", cluster: "Cluster" };

/** @returns {[section: string, content: Child]} */
function route() {
  const [first = "workflows", ...rest] = place();
  const [namespace = "", name = ""] = rest;
  switch (`${first} ${rest.length}`) {
    case "workflows 0":
    case "archive 0":
      return ["workflows", workflowsPage(first === "archive")];
    case "workflow 2":
    case "archive 2":
      return ["workflows", workflowView({ namespace, name, archived: first === "archive" })];
    case "submit 0":
      return ["", submitPage()];
    case "locks 0":
      return ["locks", locksPage()];
    case "locks 1":
      return ["locks", lockPage(namespace)];
    case "templates 0":
      return ["templates", templatesPage()];
    case "schedules 0":
      return ["schedules", schedulesPage()];
    case "cluster 0":
      return ["cluster", clusterPage()];
    default:
      setTitle("No such page");
      return ["", empty("search", "There is no such page", h("a", { href: page(["workflows"]) }, "Go to the workflows"))];
  }
}

const THEME = "weir.theme";

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  localStorage.setItem(THEME, dataset.theme);
}

function account() {
  /** @type {import("./lib/live.js").Feed<Api.Token>} */
  const self = read("self", "/v1/acl/self");
  return h("button.button.quiet", { type: "button", onclick: () => useToken("") }, icon("person"), self.data ? `Sign out ${self.data.name}` : "Sign out");
}

/** @param {string} section */
function topBar(section) {
  const links = Object.entries(SECTIONS).map(([name, label]) => h("a", { href: page([name]), "aria-current": name === section && "page" }, label));
  const inside = !session.refusal;
  return h(
    "header.top",
    {},
    h("a.brand", { href: page(["workflows"]) }, h("img", { src: "/ui/assets/icon.svg", alt: "" }), "Weir"),
    h("nav", { "aria-label": "Sections" }, inside && links),
    inside && session.token && account(),
    h("button.button.quiet", { type: "button", onclick: switchTheme, "aria-label": "Switch between light and dark", title: "Light or dark" }, icon("theme")),
    inside && h("a.button.primary", { href: page(["submit"]) }, icon("plus"), "New workflow"),
  );
}

function reconnecting() {
  const cause = outage()?.message;
  const text = h("span", {}, h("strong", {}, "Reconnecting. "), `What you see may be out of date: ${cause}`);
  return h("div", { role: "status" }, cause && h("p.notice.outage", { "data-tone": "Waiting" }, icon("Running"), text));
}

const theme = localStorage.getItem(THEME);
if (theme) document.documentElement.dataset.theme = theme;

drawWith(() => {
  const [section, content] = session.refusal ? ["", signInPage()] : route();
  const top = topBar(section);
  sweep();
  patch(
    /** @type {HTMLElement} */ (document.getElementById("app")),
    h("a.skip", { href: "#main" }, "Skip to the content"),
    top,
    reconnecting(),
    h("main", { id: "main", tabindex: -1 }, h("div.page", { key: location.pathname }, content)),
    toast(),
  );
});

// Only the clocks on the page need this. It makes no request.
setInterval(redraw, 1000);
