// Where a port is bound, and how far its migration has come.

import {h} from "../dom.js";
import {hostOf} from "../ports.js";
import {icon} from "./icons.js";
import {badge, code, empty, hostLink, lines, panel, table} from "./widgets.js";

/** @param {Port} port @param {PortDiagnosis} diagnosis @param {Binding[]} bindings */
export function bindingsPanel(port, diagnosis, bindings) {
  const rows = diagnosis.bindings.map((binding) => {
    const details = bindings.find(({host}) => host === binding.host)?.vif_details;
    return [
      hostLink(binding.host),
      binding.host === hostOf(port) ? "Active" : "Inactive",
      Object.values(details?.bound_drivers ?? {}).join(" → "),
      code(binding.vif_type),
      details?.connectivity?.toUpperCase(),
      wiring(binding),
    ];
  });
  const columns = ["Host", "Role", "Driver", "VIF", "Carries", "Wiring"];
  return panel("Bindings", rows.length ? table(columns, rows) : empty("The port is on no host."));
}

/** @param {BindingDiagnosis} binding */
function wiring({wired, reason, waiting_for, refusals, vif_type}) {
  if (wired) return badge("active", "Wired");
  if (waiting_for) return badge("down", `Waiting for ${waiting_for}`);
  if (vif_type !== "binding_failed") return [badge("down", "Not wired"), reason && h("div", "quiet", reason)];
  const reasons = refusals.map((refusal) => `${refusal.driver}: ${refusal.reason}`);
  return [badge("failed", "Refused"), h("div", "quiet", lines(reasons))];
}

/** @param {Port} port @param {PortDiagnosis} diagnosis */
export function migrationPanel(port, {migration, bindings}) {
  if (!migration) return null;
  const {from, to} = migration;
  const stages = {
    "Destination bound": true,
    "Destination wired": bindings.some(({host, wired}) => host === to && wired),
    "Destination activated": hostOf(port) === to,
    "Source released": false,
  };
  const items = Object.entries(stages).map(([name, isDone]) => {
    const mark = h("span", {role: "img", "aria-label": isDone ? "done" : "to come"});
    mark.append(icon(isDone ? "ok" : "pending"));
    return h("li", {class: isDone && "done"}, mark, name);
  });
  const route = h("p", {}, "From ", hostLink(from), " to ", hostLink(to));
  return panel("Live migration", route, h("ol", "stages", items));
}
