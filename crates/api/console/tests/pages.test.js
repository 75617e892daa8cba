// What an administrator and a member see of the sample cloud.

import assert from "node:assert/strict";
import {after, test} from "node:test";
import {PaperAgent} from "./lab/agent.js";
import {card, go, launch, memberOf, panel, sees, visit} from "./lab/browser.js";
import {CONFIG, populate} from "./lab/sample.js";
import {Server} from "./lab/server.js";

const [browser, server] = await Promise.all([launch(), Server.create(CONFIG)]);
after(() => Promise.all([browser.close(), server.remove()]));
const {agents, ports, web, data, edge, floatingIp} = await populate(server);

const wire = (page, look, from, to) => page.locator(`path.${look}[data-from="${from}"][data-to="${to}"]`);
const focusedText = (page) => page.evaluate(() => document.activeElement.textContent);

test("the topology joins networks, routers, ports and hosts", async (t) => {
  const page = await visit(t, browser, server);
  await sees(card(page, "mobile-core"), "flavor 5g");
  await sees(card(page, "web"), "10.0.1.0/24", "vxlan", "web-1");
  await sees(page.locator(".legend"), "1 binding failed", "1 down", "1 migrating", "65 active");
  assert.equal(await wire(page, "link", edge.id, web.id).count(), 1);
  assert.equal(await wire(page, "to-host", data.id, "host compute-3").count(), 1);
  assert.equal(await wire(page, "to-host", web.id, "host compute-3").count(), 0);

  await page.getByRole("link", {name: "db-1"}).hover();
  assert.deepEqual(await page.locator(".card.lit b").allTextContents(), ["compute-3"]);

  await page.getByLabel("Filter the topology").fill("cell-40");
  const names = ["public", "mobile-core", "radio", "compute-3", "compute-4"];
  assert.deepEqual(await page.locator(".card b").allTextContents(), names);
});

test("the topology follows the cloud, and keeps the focus", async (t) => {
  const page = await visit(t, browser, server);
  await card(page, "data").getByRole("link").first().focus();
  const [added] = await server.guests(data, {"db-3": "compute-3"});
  await sees(page.locator(".chip.down"), "db-3");
  await agents[2].report({[ports["app-7"].id]: "its tap is missing"});
  await sees(page.locator(".chip.active"), "db-3");
  await server.call("DELETE", `ports/${added.id}`);
  await page.getByText("db-3").waitFor({state: "detached"});
  assert.match(await focusedText(page), /^data/);
});

test("a port's page has its migration, bindings, diagnosis and history", async (t) => {
  const page = await visit(t, browser, server, `#/port/${ports["web-2"].id}`);
  await sees(panel(page, "Live migration"), "From compute-2 to compute-1");
  const done = () => page.locator(".stages .done").allTextContents();
  assert.deepEqual(await done(), ["Destination bound", "Destination wired", "Migration started"]);
  await sees(panel(page, "Bindings").getByRole("row"), /compute-1InactivelinuxbridgetapL2Wired/);
  await sees(panel(page, "History"), "Created by admin", "req-", "compute-1");
  await sees(panel(page, "Security groups"), "IPv4 TCP 443");

  await go(page, `#/port/${ports["app-7"].id}`);
  await sees(panel(page, "Diagnosis"), "its tap is missing");
  await go(page, `#/port/${ports.backup.id}`);
  await sees(panel(page, "Bindings"), "Refused", "linuxbridge: ");
});

test("routers, networks and hosts have pages", async (t) => {
  const page = await visit(t, browser, server);
  await page.getByRole("link", {name: "mobile-core"}).click();
  await sees(panel(page, "Details"), "Flavor5g", "Provider5g", "Gatewaypublic");
  await card(page, "radio").getByRole("link").first().click();
  await sees(panel(page, "Subnets"), "10.8.0.1");
  await card(page, "compute-4").getByRole("link").click();
  await sees(panel(page, "Agents"), "Linux bridge agent", "Alive");
  await sees(page.getByRole("region", {name: "Ports"}), "cell-2");
  for (const [fragment, text] of [
    ["#/port/%", "does not exist"],
    ["#/network/x", "does not exist"],
    ["#/constructor", "no such page"],
  ]) {
    await go(page, fragment);
    await sees(page.locator("main"), text);
  }
});

test("a trace is drawn up to where the packet stops", async (t) => {
  const page = await visit(t, browser, server, `#/port/${ports["web-1"].id}`);
  await page.getByRole("link", {name: "Trace from here"}).click();
  await page.getByLabel("To", {exact: true}).fill("db-1");
  assert.equal(await page.getByLabel("From").inputValue(), "web-1");
  await page.keyboard.press("Enter");
  await sees(page.locator(".verdict"), "Delivered");
  assert.equal(await wire(page, "crossed", web.id, edge.id).count(), 1);
  assert.equal(await wire(page, "crossed", edge.id, data.id).count(), 1);
  await page.getByRole("button", {name: "Reply"}).click();
  assert.equal(await wire(page, "crossed", data.id, edge.id).count(), 1);

  await page.getByLabel("Port", {exact: true}).fill("5432");
  await page.keyboard.press("Enter");
  await sees(page.locator(".verdict"), "The request is dropped");
  await sees(page.locator(".board .stops"), "db-1");

  await go(page, `#/trace?from=198.51.100.7&to=${floatingIp}&protocol=tcp&port=443`);
  await sees(page.locator(".verdict"), "Delivered");
  assert.equal(await page.locator('path.crossed[data-from="outside"]').count(), 1);

  await page.getByLabel("From").fill("nobody");
  await page.keyboard.press("Enter");
  await sees(page.getByRole("alert"), "nobody");
});

test("a member sees their own project, without the operator's parts", async (t) => {
  const page = await visit(t, browser, server, "", memberOf("shop"));
  await sees(card(page, "web"), "web-1");
  assert.doesNotMatch(await page.content(), /radio|mobile|compute-|vxlan|Health/);
  await page.getByRole("link", {name: "web-1"}).click();
  await sees(panel(page, "Details"), floatingIp);
  assert.deepEqual(await page.locator("h2").allTextContents(), ["Security groups", "Details"]);
  await go(page, `#/port/${ports["cell-1"].id}`);
  await sees(page.locator("main"), "you may not see it");
  await go(page, `#/trace?from=web-1&to=db-1&protocol=tcp&port=443`);
  await sees(page.locator(".verdict"), "Delivered");
});

test("the keyboard alone reaches a port, by search and across the topology", async (t) => {
  const page = await visit(t, browser, server);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await card(page, "web").waitFor();
  await press("Tab", "Enter");
  while (!(await focusedText(page)).startsWith("shop-edge")) await press("Tab");
  await press("ArrowRight");
  assert.match(await focusedText(page), /^(data|backup)/);
  await card(page, "web").getByRole("link").first().focus();
  await press("ArrowDown", "ArrowRight", "Enter");
  await sees(page.locator("h1"), "web-1");

  for (const [query, keys, name] of [
    [ports["db-2"].mac_address.toUpperCase(), [], "db-2"],
    [floatingIp, [], "web-1"],
    [`tap${ports["app-3"].id.slice(0, 11)}`, [], "app-3"],
    ["db-", ["ArrowDown", "ArrowUp"], "db-1"],
  ]) {
    await press("/");
    await page.keyboard.type(query);
    await press(...keys, "Enter");
    await sees(page.locator("h1"), name);
  }
});

test("it follows the system's light or dark, and remembers the user's", async (t) => {
  const page = await visit(t, browser, server, "", {colorScheme: "dark"});
  const isDark = async () => {
    await card(page, "web").waitFor();
    const colour = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    return Number(colour.match(/\d+/)[0]) < 128;
  };
  assert.equal(await isDark(), true);
  await page.getByLabel("Switch between light and dark").click();
  await page.reload();
  assert.equal(await isDark(), false);
});

test("names with markup stay text", async (t) => {
  const name = `<img src=x class="planted">"'/#?%`;
  const network = await server.network(name, "10.9.0.0/24");
  const router = await server.router(name, [network]);
  const [port] = await server.guests(network, {[name]: name});
  const page = await visit(t, browser, server);
  const trace = new URLSearchParams({from: name, to: "10.9.0.1", protocol: "icmp"});
  const fragments = ["topology", "ports", `network/${network.id}`, `router/${router.id}`, `port/${port.id}`];
  for (const fragment of [...fragments, `host/${encodeURIComponent(name)}`, `trace?${trace}`]) {
    await go(page, `#/${fragment}`);
    await sees(page.locator("main"), name);
    assert.equal(await page.locator(".planted").count(), 0);
  }
  await page.getByRole("combobox", {name: "Search"}).fill("planted");
  await sees(page.getByRole("option"), name);
});

test("health names a dead agent and an absent driver, and an outage shows", async (t) => {
  const frail = await Server.create(`${CONFIG}\n[DEFAULT]\nagent_down_time = 1`);
  t.after(() => frail.remove());
  await PaperAgent.register(frail, "compute-7", "192.0.2.7");
  const page = await visit(t, browser, frail, "#/health");
  await sees(panel(page, "External drivers"), "5gNot connected");
  await sees(panel(page, "Agents"), "compute-7Linux bridge agentDead");
  await sees(panel(page, "Diagnosis"), "5g");

  await frail.stop();
  await sees(page.getByRole("alert"), "The server does not answer.");
  await frail.start();
  await sees(page.locator(".liveness"), "Live");
});
