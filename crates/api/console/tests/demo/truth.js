// Where the console could mislead, on the demo's cloud: real agents, guests and packets. The last tests wreck it.

import assert from "node:assert/strict";
import {after, test} from "node:test";
import {card, go, launch, memberOf, panel, sees, visit} from "../lab/browser.js";
import {
  alice,
  bob,
  controller,
  hosts,
  isOvn,
  named,
  plug,
  restartServer,
  server,
  unplug,
} from "../lab/demo.js";
import {spread} from "../lab/sample.js";

await restartServer(`[DEFAULT]
agent_down_time = 9
[service_providers]
service_provider = L3_ROUTER_NAT:5g:example.routers.5g`);
const browser = await launch();
after(() => browser.close());
const [outside, web, data] = await Promise.all(["public", "web", "data"].map((it) => named("networks", it)));
const [alicePort, bobPort] = await Promise.all(["alice", "bob"].map((it) => named("ports", it)));
const router = await named("routers", "router");

const needsOvn = {skip: !isOvn && "only OVN has this"};
const addressOf = (port) => port.fixed_ips[0].ip_address;
const ping = (guest, address) =>
  guest.sh(`for _ in $(seq 30); do busybox ping -c 1 -W 1 ${address} 2>&1 && exit; done; false`);

test("a router whose driver is absent is down, and only an administrator sees why", async (t) => {
  const profile = await server.create("service_profile", {driver: "example.routers.5g"});
  const flavor = await server.create("flavor", {name: "5g", service_type: "L3_ROUTER_NAT"});
  await server.call("POST", `flavors/${flavor.id}/service_profiles`, {service_profile: {id: profile.id}});
  const core = await server.router("mobile-core", [], {flavor_id: flavor.id, project_id: "mobile"});
  const page = await visit(t, browser, server);
  await sees(card(page, "mobile-core"), "Down");
  assert.doesNotMatch(await card(page, "router").innerText(), /Down/);
  await page.getByRole("link", {name: "mobile-core"}).click();
  await sees(panel(page, "Why it is down"), "driver of its flavor is not connected");
  await go(page, "#/health");
  await sees(page.locator(".findings .error"), "mobile-core");

  const member = await visit(t, browser, server, "", memberOf("mobile"));
  await member.getByRole("link", {name: "mobile-core"}).click();
  await sees(panel(member, "Why it is down"), "An administrator can see why");
  const stranger = await fetch(`${server.url}/v2.0/baryon/outages`, {
    headers: memberOf("shop").extraHTTPHeaders,
  });
  assert.deepEqual(await stranger.json(), {outages: []});
  await server.call("DELETE", `routers/${core.id}`);
});

test("health has each part's release, the store's format and the events that wait", async (t) => {
  const release = controller.sh(`${process.env.BARYON} --version`).split(" ")[1];
  const page = await visit(t, browser, server, "#/health");
  await sees(panel(page, "Servers"), `This oneLeader${release}`, "Store format2", "Events waiting for Nova0");
  await sees(panel(page, "Agents").getByRole("row"), new RegExp(`^host1.*Alive${release}`));
});

test("a server that hangs makes the page stale, and a new page says why it is empty", async (t) => {
  const page = await visit(t, browser, server);
  await sees(page.locator(".liveness"), "Live");
  controller.signal("STOP");
  t.after(() => controller.signal("CONT"));
  await go(page, `#/port/${alicePort.id}`);
  await sees(page.locator("main"), "Waiting for the server");
  await sees(page.locator(".liveness"), "Stale");
  controller.signal("CONT");
  await sees(page.locator(".liveness"), "Live");
  await sees(page.locator("h1"), "alice");
});

test("a trace's result follows its form and the cloud", async (t) => {
  const group = await server.create("security_group", {name: "tcp"});
  await server.create("security_group_rule", {
    security_group_id: group.id,
    direction: "ingress",
    protocol: "tcp",
  });
  const [target] = await server.guests(data, {brief: "host2"}, {security_groups: [group.id]});
  plug(bob, "eth1", hosts[1], target);
  bob.sh("ip link set eth1 up");
  const page = await visit(t, browser, server, "#/trace?from=alice&to=brief");
  await sees(page.locator(".steps"), "no ingress rule");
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
  await page.getByLabel("To", {exact: true}).fill("bob");
  await page.getByLabel("Port", {exact: true}).fill("80");
  await page.keyboard.press("Enter");
  await sees(page.locator(".verdict"), "Delivered");
  await sees(page.locator(".steps"), "A machine outside");
});

test("a migration shows from its first binding to its end, and hides no trouble", async (t) => {
  const path = `ports/${alicePort.id}/bindings`;
  await server.call("POST", path, {binding: {host: "host2"}});
  const page = await visit(t, browser, server, `#/port/${alicePort.id}`);
  const done = page.locator(".stages .done");
  await sees(panel(page, "Live migration"), "Bound on host1 and host2");
  assert.deepEqual(await done.allTextContents(), ["Destination bound"]);
  plug(alice, "eth1", hosts[1], alicePort);
  await server.update("port", alicePort, {"binding:profile": {migrating_to: "host2"}});
  await sees(done, "Destination wired", "Migration started");

  unplug(hosts[0], alicePort);
  await sees(page.locator(".heading .badge"), "Down", "Migrating");
  alice.sh(`ip link set eth1 name eth0 up; ip address add ${addressOf(alicePort)}/24 dev eth0
    ip route add default via 10.0.1.1`);
  await server.call("PUT", `${path}/host2/activate`);
  await sees(done, "Destination activated");
  await server.call("DELETE", `${path}/host1`);
  ping(alice, addressOf(bobPort));
  await sees(panel(page, "Last migration"), "From host1 to host2. Completed");
  await sees(page.locator(".heading .badge"), "Active");
  assert.doesNotMatch(await panel(page, "History").innerText(), /[{}"]|generation/);
  assert.equal(await page.locator(".history ul:empty").count(), 0);

  await server.update("port", alicePort, {"binding:host_id": "host1"});
  await sees(page.locator(".heading .badge"), "Down");
  await sees(panel(page, "Last migration"), "Completed");
  await server.update("port", alicePort, {"binding:host_id": "host2"});

  const [leg] = await server.call("GET", `ports?device_id=${router.id}&network_id=${web.id}`);
  await go(page, `#/port/${leg.id}`);
  await panel(page, "Bindings").waitFor();
  assert.equal(await panel(page, "Live migration").count(), 0);
});

test("history says who changed what, in names", async (t) => {
  const group = await server.create("security_group", {name: "audited"});
  const policy = await server.call("POST", "qos/policies", {policy: {name: "gold"}});
  const security_groups = [...bobPort.security_groups, group.id];
  await server.update("port", bobPort, {security_groups, qos_policy_id: policy.id});
  const page = await visit(t, browser, server, `#/port/${bobPort.id}`);
  await sees(page.locator(".history > li", {hasText: "Changed by admin"}).locator("ins"), "audited", "gold");
});

test("search leads to the guest behind a floating IP or a forwarding, and says where it is", async (t) => {
  const [whole] = await server.call("GET", `floatingips?port_id=${bobPort.id}`);
  const shared = await server.create("floatingip", {floating_network_id: outside.id});
  const inside = {
    internal_port_id: alicePort.id,
    internal_ip_address: addressOf(alicePort),
    internal_port: 22,
  };
  await server.call("POST", `floatingips/${shared.id}/port_forwardings`, {
    port_forwarding: {...inside, protocol: "tcp", external_port: 2222},
  });
  const page = await visit(t, browser, server);
  await card(page, "web").waitFor();
  for (const [query, name] of [
    [whole.floating_ip_address, "bob"],
    [`${shared.floating_ip_address}:2222`, "alice"],
  ]) {
    await page.getByRole("combobox", {name: "Search"}).fill(query);
    assert.match(await page.getByRole("option").first().textContent(), new RegExp(`^${name}web · project `));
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
  await server.guests(network, spread("crowd", 9, [""]), {device_id: "", device_owner: ""});
  await card(page, "lab").getByTitle("crowd-9").waitFor();
  await sees(card(page, "lab"), "parent · trunk uplink");
  await page.getByRole("combobox", {name: "Search"}).fill("uplink");
  assert.deepEqual(await page.getByRole("option").locator("b").allTextContents(), ["child", "parent"]);
});

test("each of a router's gateways shows", needsOvn, async (t) => {
  const backup = await server.network("backup", "198.51.100.0/24", {"router:external": true});
  const gateways = {router: {external_gateways: [{network_id: backup.id}]}};
  const {external_gateways} = await server.call(
    "PUT",
    `routers/${router.id}/add_external_gateways`,
    gateways,
  );
  t.after(() => server.call("PUT", `routers/${router.id}/remove_external_gateways`, gateways));
  const page = await visit(t, browser, server);
  for (const {id} of [outside, backup]) {
    await page.locator(`path.link[data-from="${router.id}"][data-to="${id}"]`).waitFor({state: "attached"});
  }
  await page
    .getByRole("combobox", {name: "Search"})
    .fill(external_gateways[1].external_fixed_ips[0].ip_address);
  await page.keyboard.press("Enter");
  await sees(panel(page, "Details"), "Gatewaypublicbackup");
  await go(page, "#/trace?from=alice&to=198.51.100.1");
  await sees(page.locator(".steps"), "leaves the cloud by network backup");
});

test("a record that was just made opens, and Back keeps the filter", async (t) => {
  const page = await visit(t, browser, server, "#/ports");
  await page.getByLabel("Filter the ports").fill("carol");
  const network = await server.network("fresh", "10.7.0.0/24");
  await go(page, `#/network/${network.id}`);
  await sees(page.locator("main"), /fresh|Loading|does not exist/);
  assert.doesNotMatch(await page.locator("main").innerText(), /does not exist/);
  await sees(page.locator("h1"), "fresh");
  await page.goBack();
  await sees(page.locator(".toolbar"), /1 port/);
  assert.equal(await page.getByLabel("Filter the ports").inputValue(), "carol");
});

test("no page is wider than a phone", async (t) => {
  const page = await visit(t, browser, server, "", {viewport: {width: 360, height: 700}});
  await card(page, "web").waitFor();
  for (const [fragment, text] of [
    ["ports", "carol"],
    [`port/${alicePort.id}`, "Bindings"],
    [`network/${web.id}`, "Subnets"],
    [`router/${router.id}`, "Routes"],
    ["host/host1", "Settings"],
    ["health", "Store format"],
    ["trace?from=alice&to=carol&port=443", "Delivered"],
    ["topology", "router"],
  ]) {
    await go(page, `#/${fragment}`);
    await sees(page.locator("main"), text);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, fragment);
  }
});

test("a router outlives one host, and is down without the other", async (t) => {
  const page = await visit(t, browser, server, `#/router/${router.id}`);
  const crash = (host) => host.sh("kill -KILL $(busybox pidof baryon ovn-controller); ip link set eth1 down");
  await sees(page.locator(".heading .badge"), "Active");
  // OVN needs a third chassis to move a gateway, so there the standby goes first.
  const {active, chassis} = await server.call("GET", `baryon/routers/${router.id}/diagnosis`);
  const [first, last] = hosts[0].name === (isOvn ? chassis[1] : active) ? hosts : hosts.toReversed();
  crash(first);
  ping(alice, "203.0.113.1");
  await sees(
    panel(page, "Details"),
    isOvn ? "Gateway chassis" : `Active on${last.name}`,
    `${first.name} Dead`,
  );
  await sees(page.locator(".heading .badge"), "Active");

  crash(last);
  await sees(page.locator(".heading .badge"), "Down");
  await sees(panel(page, "Why it is down"), isOvn ? "No live chassis" : "has a dead agent: host");
  await sees(panel(page, "Details"), "host1 Dead", "host2 Dead");
  await go(page, "#/health");
  await sees(page.locator(".findings .error"), "router router");
  const client = `OS_AUTH_TYPE=none OS_ENDPOINT=${server.url} ${process.env.BARYON}`;
  assert.match(controller.sh(`${client} doctor || true`), /router router/);
  await go(page, "#/topology");
  await sees(card(page, "router"), "Down");
  await sees(page.locator(".legend"), "1 router down", "3 on a dead host");
  const name = card(page, "host2").locator("b");
  assert.ok(await name.evaluate((it) => it.scrollWidth <= it.clientWidth), "its name is cut off");
  await go(page, "#/trace?from=alice&to=203.0.113.1");
  await sees(page.locator(".verdict"), "dropped");
});

test("health shows a conversion's progress", needsOvn, async (t) => {
  await restartServer("[ml2]\nmechanism_drivers = linuxbridge,ovn\nconvert_to_ovn = true");
  const page = await visit(t, browser, server, "#/health");
  await sees(panel(page, "From Linux bridges to OVN"), "Hosts002", "Routers001", "Remove convert_to_ovn");
});

test("an empty cloud gives the next step", async (t) => {
  await restartServer("[database]\nconnection = sqlite:////run/lab/controller/empty.db");
  const page = await visit(t, browser, server);
  await sees(panel(page, "Next steps"), "openstack network create");
});
