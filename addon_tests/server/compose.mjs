// Composes a message as a person would, follows it to its video, and prints what it saw.
// node compose.mjs CHROMIUM ADDRESS TOKEN WIDTHxHEIGHT [FOLDER_FOR_PICTURES]

import { launchChromium } from "../../blender_scripts/browser/chromium.mjs";

const [chromium, address, token, size, folder] = process.argv.slice(2);
const [width, height] = size.split("x").map(Number);
const browser = await launchChromium(chromium);
const page = await browser.newPage();
const seen = { errors: [], overflows: false };
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

async function look(name) {
  seen.overflows ||= await page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
  if (folder) await page.screenshot({ path: `${folder}/${name}-${width}.png` });
}

page.setDefaultTimeout(200_000);
page.on("pageerror", (error) => seen.errors.push(error.message));
page.on(
  "request",
  (request) => request.url().endsWith("/api/messages") && (seen.sent = JSON.parse(request.postData())),
);
await page.setViewport({ width, height, hasTouch: true });
await page.goto(address);
await page.waitForSelector("body[data-acting]");
seen.assetBytes = await page.evaluate(() =>
  performance
    .getEntriesByType("resource")
    .reduce((sum, { name, encodedBodySize }) => sum + name.includes("/items/") * encodedBodySize, 0),
);
seen.smallestButton = await page.$$eval("button", (all) =>
  Math.min(...all.filter((each) => each.checkVisibility()).flatMap((each) => [each.offsetWidth, each.offsetHeight])),
);
await page.type("#text", "<b>Hello</b> & bye");
if (!folder) await page.$eval("#speak", (box) => box.checked && box.click());
await page.reload();
await page.waitForSelector("body[data-acting]");
seen.textAfterReload = await page.$eval("#text", ({ value }) => value);
await page.waitForSelector("#lettering:not([hidden])");
seen.caption = await page.$eval("#caption", ({ textContent }) => textContent);
await pause(0.6);
await look("composer");

await page.click("#add");
await page.click("#avatar button:last-child");
await page.click("#record");
await pause(1);
const stage = await (await page.$("#canvas")).boundingBox();
await page.touchscreen.touchStart(stage.x + 0.35 * stage.width, stage.y + 0.5 * stage.height);
for (const share of [0.4, 0.3, 0.2]) {
  await page.touchscreen.touchMove(stage.x + 0.35 * stage.width, stage.y + share * stage.height).then(() => pause(0.4));
}
await page.touchscreen.touchEnd();
await look("posing");
for (const id of ["record", "earlier", "play", "play"]) await page.click(`#${id}`);
await Promise.all([page.waitForNavigation(), page.click("#send")]);
await page.waitForFunction(
  () =>
    document.getElementById("video").duration > 0 ||
    (document.getElementById("progress").hidden && document.getElementById("video").hidden),
);
seen.videoSeconds = await page.$eval("#video", ({ duration }) => duration);
await look("message");

await page.goto(`${address}/library#${token}`);
await page.waitForSelector(".item");
seen.libraryRows = (await page.$$(".item")).length;
await look("library");
console.log(JSON.stringify(seen));
await browser.close();
