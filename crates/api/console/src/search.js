// The search box, and the list that drops from it.

import {h, show} from "./dom.js";
import {find} from "./find.js";
import {icon} from "./parts/icons.js";
import {addressOf, count} from "./parts/widgets.js";

const MOST = 10;

export class Search {
  /** @type {import("./cloud.js").Cloud | null} */
  cloud = null;
  /** @type {import("./find.js").Entry[]} */
  #found = [];
  #chosen = 0;
  #list = h("ul", {id: "found", role: "listbox", "aria-label": "Results"});
  #summary = h("p", {class: "quiet", role: "status"});
  #popup = h("div", {class: "found panel", hidden: true}, this.#list, this.#summary);
  input = h("input", {
    role: "combobox",
    placeholder: "Name, address, MAC or id",
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": "Search",
    "aria-controls": "found",
    "aria-expanded": "false",
  });
  element = h("search", {}, icon("search"), this.input, h("kbd", {}, "/"), this.#popup);

  constructor() {
    this.input.addEventListener("input", () => this.#look());
    this.input.addEventListener("blur", () => this.#clear());
    this.input.addEventListener("keydown", (event) => this.#press(event));
  }

  #look() {
    const query = this.input.value.trim();
    const found = this.cloud && query ? find(this.cloud, query) : [];
    this.#found = found.slice(0, MOST);
    this.#summary.textContent = found.length ? count(found.length, "result") : "Nothing matches.";
    this.#popup.hidden = !query;
    this.input.ariaExpanded = String(Boolean(query));
    this.#list.replaceChildren();
    this.#choose(0);
  }

  /** @param {number} place */
  #choose(place) {
    this.#chosen = (place + this.#found.length) % this.#found.length;
    const options = this.#found.map(({kind, label, detail, place}, i) => {
      const attributes = {id: `found-${i}`, role: "option", "aria-selected": String(i === this.#chosen)};
      const name = h("div", {}, h("b", {}, label), h("small", "quiet", place));
      const option = h("li", attributes, icon(kind), name, h("span", "quiet", detail || kind));
      // A click would come after the blur that closes the list.
      option.addEventListener("mousedown", (event) => {
        event.preventDefault();
        this.#open(i);
      });
      return option;
    });
    show(this.#list, options);
    this.input.setAttribute("aria-activedescendant", options[this.#chosen]?.id ?? "");
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.key === "ArrowDown") this.#choose(this.#chosen + 1);
    else if (event.key === "ArrowUp") this.#choose(this.#chosen - 1);
    else if (event.key === "Enter") this.#open(this.#chosen);
    else if (event.key === "Escape") this.#clear();
    else return;
    event.preventDefault();
  }

  /** @param {number} place */
  #open(place) {
    const entry = this.#found[place];
    if (!entry) return;
    location.hash = addressOf(entry.kind, entry.id);
    this.#clear();
  }

  #clear() {
    this.input.value = "";
    this.#look();
  }
}
