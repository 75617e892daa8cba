// The frame around every page.

import {all, button, h, show} from "./dom.js";
import {icon} from "./parts/icons.js";
import {badge, brand, notice} from "./parts/widgets.js";
import {Search} from "./search.js";
import {forget} from "./session.js";
import {switchTheme} from "./theme.js";

export class Shell {
  #search = new Search();
  #sections = h("nav", {"aria-label": "Sections"});
  #liveness = h("span", {class: "liveness", role: "status"});
  #trouble = h("div", "trouble");
  #main = h("main", {tabindex: -1}, h("p", "empty", "Loading…"));
  #isFirstPage = true;

  /** @param {string} who Empty if nobody had to sign in. */
  constructor(who) {
    const tool = (/** @type {string} */ label) => ({class: "tool", title: label, "aria-label": label});
    const header = h(
      "header",
      "top",
      button("skip", () => this.#main.focus(), "Skip to the page"),
      brand(),
      this.#sections,
      this.#search.element,
      this.#liveness,
      who && h("span", "who", who),
      button(tool("Switch between light and dark"), switchTheme, icon("theme")),
      who && button(tool("Sign out"), signOut, icon("leave")),
    );
    document.body.replaceChildren(header, this.#trouble, this.#main);
    document.onkeydown = (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      this.#search.input.focus();
    };
  }

  /** @param {import("./cloud.js").Cloud} cloud */
  update(cloud) {
    this.#search.cloud = cloud;
    if (!this.#sections.childElementCount) {
      const names = ["Topology", "Ports", "Trace", ...(cloud.mayDiagnose ? ["Health"] : [])];
      this.#sections.append(...names.map((name) => h("a", {href: `#/${name.toLowerCase()}`}, name)));
    }
    show(this.#liveness, badge("active", "Live"));
    show(this.#trouble);
  }

  /** @param {string} problem Why the page may be out of date. */
  report(problem) {
    show(this.#liveness, badge("failed", "Stale"));
    show(this.#trouble, notice(`${problem} The console keeps trying.`));
  }

  /** @param {import("./pages/index.js").Page} page */
  present(page) {
    document.title = `${page.title} · Baryon`;
    this.#main.replaceChildren(page.element);
    // On the first page the focus stays at the top, where a keyboard expects to start.
    if (!this.#isFirstPage) this.#main.focus({preventScroll: true});
    this.#isFirstPage = false;
    scrollTo(0, 0);
    for (const link of all(this.#sections, "a")) {
      link.ariaCurrent = link.textContent === page.title ? "page" : null;
    }
  }
}

function signOut() {
  forget();
  location.reload();
}
