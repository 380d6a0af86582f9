// The viewer page: it plays the avatar beside it, or any that is dropped on it.

import { Group } from "three";

import { AvaportLoader } from "../loader/AvaportLoader.js";
import { readLabels } from "./labels.js";
import { byteRows, clipRow, fill, keySliders } from "./panel.js";
import { Playback } from "./playback.js";
import { Stage, meshesOf } from "./stage.js";

/** @import { AnimationClip } from "three" */
/** @import { Avatar } from "../loader/assembly.js" */
/** @import { Labels } from "./labels.js" */

const FRAMING_POSES = 8;
const TURN = Math.PI / 18;
/** Right, up and zoom for each key. @type {Record<string, [number, number, number]>} */
const ORBIT_KEYS = {
  ArrowLeft: [TURN, 0, 1],
  ArrowRight: [-TURN, 0, 1],
  ArrowUp: [0, -TURN, 1],
  ArrowDown: [0, TURN, 1],
  "+": [0, 0, 0.85],
  "=": [0, 0, 0.85],
  "-": [0, 0, 1 / 0.85],
};

/** The elements that have an id. */
const page = /** @type {Record<string, HTMLInputElement & HTMLCanvasElement>} */ (
  Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]))
);
export const stage = openStage();
let playback = new Playback(new Group());
let loading = new AbortController();
/** @type {ReturnType<typeof keySliders>} */
let sliders = [];

function openStage() {
  try {
    return new Stage(page.canvas);
  } catch (error) {
    say("This browser cannot draw with WebGL 2; turn it on, or use another browser.", true);
    throw error;
  }
}

/** @param {string} text */
function say(text, failed = false) {
  page.status.textContent = text;
  page.status.classList.toggle("failed", failed);
}

/** @param {string | File} source @param {Promise<string> | undefined} sidecar */
async function open(source, sidecar) {
  loading.abort();
  const { signal } = (loading = new AbortController());
  let complaint = "";
  const reading = Promise.resolve(sidecar)
    .then(readLabels)
    .catch((error) => {
      complaint = error.message;
      return readLabels();
    });
  /** @param {ProgressEvent} event */
  const onProgress = ({ loaded, total }) => total && say(`Loading, ${Math.round((100 * loaded) / total)}%`);
  say("Loading");
  try {
    for await (const { kind, avatar } of new AvaportLoader().stream(source, { signal, onProgress })) {
      const labels = await reading;
      if (kind === "standIn") stage.rehearse(avatar.scene);
      if (kind === "model") showModel(avatar, labels);
      if (kind === "clip") listClip(avatar.animations[avatar.animations.length - 1], labels);
      if (kind === "end") fill(page.bytes, byteRows(avatar.userData.bytes));
      stage.stale = true;
    }
    say(complaint, !!complaint);
  } catch (error) {
    if (!signal.aborted) say(/** @type {Error} */ (error).message, true);
  }
}

/** @param {Avatar} avatar @param {Labels} labels */
function showModel({ scene, asset, userData }, labels) {
  const meshes = meshesOf(scene);
  page.name.textContent = document.title = userData.name;
  page.credits.textContent = asset.copyright;
  page.skeleton.checked ||= !meshes.length;
  playback = new Playback(scene);
  sliders = keySliders(meshes, labels.keys, () => (stage.stale = true));
  fill(
    page.keys,
    sliders.map((slider) => slider.row),
  );
  fill(page.clips, []);
  fill(page.bytes, []);
  stage.show(scene);
  applySwitches();
  showTime();
}

/**
 * The first clip starts to play at once.
 * @param {AnimationClip} clip
 * @param {Labels} labels
 */
function listClip(clip, labels) {
  const row = clipRow(clip.name, labels.clips.get(clip.name), () => choose(clip));
  if (page.clips.children.length) {
    page.clips.append(row);
  } else {
    fill(page.clips, [clipRow("Rest pose", "", () => choose()), row]);
    row.querySelector("input")?.click();
  }
}

/** @param {AnimationClip} [clip] */
function choose(clip) {
  playback.choose(clip);
  const poses = Array.from({ length: FRAMING_POSES }, (_, pose) => {
    playback.seek(playback.duration * (1 - pose / (FRAMING_POSES - 1)));
    return stage.bounds();
  });
  stage.frame(poses);
  showTime();
}

function showTime() {
  const { time, duration, playing } = playback;
  const text = duration ? `${time.toFixed(2)} / ${duration.toFixed(2)} s` : "";
  page.play.disabled = page.time.disabled = !duration;
  page.play.textContent = playing && duration ? "Pause" : "Play";
  Object.assign(page.time, { max: duration, value: time, ariaValueText: text });
  page.clock.textContent = text;
  for (const slider of sliders) slider.refresh();
  stage.stale = true;
}

function togglePlay() {
  playback.playing = !playback.playing;
  showTime();
}

function applySwitches() {
  stage.style({ skeleton: page.skeleton.checked, wireframe: page.wireframe.checked });
}

/** @param {FileList | null | undefined} list */
function openFiles(list) {
  const files = [...(list ?? [])];
  const sidecar = files.find((file) => /\.xml$/i.test(file.name));
  const avatar = files.find((file) => /\.mp4$/i.test(file.name)) ?? files.find((file) => file !== sidecar);
  if (avatar) open(avatar, sidecar?.text());
  else if (sidecar) say(`"${sidecar.name}" is only the sidecar; give the .mp4 with it.`, true);
}

page.play.onclick = togglePlay;
page.skeleton.onchange = page.wireframe.onchange = applySwitches;
page.files.onchange = () => openFiles(page.files.files);
page.time.oninput = () => {
  playback.playing = false;
  playback.seek(page.time.valueAsNumber);
  showTime();
};
document.onkeydown = (event) => {
  if (
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    (event.target !== page.canvas && event.target !== document.body)
  ) {
    return;
  }
  if (event.key === " ") togglePlay();
  else if (event.key in ORBIT_KEYS) stage.orbit(...ORBIT_KEYS[event.key]);
  else return;
  event.preventDefault();
};
document.ondragover =
  document.ondragleave =
  document.ondrop =
    (event) => {
      event.preventDefault();
      document.body.classList.toggle("dropping", event.type === "dragover");
      if (event.type === "drop") openFiles(event.dataTransfer?.files);
    };

let before = performance.now();
stage.renderer.setAnimationLoop((now) => {
  if (playback.advance(Math.max(0, now - before) / 1000)) showTime();
  before = now;
  stage.draw();
});
open(
  "avatar.mp4",
  fetch("avatar.mpegv.xml").then((response) => (response.ok ? response.text() : "<Avatar/>")),
);
