// The composer: choose, order, write, preview and send.

import { newPart, restore, save } from "./draft.js";
import { ask, byId, element, iconOf, pause, tell } from "./page.js";
import { Stage } from "./stage.js";

/** @import { Listed } from "./draft.js" */

/** @type {{items: Listed[], coming: number, speech: boolean, limits: Record<string, number>}} */
let library = await ask("/api/library");
const ofKind = (/** @type {string} */ kind) => library.items.filter((item) => item.kind === kind);

while (!ofKind("avatar").length || !ofKind("clip").length) {
  tell(
    library.coming ? "The library is being prepared. This takes a minute." : "The library needs an avatar and a clip.",
  );
  await pause(2);
  library = await ask("/api/library");
}
tell("");

const draft = restore(library.items);
const stage = new Stage(byId("canvas"));
const idle = (ofKind("clip").find(({ gesture }) => gesture === "Idle") ?? ofKind("clip")[0]).id;
let part = draft.parts[0];
/** @type {"editing" | "playing" | "recording"} */
let mode = "editing";
let run = {};

const spoken = (/** @type {string} */ text) => text.replace(/\[[^\][]{1,40}\]/g, "").trim();

/** @param {boolean} isChosen @param {() => void} onclick @param {...(Node | string)} children */
const choice = (isChosen, onclick, ...children) =>
  element("button", { type: "button", ariaPressed: `${isChosen}`, onclick }, ...children);

/** @param {string} kind @param {string} chosen @param {(id: string) => unknown} choose */
function showStrip(kind, chosen, choose) {
  const strip = byId(kind);
  for (const { id, name } of ofKind(kind).slice(strip.children.length)) {
    strip.append(
      Object.assign(
        choice(false, () => edit(() => choose(id)), iconOf(id), name),
        { value: id },
      ),
    );
  }
  for (const button of strip.children) button.ariaPressed = `${button.value === chosen}`;
}

function showParts() {
  const chips = draft.parts.map((each) => {
    const action = each.poses.length ? "Your pose" : ofKind("clip").find(({ id }) => id === each.clip)?.name;
    return choice(each === part, () => edit(() => (part = each)), iconOf(each.avatar), `${action}`);
  });
  const add = () => draft.parts.push((part = newPart(part.avatar, idle)));
  const adding = element("button", { id: "add", onclick: () => edit(add) }, "+ Add a part");
  byId("parts").replaceChildren(...chips, ...(chips.length < library.limits.parts ? [adding] : []));
}

function show() {
  save(draft);
  showParts();
  showStrip("avatar", part.avatar, (id) => (part.avatar = id));
  showStrip("clip", part.poses.length ? "" : part.clip, (id) => Object.assign(part, { clip: id, poses: [] }));
  showStrip("background", draft.background, (id) => (draft.background = id));
  byId("stage").style.backgroundImage = draft.background && `url(/items/${draft.background}/light.webp)`;
  byId("text").value = part.text;
  byId("speak").checked = part.speak &&= library.speech;
  byId("speak").disabled = !library.speech;
  byId("earlier").disabled = part === draft.parts[0];
  byId("later").disabled = part === draft.parts.at(-1);
  byId("remove").disabled = draft.parts.length < 2;
  byId("play").textContent = mode === "playing" ? "Stop" : "Preview";
  byId("record").textContent = mode === "recording" ? "Done" : "Pose";
  byId("caption").textContent =
    mode === "recording"
      ? "Drag the hands. Recording starts at your touch."
      : part.speak
        ? spoken(part.text)
        : part.text;
}

async function act() {
  show();
  const seconds = await stage.act(draft.parts, part, idle).catch((error) => (tell(error), 0));
  document.body.dataset.acting = part.avatar;
  return seconds;
}

/** Ends what is under way, makes the change, and shows the chosen part. @param {() => unknown} change */
function edit(change) {
  const poses = stage.stopRecording(library.limits.poseSeconds);
  if (poses.length) part.poses = poses;
  [mode, run] = ["editing", {}];
  globalThis.speechSynthesis?.cancel();
  tell("");
  change();
  return act();
}

async function preview() {
  const own = run;
  mode = "playing";
  for (part of [...draft.parts]) {
    const seconds = await act();
    if (part.speak && own === run) globalThis.speechSynthesis?.speak(new SpeechSynthesisUtterance(spoken(part.text)));
    await pause(seconds);
    if (own !== run) return;
  }
  mode = "editing";
  show();
}

function record() {
  Object.assign(part, { clip: idle, poses: [] });
  mode = "recording";
  stage.record();
}

/** @param {number} step */
function move(step) {
  const place = draft.parts.indexOf(part);
  draft.parts.splice(place + step, 0, ...draft.parts.splice(place, 1));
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
  byId("caption").textContent = part.text = byId("text").value;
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
  await pause(3);
  const { items, coming } = await ask("/api/library");
  library.items.push(...items.filter((/** @type {Listed} */ { id }) => library.items.every((item) => item.id !== id)));
  library.coming = coming;
  if (document.activeElement !== byId("text")) show();
}
