// Asks which packet to trace. The answer goes into the address, so a trace can be shared as a link.

import {h, show} from "../dom.js";
import {find} from "../find.js";
import {isGuest, labelOf} from "../ports.js";
import {field} from "./widgets.js";

/** @typedef {import("../cloud.js").Cloud} Cloud */

const MOST_SUGGESTIONS = 8;

/** @param {URLSearchParams} query */
export function traceForm(query) {
  /** @type {Cloud | null} */
  let known = null;
  const suggestions = h("datalist", {id: "ends"});
  const [from, to] = ["from", "to"].map((name) => {
    const attributes = {name, value: query.get(name), required: true, list: "ends", autocomplete: "off"};
    const input = h("input", {...attributes, placeholder: "A port, or an IP address"});
    input.addEventListener("input", () => known && show(suggestions, suggest(known, input.value)));
    return input;
  });
  const option = (/** @type {string} */ name) =>
    h("option", {value: name, selected: name === query.get("protocol")}, name.toUpperCase());
  const protocol = h("select", {name: "protocol"}, ["tcp", "udp", "icmp"].map(option));
  const number = {type: "number", min: 1, max: 65535, required: true};
  const port = h("input", {name: "port", value: query.get("port") ?? 443, ...number});
  const followProtocol = () => (port.disabled = protocol.value === "icmp");
  protocol.addEventListener("change", followProtocol);
  followProtocol();

  const fields = [field("From", from), field("To", to), field("Protocol", protocol), field("Port", port)];
  const element = h("form", "panel trace-form", fields, h("button", "primary", "Trace"), suggestions);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const values = [...new FormData(element)].map(([name, value]) => [name, String(value).trim()]);
    location.hash = `#/trace?${new URLSearchParams(values)}`;
  });

  /** @param {Cloud} cloud */
  const update = (cloud) => {
    if (!known) {
      for (const input of [from, to]) input.value = handleOf(cloud, input.value);
      [from, to].find((input) => !input.value)?.focus();
    }
    known = cloud;
  };
  return {element, update};
}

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
