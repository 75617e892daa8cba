// The whole cloud's diagnosis, its agents and its external drivers.

import {h, show} from "../dom.js";
import {agentTable} from "../parts/agents.js";
import {conversionPanel} from "../parts/conversion.js";
import {findingList} from "../parts/findings.js";
import {badge, empty, facts, panel, table, time} from "../parts/widgets.js";

/** The diagnosis calls other services, so it is not asked for at every refresh. */
const DIAGNOSIS_LIFE_MS = 15_000;

/** @param {import("./index.js").Address} address @returns {import("./index.js").Page} */
export function healthPage({api}) {
  const [findings, summary, parts] = [h("div", {}, empty("Checking…")), h("div", "stack"), h("div", "stack")];
  let [diagnosedAt, diagnosed] = [-Infinity, ""];

  const diagnose = async (/** @type {import("../cloud.js").Cloud} */ cloud) => {
    const troubles = JSON.stringify([...cloud.outages.keys()]);
    if (performance.now() - diagnosedAt < DIAGNOSIS_LIFE_MS && troubles === diagnosed) return;
    /** @type {[{diagnosis: CloudDiagnosis}, {conversion: Conversion}]} */
    const [{diagnosis}, {conversion}] = await Promise.all([
      api.get("baryon/diagnosis"),
      api.get("baryon/conversion"),
    ]);
    show(findings, findingList(diagnosis.findings));
    show(summary, conversionPanel(conversion), serverPanel(diagnosis));
    [diagnosedAt, diagnosed] = [performance.now(), troubles];
  };
  const listParts = async () => {
    const [{drivers}, agents] = await Promise.all([api.get("baryon/drivers"), api.list("agents")]);
    show(parts, panel("External drivers", driverTable(drivers)), panel("Agents", agentTable(agents)));
  };
  const columns = h("div", "columns even", panel("Diagnosis", findings), h("div", "stack", summary, parts));
  return {
    title: "Health",
    element: h("div", "page", h("h1", {}, "Health"), columns),
    async update(cloud) {
      if (cloud.mayDiagnose) await Promise.all([diagnose(cloud), listParts()]);
      else show(columns, empty("The cloud's health is for its administrators."));
    },
  };
}

/** @param {CloudDiagnosis} diagnosis */
function serverPanel({servers, format, waiting_events}) {
  const rows = servers.map((it) => [it.address ?? "This one", it.leads ? "Leader" : "Follower", it.release]);
  return panel(
    "Servers",
    table(["Server", "Role", "Release"], rows),
    facts({"Store format": format, "Events waiting for Nova": String(waiting_events)}),
  );
}

/** @param {Driver[]} drivers */
function driverTable(drivers) {
  if (!drivers.length) return empty("None is configured.");
  const rows = drivers.map((driver) => [
    driver.name,
    health(driver),
    driver.reported_revision === null ? "" : `${driver.reported_revision} of ${driver.sent_revision}`,
    driver.last_report === null ? "Never" : time(new Date(driver.last_report * 1000)),
  ]);
  return table(["Driver", "State", "Revision", "Last report"], rows);
}

/** @param {Driver} driver */
function health({connected, elsewhere, behind}) {
  if (elsewhere) return badge("idle", "On another server");
  if (!connected) return badge("failed", "Not connected");
  return behind ? badge("down", "Behind") : badge("active", "Up to date");
}
