// Calls the Networking API, with the headers of whoever signed in.

const ROOT = new URL("../v2.0/", import.meta.url);
const PATIENCE_MS = 60_000;

/** @typedef {Record<string, string>} Credentials The headers that say who calls. */

export class Refusal extends Error {
  /** @param {Response} response @param {string} message */
  constructor(response, message) {
    super(message);
    this.status = response.status;
    this.challenge = response.headers.get("www-authenticate") ?? "";
  }
}

/** @param {URL} url @param {RequestInit} options @returns {Promise<any>} */
export async function call(url, options) {
  // Without "omit", the browser would ask for a password itself, and then lend it to other sites' requests.
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const request = new Request(url, {...options, credentials: "omit", cache: "no-store", signal});
  const response = await fetch(request).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.ok) return response.json();
  const body = await response.json().catch(() => null);
  throw new Refusal(response, body?.NeutronError?.message ?? `The server answered ${response.status}.`);
}

export class Api {
  /** @param {Credentials} headers */
  constructor(headers) {
    this.headers = headers;
  }

  /** @param {string} path @param {string[][] | Record<string, string>} query */
  get(path, query = []) {
    const url = new URL(path, ROOT);
    url.search = String(new URLSearchParams(query));
    return call(url, {headers: this.headers});
  }

  /** Null if the policy hides it from this caller. @param {string} path @param {Record<string, string>} query */
  async getIfAllowed(path, query = {}) {
    try {
      return await this.get(path, query);
    } catch (error) {
      if (error instanceof Refusal && [403, 404].includes(error.status)) return null;
      throw error;
    }
  }

  /**
   * Every page of a list.
   * @param {string} collection @param {string[][]} query @returns {Promise<any[]>}
   */
  async list(collection, query = []) {
    const key = collection.replace(/.*\//, "").replaceAll("-", "_");
    const pages = [];
    for (let marker = /** @type {string[][]} */ ([]); ;) {
      const body = await this.get(collection, [...query, ...marker]);
      pages.push(body[key]);
      /** @type {{rel: string}[]} */
      const links = body[`${key}_links`] ?? [];
      if (!body[key].length || !links.some((link) => link.rel === "next")) return pages.flat();
      // The link itself may name an address that only a proxy can reach.
      marker = [["marker", body[key].at(-1).id]];
    }
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
