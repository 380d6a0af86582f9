// The page's elements, and its line for messages.

/** The elements that have an id. */
export const page = /** @type {Record<string, HTMLInputElement & HTMLCanvasElement>} */ (
  Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]))
);

/** @param {string} text */
export function say(text, failed = false) {
  page.status.textContent = text;
  page.status.classList.toggle("failed", failed);
  page.dismiss.hidden = !failed;
}

/** An error's message goes; one of progress stays. */
export function dismiss() {
  if (!page.dismiss.hidden) say("");
}
