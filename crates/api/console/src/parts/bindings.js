// Where a port is bound.

import {h} from "../dom.js";
import {hostOf} from "../ports.js";
import {badge, code, empty, hostLink, lines, panel, table} from "./widgets.js";

/**
 * @param {import("../cloud.js").Cloud} cloud
 * @param {Port} port @param {PortDiagnosis} diagnosis @param {Binding[]} bindings
 */
export function bindingsPanel(cloud, port, diagnosis, bindings) {
  const rows = diagnosis.bindings.map((binding) => {
    const details = bindings.find(({host}) => host === binding.host)?.vif_details;
    return [
      hostLink(binding.host),
      binding.host === hostOf(port) ? "Active" : "Inactive",
      Object.values(details?.bound_drivers ?? {}).join(" → "),
      code(binding.vif_type),
      details?.connectivity?.toUpperCase(),
      binding.wired && cloud.isDead(binding.host) ? badge("stranded") : wiring(binding),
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
