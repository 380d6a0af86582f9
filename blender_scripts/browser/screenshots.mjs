// Photographs the viewer at an address, as a desktop and as a phone show it: node screenshots.mjs CHROMIUM URL FOLDER

import { join } from "node:path";

import { launchChromium } from "./chromium.mjs";

const [chromium, url, folder] = process.argv.slice(2);
const SCREENS = { viewer: { width: 960, height: 620 }, "viewer-phone": { width: 330, height: 620, hasTouch: true } };

const browser = await launchChromium(chromium);
for (const [name, screen] of Object.entries(SCREENS)) {
  const page = await browser.newPage();
  await page.setViewport(screen);
  await page.goto(url);
  await page.waitForSelector("#status:empty");
  await page.evaluate((withSkeleton) => {
    [...document.querySelectorAll("#clips label")].find((row) => row.textContent.startsWith("Wave")).click();
    Object.assign(document.querySelector("#time"), { value: 1 }).dispatchEvent(new Event("input"));
    if (withSkeleton) document.querySelector("#skeleton").click();
    document.querySelector("aside").scrollTop = 0;
    return new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
  }, !!screen.hasTouch);
  await page.screenshot({ path: join(folder, `${name}.webp`), quality: 80 });
}
await browser.close();
