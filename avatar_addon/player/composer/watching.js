// Follows a message's rendering, and then shows its video.

import { ask, byId, pause, tell } from "./page.js";

const POLL_SECONDS = 1;
const NOT_FOUND = 404;

const id = location.pathname.split("/")[2];
const video = `/m/${id}/video.mp4`;

async function share() {
  const file = new File([await (await fetch(video)).blob()], "message.mp4", { type: "video/mp4" });
  if (navigator.canShare?.({ files: [file] })) return navigator.share({ files: [file], url: location.href });
  if (navigator.share) return navigator.share({ url: location.href });
  await navigator.clipboard.writeText(location.href);
  tell("The link is copied.");
}

/** A service that cannot be reached is "away", and is asked again. */
function fetchMessage() {
  return ask(`/api/messages/${id}`).catch((error) => ({
    state: error.cause === NOT_FOUND ? "failed" : "away",
    note: error.message,
  }));
}

function showVideo() {
  byId("video").src = `${video}#t=0.1`;
  byId("video").hidden = false;
  byId("download").href = video;
  byId("ready").hidden = false;
  tell("");
}

/** @param {{state: string, note: string, ahead?: number, step?: string, done?: number}} message */
function show({ state, note, ahead, step, done }) {
  if (state === "ready") {
    showVideo();
  } else if (state === "working") {
    if (step === "Rendering" && done) byId("progress").value = done;
    tell(`${step || "Starting"}…`);
  } else if (note) {
    tell(note);
  } else {
    tell(ahead ? `Waiting, with ${ahead} ahead.` : "It is next.");
  }
}

byId("share").onclick = () =>
  share().catch((error) => {
    const wasCancelled = error.name === "AbortError";
    if (!wasCancelled) tell(`Send this link: ${location.href}`);
  });

while (true) {
  const message = await fetchMessage();
  const isOver = message.state === "ready" || message.state === "failed";
  byId("progress").hidden = isOver;
  show(message);
  if (isOver) break;
  await pause(POLL_SECONDS);
}
