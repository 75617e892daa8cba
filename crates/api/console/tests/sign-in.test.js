// Signing in, in each of the API's ways.

import assert from "node:assert/strict";
import {after, test} from "node:test";
import {card, launch, sees, visit} from "./lab/browser.js";
import {Server} from "./lab/server.js";

const {KEYSTONE_URL, RIG_PASSWORD, CI} = process.env;
const hasKeystone = CI === "true" || (await fetch(KEYSTONE_URL).catch(() => null))?.ok;
const needsKeystone = {skip: !hasKeystone && "rig/keystone start has not been run"};

const browser = await launch();
after(() => browser.close());

async function serve(t, ...settings) {
  const server = await Server.create(...settings);
  t.after(() => server.remove());
  return server;
}

const behind = (url) => `auth_strategy = keystone
[keystone_authtoken]
auth_url = ${url}
username = neutron
password = ${RIG_PASSWORD}
project_name = service
token_cache_time = -1`;

async function signIn(page, fields) {
  for (const [label, value] of Object.entries(fields))
    await page.getByLabel(label, {exact: true}).fill(value);
  await page.keyboard.press("Enter");
}

const stored = (page) => page.evaluate(() => JSON.stringify([{...sessionStorage}, {...localStorage}]));

test("http_basic works under a prefix, keeps a link's place, and stores no password", async (t) => {
  const server = await serve(t, "auth_strategy = http_basic", "/networking");
  const password = server.read("admin-password");
  server.headers = {authorization: `Basic ${btoa(`admin:${password}`)}`};
  const network = await server.network("private", "10.0.0.0/24");

  const page = await visit(t, browser, server, `#/network/${network.id}`);
  await signIn(page, {User: "admin", Password: "wröng ✗"});
  await sees(page.getByRole("alert"), "valid user name and password");
  await signIn(page, {Password: password});
  await sees(page.locator("h1"), "private");
  assert.equal(await stored(page), "[{},{}]");
  await page.getByLabel("Sign out").click();
  await sees(page.locator("h1"), "Sign in");

  const front = await fetch(`${server.url}/console/`);
  assert.match(
    front.headers.get("content-security-policy"),
    /^default-src 'none'; script-src 'self';.*trusted-types 'none'/,
  );
  assert.equal((await fetch(`${server.url}/console/absent.js`)).status, 404);
  assert.equal((await fetch(`${server.url}/console/token`, {method: "POST", body: "{}"})).status, 404);
});

test("Keystone takes a password or a token, until that is revoked", needsKeystone, async (t) => {
  const server = await serve(t, behind(KEYSTONE_URL));
  const domains = {user_domain: "Default", project_domain: "Default"};
  const body = JSON.stringify({user: "admin", project: "admin", password: RIG_PASSWORD, ...domains});
  const {token} = await (await fetch(`${server.url}/console/token`, {method: "POST", body})).json();
  server.headers = {"x-auth-token": token};
  const secret = await server.network("secret", "10.0.0.0/24");
  await server.network("common", "10.0.1.0/24", {shared: true});

  const admin = await visit(t, browser, server, `#/network/${secret.id}`);
  await signIn(admin, {User: "admin", Password: RIG_PASSWORD, Project: "admin"});
  await sees(admin.locator(".history"), "Created by admin");

  const page = await visit(t, browser, server);
  await signIn(page, {User: "demo", Password: "wrong", Project: "demo"});
  await sees(page.getByRole("alert"), "Keystone refuses");
  await signIn(page, {Password: RIG_PASSWORD});
  await sees(page.locator(".who"), "demo · demo");
  await page.reload();
  await card(page, "common").waitFor();
  assert.doesNotMatch(await page.content(), /secret|Health/);
  assert.ok(!(await stored(page)).includes(RIG_PASSWORD));

  await page.getByLabel("Sign out").click();
  await page.getByText("Use a token instead").click();
  await signIn(page, {Token: ` ${token} `});
  await card(page, "secret").waitFor();
  const headers = {"x-auth-token": token, "x-subject-token": token};
  await fetch(`${KEYSTONE_URL}/auth/tokens`, {method: "DELETE", headers});
  await sees(page.getByRole("alert"), "Your session has ended.");
  assert.equal(await stored(page), "[{},{}]");
});

test("with Keystone away, the form says so", async (t) => {
  const stopped = await serve(t);
  await stopped.stop();
  const page = await visit(t, browser, await serve(t, behind(`${stopped.url}/v3`)));
  await signIn(page, {User: "demo", Password: "any", Project: "demo"});
  await sees(page.getByRole("alert"), "Keystone is unavailable");
});

test("passwords, and the whole console, can be turned off", async (t) => {
  const status = async (server, path, method) =>
    (await fetch(`${server.url}/console${path}`, {method})).status;
  const tokens = await serve(t, `${behind("http://127.0.0.1:1")}\n[baryon]\nconsole_passwords = false`);
  const page = await visit(t, browser, tokens);
  await page.getByLabel("Token").waitFor();
  assert.doesNotMatch(await page.locator("form").innerText(), /password/i);
  assert.equal(await status(tokens, "/token", "POST"), 404);

  const off = await serve(t, `${behind("http://127.0.0.1:1")}\n[baryon]\nconsole = false`);
  for (const path of ["", "/", "/main.js", "/settings"]) assert.equal(await status(off, path), 404);
  assert.equal(await status(off, "/token", "POST"), 404);
});
