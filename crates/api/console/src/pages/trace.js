// Follows a packet and its reply, in words and on the topology.

import {button, h, show} from "../dom.js";
import {adviceOf} from "../parts/findings.js";
import {icon} from "../parts/icons.js";
import {traceForm} from "../parts/trace-form.js";
import {empty} from "../parts/widgets.js";
import {around} from "../topology/layout.js";
import {TopologyMap} from "../topology/map.js";
import {visitsOf} from "../topology/path.js";

/** @typedef {import("../cloud.js").Cloud} Cloud */
/** @typedef {"request" | "reply"} Leg */
/** @typedef {{cloud: Cloud, trace: Trace, leg?: Leg}} Shown */

/** A path among more networks and routers than this is drawn without its neighbours. */
const MOST_AROUND = 12;

const ASK_AGAIN = "The form has changed. Press Trace to follow that packet.";

/** @param {import("./index.js").Address} address @returns {import("./index.js").Page} */
export function tracePage({api, query}) {
  const [form, map] = [traceForm(query, () => withdraw(ASK_AGAIN)), new TopologyMap()];
  const [verdict, steps] = [h("div", {role: "status"}), h("section", "panel")];
  const result = h("div", {class: "columns trace", hidden: true}, map.element, steps);
  /** @type {Shown | null} */
  let shown = null;

  /** A result that is no longer true must not stay. @param {string} reason */
  const withdraw = (reason) => {
    [shown, result.hidden] = [null, true];
    show(verdict, reason && empty(reason));
  };

  /** @param {Shown} state */
  const draw = (state) => {
    const {cloud, trace, leg = failingLeg(trace) ?? "request"} = (shown = state);
    const choose = (/** @type {Leg} */ leg) => shown && draw({...shown, leg});
    result.hidden = false;
    show(verdict, verdictOf(trace));
    show(steps, legSwitch(trace, leg, choose), h("ol", "steps", trace[leg].map(stepItem)));
    map.draw({cloud, scope: scopeOf(cloud, trace), visits: visitsOf(cloud, trace[leg])});
  };
  return {
    title: "Trace",
    element: h("div", "page", h("h1", "unseen", "Trace"), form.element, verdict, result),
    async update(cloud) {
      form.update(cloud);
      if (!query.get("from") || !query.get("to")) {
        return show(verdict, empty("Name both ends, to see what a packet between them would meet."));
      }
      const {trace} = await api.get("baryon/trace", [...query]).catch((error) => {
        withdraw("");
        throw error;
      });
      if (form.isChanged()) return withdraw(ASK_AGAIN);
      const isSame = cloud === shown?.cloud && JSON.stringify(trace) === JSON.stringify(shown.trace);
      if (!isSame) draw({cloud, trace, leg: trace.reply.length ? shown?.leg : undefined});
    },
  };
}

/** @param {Trace} trace */
function failingLeg(trace) {
  return /** @type {Leg[]} */ (["request", "reply"]).find((leg) => trace[leg].some((step) => step.stops));
}

/** @param {Cloud} cloud @param {Trace} trace */
function scopeOf(cloud, {request, reply}) {
  const cards = visitsOf(cloud, [...request, ...reply]).map((visit) => visit.card);
  const wide = around(cloud, cards);
  if (wide.size <= MOST_AROUND) return wide;
  const routers = cards.flatMap((id) => cloud.routers.get(id) ?? []);
  return new Set([...cards, ...routers.flatMap((router) => cloud.gatewaysOf(router).map(({id}) => id))]);
}

/** @param {Trace} trace */
function verdictOf(trace) {
  const leg = failingLeg(trace);
  const stop = leg && trace[leg].find((step) => step.stops);
  const level = trace.verdict === "dropped" ? "error" : "ok";
  const {title, text} = {
    delivered: {title: "Delivered", text: `It arrives from ${trace.seen_as}, and nothing stops the reply.`},
    left: {title: "Passed on", text: "Nothing stops the packet as far as it can be followed."},
    dropped: {title: `The ${leg ?? "request"} is dropped`, text: stop?.text},
  }[trace.verdict];
  const words = h("div", {}, h("b", {}, title), h("p", {}, text), adviceOf(stop?.advice ?? null));
  return h("div", `verdict ${level}`, icon(level), words);
}

/** @param {Trace} trace @param {Leg} chosen @param {(leg: Leg) => void} choose */
function legSwitch(trace, chosen, choose) {
  const option = (/** @type {Leg} */ leg, /** @type {string} */ name) => {
    const attributes = {name: leg, "aria-pressed": String(leg === chosen), disabled: !trace[leg].length};
    return button(attributes, () => choose(leg), name);
  };
  return h("div", "switch", option("request", "Request"), option("reply", "Reply"));
}

/** @param {Step} step @param {number} place */
function stepItem({kind, text, stops}, place) {
  return h(
    "li",
    {class: stops && "stops"},
    h("span", "number", String(place + 1)),
    icon(kind),
    h("p", {}, text),
  );
}
