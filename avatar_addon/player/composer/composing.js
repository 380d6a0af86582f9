// The composer: choose, order, write, preview and send.

import { newPart, restore, save } from "./draft.js";
import { ask, byId, element, iconOf, pause, tell } from "./page.js";
import { Stage } from "./stage.js";

/** @import { Listed } from "./draft.js" */

/** How often the library is asked for: while there is nothing to compose with, and then while more is coming. */
const EMPTY_POLL_SECONDS = 2;
const GROWING_POLL_SECONDS = 3;
/** Such as "[wave]", among the words. */
const MARKS = /\[[^\][]{1,40}\]/g;

/** @type {{items: Listed[], coming: number, speech: boolean, limits: Record<string, number>}} */
let library = await ask("/api/library");
const ofKind = (/** @type {string} */ kind) => library.items.filter((item) => item.kind === kind);

while (!ofKind("avatar").length || !ofKind("clip").length) {
  tell(
    library.coming ? "The library is being prepared. This takes a minute." : "The library needs an avatar and a clip.",
  );
  await pause(EMPTY_POLL_SECONDS);
  library = await ask("/api/library");
}
tell("");

const draft = restore(library.items);
const stage = new Stage(byId("canvas"));
const idleClip = ofKind("clip").find(({ gesture }) => gesture === "Idle") ?? ofKind("clip")[0];
const idle = idleClip.id;
/** The one that is being edited, or played. */
let part = draft.parts[0];
/** @type {"editing" | "playing" | "recording"} */
let mode = "editing";
/** A preview ends when this changes. */
let editCount = 0;

const spoken = (/** @type {string} */ text) => text.replace(MARKS, "").trim();

/** @param {boolean} isChosen @param {() => void} onclick @param {...(Node | string)} children */
const choice = (isChosen, onclick, ...children) =>
  element("button", { type: "button", ariaPressed: `${isChosen}`, onclick }, ...children);

/** @param {string} kind @param {string} chosen @param {(id: string) => unknown} choose */
function showStrip(kind, chosen, choose) {
  const strip = byId(kind);
  for (const { id, name } of ofKind(kind).slice(strip.children.length)) {
    const button = choice(false, () => edit(() => choose(id)), iconOf(id), name);
    button.value = id;
    strip.append(button);
  }
  for (const button of strip.children) button.ariaPressed = `${button.value === chosen}`;
}

function showParts() {
  const chips = draft.parts.map((each) => {
    const action = each.poses.length ? "Your pose" : ofKind("clip").find(({ id }) => id === each.clip)?.name;
    return choice(each === part, () => edit(() => (part = each)), iconOf(each.avatar), `${action}`);
  });
  if (chips.length < library.limits.parts) {
    chips.push(element("button", { id: "add", onclick: () => edit(addPart) }, "+ Add a part"));
  }
  byId("parts").replaceChildren(...chips);
}

function caption() {
  if (mode === "recording") return "Drag the hands. Recording starts at your touch.";
  return part.speak ? spoken(part.text) : part.text;
}

function show() {
  save(draft);
  showParts();
  showStrip("avatar", part.avatar, (id) => (part.avatar = id));
  showStrip("clip", part.poses.length ? "" : part.clip, (id) => Object.assign(part, { clip: id, poses: [] }));
  showStrip("background", draft.background, (id) => (draft.background = id));
  byId("stage").style.backgroundImage = draft.background && `url(/items/${draft.background}/light.webp)`;
  byId("text").value = part.text;
  part.speak &&= library.speech;
  byId("speak").checked = part.speak;
  byId("speak").disabled = !library.speech;
  byId("earlier").disabled = part === draft.parts[0];
  byId("later").disabled = part === draft.parts.at(-1);
  byId("remove").disabled = draft.parts.length < 2;
  byId("play").textContent = mode === "playing" ? "Stop" : "Preview";
  byId("record").textContent = mode === "recording" ? "Done" : "Pose";
  byId("caption").textContent = caption();
}

/** Plays the chosen part, and returns its seconds. */
async function act() {
  show();
  const seconds = await stage.act(draft.parts, part, idle).catch((error) => {
    tell(error);
    return 0;
  });
  document.body.dataset.acting = part.avatar;
  return seconds;
}

/** Ends what is under way, makes the change, and shows the chosen part. @param {() => unknown} change */
function edit(change) {
  const poses = stage.stopRecording(library.limits.poseSeconds);
  if (poses.length) part.poses = poses;
  mode = "editing";
  editCount += 1;
  globalThis.speechSynthesis?.cancel();
  tell("");
  change();
  return act();
}

async function preview() {
  const editsAtStart = editCount;
  const isInterrupted = () => editCount !== editsAtStart;
  mode = "playing";
  for (const each of [...draft.parts]) {
    part = each;
    const seconds = await act();
    if (part.speak && !isInterrupted()) {
      globalThis.speechSynthesis?.speak(new SpeechSynthesisUtterance(spoken(part.text)));
    }
    await pause(seconds);
    if (isInterrupted()) return;
  }
  mode = "editing";
  show();
}

function record() {
  Object.assign(part, { clip: idle, poses: [] });
  mode = "recording";
  stage.record();
}

function addPart() {
  part = newPart(part.avatar, idle);
  draft.parts.push(part);
}

/** @param {number} step */
function move(step) {
  const place = draft.parts.indexOf(part);
  draft.parts.splice(place, 1);
  draft.parts.splice(place + step, 0, part);
}

function remove() {
  const place = draft.parts.indexOf(part);
  draft.parts.splice(place, 1);
  part = draft.parts[Math.max(0, place - 1)];
}

async function send() {
  edit(() => (byId("send").disabled = true));
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(draft) };
  await ask("/api/messages", request).then(({ id }) => location.assign(`/m/${id}`), tell);
  byId("send").disabled = false;
}

byId("text").maxLength = library.limits.letters;
byId("text").oninput = () => {
  part.text = byId("text").value;
  byId("caption").textContent = part.text;
  save(draft);
};
byId("speak").onchange = () => edit(() => (part.speak = byId("speak").checked));
byId("earlier").onclick = () => edit(() => move(-1));
byId("later").onclick = () => edit(() => move(1));
byId("remove").onclick = () => edit(remove);
byId("send").onclick = send;
byId("record").onclick = () => edit(mode === "recording" ? show : record);
byId("play").onclick = () => {
  const wasPlaying = mode === "playing";
  edit(show);
  if (!wasPlaying) preview();
};
act();

while (library.coming) {
  await pause(GROWING_POLL_SECONDS);
  const { items, coming } = await ask("/api/library");
  const knownIds = new Set(library.items.map(({ id }) => id));
  const arrived = items.filter((/** @type {Listed} */ { id }) => !knownIds.has(id));
  library.items.push(...arrived);
  library.coming = coming;
  if (document.activeElement !== byId("text")) show();
}
