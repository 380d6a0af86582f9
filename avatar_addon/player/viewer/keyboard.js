// The page's keys. Space and Escape work everywhere, and the others on the picture.

import { dismiss } from "./page.js";

/** What one press does: ten degrees, a short pan, or a factor of the distance. */
const TURN_RADIANS = Math.PI / 18;
const PAN_PIXELS = 24;
const ZOOM = 0.85;
/** Right and down. @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** @type {Record<string, number>} */
const ZOOMS = { "+": ZOOM, "=": ZOOM, "-": 1 / ZOOM };
/** Those that the keyboard can press only, or most usually, with Space. */
const PRESSED_BY_SPACE = "button, summary, [type=checkbox], [type=file]";

/**
 * Space is left to a control that Tab has led to. One that was clicked has the focus only by the way.
 * @param {() => void} togglePlay
 */
export function listenToSpace(togglePlay) {
  let isTabbing = false;
  const isOurs = (/** @type {KeyboardEvent} */ event) => {
    const isForControl = isTabbing && event.target instanceof Element && event.target.matches(PRESSED_BY_SPACE);
    return event.key === " " && !hasModifier(event) && !isForControl;
  };
  document.addEventListener("pointerdown", () => (isTabbing = false));
  document.addEventListener("keydown", (event) => {
    if (event.key === "Tab") isTabbing = true;
    if (!isOurs(event)) return;
    event.preventDefault();
    if (!event.repeat) togglePlay();
  });
  document.addEventListener("keyup", (event) => {
    if (isOurs(event)) event.preventDefault(); // Firefox presses a control when the key comes up
  });
}

/** @param {KeyboardEvent} event */
const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;

/** @param {import("./stage.js").Stage} stage */
export function listenToKeys({ canvas, viewpoint }) {
  document.onkeydown = (event) => {
    const { key } = event;
    if (key === "Escape") dismiss();
    const isOnPicture = event.target === canvas || event.target === document.body;
    if (hasModifier(event) || !isOnPicture) return;
    if (key in ZOOMS) {
      viewpoint.orbit(0, 0, ZOOMS[key]);
    } else if (key in ARROWS) {
      const [right, down] = ARROWS[key];
      if (event.shiftKey) viewpoint.pan(right * PAN_PIXELS, down * PAN_PIXELS);
      else viewpoint.orbit(-right * TURN_RADIANS, down * TURN_RADIANS, 1);
    } else {
      return;
    }
    event.preventDefault();
  };
}
