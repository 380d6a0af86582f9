// Asks the service for a draft's plan, and has the stage play it: one part while it is edited, or all in turn.

import { fetchCaption } from "./captions.js";
import { goneKinds } from "./draft.js";
import { pause, persistently, post } from "./page.js";

/** @import { Listed, Part } from "./draft.js" */
/** @import { PartPlan, Plan, Stage } from "./stage.js" */

export class Preview {
  /** Of the latest plan that was played. @type {string[]} */
  notices = [];
  #stage;
  /** What is under way ends when this changes. */
  #latestCall = 0;
  /** @type {{parts: string, plan: Plan} | undefined} */
  #known;

  /** @param {Stage} stage */
  constructor(stage) {
    this.#stage = stage;
  }

  /** @param {Part[]} parts */
  async planOf(parts) {
    const asText = JSON.stringify(parts);
    if (this.#known?.parts === asText) return this.#known.plan;
    /** @type {Plan} */
    const plan = await post("api/plans", { parts });
    this.#known = { parts: asText, plan };
    return plan;
  }

  stop() {
    this.#latestCall += 1;
    globalThis.speechSynthesis?.cancel();
  }

  /**
   * Plays one part in silence, among those that have all their items. Returns false if it was overtaken.
   * @param {Part[]} all @param {Part} part @param {Listed[]} items
   * @param {boolean} isAtEnd whether to show only how it ends, as while it is typed
   */
  async show(all, part, items, isAtEnd) {
    const parts = all.filter((each) => !goneKinds(each, items).length);
    const place = parts.indexOf(part);
    if (place < 0) {
      this.stop();
      this.#stage.clear();
      this.notices = [];
      return true;
    }
    const prepared = await this.#prepare(parts, [place], items);
    if (!prepared) return false;
    const { plan, props } = prepared;
    if (parts.length < all.length) this.notices = []; // they would count the parts wrongly
    this.#stage.act(plan, place, part.poses, props[0], isAtEnd ? plan.parts[place].seconds : 0);
    return true;
  }

  /**
   * Plays them all, with the browser's voice. Returns false if it was overtaken.
   * @param {Part[]} parts @param {Listed[]} items @param {(part: Part) => void} onPart
   */
  async play(parts, items, onPart) {
    const prepared = await this.#prepare(parts, [...parts.keys()], items);
    if (!prepared) return false;
    const { plan, props, isCurrent } = prepared;
    for (const [place, part] of parts.entries()) {
      const { speech, seconds } = plan.parts[place];
      onPart(part);
      this.#stage.act(plan, place, part.poses, props[place], 0);
      if (speech) pause(speech.start).then(() => isCurrent() && say(speech));
      await pause(seconds);
      if (!isCurrent()) return false;
    }
    return true;
  }

  /**
   * Fetches all that the parts at some places need, so that no download holds up their timing. Nothing if overtaken.
   * @param {Part[]} parts @param {number[]} places @param {Listed[]} items
   */
  async #prepare(parts, places, items) {
    this.stop();
    const call = this.#latestCall;
    const isCurrent = () => call === this.#latestCall;
    const fetchAll = async () => {
      for (const { avatar } of parts) this.#stage.item(avatar); // while the plan is on its way
      const plan = await this.planOf(parts);
      if (!isCurrent()) return undefined;
      for (const { text } of places.flatMap((place) => plan.parts[place].captions)) fetchCaption(text);
      const props = await Promise.all(places.map((place) => this.#stage.fetchProps(parts, plan, place, items)));
      return { plan, props, isCurrent };
    };
    const prepared = await persistently(fetchAll, isCurrent).catch((error) => {
      if (isCurrent()) throw error;
    });
    if (!prepared || !isCurrent()) return undefined;
    this.notices = prepared.plan.notices;
    return prepared;
  }
}

/** @param {NonNullable<PartPlan["speech"]>} speech */
function say({ words, language }) {
  if (!globalThis.speechSynthesis) return;
  speechSynthesis.cancel(); // a slow voice would fall further behind with each part
  speechSynthesis.speak(Object.assign(new SpeechSynthesisUtterance(words), { lang: language }));
}
