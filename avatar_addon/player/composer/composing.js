// The composer: choose, order, write, pose, preview and send. Every change to the draft can be undone.

import { DRAFT_KEY, discard, goneKinds, isGone, losses, newDraft, newKey, newPart, restore, save } from "./draft.js";
import { ConnectionError, ask, byId, element, iconOf, pause, persistently, tell } from "./page.js";
import { Preview } from "./preview.js";
import { Recording } from "./recording.js";
import { send, sentRows } from "./sent.js";
import { Stage } from "./stage.js";

/** @import { Draft, Listed, Part } from "./draft.js" */

/** How often the library is asked for: while there is nothing to compose with, and then while more is coming. */
const EMPTY_POLL_SECONDS = 2;
const GROWING_POLL_SECONDS = 3;
/** The preview follows the words once the typing has paused so long. */
const TYPING_PAUSE_SECONDS = 0.3;
const COUNTDOWN_STEP_SECONDS = 0.1;
const MOST_UNDOS = 100;

/** @returns {Promise<{items: Listed[], coming: number, speech: boolean, limits: Record<string, number>}>} */
const fetchLibrary = () =>
  persistently(() =>
    ask("api/library").catch((error) => {
      throw new ConnectionError(error.message); // nothing can be done without it, so a refusal is waited out too
    }),
  );

let library = await fetchLibrary();
const ofKind = (/** @type {string} */ kind) => library.items.filter((item) => item.kind === kind);

while (!ofKind("avatar").length || !ofKind("clip").length) {
  tell(
    library.coming ? "The library is being prepared. This takes a minute." : "The library needs an avatar and a clip.",
  );
  await pause(EMPTY_POLL_SECONDS);
  library = await fetchLibrary();
}
tell("");

const stage = new Stage(byId("canvas"));
const preview = new Preview(stage);
let draft = restore(library.items);
/** The one that the controls edit. A preview leaves it chosen. */
let part = draft.parts[0];
/** The one that a preview has reached. @type {Part | undefined} */
let playing;
/** Earlier drafts as JSON, each with the place of its chosen part. @type {{json: string, place: number}[]} */
const undos = [];
/** Whether the last change was typing in this part. Such a run is undone as one. */
let isTyping = false;
let isKept = true;
let isSending = false;
let typingTimer = 0;

const idleClip = () => ofKind("clip").find(({ gesture }) => gesture === "Idle")?.id ?? "";
const snapshot = () => ({ json: JSON.stringify(draft), place: draft.parts.indexOf(part) });

/** @param {boolean} isChosen @param {() => void} onclick @param {...(Node | string)} children */
const choice = (isChosen, onclick, ...children) =>
  element("button", { type: "button", ariaPressed: `${isChosen}`, onclick }, ...children);

/** @param {string} kind @param {string} chosen @param {(id: string) => unknown} choose */
function showStrip(kind, chosen, choose) {
  const strip = byId(kind);
  const listed = JSON.stringify(ofKind(kind));
  if (strip.dataset.listed !== listed) {
    strip.dataset.listed = listed;
    const buttonFor = (/** @type {Listed} */ { id, name }) =>
      choice(false, () => edit(() => choose(id)), iconOf(id), name);
    strip.replaceChildren(...ofKind(kind).map((item) => Object.assign(buttonFor(item), { value: item.id })));
    if (kind === "background") strip.append(choice(false, () => edit(() => choose("")), "None"));
  }
  for (const button of strip.children) button.ariaPressed = `${button.value === chosen}`;
}

/** @param {Part} each */
function chipFor(each) {
  const action = each.poses.length ? "Your pose" : (draft.names[each.clip] ?? "Idle");
  const isWhole = !goneKinds(each, library.items).length;
  const label = isWhole ? [iconOf(each.avatar), action] : ["Something is gone"];
  const chip = choice(each === part, () => edit(() => (part = each)), ...label);
  chip.classList.toggle("playing", each === playing);
  chip.classList.toggle("broken", !isWhole);
  return chip;
}

function showParts() {
  const chips = draft.parts.map(chipFor);
  if (chips.length < library.limits.parts) {
    chips.push(element("button", { id: "add", onclick: () => edit(addPart) }, "+ Add a part"));
  }
  byId("parts").replaceChildren(...chips);
}

function showNotices() {
  const notices = [...losses(draft, library.items), ...preview.notices];
  if (!isKept) notices.push("This browser does not keep the draft, so it will be lost if the page is closed.");
  byId("notices").replaceChildren(...notices.map((notice) => element("li", {}, notice)));
}

function show() {
  showParts();
  showNotices();
  showStrip("avatar", part.avatar, chooseAvatar);
  showStrip("clip", part.poses.length ? "" : part.clip, chooseClip);
  showStrip("background", draft.background, (id) => (draft.background = id));
  const hasBackground = draft.background && !isGone(draft.background, library.items);
  byId("stage").style.backgroundImage = hasBackground ? `url(items/${draft.background}/light.webp)` : "";
  if (byId("text").value !== part.text) byId("text").value = part.text; // or a word being composed would end
  byId("speak").checked = part.speak && library.speech;
  byId("speak").disabled = !library.speech;
  byId("earlier").disabled = part === draft.parts[0];
  byId("later").disabled = part === draft.parts.at(-1);
  byId("remove").disabled = draft.parts.length < 2;
  byId("undo").disabled = !undos.length && !stage.recording;
  byId("play").textContent = playing ? "Stop" : "Preview";
  byId("record").textContent = stage.recording ? "Done" : "Pose";
  byId("countdown").hidden = !stage.recording;
  for (const id of ["play", "record", "send"]) byId(id).disabled = isSending;
  byId("controls").inert = isSending;
  byId("send").textContent = isSending ? "Sending…" : "Send";
}

/** A refusal may mean that an item has left the library, which is then said by name. @param {Error} error */
async function explain(error) {
  tell(error);
  if (error instanceof ConnectionError) return;
  const lossesBefore = losses(draft, library.items).length;
  library = await fetchLibrary();
  if (losses(draft, library.items).length === lossesBefore) return show();
  tell("");
  act();
}

/** Shows the chosen part. @param {boolean} [isAtEnd] */
async function act(isAtEnd = false) {
  show();
  const isShown = await preview.show(draft.parts, part, library.items, isAtEnd).catch(explain);
  if (!isShown) return;
  showNotices();
  document.body.dataset.acting = part.avatar;
}

/**
 * Makes a change, and keeps what was before.
 * @param {() => unknown} change @param {boolean} [joinsLast] whether it is undone together with the last
 */
function apply(change, joinsLast = false) {
  const before = snapshot();
  change();
  if (!joinsLast && JSON.stringify(draft) !== before.json) undos.push(before);
  if (undos.length > MOST_UNDOS) undos.shift();
  isKept = save(draft, library.items);
}

/** Ends a preview or a recording. What has been recorded replaces the part's motion only now. */
function settle() {
  const rows = stage.recording?.rows ?? [];
  stage.recording = undefined;
  if (rows.length > 1) apply(() => (part.poses = rows));
  playing = undefined;
  preview.stop();
  clearTimeout(typingTimer);
  tell("");
}

/** Ends what is under way, makes the change, and shows the chosen part. @param {() => unknown} [change] */
function edit(change = () => {}) {
  settle();
  isTyping = false;
  apply(change);
  act();
}

function type() {
  const text = byId("text").value;
  settle();
  apply(() => (part.text = text), isTyping);
  isTyping = true;
  show();
  typingTimer = setTimeout(() => act(true), 1000 * TYPING_PAUSE_SECONDS);
}

/** During a recording, that is what is undone. */
function undo() {
  const earlier = stage.recording ? undefined : undos.pop();
  stage.recording = undefined;
  if (earlier) take(JSON.parse(earlier.json), earlier.place);
  edit();
}

/** @param {Draft} other @param {number} [place] */
function take(other, place = 0) {
  draft = other;
  part = draft.parts[place];
}

/** @param {Draft} other */
function replaceDraft(other) {
  edit(() => take(other));
  tell("Undo brings the last draft back.");
}

/** @param {string} id */
function chooseAvatar(id) {
  const cast = new Set(draft.parts.map((each) => (each === part ? id : each.avatar)));
  if (cast.size <= library.limits.avatars) part.avatar = id;
  else tell(`A message has at most ${library.limits.avatars} avatars; choose one that is already in it.`);
}

/** @param {string} id */
function chooseClip(id) {
  if (part.poses.length) tell("Undo brings your pose back.");
  Object.assign(part, { clip: id, poses: [] });
}

function addPart() {
  part = newPart(part.avatar, idleClip());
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

async function pose() {
  const { poseSeconds } = library.limits;
  const recording = new Recording(poseSeconds);
  settle();
  isTyping = false;
  stage.recording = recording;
  act();
  while (stage.recording === recording && recording.secondsLeft) {
    const left = `${Math.ceil(recording.secondsLeft)} s left`;
    byId("countdown").textContent = recording.hasBegun ? `Recording: ${left}` : `Drag a hand to record: ${left}`;
    await pause(COUNTDOWN_STEP_SECONDS);
  }
  if (stage.recording !== recording) return;
  edit();
  tell(`The ${poseSeconds} s that a part can hold are recorded. Add a part to go on.`);
}

/** Says why not, if it is not. */
function isComplete() {
  if (!losses(draft, library.items).length) return true;
  act();
  tell("First choose something in place of what is gone.");
  return false;
}

async function play() {
  settle();
  if (!isComplete()) return;
  const onPart = (/** @type {Part} */ each) => {
    playing = each;
    show();
  };
  onPart(draft.parts[0]);
  const hasEnded = await preview.play(draft.parts, library.items, onPart).catch((error) => {
    playing = undefined;
    explain(error);
  });
  if (!hasEnded) return;
  playing = undefined;
  act(true);
}

/** Takes the plan's notices, and returns whether one is new, as when Send follows the typing at once. */
async function hasNews() {
  // If the plan cannot be had the send is tried anyway, and tells what is wrong.
  const plan = await preview.planOf(draft.parts).catch(() => undefined);
  const shown = preview.notices;
  preview.notices = plan?.notices ?? shown;
  return preview.notices.some((notice) => !shown.includes(notice));
}

async function submit() {
  settle();
  if (!isComplete()) return;
  isSending = true;
  show();
  try {
    if (await persistently(hasNews)) {
      tell("It is not sent yet. Read the note, and press Send again to send it as it is.");
    } else {
      const { id, isListed } = await send(draft);
      if (isListed) discard();
      location.assign(`m/${id}`);
      return;
    }
  } catch (error) {
    if (error instanceof ConnectionError) tell(`${error.message} Press Send to try again; it will not go out twice.`);
    else explain(/** @type {Error} */ (error));
  }
  isSending = false;
  act(true);
}

function showSent() {
  const reuse = (/** @type {Draft} */ sent) => {
    byId("sent").close();
    replaceDraft({ ...structuredClone(sent), key: newKey() });
  };
  edit();
  byId("messages").replaceChildren(...sentRows(reuse));
  byId("sent").showModal();
}

byId("text").maxLength = library.limits.letters;
byId("text").oninput = type;
byId("speak").onchange = () => edit(() => (part.speak = byId("speak").checked));
byId("earlier").onclick = () => edit(() => move(-1));
byId("later").onclick = () => edit(() => move(1));
byId("remove").onclick = () => edit(remove);
byId("undo").onclick = undo;
byId("new").onclick = () => replaceDraft(newDraft(library.items));
byId("history").onclick = showSent;
byId("close").onclick = () => byId("sent").close();
byId("record").onclick = () => (stage.recording ? edit() : pose());
byId("play").onclick = () => (playing ? edit() : play());
byId("send").onclick = submit;
onpagehide = settle;
// Back from a message's page, the browser may show this one as it was left: sending.
onpageshow = ({ persisted }) => persisted && location.reload();
// Another tab has changed the draft, and this one must not write over that.
onstorage = ({ key }) => {
  if (key !== DRAFT_KEY || isSending) return;
  settle();
  undos.push(snapshot());
  take(restore(library.items));
  isTyping = false;
  act();
};
edit();

while (library.coming) {
  await pause(GROWING_POLL_SECONDS);
  library = await fetchLibrary();
  show();
}
