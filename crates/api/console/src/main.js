// Signs in, and then keeps the open page in step with the address bar and the cloud.

import {Api, Refusal, call, messageOf} from "./api.js";
import {h} from "./dom.js";
import {Feed} from "./feed.js";
import {openPage} from "./pages/index.js";
import {notice} from "./parts/widgets.js";
import {findStrategy, forget, remembered} from "./session.js";
import {Shell} from "./shell.js";
import {askToSignIn} from "./sign-in.js";
import {applyTheme} from "./theme.js";

const PAUSE_MS = 3000;

/** The console waits this many times as long as a refresh took, so a large cloud or a busy server is asked less. */
const IDLE_RATIO = 5;

/** A server that leaves its cheapest question open for this long counts as away. */
const SILENCE_MS = 5000;

applyTheme();
start().catch((error) => document.body.replaceChildren(h("main", "sign-in", notice(messageOf(error)))));

async function start() {
  const strategy = await findStrategy();
  if (strategy === "noauth") {
    await run({who: "", headers: {}});
    return location.reload();
  }
  const {passwords} = await call(new URL("settings", import.meta.url), {});
  if (!passwords && strategy === "http_basic")
    throw new Error("This server has only passwords, and its console takes none.");
  for (let reason = ""; ; forget()) {
    await run(remembered() ?? (await askToSignIn(passwords ? strategy : "token", reason, passwords)));
    reason = "Your session has ended.";
  }
}

/** Ends when the API no longer takes the session's credentials. @param {import("./session.js").Session} session */
async function run(session) {
  const api = new Api(session.headers);
  const feed = new Feed(api);
  const shell = new Shell(session.who);
  /** @type {import("./pages/index.js").Page | null} */
  let page = null;
  let wake = () => {};

  const open = () => {
    if (!feed.cloud) return;
    page = openPage(location.hash, api);
    shell.present(page);
    page.update(feed.cloud);
  };
  const listening = new AbortController();
  addEventListener("hashchange", open, listening);
  addEventListener("hashchange", () => wake(), listening);
  document.addEventListener("visibilitychange", () => wake(), listening);

  void watch(api, shell, listening.signal, () => wake());

  const refresh = async () => {
    const cloud = await feed.refresh();
    shell.update(cloud);
    if (page) await page.update(cloud);
    else open();
  };

  for (;;) {
    const began = performance.now();
    try {
      if (!document.hidden || !page) await refresh();
    } catch (error) {
      if (error instanceof Refusal && error.status === 401) return listening.abort();
      shell.report(messageOf(error));
    }
    const pause = Math.min(Math.max(PAUSE_MS, IDLE_RATIO * (performance.now() - began)), 10 * PAUSE_MS);
    await new Promise((resolve) => {
      wake = () => resolve(null);
      setTimeout(wake, pause);
    });
  }
}

/**
 * A refresh may rightly take long, so it cannot tell a large cloud from a server that hangs.
 * @param {Api} api @param {Shell} shell @param {AbortSignal} signal @param {() => void} refresh
 */
async function watch(api, shell, signal, refresh) {
  while (!signal.aborted) {
    const alarm = setTimeout(() => shell.report("The server does not answer."), SILENCE_MS);
    // The refresh says what is wrong.
    if (!document.hidden) await api.get("").catch(refresh);
    clearTimeout(alarm);
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
}
