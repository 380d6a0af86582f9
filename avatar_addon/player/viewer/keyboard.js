// The keys that work on the picture.

/** What one press does: ten degrees, a short pan, or a factor of the distance. */
const TURN_RADIANS = Math.PI / 18;
const PAN_PIXELS = 24;
const ZOOM = 0.85;
/** Right and down. @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** @type {Record<string, number>} */
const ZOOMS = { "+": ZOOM, "=": ZOOM, "-": 1 / ZOOM };

/** @param {import("./stage.js").Stage} stage @param {() => void} togglePlay */
export function listenToKeys({ canvas, viewpoint }, togglePlay) {
  document.onkeydown = (event) => {
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    const isOnPicture = event.target === canvas || event.target === document.body;
    if (hasModifier || !isOnPicture) return;
    const { key } = event;
    if (key === " ") {
      togglePlay();
    } else if (key in ZOOMS) {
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
