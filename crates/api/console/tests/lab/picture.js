// usage: node picture.js FILE
// Takes the manual's picture: the topology of the sample cloud.

import {launch} from "./browser.js";
import {CONFIG, populate} from "./sample.js";
import {Server} from "./server.js";

const [browser, server] = await Promise.all([launch(), Server.create(CONFIG)]);
try {
  await populate(server);
  const page = await browser.newPage({viewport: {width: 1360, height: 800}});
  await page.goto(`${server.url}/console`);
  await page.getByRole("link", {name: "web-2"}).hover();
  await page.screenshot({path: process.argv[2]});
} finally {
  await Promise.all([browser.close(), server.remove()]);
}
