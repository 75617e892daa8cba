// Asks which packet to trace. The answer goes into the address, so a trace can be shared as a link.

import {h, show} from "../dom.js";
import {find} from "../find.js";
import {isGuest, labelOf} from "../ports.js";
import {field} from "./widgets.js";

/** @typedef {import("../cloud.js").Cloud} Cloud */

const MOST_SUGGESTIONS = 8;

/** Addresses that are set aside for documents, and so stand for any machine outside. */
const OUTSIDE = {"Outside, IPv4": "198.51.100.1", "Outside, IPv6": "2001:db8:ffff::1"};

/** @param {URLSearchParams} query @param {() => void} onChange Called when it no longer asks what the query does. */
export function traceForm(query, onChange) {
  /** @type {Cloud | null} */
  let known = null;
  const suggestions = h("datalist", {id: "ends"}, outside());
  const [from, to] = ["from", "to"].map((name) => {
    const attributes = {name, value: query.get(name), required: true, list: "ends", autocomplete: "off"};
    const input = h("input", {...attributes, placeholder: "A port, an IP address, or outside"});
    input.addEventListener("input", () => known && show(suggestions, suggest(known, input.value), outside()));
    return input;
  });
  // A link may leave the protocol out, and the server then goes by whether it has a port.
  const isAsked = query.get("from") && query.get("to");
  const asked = query.get("protocol") ?? (isAsked && !query.get("port") ? "icmp" : "tcp");
  const option = (/** @type {string} */ name) =>
    h("option", {value: name, selected: name === asked}, name.toUpperCase());
  const protocol = h("select", {name: "protocol"}, [...new Set(["tcp", "udp", "icmp", asked])].map(option));
  const number = {type: "number", min: 1, max: 65535, required: true};
  const port = h("input", {name: "port", value: query.get("port") ?? 443, ...number});
  const followProtocol = () => (port.disabled = protocol.value === "icmp");
  protocol.addEventListener("change", followProtocol);
  followProtocol();

  const fields = [field("From", from), field("To", to), field("Protocol", protocol), field("Port", port)];
  const source =
    query.get("source") && field("Source", h("input", {name: "source", value: query.get("source")}));
  const element = h("form", "panel trace-form", fields, source, h("button", "primary", "Trace"), suggestions);
  const question = () => {
    const values = [...new FormData(element)].map(([name, value]) => [name, String(value).trim()]);
    return String(new URLSearchParams(values.filter(([, value]) => value)));
  };
  let answered = question();
  const isChanged = () => question() !== answered;
  element.addEventListener("input", () => isAsked && isChanged() && onChange());
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    for (const [input, other] of [
      [from, to],
      [to, from],
    ]) {
      if (input.value.trim().toLowerCase() !== "outside") continue;
      input.value = OUTSIDE[other.value.includes(":") ? "Outside, IPv6" : "Outside, IPv4"];
    }
    answered = question();
    location.hash = `#/trace?${answered}`;
  });

  /** @param {Cloud} cloud */
  const update = (cloud) => {
    if (!known) {
      for (const input of [from, to]) input.value = handleOf(cloud, input.value);
      [from, to].find((input) => !input.value)?.focus();
      answered = question();
    }
    known = cloud;
  };
  return {element, update, isChanged};
}

const outside = () => Object.entries(OUTSIDE).map(([name, address]) => new Option(name, address));

/** @param {Cloud} cloud @param {string} text */
function suggest(cloud, text) {
  const ports = find(cloud, text).flatMap((entry) => cloud.ports.get(entry.id) ?? []);
  return ports
    .filter(isGuest)
    .slice(0, MOST_SUGGESTIONS)
    .map(
      (port) =>
        new Option(`${labelOf(port)} ${port.fixed_ips[0]?.ip_address ?? ""}`, handleOf(cloud, port.id)),
    );
}

/** A port's name in place of its id, if no other port has that name. @param {Cloud} cloud @param {string} id */
function handleOf(cloud, id) {
  const name = cloud.ports.get(id)?.name;
  const isPlain = name && name === name.trim() && !/^[\d.]+$|:/.test(name);
  return isPlain && [...cloud.ports.values()].filter((port) => port.name === name).length === 1 ? name : id;
}
