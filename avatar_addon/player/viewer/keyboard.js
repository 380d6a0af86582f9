// The keys that work on the picture.

const TURN = Math.PI / 18;
const PAN_PIXELS = 24;
const ZOOM = 0.85;
/** Right and down. @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** @type {Record<string, number>} */
const ZOOMS = { "+": ZOOM, "=": ZOOM, "-": 1 / ZOOM };

/** @param {import("./stage.js").Stage} stage @param {() => void} togglePlay */
export function listenToKeys({ canvas, viewpoint }, togglePlay) {
  document.onkeydown = (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || (target !== canvas && target !== document.body)) return;
    const [right, down] = ARROWS[key] ?? [];
    if (key === " ") togglePlay();
    else if (key in ZOOMS) viewpoint.orbit(0, 0, ZOOMS[key]);
    else if (!(key in ARROWS)) return;
    else if (event.shiftKey) viewpoint.pan(right * PAN_PIXELS, down * PAN_PIXELS);
    else viewpoint.orbit(-right * TURN, down * TURN, 1);
    event.preventDefault();
  };
}
