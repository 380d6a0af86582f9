import { createRequire } from "node:module";

/** Loads one of the player's development packages. */
export const fromPlayer = createRequire(new URL("../../avatar_addon/player/", import.meta.url));

/** Headless, with WebGL on the processor. It can reach no other machine. */
export function launchChromium(executablePath, options = {}) {
  const offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
  const args = ["--no-sandbox", "--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--no-proxy-server", offline];
  return fromPlayer("puppeteer-core").launch({ executablePath, args, ...options });
}
