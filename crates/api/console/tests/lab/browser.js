// Real Chromium. A test fails if a page throws, breaks its content policy, or reaches outside the server.

import assert from "node:assert/strict";
import {chromium} from "playwright-core";

export const launch = () => chromium.launch({executablePath: process.env.CHROMIUM, args: ["--disable-gpu"]});

export async function visit(test, browser, server, fragment = "", options = {}) {
  const context = await browser.newContext({viewport: {width: 1360, height: 800}, ...options});
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("request", (request) => request.url().startsWith(server.url) || faults.push(request.url()));
  page.on("console", (message) => {
    const isAnAnswer = message.text().startsWith("Failed to load resource");
    if (message.type() === "error" && !isAnAnswer) faults.push(message.text());
  });
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(`${server.url}/console${fragment}`);
  return page;
}

/** Under `noauth`, these make the browser a member of a project. */
export const memberOf = (project) => ({
  extraHTTPHeaders: {"x-auth-token": `someone:${project}`, "x-roles": "member,reader"},
});

/** Waits until the part of the page has each of the texts. */
export async function sees(locator, ...texts) {
  for (const text of texts) {
    try {
      await locator.filter({hasText: text}).first().waitFor();
    } catch {
      assert.fail(`${text} is not in: ${await locator.allInnerTexts()}`);
    }
  }
}

export const panel = (page, title) =>
  page.locator(".panel", {has: page.getByRole("heading", {name: title, exact: true})});

export const card = (page, name) =>
  page.locator(".card", {has: page.locator("b").getByText(name, {exact: true})});

/** Moves to another of the console's pages, and waits until the last one is gone. */
export async function go(page, fragment) {
  const last = await page.locator(".page").elementHandle();
  await page.evaluate((hash) => (location.hash = hash), fragment);
  await last.waitForElementState("hidden");
}
