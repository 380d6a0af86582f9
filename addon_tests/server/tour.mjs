// Sends a message, watches and deletes it, and opens the library and perhaps a viewer. Prints what it saw.
// node tour.mjs BROWSER ADDRESS TOKEN [VIEWER_ADDRESS]

import { fromPlayer, launchChromium } from "../../blender_scripts/browser/chromium.mjs";

const [executablePath, address, token, viewer] = process.argv.slice(2);

function launchFirefox() {
  const offline = { "network.proxy.type": 0, "network.dns.disabled": true };
  const extraPrefsFirefox = { ...offline, "webgl.force-enabled": true };
  return fromPlayer("puppeteer-core").launch({ browser: "firefox", executablePath, extraPrefsFirefox });
}

const isFirefox = executablePath.includes("firefox");
const browser = await (isFirefox ? launchFirefox() : launchChromium(executablePath, { acceptInsecureCerts: true }));
const seen = { errors: [], failed: [] };
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(90_000);
  page.on("pageerror", (error) => seen.errors.push(error.message));
  page.on("response", (response) => response.status() >= 400 && seen.failed.push(response.url()));
  page.on("dialog", (dialog) => dialog.accept());
  await page.setViewport({ width: 360, height: 640 });

  await page.goto(`${address}/`);
  await page.waitForSelector("body[data-acting]");
  await page.$eval("#speak", (box) => box.checked && box.click());
  await page.type("#text", "Hi");
  seen.status = await page.$eval("#status", ({ textContent }) => textContent);
  await page.click("#send");
  await page.waitForSelector("#ready:not([hidden])");
  await page.waitForFunction(() => document.getElementById("video").duration > 0);
  seen.link = page.url();
  await page.click("#delete");
  await page.waitForSelector("#ready[hidden]");

  await page.goto(`${address}/library#${token}`);
  await page.waitForFunction(() => document.querySelector(".item img")?.naturalWidth);

  if (viewer) {
    await page.goto(viewer);
    await page.waitForSelector("#status:empty, #status.failed");
    seen.viewerStatus = await page.$eval("#status", ({ textContent }) => textContent);
    await page.waitForFunction(() => document.getElementById("time").valueAsNumber > 0);
    await page.click("#skeleton");
    await page.keyboard.press(" ");
    seen.afterSpace = await page.evaluate("[play.textContent, skeleton.checked]");
  }
} finally {
  console.log(JSON.stringify(seen));
  await browser.close();
}
