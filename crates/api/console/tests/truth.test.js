// Where the console could mislead: what is down, old, or only just made.

import assert from "node:assert/strict";
import {after, test} from "node:test";
import {PaperAgent} from "./lab/agent.js";
import {card, go, launch, memberOf, panel, sees, visit} from "./lab/browser.js";
import {CONFIG, populate} from "./lab/sample.js";
import {Server} from "./lab/server.js";

const [browser, server] = await Promise.all([launch(), Server.create(CONFIG)]);
after(() => Promise.all([browser.close(), server.remove()]));
const {agents, ports, web, data, edge} = await populate(server);

test("a router whose driver is absent is down, and only an administrator sees why", async (t) => {
  const page = await visit(t, browser, server);
  await sees(card(page, "mobile-core"), "Down");
  assert.doesNotMatch(await card(page, "shop-edge").innerText(), /Down/);
  await page.getByRole("link", {name: "mobile-core"}).click();
  await sees(panel(page, "Why it is down"), "driver of its flavor is not connected");
  await go(page, "#/health");
  await sees(page.locator(".findings .error"), "mobile-core");
  await sees(panel(page, "This server"), "Store format2", /Release\d/);

  const member = await visit(t, browser, server, "", memberOf("mobile"));
  await member.getByRole("link", {name: "mobile-core"}).click();
  await sees(panel(member, "Why it is down"), "An administrator can see why");
  const stranger = await fetch(`${server.url}/v2.0/baryon/outages`, {
    headers: memberOf("shop").extraHTTPHeaders,
  });
  assert.deepEqual(await stranger.json(), {outages: []});
});

test("an empty cloud gives the next step, and a router whose hosts have died is down", async (t) => {
  const frail = await Server.create(`${CONFIG}\n[DEFAULT]\nagent_down_time = 4`);
  t.after(() => frail.remove());
  const page = await visit(t, browser, frail);
  await sees(panel(page, "Next steps"), "baryon agent", "openstack network create");

  const network = await frail.network("lonely", "10.0.0.0/24");
  await PaperAgent.register(frail, "network-node-17", "192.0.2.7");
  const router = await frail.router("orphan", [network]);
  await go(page, `#/router/${router.id}`);
  await sees(panel(page, "Why it is down"), "has a dead agent: network-node-17");
  await sees(panel(page, "Details"), "network-node-17 Dead");
  await go(page, "#/topology");
  const name = card(page, "network-node-17").locator("b");
  assert.ok(await name.evaluate((it) => it.scrollWidth <= it.clientWidth), "its name is cut off");
});

test("a server that hangs makes the page stale, and a new page says why it is empty", async (t) => {
  const page = await visit(t, browser, server);
  await sees(page.locator(".liveness"), "Live");
  const resume = server.pause();
  t.after(resume);
  await go(page, `#/port/${ports["web-1"].id}`);
  await sees(page.locator("main"), "Waiting for the server");
  await sees(page.locator(".liveness"), "Stale");
  resume();
  await sees(page.locator(".liveness"), "Live");
  await sees(page.locator("h1"), "web-1");
});

test("a trace's result follows its form and the cloud", async (t) => {
  const [target] = await server.guests(
    data,
    {brief: "compute-3"},
    {security_groups: ports["db-1"].security_groups},
  );
  await agents[2].report();
  const page = await visit(t, browser, server, "#/trace?from=web-1&to=brief");
  await sees(page.locator(".verdict"), "dropped");
  assert.equal(await page.getByLabel("Protocol").inputValue(), "icmp");
  await page.getByLabel("Protocol").selectOption("tcp");
  await sees(page.locator("main"), "The form has changed");
  assert.equal(await page.locator(".verdict").count(), 0);
  await page.getByRole("button", {name: "Trace"}).click();
  await sees(page.locator(".verdict"), "Delivered");

  await server.call("DELETE", `ports/${target.id}`);
  await sees(page.getByRole("alert"), "brief");
  assert.equal(await page.locator(".verdict").count(), 0);

  await page.getByLabel("From").fill("outside");
  await page.getByLabel("To", {exact: true}).fill("web-1");
  await page.keyboard.press("Enter");
  await sees(page.locator(".verdict"), "Delivered");
  await sees(page.locator(".steps"), "A machine outside");
});

test("a migration shows from its first binding to its end, and hides no trouble", async (t) => {
  const port = ports["db-2"];
  const path = `ports/${port.id}/bindings`;
  await server.call("POST", path, {binding: {host: "compute-3"}});
  const page = await visit(t, browser, server, `#/port/${port.id}`);
  await sees(panel(page, "Live migration"), "From compute-2 to compute-3");
  await server.update("port", port, {"binding:profile": {migrating_to: "compute-3"}});
  await agents[1].report({[port.id]: "its tap is missing"});
  await sees(page.locator(".heading .badge"), "Down", "Migrating");
  await server.call("PUT", `${path}/compute-3/activate`);
  await server.call("DELETE", `${path}/compute-2`);
  await sees(panel(page, "Last migration"), "From compute-2 to compute-3. Completed");
  assert.doesNotMatch(await panel(page, "History").innerText(), /[{}"]|generation/);
  assert.equal(await page.locator(".history ul:empty").count(), 0);
});

test("search leads to the guest behind a floating IP or a forwarding, and says where it is", async (t) => {
  const outside = {floating_network_id: edge.external_gateway_info.network_id, project_id: "shop"};
  const whole = await server.create("floatingip", {...outside, port_id: ports["app-1"].id});
  const shared = await server.create("floatingip", outside);
  const {id: internal_port_id, fixed_ips} = ports["app-2"];
  const inside = {internal_port_id, internal_ip_address: fixed_ips[0].ip_address, internal_port: 22};
  await server.call("POST", `floatingips/${shared.id}/port_forwardings`, {
    port_forwarding: {...inside, protocol: "tcp", external_port: 2222},
  });
  const page = await visit(t, browser, server);
  await card(page, "web").waitFor();
  for (const [query, name] of [
    [whole.floating_ip_address, "app-1"],
    [`${shared.floating_ip_address}:2222`, "app-2"],
  ]) {
    await page.getByRole("combobox", {name: "Search"}).fill(query);
    assert.match(
      await page.getByRole("option").first().textContent(),
      new RegExp(`^${name}app · project shop`),
    );
  }
});

test("trunks and address scopes show in the topology and the search", async (t) => {
  const scope = await server.call("POST", "address-scopes", {address_scope: {name: "campus", ip_version: 4}});
  const pool = await server.create("subnetpool", {
    name: "campus",
    prefixes: ["172.16.0.0/16"],
    address_scope_id: scope.id,
  });
  const network = await server.create("network", {name: "lab"});
  await server.create("subnet", {
    network_id: network.id,
    subnetpool_id: pool.id,
    prefixlen: 24,
    ip_version: 4,
  });
  const [parent, child] = await server.guests(
    network,
    {parent: "", child: ""},
    {device_id: "", device_owner: ""},
  );
  const sub_ports = [{port_id: child.id, segmentation_type: "vlan", segmentation_id: 7}];
  await server.create("trunk", {name: "uplink", port_id: parent.id, sub_ports});
  const page = await visit(t, browser, server);
  await sees(card(page, "lab"), "scope campus", "parent · trunk uplink", "child · VLAN 7 of trunk uplink");
  await page.getByRole("combobox", {name: "Search"}).fill("uplink");
  assert.deepEqual(await page.getByRole("option").locator("b").allTextContents(), ["child", "parent"]);
});

test("a record that was just made opens, and Back keeps the filter", async (t) => {
  const page = await visit(t, browser, server, "#/ports");
  await page.getByLabel("Filter the ports").fill("web-3");
  const network = await server.network("fresh", "10.7.0.0/24");
  await go(page, `#/network/${network.id}`);
  await sees(page.locator("main"), /fresh|Loading|does not exist/);
  assert.doesNotMatch(await page.locator("main").innerText(), /does not exist/);
  await sees(page.locator("h1"), "fresh");
  await page.goBack();
  await sees(page.locator(".toolbar"), /1 port/);
  assert.equal(await page.getByLabel("Filter the ports").inputValue(), "web-3");
});

test("no page is wider than a phone", async (t) => {
  const page = await visit(t, browser, server, "", {viewport: {width: 360, height: 700}});
  await card(page, "web").waitFor();
  for (const [fragment, text] of [
    ["ports", "backup"],
    [`port/${ports["web-2"].id}`, "Bindings"],
    [`network/${web.id}`, "Subnets"],
    [`router/${edge.id}`, "Routes"],
    ["host/compute-1", "Settings"],
    ["health", "Store format"],
    ["trace?from=web-1&to=db-1&port=443", "Delivered"],
    ["topology", "shop-edge"],
  ]) {
    await go(page, `#/${fragment}`);
    await sees(page.locator("main"), text);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, fragment);
  }
});
