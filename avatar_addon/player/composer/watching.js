// Follows a message's rendering, and then shows its video.

import { ask, byId, element, pause, tell } from "./page.js";
import { deleteTokenOf } from "./sent.js";

/**
 * @typedef {object} Message
 * @property {string} state
 * @property {string} note
 * @property {string[]} warnings
 * @property {number} place in the queue, from 1
 * @property {number} seconds_left
 * @property {string} step
 * @property {number} done the share of that step
 * @property {number | null} expires in seconds since 1970
 */

/** A long wait is asked about less often, since the service answers with the cores that make the videos. */
const POLL_SECONDS = { least: 1, most: 5 };
const POLLS_PER_WAIT = 10;
/** An estimate is rounded up to these, and to minutes from the second. */
const ROUNDING_SECONDS = 5;
const LONG_WAIT_SECONDS = 90;
const NOT_FOUND = 404;

const id = location.pathname.split("/").at(-1) ?? "";
const video = `m/${id}/video.mp4`;
const deleteToken = deleteTokenOf(id);
let isDeleted = false;

async function share() {
  const file = new File([await (await fetch(video)).blob()], "message.mp4", { type: "video/mp4" });
  if (navigator.canShare?.({ files: [file] })) return navigator.share({ files: [file], url: location.href });
  if (navigator.share) return navigator.share({ url: location.href });
  await navigator.clipboard.writeText(location.href);
  tell("The link is copied.");
}

async function remove() {
  if (!confirm("Delete this message? Its link will stop working for everyone.")) return;
  await ask(`api/messages/${id}`, { method: "DELETE", headers: { Authorization: `Bearer ${deleteToken}` } });
  isDeleted = true;
  byId("video").pause();
  showGone("The message is deleted.");
}

/** @param {string} news */
function showGone(news) {
  for (const part of ["progress", "video", "ready", "warnings", "keeping"]) byId(part).hidden = true;
  tell(news);
}

/** @param {Message} message */
function showVideo({ warnings }) {
  byId("video").src = `${video}#t=0.1`;
  byId("video").hidden = false;
  byId("download").href = video;
  byId("ready").hidden = false;
  byId("warnings").replaceChildren(...warnings.map((warning) => element("li", {}, warning)));
  byId("warnings").hidden = !warnings.length;
  tell("");
}

/** @param {number} seconds */
function timeLeft(seconds) {
  if (seconds > LONG_WAIT_SECONDS) return `About ${Math.round(seconds / 60)} minutes left.`;
  return `About ${ROUNDING_SECONDS * Math.max(1, Math.ceil(seconds / ROUNDING_SECONDS))} seconds left.`;
}

/** @param {number | null} expires */
function expiryText(expires) {
  if (expires === null) return "This message does not expire.";
  const date = new Date(1000 * expires).toLocaleString("en-GB", { dateStyle: "long", timeStyle: "short" });
  return `This message expires on ${date}.`;
}

/** Returns whether it is over. @param {Message} message */
function show(message) {
  const { state, step, done, place } = message;
  const isOver = state === "ready" || state === "failed";
  byId("progress").hidden = isOver;
  byId("keeping").hidden = false;
  byId("expiry").textContent = state === "failed" ? "" : expiryText(message.expires);
  if (state === "ready") {
    showVideo(message);
  } else if (state === "failed") {
    tell(`The video could not be made. ${message.note}`);
  } else if (state === "working") {
    if (step === "Rendering" && done) byId("progress").value = done;
    tell(`${step || "Starting"}… ${timeLeft(message.seconds_left)}`);
  } else {
    tell(`${place > 1 ? `It is number ${place} in the queue.` : "It is next."} ${timeLeft(message.seconds_left)}`);
  }
  return isOver;
}

async function follow() {
  while (true) {
    const answer = await ask(`api/messages/${id}`).catch((error) => error);
    if (isDeleted) return;
    if (answer.cause === NOT_FOUND) return showGone(answer.message);
    if (answer instanceof Error) tell(`${answer.message} This page keeps trying.`);
    else if (show(answer)) return;
    const wanted = ("seconds_left" in answer ? answer.seconds_left : 0) / POLLS_PER_WAIT;
    await pause(Math.min(Math.max(wanted, POLL_SECONDS.least), POLL_SECONDS.most));
  }
}

byId("share").onclick = () =>
  share().catch((error) => {
    const wasCancelled = error.name === "AbortError";
    if (!wasCancelled) tell(`Send this link: ${location.href}`);
  });
byId("delete").hidden = !deleteToken;
byId("delete").onclick = () => remove().catch(tell);
byId("video").onerror = () => tell("The video cannot be played here; reload the page, or download it.");
follow();
