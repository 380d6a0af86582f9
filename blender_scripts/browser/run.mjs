// Reads the plan that benchmark_browser.py wrote, and prints every measurement as JSON.

import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { launchChromium } from "./chromium.mjs";
import { bundle, contenders } from "./contenders.mjs";
import { peerFiles } from "./peers.mjs";
import { SlowServer } from "./throttle.mjs";

/** A new page and the closing of the last keep the processor busy for a while. */
const SETTLING_MS = 400;
const PAGE = '<link rel="icon" href="data:,"><script type="importmap">{"imports": {"three": "/three.js"}}</script>';
const plan = JSON.parse(readFileSync(process.argv[2], "utf8"));
const server = new SlowServer();
const url = await server.listen();
server.offer("/index.html", Buffer.from(PAGE));
server.offer("/race.js", readFileSync(new URL("race.mjs", import.meta.url)));
const results = {
  threeBytes: server.offer("/three.js", await bundle('export * from "three";', false)),
  code: {},
  avatars: {},
};
const loaders = await contenders();
for (const [name, files] of Object.entries(loaders)) {
  results.code[name] = Object.entries(files).reduce((sum, file) => sum + server.offer(...file), 0);
}
const browser = await launchChromium(plan.chromium);
results.browser = await browser.version();

const pathOf = (name, loader) => `/${Buffer.from(name).toString("hex")}.${loader}`;

/** In a new context, so that nothing is cached. The line slows down once three.js is there. */
async function measure(task, line, entry) {
  const context = await browser.createBrowserContext();
  const page = await context.newPage();
  server.line = { rate: Infinity, latency: 0 };
  await page.goto(`${url}index.html`);
  await page.evaluate("import('/race.js').then(() => {})");
  await sleep(SETTLING_MS);
  Object.assign(server.line, line);
  const result = await page.evaluate(async (task, entry) => (await import("/race.js"))[task](entry), task, entry);
  await context.close();
  return result;
}

try {
  for (const { name, mp4, gltf } of plan.avatars) {
    const files = { avaport: readFileSync(mp4), ...(await peerFiles(gltf, dirname(process.argv[2]))) };
    const offered = Object.entries(files).map(([loader, data]) => [
      loader,
      { bytes: server.offer(pathOf(name, loader), data), runs: [] },
    ]);
    results.avatars[name] = Object.fromEntries(offered);
  }
  // Round by round, so that a busy spell of the machine does not fall on one avatar's every run.
  for (let round = 1; round <= plan.rounds; round++) {
    for (const avatar of plan.avatars) {
      for (const loader of Object.keys(loaders)) {
        const [script, ...extras] = Object.keys(loaders[loader]);
        const entry = { ...avatar, script, extras, file: pathOf(avatar.name, loader) };
        const { decoding, ...place } = await measure("timeDecoding", {}, entry);
        results.avatars[avatar.name][loader].runs.push({
          decoding,
          ...(await measure("race", plan.line, { ...entry, ...place })),
        });
      }
    }
    console.error(`Round ${round} of ${plan.rounds} is done.`);
  }
} finally {
  await browser.close();
  server.close();
}
console.log(JSON.stringify(results));
