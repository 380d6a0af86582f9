// Lends the tests one page of Chromium.

import { launchChromium } from "../../blender_scripts/browser/chromium.mjs";
import { answer } from "./answering.mjs";

const browser = await launchChromium(process.argv[2]);
const page = await browser.newPage();
const log = { faults: [], requests: [] };
await page.setViewport({ width: 800, height: 500 });
page.setDefaultTimeout(60_000);
page.on("pageerror", (error) => log.faults.push(error.message));
page.on(
  "console",
  (message) => /THREE\.|Content Security|GL_INVALID/.test(message.text()) && log.faults.push(message.text()),
);
page.on("request", (request) => log.requests.push(request.url()));
page.takeLog = () => ({ faults: log.faults.splice(0), requests: log.requests.splice(0) });
page.upload = async (selector, ...paths) => (await page.$(selector)).uploadFile(...paths);

await answer(async (path, ...values) => {
  const [method, part] = path.split(".").reverse();
  const result = await (part ? page[part] : page)[method](...values);
  return method === "evaluate" || method === "takeLog" ? result : undefined;
});
await browser.close();
