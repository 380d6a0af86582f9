// Lends the tests one page of Chromium.

import { launchChromium } from "../../blender_scripts/browser/chromium.mjs";
import { answer } from "./answering.mjs";

const browser = await launchChromium(process.argv[2]);
const page = await browser.newPage();
const log = { faults: [], requests: [] };
page.setDefaultTimeout(60_000);
page.on("pageerror", (error) => log.faults.push(error.message));
page.on(
  "console",
  (message) => /THREE\.|Content Security|GL_INVALID/.test(message.text()) && log.faults.push(message.text()),
);
page.on("request", (request) => log.requests.push(request.url()));
page.on("dialog", (dialog) => dialog.accept());
page.takeLog = () => ({ faults: log.faults.splice(0), requests: log.requests.splice(0) });
page.upload = async (selector, ...paths) => (await page.$(selector)).uploadFile(...paths);
page.download = async (selector, downloadPath) => {
  const session = await browser.target().createCDPSession();
  await session.send("Browser.setDownloadBehavior", { behavior: "allow", downloadPath, eventsEnabled: true });
  const done = new Promise((resolve, reject) => {
    session.on("Browser.downloadProgress", ({ state }) => state === "completed" && resolve());
    setTimeout(() => reject(new Error("Nothing was downloaded")), 20_000).unref();
  });
  await page.click(selector);
  await done;
  await session.detach();
};

await answer(async (path, ...values) => {
  const [method, part] = path.split(".").reverse();
  const result = await (part ? page[part] : page)[method](...values);
  return method === "evaluate" || method === "takeLog" ? result : undefined;
});
await browser.close();
