// The topology: cards on a grid, with wires behind them and perhaps a packet's path on top.

import {all, button, h, keepingFocus, show, svg} from "../dom.js";
import {count, empty} from "../parts/widgets.js";
import {hostOf, isGuest} from "../ports.js";
import {hostCard, hostNode, hostTrouble, networkCard, outsideCard, routerCard} from "./cards.js";
import {moveFocus} from "./keys.js";
import {OUTSIDE, layOut} from "./layout.js";
import {crossings} from "./path.js";
import {curve, link} from "./wires.js";

/** @typedef {import("../cloud.js").Cloud} Cloud */
/** @typedef {import("./layout.js").Layout} Layout */
/** @typedef {import("./path.js").Visit} Visit */
/**
 * @typedef {object} View
 * @property {Cloud} cloud
 * @property {Set<string> | null} scope The networks and routers to draw, or null for all.
 * @property {string[]} [marked] What stands out.
 * @property {Visit[]} [visits] A packet's path.
 * @property {boolean} [withHosts]
 */

const ROWS_AT_A_TIME = 30;
const HOSTS_PER_ROW = 2;

/** A card that spans more rows sits at their top, where it is seen without scrolling. */
const MOST_ROWS_CENTRED = 6;

/** More wires to hosts are a thicket, and show only for the card under the pointer or the focus. */
const MOST_HOST_WIRES = 40;

export class TopologyMap {
  /** @type {View | null} */
  #view = null;
  #mostRows = ROWS_AT_A_TIME;
  /** @type {string[][]} */
  #wires = [];
  /** @type {string[][]} */
  #hostWires = [];
  /** @type {Map<string, HTMLElement>} */
  #nodes = new Map();
  /** @type {(ends: string[]) => boolean} */
  #isLit = () => false;
  /** @type {Element | null} */
  #lit = null;
  #drawing = svg("svg", {class: "wires", "aria-hidden": "true"});
  #board = h("div", "board");
  #more = h("div", "more");
  element = h("section", {class: "topology", "aria-label": "Topology"}, this.#board, this.#more);

  constructor() {
    new ResizeObserver(() => this.#drawWires()).observe(this.#board);
    this.#board.addEventListener("keydown", (event) => moveFocus(this.#board, event));
    for (const type of ["pointerover", "focusin"]) {
      this.#board.addEventListener(type, (event) => this.#light(event.target));
    }
    for (const type of ["pointerleave", "focusout"])
      this.#board.addEventListener(type, () => this.#light(null));
  }

  /** @param {View} view */
  draw(view) {
    this.#view = view;
    const {cloud, visits = []} = view;
    const layout = layOut(cloud, view.scope, this.#mostRows);
    const marked = new Set([...(view.marked ?? []), ...visits.map((visit) => visit.node)]);
    const cards = layout.cells.map((cell) => {
      const card =
        cell.column === "router" ? routerCard(cloud, cell.record) : networkCard(cloud, cell.record, marked);
      return onGrid(card, cell.column, cell);
    });
    const lastExternal = layout.cells.findLast((cell) => cell.column === "external");
    if (lastExternal || visits.some((visit) => visit.node === OUTSIDE)) {
      const rows = lastExternal ? lastExternal.row + lastExternal.rows : 1;
      cards.unshift(onGrid(outsideCard(), "outside", {row: 0, rows}));
    }
    this.#wires = layout.wires;
    this.#hostWires = view.withHosts ? wiresToHosts(cloud, layout) : [];
    if (view.withHosts && cloud.hosts.size) cards.push(this.#hostColumn(view, layout));

    const content = layout.cells.length ? [this.#drawing, ...cards] : [empty("There is no network to show.")];
    this.#board.classList.toggle("with-hosts", Boolean(view.withHosts && cloud.hosts.size));
    this.#board.classList.toggle("traced", visits.length > 0);
    keepingFocus(this.#board, () => this.#board.replaceChildren(...content));
    this.#nodes = new Map(all(this.#board, "[data-node]").map((node) => [node.dataset.node ?? "", node]));
    for (const id of marked) this.#nodes.get(id)?.classList.add("marked");
    this.#number(visits);
    this.#drawWires();
    const more = button({name: "more"}, () => this.#showMore(), "Show more");
    show(this.#more, layout.leftOut > 0 && [`${layout.leftOut} more networks and routers`, more]);
  }

  #showMore() {
    this.#mostRows += ROWS_AT_A_TIME;
    if (this.#view) this.draw(this.#view);
  }

  /** @param {View} view @param {Layout} layout */
  #hostColumn({cloud, scope}, {rows}) {
    const wired = new Set(this.#hostWires.map(([, host]) => host));
    const hosts = [...cloud.hosts.values()].filter((host) => !scope || wired.has(hostNode(host.name)));
    const most = Math.max(rows * HOSTS_PER_ROW, 10);
    if (hosts.length > most) hosts.sort((a, b) => Number(!hostTrouble(a)) - Number(!hostTrouble(b)));
    const rest = hosts.length > most && h("small", "quiet", `and ${count(hosts.length - most, "more host")}`);
    return onGrid(h("div", "hosts", hosts.slice(0, most).map(hostCard), rest), "hosts", {row: 0, rows});
  }

  /** @param {Visit[]} visits */
  #number(visits) {
    for (const [id, here] of Map.groupBy(visits, (visit) => visit.node)) {
      const stops = here.some((visit) => visit.stops);
      const numbers = here.map((visit) => visit.number).join(", ");
      this.#nodes.get(here[0].card)?.classList.add("passed");
      this.#nodes.get(id)?.classList.toggle("stops", stops);
      this.#nodes.get(id)?.append(h("span", "number", stops ? `${numbers} ✕` : numbers));
    }
  }

  #drawWires() {
    /** @param {string[][]} wires @param {typeof link} shape @param {string} look */
    const paths = (wires, shape, look) =>
      wires.flatMap((ends) => {
        const [from, to] = ends.map((id) => this.#nodes.get(id));
        if (!from || !to) return [];
        return svg("path", {
          class: look,
          d: shape(this.#board, from, to),
          "data-from": ends[0],
          "data-to": ends[1],
        });
      });
    const crossed = crossings(this.#view?.visits ?? [], this.#wires);
    for (const id of crossed.flat()) this.#nodes.get(id)?.classList.add("passed");
    const isThicket = this.#hostWires.length > MOST_HOST_WIRES;
    this.#drawing.replaceChildren(
      ...paths(isThicket ? [] : this.#hostWires, curve, "to-host"),
      ...paths(this.#wires, link, "link"),
      ...paths(crossed, link, "crossed"),
      ...paths(crossed, link, "packets"),
      ...paths(this.#wires.filter(this.#isLit), link, "lit"),
      ...paths(this.#hostWires.filter(this.#isLit), curve, "lit to-host"),
    );
  }

  /** Shows what the node under the pointer or the focus is joined to. @param {EventTarget | null} target */
  #light(target) {
    const node = target instanceof Element ? target.closest("[data-node]") : null;
    if (node === this.#lit) return;
    this.#lit = node;
    const [id, host] = ["data-node", "data-host"].map((name) => node?.getAttribute(name));
    const network = node?.closest(".card")?.getAttribute("data-node");
    this.#isLit = ([from, to]) => from === id || to === id || (from === network && to === host);
    for (const [other, element] of this.#nodes) {
      element.classList.toggle("lit", other === host || (Boolean(id) && element.dataset.host === id));
    }
    this.#drawWires();
  }
}

/** @param {HTMLElement} element @param {string} column @param {import("./layout.js").Span} span */
function onGrid(element, column, {row, rows}) {
  Object.assign(element.style, {gridColumn: column, gridRow: `${row + 1} / span ${rows}`});
  Object.assign(element.dataset, {first: row, last: row + rows - 1});
  element.classList.toggle("at-top", rows > MOST_ROWS_CENTRED);
  return element;
}

/** @param {Cloud} cloud @param {Layout} layout */
function wiresToHosts(cloud, {cells}) {
  return cells
    .filter((cell) => cell.column !== "router")
    .flatMap(({record: {id}}) => {
      const hosts = new Set(cloud.portsOn(id).filter(isGuest).map(hostOf).filter(Boolean));
      return [...hosts].map((host) => [id, hostNode(host)]);
    });
}
