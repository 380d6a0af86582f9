// The viewer page: it plays the avatar beside it, or any that is dropped on it.

import { AvaportLoader } from "../loader/AvaportLoader.js";
import { sortFiles } from "./dropping.js";
import { listenToKeys, listenToSpace } from "./keyboard.js";
import { dismiss, page, say } from "./page.js";
import { choiceRow, fill } from "./panel.js";
import { Presentation } from "./presentation.js";
import { Sidecars, stemOf } from "./sidecars.js";
import { Stage } from "./stage.js";

/** @import { Avatar } from "../loader/assembly.js" */
/** @typedef {typeof import("../alive/index.js").Alive} AliveClass */
/** @typedef {{name: string, source: string | File}} AvatarFile */

export const stage = openStage();
const sidecars = new Sidecars();
/** @type {{file: AvatarFile, presentation: Presentation, loading: AbortController} | undefined} */
let shown;
/** The last that was asked for. Only it may speak, or take the stage. @type {AbortController | undefined} */
let newest;
/** The files that were given together last. @type {AvatarFile[]} */
let offered = [];

function openStage() {
  try {
    return new Stage(page.canvas);
  } catch (error) {
    say("This browser cannot draw with WebGL 2; turn it on, or use another browser.", true);
    throw error;
  }
}

/**
 * On an empty stage, parts show as they arrive. An avatar on show gives way only to a file that has proved whole.
 * @param {AvatarFile} file
 * @param {Promise<string[]>} complaints about the files that came with it, once they are read
 * @param {AvatarFile[]} fallbacks are tried in turn if it cannot be opened
 */
async function open(file, complaints = Promise.resolve([]), fallbacks = []) {
  if (newest !== shown?.loading) newest?.abort();
  const loading = new AbortController();
  newest = loading;
  /** @type {typeof say} */
  const tell = (text, failed) => {
    if (loading === newest) say(text, failed);
  };
  /** @param {ProgressEvent} event */
  const onProgress = ({ loaded, total }) => {
    if (total) tell(`Loading, ${Math.round((100 * loaded) / total)}%`);
  };
  const parts = new AvaportLoader().stream(file.source, { name: file.name, signal: loading.signal, onProgress });
  /** @type {string[]} */
  const remarks = [];
  let Alive;
  tell("Loading");
  try {
    for await (const { kind, avatar } of parts) {
      if (kind === "standIn" && avatar.userData.alive) Alive = await fetchAlive(remarks);
      await complaints;
      loading.signal.throwIfAborted();
      const isOnStage = shown?.loading === loading;
      const replacesSketch = isOnStage && kind === "model";
      if (kind === "standIn") compileShaders(avatar, Alive);
      else if (isOnStage && !replacesSketch) shown?.presentation.catchUp();
      else if (!shown || replacesSketch || kind === "end") present(file, avatar, loading, Alive);
    }
    const text = [...(await complaints), ...remarks].join(" ");
    tell(text, text !== "");
  } catch (error) {
    const all = [...(await complaints), /** @type {Error} */ (error).message];
    if (fallbacks.length && loading === newest) return open(fallbacks[0], Promise.resolve(all), fallbacks.slice(1));
    tell(all.join(" "), true);
  }
  if (loading === newest) listOffered();
}

/**
 * Only an avatar that has a use for three-vrm downloads it. It can be shown without.
 * @param {string[]} remarks to which a failure is added
 */
async function fetchAlive(remarks) {
  try {
    return (await import("../alive/index.js")).Alive;
  } catch {
    remarks.push("Toon shading, expressions and springs are off, because their code did not load; reload the page.");
  }
}

/** @param {Avatar} standIn @param {AliveClass} [Alive] */
function compileShaders(standIn, Alive) {
  if (Alive) new Alive(standIn); // for its materials
  stage.compileShaders(standIn.scene);
}

/** @param {AvatarFile} file @param {Avatar} avatar @param {AbortController} loading @param {AliveClass} [Alive] */
function present(file, avatar, loading, Alive) {
  const labels = sidecars.labelsOf(file.name);
  const alive = Alive ? new Alive(avatar) : undefined;
  if (shown?.loading !== loading) shown?.loading.abort();
  shown = { file, loading, presentation: new Presentation(stage, avatar, file.name, labels, alive) };
  applySwitches();
}

function listOffered() {
  const hadFocus = page.avatars.contains(document.activeElement);
  const rows = offered.map((file) => choiceRow("avatar", file.name, "", file === shown?.file, () => open(file)));
  fill(page.avatars, rows.length > 1 ? rows : []);
  if (hadFocus) /** @type {HTMLElement | null} */ (page.avatars.querySelector(":checked"))?.focus();
}

/** @param {File[]} files */
async function openFiles(files) {
  if (!files.length) return;
  const { avatarFiles, xmlFiles, refusals } = sortFiles(files);
  const avatars = avatarFiles.map((file) => ({ name: file.name, source: file }));
  if (avatars.length) offered = avatars;
  const complaints = takeSidecars(xmlFiles).then((own) => [...refusals, ...own]);
  if (avatars.length) return open(avatars[0], complaints, avatars.slice(1));
  const text = (await complaints).join(" ");
  say(text, text !== "");
}

/**
 * Gives a sentence for each that labels nothing. One that comes before its avatar is kept for it.
 * @param {File[]} files
 */
async function takeSidecars(files) {
  const complaints = [];
  for (const file of files) {
    try {
      const sidecar = sidecars.add(file.name, await file.text());
      const avatars = shown ? [...offered, shown.file] : offered;
      if (avatars.some(({ name }) => sidecars.of(name) === sidecar)) continue;
      const advice = `drop "${stemOf(file.name)}.mp4" too, or name the sidecar after its avatar`;
      complaints.push(`"${file.name}" belongs to no avatar here; ${advice}.`);
    } catch (error) {
      complaints.push(/** @type {Error} */ (error).message);
    }
  }
  shown?.presentation.relabel(sidecars.labelsOf(shown.file.name));
  return complaints;
}

/** @param {string} name of the avatar's file before it was served */
async function takeServedSidecar(name) {
  try {
    const response = await fetch("avatar.mpegv.xml");
    if (!response.ok) return [];
    const { labels } = sidecars.add(`${stemOf(name)}.mpegv.xml`, await response.text());
    labels.link = name; // it says "avatar.mp4", which a dropped file may be called too
    return [];
  } catch (error) {
    return [/** @type {Error} */ (error).message];
  }
}

function applySwitches() {
  stage.style({ skeleton: page.skeleton.checked, wireframe: page.wireframe.checked });
}

const togglePlay = () => shown?.presentation.togglePlay();
listenToKeys(stage);
listenToSpace(togglePlay);
stage.onresize = () => shown?.presentation.reframe();
page.dismiss.onclick = dismiss;
page.resetKeys.onclick = () => shown?.presentation.resetKeys();
page.resetExpressions.onclick = () => shown?.presentation.resetExpressions();
page.play.onclick = togglePlay;
page.reset.onclick = () => shown?.presentation.resetView();
page.time.oninput = () => shown?.presentation.pauseAt(page.time.valueAsNumber);
page.skeleton.onchange = applySwitches;
page.wireframe.onchange = applySwitches;
page.files.onchange = () => {
  openFiles([...(page.files.files ?? [])]);
  page.files.value = ""; // or choosing the same file again would do nothing
};
for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") openFiles([...(event.dataTransfer?.files ?? [])]);
  });
}

let lastFrameMs = performance.now();
stage.renderer.setAnimationLoop((nowMs) => {
  const seconds = Math.max(0, nowMs - lastFrameMs) / 1000;
  shown?.presentation.advance(seconds);
  lastFrameMs = nowMs;
  stage.draw();
});
offered = [{ name: document.body.dataset.file ?? "", source: "avatar.mp4" }];
open(offered[0], takeServedSidecar(offered[0].name));
