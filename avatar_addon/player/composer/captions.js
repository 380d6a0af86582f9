// The preview's captions. The service draws them as it will in the video, so they need none of the browser's fonts.

import { byId, post } from "./page.js";

/** By their text. @type {Map<string, Promise<string>>} */
const pictures = new Map();
let shown = "";

/** Its picture as a data URL, or empty if that cannot be had just now. @param {string} text */
export function fetchCaption(text) {
  const forget = () => {
    pictures.delete(text);
    return "";
  };
  const picture = pictures.get(text) ?? post("api/captions", { text }).then(({ picture }) => picture, forget);
  pictures.set(text, picture);
  return picture;
}

/** Until its picture is here, the browser sets the same lines. @param {string} text empty for none */
export async function showCaption(text) {
  if (text === shown) return;
  shown = text;
  byId("caption").textContent = text;
  byId("lettering").hidden = true;
  const picture = text && (await fetchCaption(text));
  if (!picture || text !== shown) return;
  byId("lettering").src = picture;
  byId("lettering").hidden = false;
}
