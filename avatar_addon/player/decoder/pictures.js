// What an image file says of itself, so that no browser is handed a larger one than the scene graph states.

/**
 * The MIME type, width and height of a PNG, JPEG, WebP or AVIF file; nothing for others.
 * @param {Uint8Array} bytes
 */
export function describePicture(bytes) {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  /** @param {number} start @param {string} text */
  const has = (start, text) => [...text].every((letter, place) => bytes[start + place] === letter.charCodeAt(0));
  try {
    if (has(0, "\x89PNG\r\n\x1a\n")) return ["image/png", view.getUint32(16), view.getUint32(20)];
    if (has(0, "\xff\xd8")) {
      let place = 2;
      for (let marker; (marker = view.getUint8(place + 1)) < 0xc0 || marker > 0xc2;) {
        place += marker === 0xff ? 1 : 2 + view.getUint16(place + 2);
      }
      return ["image/jpeg", view.getUint16(place + 7), view.getUint16(place + 5)];
    }
    if (has(4, "ftypavif")) {
      const place = bytes.findIndex((byte, start) => byte === 0x69 && has(start, "ispe"));
      return place < 0 ? [] : ["image/avif", view.getUint32(place + 8), view.getUint32(place + 12)];
    }
    if (!has(0, "RIFF") || !has(8, "WEBP")) return [];
    if (has(12, "VP8X")) return ["image/webp", ...[23, 26].map((place) => (view.getUint32(place, true) >>> 8) + 1)];
    if (has(12, "VP8L")) {
      return ["image/webp", ...[0, 14].map((bit) => ((view.getUint32(21, true) >> bit) & 0x3fff) + 1)];
    }
    return ["image/webp", ...[26, 28].map((place) => view.getUint16(place, true) & 0x3fff)];
  } catch (error) {
    if (error instanceof RangeError) return [];
    throw error;
  }
}
