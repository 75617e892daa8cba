// usage: node with-demo.js BACKEND COMMAND...
// Runs the command in the network of the controller of `baryon demo --keep`. DEMO has what the demo has printed.

import {spawn, spawnSync} from "node:child_process";
import {createInterface} from "node:readline";

const [backend, ...command] = process.argv.slice(2);
const demo = spawn(process.env.BARYON, ["demo", "--keep", "--backend", backend], {
  stdio: ["ignore", "pipe", "inherit"],
});
let story = "";
for await (const line of createInterface(demo.stdout)) {
  story += `${line}\n`;
  if (line.includes("Ctrl-C")) break;
}
const options = story.match(/# Use the API\n.*?nsenter (.*? -n) /)?.[1].split(" ");
if (!options) throw new Error(`The demo has ended:\n${story}`);
const env = {...process.env, BACKEND: backend, DEMO: story};
process.exitCode = spawnSync("nsenter", [...options, ...command], {env, stdio: "inherit"}).status ?? 1;
demo.kill("SIGINT");
