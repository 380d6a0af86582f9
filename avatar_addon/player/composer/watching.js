// Follows a message's rendering, and then shows its video.

import { ask, byId, pause, tell } from "./page.js";

const id = location.pathname.split("/")[2];
const video = `/m/${id}/video.mp4`;

async function share() {
  const file = new File([await (await fetch(video)).blob()], "message.mp4", { type: "video/mp4" });
  if (navigator.canShare?.({ files: [file] })) return navigator.share({ files: [file], url: location.href });
  if (navigator.share) return navigator.share({ url: location.href });
  await navigator.clipboard.writeText(location.href);
  tell("The link is copied.");
}

byId("share").onclick = () =>
  share().catch((error) => error.name === "AbortError" || tell(`Send this link: ${location.href}`));

for (;;) {
  const message = await ask(`/api/messages/${id}`).catch((error) => ({
    state: error.cause === 404 ? "failed" : "away",
    note: error.message,
  }));
  byId("progress").hidden = ["ready", "failed"].includes(message.state);
  if (message.state === "ready") {
    Object.assign(byId("video"), { src: `${video}#t=0.1`, hidden: false });
    byId("download").href = video;
    byId("ready").hidden = false;
    tell("");
  } else if (message.state === "working") {
    if (message.step === "Rendering" && message.done) byId("progress").value = message.done;
    tell(`${message.step || "Starting"}…`);
  } else {
    tell(message.note || (message.ahead ? `Waiting, with ${message.ahead} ahead.` : "It is next."));
  }
  if (byId("progress").hidden) break;
  await pause(1);
}
